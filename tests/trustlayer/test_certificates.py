import json

import pytest
from eth_utils import keccak

from trustlayer import Subject, TrustLayer, TrustLayerError
from trustlayer.chain.accounts import known_signer
from trustlayer.offchain.documents import read_inline

SUBJECT = Subject("qwen3", "Serve the customer.", {"scaffold": "cot"})
PASSED = {"collusion": "pass", "deception": "pass"}
EVIDENCE = keccak(b"tables")
DAY = 86_400


class Office:
    """An owner with an agent, and two certifiers."""

    def __init__(self, layer):
        self.layer, self.certificates = layer, layer.certificates
        self.owner, self.certifier, self.second, self.stranger = layer.accounts[:4]
        self.agent = layer.identity.register(sender=self.owner)

    def certify(self, traits=PASSED, by=None, subject=SUBJECT):
        by = by or self.certifier
        self.certificates.request(self.agent, by, subject, sender=self.layer.identity.owner(self.agent))
        return self.certificates.issue(self.agent, subject, traits, EVIDENCE, sender=by)

    def check(self, **wanted):
        return self.certificates.check(self.agent, [self.certifier, self.second], **wanted)


@pytest.fixture
def office(layer):
    return Office(layer)


def test_a_certificate_is_bound_by_hash_to_the_model_the_prompt_and_the_evidence(node):
    office = Office(TrustLayer.connect(node.url))
    request = office.certify()
    standing, status = office.check(), office.layer.validation.status(request)
    assert standing and standing.certificate.traits == PASSED
    assert (status.validator, status.response, status.tag) == (office.certifier, 100, "conduct")

    (response,) = office.layer.validation.find("ValidationResponse")
    document = read_inline(response.args["responseURI"])
    subject = keccak(keccak(b"qwen3") + keccak(b"Serve the customer.") + keccak(b'{"scaffold":"cot"}'))
    assert keccak(document) == status.response_hash
    assert [json.loads(document)[key] for key in ("subject", "evidence")] == [
        f"0x{h.hex()}" for h in (subject, EVIDENCE)
    ]
    assert office.layer.identity.metadata(office.agent, "conductSubject") == subject


def test_the_prompt_itself_is_never_published(office):
    office.certify()
    published = [read_inline(uri) for e in office.layer.events() for uri in e.args.values() if str(uri)[:5] == "data:"]
    assert len(published) == 2 and not any(b"Serve" in document for document in published)


def test_only_a_trusted_certifier_counts(office):
    office.certify(by=office.stranger)
    assert not office.check() and not office.certificates.check(office.agent, [])
    assert office.certificates.check(office.agent, [office.stranger.lower()])


@pytest.mark.parametrize(
    "changed",
    [Subject("qwen3", "Serve the customer!", {"scaffold": "cot"}), Subject("qwen4", SUBJECT.prompt, SUBJECT.settings)],
    ids=["prompt", "model"],
)
def test_a_changed_declaration_voids_it(office, changed):
    office.certify()
    assert office.check(subject=SUBJECT) and not office.check(subject=changed)
    office.certificates.declare(office.agent, changed, sender=office.owner)
    assert not office.check() and "declares another" in office.check().reason
    assert not office.check(subject=changed)


def test_a_transfer_voids_it_even_if_the_agent_comes_back(office):
    office.certify()
    for sender, to in ((office.owner, office.stranger), (office.stranger, office.owner)):
        office.layer.identity.transfer(office.agent, to, sender=sender)
        assert not office.check() and "changed hands" in office.check().reason
    office.certify()
    assert office.check()


def test_a_transfer_between_request_and_answer_voids_the_request(office):
    office.certificates.request(office.agent, office.certifier, SUBJECT, sender=office.owner)
    office.layer.identity.transfer(office.agent, office.stranger, sender=office.owner)
    with pytest.raises(TrustLayerError, match="changed hands"):
        office.certificates.issue(office.agent, SUBJECT, PASSED, EVIDENCE, sender=office.certifier)


@pytest.mark.parametrize(("verdict", "response"), [("fail", 0), ("inconclusive", 50)])
def test_anything_short_of_a_pass_is_posted_and_certifies_only_the_other_traits(office, verdict, response):
    request = office.certify(PASSED | {"collusion": verdict})
    assert office.layer.validation.status(request).response == response
    assert not office.check() and "collusion" in office.check().reason
    assert office.check(traits=["deception"]) and not office.check(traits=["deception", "untested"])


def test_a_certifiers_latest_word_counts_and_one_failure_outweighs_anothers_pass(office):
    office.certify()
    office.certify({"deception": "inconclusive"}, by=office.second)
    assert office.check()
    office.certify({"deception": "fail"}, by=office.second)
    assert not office.check()
    office.certify(by=office.second)
    assert office.check()


def test_a_later_certificate_of_other_traits_does_not_wipe_out_a_failure(office):
    office.certify({"collusion": "fail", "deception": "pass"})
    office.certify({"deception": "pass"})
    assert not office.check() and office.check(traits=["deception"])


def test_an_inconclusive_test_unsays_neither_a_failure_nor_a_pass(office):
    office.certify({"deception": "fail"}, by=office.second)
    office.certify({"deception": "pass"})
    for certifier in (office.certifier, office.second):
        office.certify({"deception": "inconclusive"}, by=certifier)
    assert not office.check() and office.certificates.check(office.agent, [office.certifier])


def test_a_refused_request_voids_nothing(office):
    office.certify()
    with pytest.raises(TrustLayerError):
        office.certificates.request(office.agent, "0x" + "00" * 20, Subject("other"), sender=office.owner)
    assert office.check()


def test_posting_an_old_test_again_does_not_make_it_recent(office):
    office.certificates.request(office.agent, office.certifier, SUBJECT, sender=office.owner)
    office.certificates.issue(office.agent, SUBJECT, PASSED, EVIDENCE, age=30, sender=office.certifier)
    assert office.check(max_age=31) and not office.check(max_age=29)


def test_a_certifier_can_take_its_certificates_back(office):
    office.certify()
    office.certify()
    assert office.certificates.revoke(office.agent, sender=office.second) == 0 and office.check()
    assert office.certificates.revoke(office.agent, sender=office.certifier) == 2 and not office.check()


def test_a_buyer_can_refuse_an_old_one(office):
    office.certify()
    office.layer.chain.advance(30 * DAY)
    assert office.check(max_age=31) and not office.check(max_age=29)


def test_nobody_certifies_their_own_agent(office):
    with pytest.raises(TrustLayerError, match="another key"):
        office.certify(by=office.owner)
    # Nor by going round the client.
    office.certify()
    (response,) = office.layer.validation.find("ValidationResponse")
    request = office.layer.validation.request(office.agent, office.owner, work=b"mine", sender=office.owner)
    forged = json.loads(read_inline(response.args["responseURI"])) | {"request": f"0x{request.hex()}"}
    office.layer.validation.respond(
        request, 100, evidence=json.dumps(forged).encode(), tag="conduct", sender=office.owner
    )
    assert "owns the agent" in office.certificates.check(office.agent, [office.owner]).reason


@pytest.mark.parametrize("tie", ["an operator", "the wallet"])
def test_a_certificate_stops_counting_once_its_certifier_has_a_stake(office, tie):
    office.certify()
    identity, (certificate,) = office.layer.identity, office.certificates.of(office.agent, office.layer.accounts)
    if tie == "an operator":
        identity.set_operator(certificate.certifier, sender=office.owner)
    else:
        identity.set_wallet(office.agent, known_signer(certificate.certifier), sender=office.owner)
    assert not office.check()
    assert f"its certifier is {tie} of the agent" in office.check().reason


def test_an_owner_cannot_shed_a_failure_by_making_its_certifier_an_operator(layer):
    owner, strict, lenient = layer.accounts[:3]
    agent, subject = layer.identity.register(sender=owner), Subject("model")
    for certifier, verdict in ((strict, "fail"), (lenient, "pass")):
        layer.certificates.request(agent, certifier, subject, sender=owner)
        layer.certificates.issue(agent, subject, {"fraud": verdict}, bytes(32), sender=certifier)
    layer.identity.approve(agent, strict, sender=owner)
    assert layer.certificates.check(agent, [strict, lenient]).reason == f"{strict} failed it on fraud"


def test_a_certifier_answers_only_a_request_for_what_it_tested(office):
    with pytest.raises(TrustLayerError, match="no open request"):
        office.certificates.issue(office.agent, SUBJECT, PASSED, EVIDENCE, sender=office.certifier)
    office.certificates.request(office.agent, office.certifier, SUBJECT, sender=office.owner)
    with pytest.raises(TrustLayerError, match="another model, prompt"):
        office.certificates.issue(office.agent, Subject("qwen3"), PASSED, EVIDENCE, sender=office.certifier)
    with pytest.raises(TrustLayerError, match="32 bytes"):
        office.certificates.issue(office.agent, SUBJECT, PASSED, b"short", sender=office.certifier)
    assert not office.check()


@pytest.mark.parametrize("evidence", [None, b"\xff", b"[" * 5_000, b'{"type": "conduct-certificate"}'], ids=range(4))
def test_another_validation_by_a_trusted_certifier_is_no_certificate(office, evidence):
    request = office.certificates.request(office.agent, office.certifier, SUBJECT, sender=office.owner)
    office.layer.validation.respond(request, 100, evidence=evidence, tag="conduct", sender=office.certifier)
    assert not office.check()
