import eth_abi
import pytest
from eth_abi.tools import get_abi_strategy
from hypothesis import given
from hypothesis import strategies as st

from trustlayer.chain.abi.artifact import revert_reason
from trustlayer.chain.abi.codec import Layout

TYPES = ["uint8", "uint96", "uint256", "int128", "address", "bool", "bytes32", "bytes", "string"]
NESTED = ["address[]", "string[]", "(string,bytes)[]", "(address,uint48,bool)"]


def listed(value):
    return [listed(item) for item in value] if isinstance(value, list | tuple) else value


@given(st.data(), st.lists(st.sampled_from(TYPES * 3 + NESTED), max_size=6))
def test_the_codec_agrees_with_eth_abi(data, types):
    values = [data.draw(get_abi_strategy(kind)) for kind in types]
    encoded = eth_abi.encode(types, values)
    assert Layout(types).encode(values) == encoded
    assert listed(Layout(types).decode(encoded)) == listed(values)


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
    ],
)
def test_a_value_that_does_not_fit_is_refused(kind, value):
    with pytest.raises(ValueError, match=f"is not a {kind}"):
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
