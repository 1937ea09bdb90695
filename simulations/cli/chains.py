"""`node` and `deploy`."""

import signal
import threading
from pathlib import Path
from typing import Annotated

import typer

from simulations.cli.options import DEFAULT_RPC, AsJson, Writer, command
from simulations.cli.terminal import show, show_json, tell

app = typer.Typer()


@command(app, "node --port 8545 --state my-chain")
def node(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = 8545,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    state: Annotated[Path | None, typer.Option(metavar="DIR", help="Keep the chain here, across restarts.")] = None,
    origins: Annotated[
        list[str] | None,
        typer.Option("--allow-origin", metavar="ORIGIN", help="Let a web page call, such as http://localhost:5173."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Serve a local chain over JSON-RPC, with the registries and the warrant market on it."""
    from trustlayer.chain.accounts import CHAIN_ID, FUNDED_ACCOUNTS, MNEMONIC, mnemonic_account
    from trustlayer.clients.deployments import NODE, NODE_DOLLAR
    from trustlayer.node import Node

    contracts = {part: at for part, at in NODE._asdict().items() if isinstance(at, str)} | {"token": NODE_DOLLAR}
    accounts = [mnemonic_account(index).address for index in range(FUNDED_ACCOUNTS)]
    stop = threading.Event()
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, lambda *_: stop.set())
    with Node(port, host=host, state=state, origins=origins or ()) as served:
        if as_json:
            show_json({"url": served.url, "chain_id": CHAIN_ID, **contracts, "accounts": accounts}, indent=None)
        else:
            kept = f"It is kept in {state}." if state else "It is lost when the node stops, unless you pass --state."
            lines = [
                *(f"{part:<11} {address}" for part, address in contracts.items()),
                f'\nThese accounts have ether and test dollars. Their mnemonic is public: "{MNEMONIC}".',
                *(f"--account {index} {address}" for index, address in enumerate(accounts)),
                f"\nChain {CHAIN_ID} is at block {served.blocks_at_start}. {kept}",
                *[f"For the other commands: export TRUSTLAYER_RPC={served.url}"] * (served.url != DEFAULT_RPC),
                f"Listening on {served.url}",
            ]
            show("\n".join(lines))
        while not stop.wait(0.5):  # a wait without end cannot be interrupted on Windows
            pass


@command(app, "deploy --rpc http://127.0.0.1:8545 --keystore key.json")
def deploy(
    writer: Writer,
    market_only: Annotated[
        bool, typer.Option("--market-only", help="Use the standard's registries on this chain.")
    ] = False,
    token: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="The ERC-20 to settle in.", show_default="a new TestDollar")
    ] = None,
    challenge_fee: Annotated[str, typer.Option(help="In whole tokens.")] = "1",
    window: Annotated[int, typer.Option(min=600, help="Seconds for each step of an order.")] = 3600,
    platform_fee_bps: Annotated[int, typer.Option(min=0, max=10_000, help="Of each price, paid to the sender.")] = 0,
) -> None:
    """Deploy the three registries and a warrant market. Those whose address is given are reused."""
    from trustlayer import Terms, TrustLayer
    from trustlayer.chain import Web3Chain

    chain = Web3Chain(
        writer.rpc, [writer.signer], timeout=writer.timeout, chain_id=writer.chain_id, max_fee=writer.max_fee
    )
    writer.check_chain(chain.chain_id, writer.account)
    reuse = None
    if market_only or writer.identity or writer.reputation or writer.validation:
        writer.warrants = None  # the environment may still name an earlier market
        reuse = writer.layer.deployment._replace(warrants=None)
    terms = Terms(challenge_fee, platform_fee_bps, writer.sender, *[window] * 4)
    layer = TrustLayer.deploy(chain, terms=terms, token=token, reuse=reuse, sender=writer.sender)

    placed = {"chain_id": chain.chain_id} | layer.deployment._replace(token=layer.dollar.address)._asdict()
    tell(f"The market settles in {layer.dollar.address}. To use this deployment:")
    exports = "\n".join(f"export TRUSTLAYER_{part.upper()}={value}" for part, value in placed.items())
    writer.report(placed, exports)
