"""Registration files: reading never raises, loses nothing, and gives what can be written and read again."""

import json

from hypothesis import example, given
from hypothesis import strategies as st

from tests.fuzz.mutation import altered, examples, json_values, mangled
from trustlayer import Fetcher, Registration

OFFLINE = Fetcher(offline=True)
REGISTRY = "eip155:1:0x8004A169FB4a3325136EB29fA0ceB6D2e539a432"
STANDARD = {
    "type": "https://eips.ethereum.org/EIPS/eip-8004#registration-v1",
    "name": "Zoë",
    "description": 'A "translator" // of menus, ]',
    "image": "https://a.example/zoe.png",
    "services": [{"name": "web", "endpoint": "https://a.example", "version": "1.10"}],
    "x402Support": True,
    "active": False,
    "registrations": [{"agentId": 7, "agentRegistry": REGISTRY}],
    "supportedTrust": ["reputation"],
}
TEXT = json.dumps(STANDARD, ensure_ascii=False, indent=1)
KEYS = st.sampled_from(
    [*STANDARD, "endpoint", "url", "id", "endpoints", "title", "version", "agentId", "agentRegistry", "contract",
     "chainId", "Name", "x402_support", "supported_trust", "agent_id", "unrecognized", "problems", "_problems", ""]
)  # fmt: skip
MARKS = st.integers(100, 999).map("mark{}".format)
ODD = st.sampled_from(
    [None, True, 0, -1, 7.0, 1.5, 2**256, 1e308, float("nan"), "", " ", "7", "a://b", REGISTRY, "\ud800"]
)
VALUES = json_values(ODD | MARKS, KEYS)
PIECES = [*'"\\{}[],:\n\0é\ud800', "//", "/*", "*/", "```", "\\u", "\\udc00", "1e999", "NaN", "9" * 5000, "[" * 70]


def check(file):
    """What was repaired reads back as it is, unless a value was set aside and another key can now take its place."""
    again = Registration.load(file.to_uri(), OFFLINE)
    took_its_place = "unrecognized" in file.to_dict() and any("should be spelt" in one for one in again.problems)
    assert again.to_dict() == file.to_dict() or took_its_place
    assert file.name.strip() or file.problems
    "".join(file.problems).encode()


@examples(300)
@given(altered(STANDARD, VALUES) | st.dictionaries(KEYS, VALUES, max_size=6))
@example({"title": "mark100", "name": True})
def test_any_json_is_mended_and_none_of_its_text_is_lost(found):
    content = json.dumps(found)
    file = Registration.read(content)
    check(file)
    if isinstance(found, dict):
        assert all(f"mark{part[:3]}".encode() in file.to_json() for part in content.split("mark")[1:])


@examples(200)
@given(mangled(st.just(TEXT), st.sampled_from(PIECES)))
@example('{"name": "\ud800"}')
@example(TEXT.replace("Zoë", "Zo\në"))
def test_mangled_text_has_no_problem_only_if_a_strict_reader_agrees(text):
    file = Registration.read(text)
    check(file)
    if not file.problems:
        assert file.name == json.loads(text)["name"].encode(errors="replace").decode()


@examples(100)
@given(mangled(st.sampled_from(["utf-8", "utf-16", "utf-32", "cp1252"]).map(TEXT.encode), st.binary(max_size=3)))
def test_mangled_bytes_are_read_or_explained(content):
    check(Registration.read(content))


@examples(100)
@given(st.text(), st.text(), st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]), st.booleans())
def test_any_text_in_a_standard_file_comes_back_as_it_was(description, own, encoding, escaped):
    written = STANDARD | {"description": description, "own": [own]}
    file = Registration.read(json.dumps(written, ensure_ascii=escaped).encode(encoding))
    assert (file.to_dict(), bool(file.problems)) == (written, encoding != "utf-8")
