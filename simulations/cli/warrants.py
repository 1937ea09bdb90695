"""`warrant`: the warrant market, and a seller's watcher."""

from pathlib import Path
from typing import Annotated

import typer

from simulations.cli.options import AgentId, Poll, Reader, Writer, command, read_file
from simulations.cli.terminal import one_line, show_table
from simulations.cli.validation import Once, Score, keep

app = typer.Typer(
    help="Sell, buy and dispute warranted work. Each payment approves just what it needs.",
    epilog="Example: trustlayer warrant offers",
)

Listing = Annotated[int, typer.Argument(min=1, help="The listing's id.")]
Order = Annotated[int, typer.Argument(min=1, help="The order's id.")]
Result = Annotated[Path | None, typer.Option(metavar="FILE", help="The result, to go inline.")]
ResultUri = Annotated[str, typer.Option(help="Or where the result is served.")]


@command(app, "warrant list 0 --claim 90 --price 8 --warrant 8 --validator 1 --account 0", name="list")
def list_(
    agent: AgentId,
    claim: Annotated[int, typer.Option(min=0, max=100, help="The verdict that the work is promised to reach.")],
    price: Annotated[str, typer.Option(help="For one unit.")],
    writer: Writer,
    units: Annotated[int, typer.Option(min=1)] = 1,
    warrant: Annotated[str, typer.Option(help="What you stake on each unit.")] = "0",
    validator: Annotated[int | None, typer.Option(metavar="ID", min=0, help="The agent that judges.")] = None,
) -> None:
    """Put an agent's service on sale."""
    listing = writer.layer.warrants.list(
        agent,
        claim=claim,
        price=price,
        units=units,
        warrant=warrant,
        validator=validator,
        approve=True,
        sender=writer.sender,
    )
    writer.report({"listing_id": listing}, f"Listing {listing} is on sale.")


@command(app, "warrant offers")
def offers(reader: Reader, agent: Annotated[int | None, typer.Option(metavar="ID", min=0)] = None) -> None:
    """Show the listings that are on sale."""
    from trustlayer.documents import as_json

    found = [{"listing_id": number} | as_json(one) for number, one in reader.layer.warrants.on_sale(agent).items()]
    if reader.as_json or not found:
        reader.report(found, "Nothing is on sale.")
        return
    columns = ["listing_id", "agent", "claim", "price", "units", "warrant", "validator"]
    show_table(columns, [["" if row[key] is None else str(row[key]) for key in columns] for row in found])


@command(app, "warrant close 1 --account 0")
def close(listing: Listing, writer: Writer) -> None:
    """Take a listing off sale, which frees its unsold warrants."""
    writer.done(writer.layer.warrants.close(listing, sender=writer.sender), f"Closed listing {listing}.")


@command(app, "warrant buy 1 --task task.txt --account 1")
def buy(
    listing: Listing,
    writer: Writer,
    task: Annotated[Path | None, typer.Option(metavar="FILE", help="What you order. Only its hash is sent.")] = None,
) -> None:
    """Order one unit, which locks its price."""
    from eth_hash.auto import keccak

    task_hash = keccak(read_file(task)) if task else bytes(32)
    order = writer.layer.warrants.buy(listing, task_hash, approve=True, sender=writer.sender)
    writer.report({"order_id": order}, f"Order {order} is placed.")


@command(app, "warrant deliver 1 result.txt --publish --account 0")
def deliver(
    order: Order,
    result: Annotated[Path, typer.Argument(metavar="FILE")],
    writer: Writer,
    publish: Annotated[bool, typer.Option("--publish", help="Put the file on the chain, not only its hash.")] = False,
) -> None:
    """Commit to an order's result."""
    from eth_hash.auto import keccak

    content, market = read_file(result), writer.layer.warrants
    if publish:
        receipt = market.publish(order, content, sender=writer.sender)
    else:
        receipt = market.deliver(order, keccak(content), sender=writer.sender)
    writer.done(receipt, f"Delivered order {order}.")


@command(app, "warrant show 1")
def show(order: Order, reader: Reader) -> None:
    """Show an order, with its result if that was published."""
    from trustlayer.documents import as_json

    market = reader.layer.warrants
    found, result = market.order(order), market.result(order)
    facts = (
        as_json(found) | as_json(market.listing(found.listing)) | {"result": result and result.decode(errors="replace")}
    )
    del facts["units"]
    reader.report(facts, "\n".join(one_line(f"{key}: {value}", 2000) for key, value in facts.items()))


@command(app, "warrant accept 1 --account 1")
def accept(order: Order, writer: Writer) -> None:
    """Accept a delivery, which pays the seller."""
    writer.done(writer.layer.warrants.accept(order, sender=writer.sender), f"Accepted order {order}.")


@command(app, "warrant challenge 1 --account 1")
def challenge(order: Order, writer: Writer) -> None:
    """Dispute a warranted delivery, which locks the challenge fee."""
    receipt = writer.layer.warrants.challenge(order, approve=True, sender=writer.sender)
    writer.done(receipt, f"Challenged order {order}.")


@command(app, "warrant bind 1 --result result.txt --account 0")
def bind(order: Order, writer: Writer, result: Result = None, uri: ResultUri = "") -> None:
    """Put a challenged order before its validator. A seller who does not, in time, forfeits."""
    request = writer.layer.warrants.bind(order, uri=_shown(result, uri), sender=writer.sender)
    writer.report({"request_hash": request}, f"Bound order {order} to the request 0x{request.hex()}.")


@command(app, "warrant verdict 1 40 --account 2")
def verdict(order: Order, score: Score, writer: Writer, result: Result = None, uri: ResultUri = "") -> None:
    """As its validator, score a bound order."""
    receipt = writer.layer.warrants.give_verdict(order, score, uri=_shown(result, uri), sender=writer.sender)
    writer.done(receipt, f"Scored order {order} {score}. Anyone can now settle it.")


@command(app, "warrant settle 1 --account 1")
def settle(order: Order, writer: Writer) -> None:
    """End an order that has a verdict or is past its deadline."""
    ending = writer.layer.warrants.settle(order, sender=writer.sender)
    writer.report({"ending": ending}, f"Order {order} ended as {ending.name.lower()}.")


@command(app, "warrant balance 0xf39Fd6e51aad88F6F4ce6aB8827279cffFb92266")
def balance(address: str, reader: Reader) -> None:
    """Show an address's tokens, and what the market owes it."""
    from trustlayer.amounts import plain

    tokens, credit = reader.layer.dollar.balance(address), reader.layer.warrants.credit(address)
    reader.report({"tokens": tokens, "credit": credit}, f"{plain(tokens)} in tokens, {plain(credit)} to withdraw.")


@command(app, "warrant withdraw --account 0")
def withdraw(writer: Writer) -> None:
    """Collect all that the market owes you."""
    from trustlayer.amounts import plain

    amount = writer.layer.warrants.withdraw(sender=writer.sender)
    writer.report({"amount": amount}, f"Withdrew {plain(amount)}.")


@command(app, "warrant mint 100 --keystore key.json")
def mint(amount: str, writer: Writer) -> None:
    """Give yourself test dollars, if the market settles in them."""
    writer.done(writer.layer.dollar.mint(writer.sender, amount, sender=writer.sender), f"Minted {amount}.")


@command(app, "warrant watch --results results --account 0")
def watch(
    writer: Writer,
    results: Annotated[
        Path | None,
        typer.Option(metavar="DIR", exists=True, file_okay=False, help="Has each result in a file named as its order."),
    ] = None,
    results_uri: Annotated[str | None, typer.Option(help="Or their URI, with {order} for the id.")] = None,
    poll: Poll = 2,
    once: Once = False,
) -> None:
    """As a seller, bind each challenge and settle each order in time."""
    from eth_hash.auto import keccak

    from trustlayer.duties import SellerWatcher

    def result(order: int) -> bytes | str | None:
        if results_uri:
            return results_uri.replace("{order}", str(order))
        files = [*results.glob(str(order)), *results.glob(f"{order}.*")] if results else []
        contents, delivered = [read_file(file) for file in files], writer.layer.warrants.order(order).result_hash
        return max(contents, key=lambda content: keccak(content) == delivered, default=None)

    keep(SellerWatcher(writer.layer, writer.sender, result), writer, poll, once)


def _shown(result: Path | None, uri: str) -> str:
    from trustlayer.documents import inline
    from trustlayer.warrants import MAX_PUBLISHED_BYTES

    return inline(read_file(result, MAX_PUBLISHED_BYTES)) if result and not uri else uri
