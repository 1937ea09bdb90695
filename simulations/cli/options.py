"""Options that many commands share, in groups. A command takes a group as one parameter."""

import inspect
import os
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from functools import cached_property, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperCommand

from simulations.cli.terminal import progress_bar, show, show_json
from simulations.local_model import DEFAULT_MODEL

if TYPE_CHECKING:
    from eth_account.signers.local import LocalAccount

    from trustlayer import Fetcher, TrustLayer
    from trustlayer.chain.remote.chain import Web3Chain
    from trustlayer.index import Index


class _WrittenId(str):
    """An agent's id that is more than a number. `command` checks it against the node's chain, and passes the number."""


def _read_agent_id(text: str) -> int | _WrittenId:
    return int(text) if re.fullmatch("[0-9]{1,78}", text) else _WrittenId(text)


def agent_option(about: str) -> Any:
    """Returns an option that takes an agent's id in any form, for a command with a `Reader` or a `Writer`."""
    return typer.Option(metavar="ID", parser=_read_agent_id, help=about)


AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, and nothing else, on standard output.")]
AgentId = Annotated[int, typer.Argument(metavar="ID", parser=_read_agent_id, help="The agent's id, or CHAIN:ID.")]
TestAccount = Annotated[
    int | None, typer.Option(min=0, max=9, metavar="N", help="Or, on a local node, test account N.")
]
Poll = Annotated[float, typer.Option(min=0.01, help="Seconds between looks at the chain.")]

DEFAULT_RPC = "http://127.0.0.1:8545"
FAILED, CANNOT_TELL = 3, 4  # exit statuses that no error shares

_SCENARIOS = Path(__file__).parents[1] / "scenarios"
_MAX_FILE_BYTES = 64 * 2**20
# These come last in --help.
_SELDOM_NEEDED = {"chain_id", "identity", "reputation", "validation", "warrants", "first_block", "max_fee"}


class _Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Gives a bare --local-model its default, as Typer has no option whose value may be left out."""
        for place in reversed([place for place, word in enumerate(args) if word == "--local-model"]):
            following = args[place + 1] if place + 1 < len(args) else "-"
            is_scenario = following.endswith(".toml") or (_SCENARIOS / f"{following}.toml").is_file()
            if following.startswith("-") or is_scenario:
                args.insert(place + 1, DEFAULT_MODEL)
        return super().parse_args(ctx, args)


def command(app: typer.Typer, example: str, name: str | None = None) -> Callable[[Callable[..., None]], Any]:
    """Registers a command, with the fields of each dataclass that it takes spread out as options."""

    def register(function: Callable[..., None]) -> Any:
        own = inspect.signature(function).parameters
        groups: dict[str, Any] = {key: one.annotation for key, one in own.items() if is_dataclass(one.annotation)}
        spread = [one for group in groups.values() for one in inspect.signature(group).parameters.values()]
        parameters = [*(one for key, one in own.items() if key not in groups), *spread]
        parameters.sort(key=lambda one: one.name in _SELDOM_NEEDED)

        @wraps(function)
        def run(**given: Any) -> None:
            made = {key: group(**{f.name: given.pop(f.name) for f in fields(group)}) for key, group in groups.items()}
            for key, value in given.items():
                if isinstance(value, _WrittenId):
                    reader = next(group for group in made.values() if isinstance(group, Reader))
                    given[key] = reader.layer.identity.agent_id(value)
            function(**given, **made)

        vars(run)["__signature__"] = inspect.Signature([one.replace(kind=one.KEYWORD_ONLY) for one in parameters])
        run.__annotations__ = {one.name: one.annotation for one in parameters}
        # A command that takes a value must let -5 through as one.
        settings = {"ignore_unknown_options": "value" in own}
        return app.command(name, epilog=f"Example: trustlayer {example}", context_settings=settings, cls=_Command)(run)

    return register


def _address(part: str) -> Any:
    return typer.Option(metavar="ADDRESS", envvar=f"TRUSTLAYER_{part.upper()}", help="By default, found by chain id.")


@dataclass
class Contracts:
    chain_id: Annotated[
        int | None, typer.Option(envvar="TRUSTLAYER_CHAIN_ID", help="Refuse a node that is on another chain.")
    ] = None
    identity: Annotated[str | None, _address("identity")] = None
    reputation: Annotated[str | None, _address("reputation")] = None
    validation: Annotated[str | None, _address("validation")] = None
    warrants: Annotated[str | None, _address("warrants")] = None
    first_block: Annotated[
        int | None, typer.Option(min=0, envvar="TRUSTLAYER_FIRST_BLOCK", help="Read no logs before this block.")
    ] = None
    as_json: AsJson = False

    def connect(self, url: str, **more: Any) -> "TrustLayer[Web3Chain]":
        from trustlayer import TrustLayer

        named = {field.name: getattr(self, field.name) for field in fields(Contracts) if field.name != "as_json"}
        more.setdefault("signers", ())  # a command that only reads leaves the key alone
        return TrustLayer.connect(url, **named, **more)

    def report(self, data: Any, text: str) -> None:
        from trustlayer.offchain.documents import as_json

        return show_json(as_json(data)) if self.as_json else show(text)


@dataclass
class Reader(Contracts):
    rpc: Annotated[str, typer.Option(metavar="URL", envvar="TRUSTLAYER_RPC", help="The node.")] = DEFAULT_RPC

    @cached_property
    def layer(self) -> "TrustLayer[Web3Chain]":
        return self.connect(self.rpc)

    def address(self, given: str | None, test_account: int | None) -> str | None:
        """Returns the address that a reading command is about, whether it is given directly or by a key."""
        from trustlayer import TrustLayerError
        from trustlayer.chain import mnemonic_account

        if given is not None and test_account is not None:
            raise TrustLayerError("pass an address or a test account, not both")
        return given if test_account is None else mnemonic_account(test_account).address


@dataclass
class Writer(Reader):
    keystore: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="An encrypted key, opened with TRUSTLAYER_PASSWORD or a prompt."),
    ] = None
    account: Annotated[
        int | None, typer.Option(min=0, max=9, metavar="N", help="On a local node, send from test account N.")
    ] = None
    timeout: Annotated[float, typer.Option(min=0.1, help="Seconds to wait for a transaction to be mined.")] = 120
    max_fee: Annotated[
        str | None,
        typer.Option(metavar="ETHER", envvar="TRUSTLAYER_MAX_FEE", help="The most that one transaction may cost."),
    ] = None

    @cached_property
    def layer(self) -> "TrustLayer[Web3Chain]":
        layer = self.connect(self.rpc, signers=[self.signer], timeout=self.timeout, max_fee=self.max_fee)
        self.check_chain(layer.chain.chain_id, self.account)
        return layer

    @cached_property
    def signer(self) -> "LocalAccount":
        from trustlayer import TrustLayerError

        if signer := find_signer("TRUSTLAYER", self.keystore, self.account):
            return signer
        raise TrustLayerError(
            "this command needs a key. Put one in TRUSTLAYER_KEY, or pass --keystore FILE. "
            "On a local node, --account 0 to 9 sends from a test account."
        )

    @property
    def sender(self) -> str:
        return self.signer.address

    @staticmethod
    def check_chain(chain_id: int, test_account: int | None) -> None:
        from trustlayer import TrustLayerError
        from trustlayer.chain.accounts import CHAIN_ID

        if test_account is not None and chain_id != CHAIN_ID:
            raise TrustLayerError(f"test accounts' keys are public, so they are refused on chain {chain_id}")

    def done(self, receipt: Any, text: str) -> None:
        self.report({"transaction": receipt.transaction, "block": receipt.block}, text)


@dataclass
class Fetching:
    offline: Annotated[bool, typer.Option("--offline", help="Fetch nothing: read only inline files.")] = False
    allow_private: Annotated[
        bool, typer.Option("--allow-private", help="Let URIs reach loopback and private addresses.")
    ] = False
    ipfs_gateway: Annotated[
        str,
        typer.Option(metavar="URL", envvar="TRUSTLAYER_IPFS_GATEWAY", help="Your own, in place of the public ones."),
    ] = ""

    @property
    def fetcher(self) -> "Fetcher":
        from trustlayer import Fetcher

        return Fetcher(offline=self.offline, allow_private=self.allow_private, ipfs_gateway=self.ipfs_gateway)


@dataclass
class Indexing:
    index_file: Annotated[
        Path | None,
        typer.Option(
            "--index", metavar="FILE", envvar="TRUSTLAYER_INDEX", help="By default, one in your cache folder."
        ),
    ] = None

    def open(self, layer: "TrustLayer[Web3Chain]", fetcher: "Fetcher | None" = None) -> "Index":
        import hashlib

        from trustlayer._io.files import user_cache
        from trustlayer.index import Index

        chain_id = layer.chain.chain_id
        name = f"{chain_id}-{hashlib.sha256(layer.deployment.describe(chain_id).encode()).hexdigest()[:12]}.sqlite"
        index = Index(layer.chain, layer.deployment, self.index_file or user_cache() / name, fetcher=fetcher)
        with progress_bar("indexing blocks", unless_quick=True) as progress:
            index.sync(progress)
        return index


def find_signer(prefix: str, keystore: Path | None, account: int | None) -> "LocalAccount | None":
    """Returns the account to sign with, if one is given. A flag wins over the environment's `PREFIX_KEY`."""
    from getpass import getpass

    from trustlayer import TrustLayerError
    from trustlayer.chain.accounts import mnemonic_account
    from trustlayer.clients.keys import signer_from_environment, signer_from_keystore

    def password() -> str:
        if (given := os.environ.get(f"{prefix}_PASSWORD")) is None and not sys.stdin.isatty():
            raise TrustLayerError(f"there is no terminal to ask for the keystore's password: set {prefix}_PASSWORD")
        return getpass(f"Password for {keystore}: ") if given is None else given

    if keystore is not None and account is not None:
        raise TrustLayerError("pass a keystore or a test account, not both")
    if keystore is not None:
        return signer_from_keystore(keystore, password)
    return signer_from_environment(f"{prefix}_KEY") if account is None else mnemonic_account(account)


def read_file(path: Path, limit: int = _MAX_FILE_BYTES) -> bytes:
    from trustlayer._io import files

    return files.read_file(path, limit)


def read_hex(text: str, what: str, size: int | None = 32) -> bytes:
    from trustlayer import TrustLayerError

    try:
        found = bytes.fromhex(text.strip().lower().removeprefix("0x"))
        if size in (None, len(found)):
            return found
    except ValueError:
        pass
    raise TrustLayerError(f"{what} must be 0x and {2 * size if size else 'pairs of'} hex digits")
