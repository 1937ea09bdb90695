"""`mcp`: the SDK's tools for any assistant."""

import signal
from typing import TYPE_CHECKING, Annotated

import typer

from simulations.cli.options import Fetching, Indexing, Writer, command, find_signer
from simulations.cli.scoring import Token
from simulations.cli.terminal import tell

if TYPE_CHECKING:
    from trustlayer import TrustLayer

app = typer.Typer()


@command(app, "mcp --allow buy,accept,give_feedback --spending-limit 20 --account 1")
def mcp(
    writer: Writer,
    indexing: Indexing,
    fetching: Fetching,
    allow: Annotated[
        list[str] | None, typer.Option(metavar="TOOLS", help="Turn on these tools that write. They need a key.")
    ] = None,
    spending_limit: Annotated[
        str, typer.Option(metavar="AMOUNT", help="For all prices, warrants and fees in any 24 hours.")
    ] = "0",
    max_writes: Annotated[int, typer.Option(min=0, help="Calls that may try to write, in any 24 hours.")] = 100,
    fetch: Annotated[bool, typer.Option("--fetch", help="Also search the files that are not inline.")] = False,
    token: Token = None,
) -> None:
    """Let an assistant search, check and hire agents: an MCP server on standard input and output.

    It only reads, and needs no key, unless --allow names tools that write.
    """
    from trustlayer.tools.mcp_server import ToolServer

    allowed = [name for names in allow or () for name in names.replace(",", " ").split()]
    signer = writer.signer if allowed else find_signer("TRUSTLAYER", writer.keystore, writer.account)

    def connect() -> "TrustLayer":
        signers = [signer] if allowed else []
        layer = writer.connect(writer.rpc, signers=signers, token=token, timeout=writer.timeout, max_fee=writer.max_fee)
        writer.check_chain(layer.chain.chain_id, writer.account)
        layer.index = indexing.open(layer, fetching.fetcher)
        return layer

    sender = None if signer is None else signer.address
    server = ToolServer(
        connect, sender, allow=allowed, spending_limit=spending_limit, max_writes=max_writes, fetch=fetch
    )
    if writes := server.writes:
        limits = f"In any 24 hours it may spend {server.spending_limit:f}, in at most {max_writes:,} calls."
        tell(f"Serving MCP on standard input and output, with {', '.join(writes)} as {sender}. {limits}")
    else:
        tell("Serving MCP on standard input and output. It only reads.")
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # or Ctrl-C would wait for the thread that reads standard input
    server.serve()
