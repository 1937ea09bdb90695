"""The forms that values take in JSON-RPC: what a request may hold, and how an answer is written."""

from typing import Annotated, Any, Literal, TypeAlias

from pydantic import AliasChoices, BaseModel, BeforeValidator, ConfigDict, Field
from pydantic.alias_generators import to_camel

PARSE_ERROR, INVALID_REQUEST, NO_METHOD, INVALID_PARAMS, INTERNAL_ERROR = -32700, -32600, -32601, -32602, -32603
REFUSED, REVERTED = -32000, 3

MAX_CHOICES = 1_000  # addresses, or topics in one place, of a query for logs; as in geth

_RENAMED = {"coinbase": "miner"}
_FEW = Field(max_length=MAX_CHOICES, fail_fast=True)


class RpcError(Exception):
    def __init__(self, code: int, message: str, data: bytes | None = None) -> None:
        self.reply = {"code": code, "message": message[:1000]} | ({} if data is None else {"data": f"0x{data.hex()}"})


def _number(value: Any) -> Any:
    return int(value, 16) if isinstance(value, str) and value.startswith("0x") else value


def _bytes(value: Any) -> bytes:
    if not (isinstance(value, str) and value.startswith("0x")):
        raise ValueError("expected hex digits after 0x")
    return bytes.fromhex(value[2:])


Quantity: TypeAlias = Annotated[int, Field(ge=0, lt=2**256, strict=True), BeforeValidator(_number)]
Count: TypeAlias = Annotated[int, Field(ge=0, lt=2**62, strict=True), BeforeValidator(_number)]
Data: TypeAlias = Annotated[bytes, BeforeValidator(_bytes)]
Hash: TypeAlias = Annotated[bytes, Field(min_length=32, max_length=32), BeforeValidator(_bytes)]
Account: TypeAlias = Annotated[bytes, Field(min_length=20, max_length=20), BeforeValidator(_bytes)]


class _Object(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel)


class BlockByHash(_Object):
    block_hash: Hash


class BlockByNumber(_Object):
    block_number: Count


Block: TypeAlias = (
    Count | Literal["earliest", "latest", "safe", "finalized", "pending"] | Hash | BlockByHash | BlockByNumber
)


class Call(_Object):
    """A transaction before it is signed."""

    sender: Account | None = Field(None, validation_alias="from")
    to: Account | None = None
    data: Data | None = Field(None, validation_alias=AliasChoices("input", "data"))
    value: Quantity | None = None
    gas: Count | None = None
    nonce: Count | None = None
    chain_id: Quantity | None = None
    gas_price: Quantity | None = None
    max_fee_per_gas: Quantity | None = None
    max_priority_fee_per_gas: Quantity | None = None


class LogQuery(_Object):
    from_block: Block | None = None
    to_block: Block | None = None
    block_hash: Hash | None = None
    address: Account | Annotated[list[Account], _FEW] | None = None
    topics: Annotated[list[Hash | Annotated[list[Hash | None], _FEW] | None], Field(max_length=4)] | None = None

    def wanted(self) -> dict[str, list[str]]:
        """Returns the values that each column may have. An empty list, or one with a null in it, asks for nothing."""
        asked = {"address": self.address} | {f"topic{n}": topic for n, topic in enumerate(self.topics or ())}
        listed = {name: values if isinstance(values, list) else [values] for name, values in asked.items()}
        return {name: written(values) for name, values in listed.items() if values and all(values)}


def written(value: Any) -> Any:
    """Returns eth-tester's Python values as JSON-RPC has them: camel-case keys, and hex for numbers and bytes."""
    if isinstance(value, dict):
        return {_RENAMED.get(key) or to_camel(key): written(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [written(inner) for inner in value]
    if isinstance(value, bytes):
        return f"0x{bytes(value).hex()}"
    return hex(value) if type(value) is int else value
