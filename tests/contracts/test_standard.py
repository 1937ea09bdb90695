"""Our registries against recorded facts about the deployed ones."""

import gzip
import json
from pathlib import Path

import pytest
from eth_utils import abi_to_signature

from tests.support import wallet_signature
from trustlayer import TrustLayer
from trustlayer.chain.abi.artifact import artifact
from trustlayer.chain.interface import HARDFORKS

DATA = Path(__file__).parent / "data"
INTERFACE = json.loads((DATA / "interface.json").read_text())


def calldata(layer, step):
    if "data" in step:
        return bytes.fromhex(step["data"][2:])
    call, accounts = step["wallet"], layer.accounts
    agent, wallet, deadline = call["agent"], accounts[call["new"]], layer.chain.now() + call["lead"]
    signature = wallet_signature(layer, call["signer"], agent, wallet, accounts[call["owner"]], deadline)
    function = layer.identity.artifact.functions["setAgentWallet"]
    return function.selector + function.inputs.encode([agent, wallet, deadline, signature])


def outcome(layer, step):
    sender, to, data = layer.accounts[step["from"]], getattr(layer, step["to"]).address, calldata(layer, step)
    receipt = layer.chain.send(sender, to, data) if "logs" in step else layer.chain.call(to, data, sender)
    if not receipt.success:
        return {"reverts": f"0x{receipt.output.hex()}"}
    if "logs" in step:
        return {"logs": [[f"0x{part.hex()}" for part in (*log.topics, log.data)] for log in receipt.logs]}
    output = receipt.output
    if step["what"] == "getValidationStatus":  # the transcript blanks its sixth word, a time
        output = output[:160] + bytes(32) + output[192:]
    return {"returns": f"0x{output.hex()}"}


@pytest.mark.parametrize(
    ("engine", "hardfork"),
    [
        *(("revm", hardfork) for hardfork in HARDFORKS),
        ("pyrevm", "cancun"),
        pytest.param("py-evm", "cancun", marks=pytest.mark.slow),
    ],
    indirect=["engine"],
)
def test_all_800_steps_of_the_transcript_match(engine, hardfork):
    layer = TrustLayer.local(engine, hardfork=hardfork)
    steps = [json.loads(line) for line in gzip.decompress((DATA / "transcript.jsonl.gz").read_bytes()).splitlines()]
    assert len(steps) == 800
    for number, step in enumerate(steps, 1):
        expected = {key: step[key] for key in ("reverts", "returns", "logs") if key in step}
        assert outcome(layer, step) == expected, f"step {number}: {step['what']}"


@pytest.mark.parametrize("registry", ["identity", "reputation", "validation"])
def test_a_registry_has_the_standards_interface_and_no_other_function(registry):
    ours = {
        (entry["type"], abi_to_signature(entry)): entry
        for entry in artifact(f"{registry.title()}Registry").abi
        if entry["type"] != "constructor"
    }
    for theirs in INTERFACE[registry]:
        if theirs["signature"].startswith("ECDSAInvalid"):  # declared, but never raised
            continue
        entry = ours[theirs["kind"], theirs["signature"]]
        assert [field["name"] for field in entry["inputs"]] == theirs["input_names"]
        if theirs["kind"] == "function":
            assert [field["type"] for field in entry["outputs"]] == theirs["outputs"]
            assert [field["name"] for field in entry["outputs"]] == theirs["output_names"]
            assert entry["stateMutability"] == theirs["mutability"]
        if theirs["kind"] == "event":
            assert [field["indexed"] for field in entry["inputs"]] == theirs["indexed"]
    standard = {entry["signature"] for entry in INTERFACE[registry]}
    assert {signature for kind, signature in ours if kind == "function"} <= standard
