"""Compiled contracts, in the shapes that compilers write."""

import json

import pytest

from trustlayer import TrustLayerError
from trustlayer.chain.abi.artifact import artifact
from trustlayer.chain.abi.load import load_bytecode

OURS = artifact("WarrantMarket")
ABI, CODE = OURS.abi, OURS.bytecode.hex()


def load(tmp_path, content, name="Mine"):
    (tmp_path / "out.json").write_text(content if isinstance(content, str) else json.dumps(content))
    return load_bytecode(f"{tmp_path}/out.json:{name}", "WarrantMarket")


@pytest.mark.parametrize(
    "content",
    [
        {"contractName": "Mine", "abi": ABI, "bytecode": f"0x{CODE}"},
        {"abi": ABI, "bytecode": {"object": f"0x{CODE}", "linkReferences": {}}},
        {
            "contracts": {
                "src/Mine.sol": {"Other": {"abi": []}, "Mine": {"abi": ABI, "evm": {"bytecode": {"object": CODE}}}}
            }
        },
        {"contracts": {"src/Mine.sol:Mine": {"abi": json.dumps(ABI), "bin": CODE}}},
    ],
    ids=["hardhat", "foundry", "standard-json", "combined-json"],
)
def test_each_compilers_file_gives_the_bytecode(tmp_path, content):
    assert load(tmp_path, content) == OURS.bytecode


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            {"abi": [one for one in ABI if one.get("name") != "bind"], "bytecode": CODE},
            r"lacks bind\(uint256,bytes32\)",
        ),
        ({"abi": [one for one in ABI if one.get("name") != "Settled"], "bytecode": CODE}, "lacks the event Settled"),
        ({"abi": [one for one in ABI if one["type"] != "constructor"], "bytecode": CODE}, "lacks constructor"),
        ({"abi": ABI, "bytecode": "0x"}, "Is it an interface"),
        ({"abi": ABI, "bytecode": "60__$abc$__"}, "library"),
        ({"abi": ABI, "bytecode": "xyz"}, "damaged"),
        ({"contracts": {"a.sol": {"Mien": {"abi": ABI}}}}, "Did you mean 'Mien'"),
        ("contract Mine {}", "is not JSON"),
    ],
)
def test_one_that_cannot_stand_in_is_explained(tmp_path, content, message):
    with pytest.raises(TrustLayerError, match=message):
        load(tmp_path, content)
