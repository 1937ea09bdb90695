"""What is published beside the chain: JSON, content inline as a `data:` URI, and the hash that commits to either."""

import binascii
import json
import re
import zlib
from base64 import b64decode, b64encode
from decimal import Decimal
from enum import Enum
from math import isfinite
from typing import Any
from urllib.parse import unquote_to_bytes

from eth_hash.auto import keccak

from trustlayer._io.files import decode, too_large
from trustlayer.chain import ZERO_HASH
from trustlayer.chain.accounts import HashLike, to_hash
from trustlayer.chain.amounts import plain
from trustlayer.errors import Unreadable

MAX_BYTES = 2**20
MAX_DEPTH = 64
MAX_URL = 8_000  # characters; the least that HTTP asks servers to take
CID = re.compile(r"Qm[1-9A-HJ-NP-Za-km-z]{44}|b[a-z2-7]{50,120}")
KEY_TWICE = "an object has a key twice, of which the last counts"

_STRING = r'"(?:[^"\\]|\\.)*+"?'
_STRING_OR_BRACKET = re.compile(_STRING + r"|[][{}]", re.DOTALL)
_LIBERTIES = {
    "a comment": re.compile(rf"({_STRING})|//[^\r\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL),
    "a no-break or other unusual space": re.compile(rf"({_STRING})|[^\S \t\r\n]", re.DOTALL),
    "a trailing comma": re.compile(rf"({_STRING})|,(?=\s*+[]}}])", re.DOTALL),
}
_SCHEME = re.compile(r"\s*((?!file:)[a-z][a-z0-9+.-]+://\S|data:|did:)", re.IGNORECASE)
_FENCE = re.compile(r"```\w*\s(.*)```", re.DOTALL)
_CONTROL = re.compile(r"[\0-\x1f]")
_SURROGATE = re.compile(r"\\u[dD]|[\ud800-\udfff]")


def inline(content: bytes, media_type: str | None = None) -> str:
    """Returns a URI that holds the content, so that reading it needs no server."""
    media_type = media_type or ("application/json" if content[:1] in (b"{", b"[") else "application/octet-stream")
    return f"data:{media_type};base64,{b64encode(content).decode()}"


def as_bytes(content: bytes | str) -> bytes:
    return content.encode() if isinstance(content, str) else content


def is_uri(text: str) -> bool:
    """Returns whether text is a URI that others could follow, rather than a file's path or plain words."""
    return bool(_SCHEME.match(text) or CID.fullmatch(text.strip()))


def attach(content: bytes | str | None, uri: str, content_hash: HashLike = ZERO_HASH) -> tuple[str, bytes]:
    """Returns the URI and hash to put on the chain.

    Content goes inline unless `uri` says where those very bytes are.
    """
    if content is None:
        return uri, to_hash(content_hash)
    return uri or inline(as_bytes(content)), keccak(as_bytes(content))


def read_inline(uri: str, limit: int = MAX_BYTES) -> bytes:
    """Decodes a data URI. It also takes what real registries hold: gzip, lost padding, and the URL-safe alphabet."""
    if len(uri) > 3 * limit + MAX_URL:  # a byte takes three characters at most
        raise too_large(limit)
    header, comma, body = uri.partition(",")
    if not comma:
        raise Unreadable("the data: URI has no comma before its content")
    options, content = header.lower().replace(" ", "").split(";")[1:], unquote_to_bytes(body.encode(errors="replace"))
    if "base64" in options and not content.lstrip().startswith(b"{"):
        try:
            digits = b"".join(content.split()).rstrip(b"=").replace(b"-", b"+").replace(b"_", b"/")
            content = b64decode(digits + b"=" * (-len(digits) % 4), validate=True)
        except binascii.Error:
            raise Unreadable("the data: URI is not valid base64") from None
    if "enc=gzip" in options:
        return inflate(content, limit)
    if len(content) > limit:
        raise too_large(limit)
    return content


def inflate(packed: bytes, limit: int = MAX_BYTES) -> bytes:
    """Unpacks gzip or zlib. It stops at the limit, so a bomb costs nothing."""
    stream = zlib.decompressobj(zlib.MAX_WBITS | 32)
    try:
        content = stream.decompress(packed, limit + 1)
    except zlib.error:
        raise Unreadable("the content is not valid gzip") from None
    if len(content) > limit:
        raise too_large(limit)
    if not stream.eof:
        raise Unreadable("the compressed content is cut short")
    return content


def read_json(content: bytes | str, problems: list[str], *, numbers_as_text: bool = False) -> Any:
    """Reads what a person could, and adds to `problems` what a strict reader would refuse or misread.

    With `numbers_as_text`, a number stays as it was written, so that 3.10 keeps its last digit.
    """
    if len(content) > MAX_BYTES:
        raise too_large(MAX_BYTES)
    whole = _decoded(content, problems) if isinstance(content, bytes) else content
    if (text := whole.lstrip("\ufeff").removesuffix("\x1a")) != whole:
        problems.append("the text starts with a byte order mark, or ends with Ctrl-Z")
    text = text.strip(" \t\r\n")
    if fenced := _FENCE.fullmatch(text):
        problems.append("the JSON is inside a Markdown fence")
        text = fenced[1]
    if not text or text.startswith("<"):
        raise Unreadable("the content is HTML or XML, not JSON" if text else "the content is empty")
    for liberty, pattern in _LIBERTIES.items():
        if (plainer := pattern.sub(r"\1", text)) != text:
            problems.append(f"the JSON has {liberty}")
            text = plainer
    depth, tokens = 0, _STRING_OR_BRACKET.findall(text)
    for token in tokens:  # py-evm lifts Python's own limit past what the stack can hold
        depth += (token in ("[", "{")) - (token in ("]", "}"))
        if depth > MAX_DEPTH:
            raise Unreadable(f"the JSON is nested more than {MAX_DEPTH} deep")
    if _CONTROL.search("".join(tokens)):
        problems.append("the JSON has a line break or a control character inside quotes")

    def number(written: str) -> float | None:
        if isfinite(value := float(written)):
            return value
        problems.append(f"{written[:20]} is no number in JSON")
        return None

    def table(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(found := dict(pairs)) < len(pairs):
            problems.append(KEY_TWICE)
        return found

    numbers: dict[str, Any] = {"parse_float": str, "parse_int": str} if numbers_as_text else {"parse_float": number}
    try:
        value = json.loads(text, parse_constant=number, object_pairs_hook=table, strict=False, **numbers)
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}" if "\n" in text else f"column {error.colno}"
        raise Unreadable(f"the content is not JSON: {error.msg.removesuffix(' at')} at {place}") from None
    except ValueError:
        raise Unreadable("the content has a number of thousands of digits") from None
    # Half of a surrogate pair is valid JSON, but no text: nothing could print or store it.
    if _SURROGATE.search(text):
        return json.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
    return value


def write_json(value: Any) -> bytes:
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False, allow_nan=False).encode()


def plain_key(key: str) -> str:
    return re.sub(r"[\s_-]", "", key).lower()


def by_plain_key(table: dict[str, Any]) -> dict[str, Any]:
    """Returns the fields by their keys in plain form, so that snake case reads as camel case does."""
    return {plain_key(key): value for key, value in table.items()}


def as_json(value: Any) -> Any:
    """Returns the client's results as JSON values. Decimals become text, which keeps them exact."""
    if isinstance(value, dict) or hasattr(value, "_asdict"):
        return {key: as_json(inner) for key, inner in (value if isinstance(value, dict) else value._asdict()).items()}
    if isinstance(value, list | tuple):
        return [as_json(inner) for inner in value]
    if isinstance(value, Decimal):
        return plain(value)
    if isinstance(value, bytes):
        return f"0x{value.hex()}"
    return value.name.lower() if isinstance(value, Enum) else value


def _decoded(content: bytes, problems: list[str]) -> str:
    if content.startswith(b"\x1f\x8b"):
        problems.append("the file is compressed")
        content = inflate(content)
    text, encoding = decode(content)
    if content.startswith(b"\xef\xbb\xbf"):
        problems.append("the file starts with a byte order mark")
    elif encoding != "utf-8":
        problems.append(f"the file is {encoding}, not UTF-8")
    return text
