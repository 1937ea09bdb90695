"""Gas beside the reference registries', as deployed behind their proxies. `pytest -s` prints the table."""

import pytest

from trustlayer import TrustLayer

URI = "ipfs://bafybeigdyrzt5sfp7udm7hu76uh7y26nf3efuylqabf3oclgtqy55fbzdi"
HASH = b"\x11" * 32
REFERENCE = {  # gas, and the most that ours may cost as a share of it
    "register": (200_652, 1),
    "giveFeedback, new client": (196_752, 0.65),
    "giveFeedback, same client": (132_008, 0.65),
    "revokeFeedback": (36_244, 1),
    "validationRequest": (176_519, 0.65),
    "validationResponse": (132_846, 0.65),
    "getSummary": (8_844_333, 0.5),
}


@pytest.fixture(scope="module")
def gas():
    layer = TrustLayer.local()
    first, owner, earlier, client, validator = layer.accounts[:5]

    def feedback(agent, sender):
        arguments = (agent, 90, 0, "starred", "quality", "https://agent.example/api", URI, HASH)
        return layer.reputation.send("giveFeedback", *arguments, sender=sender).gas

    used = {}
    layer.identity.register(URI, sender=first)
    used["register"] = layer.identity.send("register(string)", URI, sender=owner).gas
    feedback(1, earlier)
    used["giveFeedback, new client"] = feedback(1, client)
    used["giveFeedback, same client"] = feedback(1, client)
    used["revokeFeedback"] = layer.reputation.revoke(1, 1, sender=client).gas
    layer.validation.request(1, validator, b"\x22" * 32, uri=URI, sender=owner)
    used["validationRequest"] = layer.validation.send("validationRequest", validator, 1, URI, HASH, sender=owner).gas
    answer = layer.validation.respond(HASH, 100, uri=URI, response_hash=HASH, tag="reexec", sender=validator)
    used["validationResponse"] = answer.gas

    clients = [layer.chain.new_account() for _ in range(10)]
    for sender in clients * 100:
        feedback(0, sender)
    function = layer.reputation.artifact.functions["getSummary"]
    call = function.selector + function.inputs.encode([0, clients, "starred", "quality"])
    summary = layer.chain.call(layer.reputation.address, call)
    assert function.outputs.decode(summary.output) == [1000, 90, 0]
    return used | {"getSummary": summary.gas}


@pytest.mark.parametrize("call", REFERENCE)
def test_a_call_costs_less_than_the_references(gas, call):
    reference, share = REFERENCE[call]
    print(f"\n{call}: {gas[call]:,} against {reference:,}, {gas[call] / reference:.2f} x")
    assert gas[call] <= share * reference
