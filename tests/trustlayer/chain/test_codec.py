import re

import eth_abi
import pytest
from eth_abi.tools import get_abi_strategy
from hypothesis import given
from hypothesis import strategies as st

from trustlayer.chain import Log
from trustlayer.chain.abi.artifact import EventType, revert_reason
from trustlayer.chain.abi.codec import Layout

TYPES = ["uint8", "uint96", "uint256", "int128", "address", "bool", "bytes32", "bytes", "string"]
ANY_TYPE = st.recursive(
    st.sampled_from([*TYPES, "bytes1", "bytes4", "int8", "ufixed128x18"]),
    lambda inner: (
        st.builds("{}[{}]".format, inner, st.sampled_from(["", 1, 2]))
        | st.lists(inner, min_size=1, max_size=3).map(lambda parts: f"({','.join(parts)})")
    ),
    max_leaves=4,
)


def listed(value):
    return [listed(item) for item in value] if isinstance(value, list | tuple) else value


@given(st.data(), st.lists(st.sampled_from(TYPES) | ANY_TYPE, max_size=5))
def test_the_codec_agrees_with_eth_abi(data, types):
    values = [data.draw(get_abi_strategy(kind)) for kind in types]
    encoded = eth_abi.encode(types, values)
    assert Layout(types).encode(values) == encoded
    assert listed(Layout(types).decode(encoded)) == listed(values)


def test_the_parts_of_any_nesting_are_read_and_written_as_at_the_top():
    kind, wallet = "((address,string[2])[],(bytes4,(bool,bytes)))", "0x52908400098527886E0F7030069857D2E4169EE7"
    given = ([(wallet.lower(), ["a", "é"])], ("0x01020304", (True, "0xff")))
    plain = ([(wallet, ["a", "é"])], (b"\1\2\3\4", (True, b"\xff")))
    assert Layout([kind]).encode([given]) == eth_abi.encode([kind], [plain])
    assert Layout([kind]).decode(eth_abi.encode([kind], [plain])) == [plain]


def test_an_indexed_field_of_any_type_is_its_value_or_its_hash():
    fields = [("bytes4", True), ("uint256[]", True), ("bytes", True), ("string[2]", False)]
    event = EventType({"name": "E", "inputs": [{"name": "", "type": kind, "indexed": is_it} for kind, is_it in fields]})
    topics = (event.topic, b"abcd".ljust(32, b"\0"), b"\1" * 32, b"\2" * 32)
    decoded = event.decode(Log("", topics, eth_abi.encode(["string[2]"], [["a", "b"]]), 0, 0))
    assert decoded.args == {"_0": b"abcd", "_1": b"\1" * 32, "_2": b"\2" * 32, "_3": ["a", "b"]}


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        ("uint8", 256),
        ("uint8", -1),
        ("int128", 2**127),
        ("uint256", 1.5),
        ("uint256", True),
        ("bytes32", b"short"),
        ("string", b"x"),
        ("string[2]", "ab"),
    ],
)
def test_a_value_that_does_not_fit_is_refused(kind, value):
    with pytest.raises(ValueError, match=re.escape(f"is not a {kind}")):
        Layout([kind]).encode([value])


@pytest.mark.parametrize("types", [["string"], ["string[]"]])
def test_a_strangers_bytes_that_are_not_utf8_still_read_as_text(types):
    nested = types[0].endswith("]")
    encoded = eth_abi.encode([types[0].replace("string", "bytes")], [[b"a\xff"] if nested else b"a\xff"])
    assert Layout(types).decode(encoded) == [["a\ufffd"] if nested else "a\ufffd"]


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        ("", "no reason given"),
        ("4e487b71" + f"{17:064x}", "Panic(17)"),
        ("deadbeef", "unknown error 0xdeadbeef"),
        ("08c379a0" + "ff" * 32, "unknown error 0x08c379a0" + "ff" * 32),
    ],
)
def test_any_revert_data_has_a_reason(data, reason):
    assert revert_reason(bytes.fromhex(data)) == reason
