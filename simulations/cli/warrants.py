"""`warrant`: the warrant market, and a seller's watcher."""

from contextlib import suppress
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from simulations.cli.options import (
    AgentId,
    Indexing,
    Poll,
    Reader,
    TestAccount,
    Writer,
    agent_option,
    command,
    read_file,
)
from simulations.cli.terminal import one_line, show_table, tell
from simulations.cli.validation import Once, Score, run_duty

if TYPE_CHECKING:
    from trustlayer import Payouts, WarrantMarket

app = typer.Typer(
    help="Sell, buy and dispute warranted work. The steps are sell, buy and deliver; then accept, or else challenge, "
    "bind, verdict and settle; then withdraw.",
    epilog="Example: trustlayer warrant offers",
)

Listing = Annotated[int, typer.Argument(min=1, help="The listing's id.")]
Order = Annotated[int, typer.Argument(min=1, help="The order's id.")]
OnlyAgent = Annotated[int | None, agent_option("Only this agent's.")]
Result = Annotated[Path | None, typer.Option(metavar="FILE", help="The result, to go on the chain.")]
ResultUri = Annotated[str, typer.Option(help="Or where the result is served.")]


@command(app, "warrant sell 0 --claim 90 --price 8 --warrant 8 --validator 1 --account 0")
def sell(
    agent: AgentId,
    claim: Annotated[int, typer.Option(min=0, max=100, help="The verdict that the work is promised to reach.")],
    price: Annotated[str, typer.Option(metavar="AMOUNT", help="For one unit, in the market's token.")],
    writer: Writer,
    units: Annotated[int, typer.Option(min=1, help="How many orders you will take.")] = 1,
    warrant: Annotated[str, typer.Option(metavar="AMOUNT", help="What you stake on each unit.")] = "0",
    validator: Annotated[
        int | None, agent_option("The id of the agent that gives verdicts. A warrant needs one.")
    ] = None,
) -> None:
    """Put an agent's service on sale."""
    from trustlayer import TrustLayerError

    market = writer.layer.warrants
    listing = market.list(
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
    with suppress(TrustLayerError):  # it must not fail now, or the user would list again
        _warn_of_shortfall(market, listing)


@command(app, "warrant offers")
def offers(reader: Reader, agent: OnlyAgent = None) -> None:
    """Show the listings that are on sale, and by how much each warrant falls short of making a buyer whole."""
    market = reader.layer.warrants
    found: list[dict[str, Any]] = [
        {"listing_id": number, **one._asdict(), "shortfall": market.terms.shortfall(one)}
        for number, one in market.on_sale(agent).items()
    ]
    columns = ["listing_id", "agent", "claim", "price", "units", "warrant", "validator", "shortfall"]
    _list(reader, found, columns, "Nothing is on sale.")
    if not reader.as_json and any(row["shortfall"] for row in found):
        reader.report(found, "A shortfall means that the warrant is too small: a cheated buyer still loses that much.")


@command(app, "warrant orders --agent 0 --open")
def orders(
    reader: Reader,
    indexing: Indexing,
    agent: OnlyAgent = None,
    party: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Only this buyer's or seller's.")] = None,
    account: TestAccount = None,
    only_open: Annotated[bool, typer.Option("--open", help="Only those that have not ended.")] = False,
) -> None:
    """List the orders, and where each stands."""
    found = indexing.open(reader.layer).orders(agent=agent, party=reader.address(party, account))
    rows = [one._asdict() for one in found if one.status.is_open or not only_open]
    _list(reader, rows, ["order_id", "agent", "buyer", "price", "warrant", "status"], "There are no such orders.")


@command(app, "warrant close 1 --account 0")
def close(listing: Listing, writer: Writer) -> None:
    """Take a listing off sale, which frees its unsold warrants."""
    writer.done(writer.layer.warrants.close(listing, sender=writer.sender), f"Closed listing {listing}.")


@command(app, "warrant buy 1 --task task.txt --account 1")
def buy(
    listing: Listing,
    writer: Writer,
    task: Annotated[Path | None, typer.Option(metavar="FILE", help="What you order. Its hash is sent.")] = None,
    publish: Annotated[bool, typer.Option("--publish", help="Put the task on the chain, not only its hash.")] = False,
) -> None:
    """Order one unit, which locks its price. Unless it is published, the task is yours to hand over."""
    content, market = read_file(task) if task else None, writer.layer.warrants
    if market.listing(listing).seller == writer.sender:
        tell("Warning: that listing is your own.")
    _warn_of_shortfall(market, listing)
    order = market.buy(listing, task=content, publish_task=publish, approve=True, sender=writer.sender)
    writer.report({"order_id": order}, _read_back(market, order))


@command(app, "warrant deliver 1 result.txt --publish --account 0")
def deliver(
    order: Order,
    result: Annotated[Path, typer.Argument(metavar="FILE", help="The result.")],
    writer: Writer,
    publish: Annotated[bool, typer.Option("--publish", help="Put the file on the chain, not only its hash.")] = False,
) -> None:
    """Deliver an order. Unless it is published, the result is yours to hand over."""
    content, market = read_file(result), writer.layer.warrants
    if publish:
        receipt = market.publish(order, content, sender=writer.sender)
    else:
        receipt = market.deliver(order, result=content, sender=writer.sender)
    writer.done(receipt, _read_back(market, order))


@command(app, "warrant show 1")
def show(order: Order, reader: Reader) -> None:
    """Show an order, its published task and result, and its next step or its ending."""
    from trustlayer._io.files import decode
    from trustlayer.offchain.documents import as_json

    market = reader.layer.warrants
    found, result = market.order(order), market.result(order)
    facts = as_json(found) | as_json(market.listing(found.listing))
    del facts["units"]
    facts["verdict"] = market.verdict(order)
    for key, content in {"task": market.live_task(order), "result": result}.items():
        facts[key] = None if content is None else decode(content)[0]
    unsaid = {"status", "deadline", *(key for key in ("result_hash", "request_hash") if not any(getattr(found, key)))}
    lines = [
        one_line(f"  {key}: {value}", 2000) for key, value in facts.items() if key not in unsaid and value is not None
    ]
    reader.report(facts | {"payouts": market.payouts(order)}, "\n".join([_progress(market, order), *lines]))


@command(app, "warrant accept 1 --account 1")
def accept(order: Order, writer: Writer) -> None:
    """Accept a delivery, which pays the seller."""
    market = writer.layer.warrants
    receipt = market.accept(order, sender=writer.sender)
    writer.done(receipt, _read_back(market, order, receipt.block))


@command(app, "warrant challenge 1 --account 1")
def challenge(order: Order, writer: Writer) -> None:
    """Dispute a warranted delivery, which locks the challenge fee."""
    from trustlayer.chain.amounts import plain

    market = writer.layer.warrants
    fee = plain(Decimal(market.terms.challenge_fee))
    receipt = market.challenge(order, approve=True, sender=writer.sender)
    writer.done(receipt, f"Paid the challenge fee of {fee}.\n{_read_back(market, order)}")


@command(app, "warrant bind 1 --result result.txt --account 0")
def bind(
    order: Order,
    writer: Writer,
    result: Result = None,
    uri: ResultUri = "",
    no_result: Annotated[bool, typer.Option("--no-result", help="The validator gets it some other way.")] = False,
) -> None:
    """As its seller, put a challenged order before the validator. If you do not in time, you lose the warrant."""
    content, market = read_file(result) if result else None, writer.layer.warrants
    request = market.bind(order, result=content, uri=uri, no_result=no_result, sender=writer.sender)
    writer.report({"request_hash": request}, _read_back(market, order))


@command(app, "warrant verdict 1 40 --account 2")
def verdict(order: Order, score: Score, writer: Writer, result: Result = None, uri: ResultUri = "") -> None:
    """As its validator, score a bound order. Below the claim, the seller loses."""
    content, market = read_file(result) if result else None, writer.layer.warrants
    receipt = market.give_verdict(order, score, result=content, uri=uri, sender=writer.sender)
    writer.done(receipt, _read_back(market, order))


@command(app, "warrant settle 1 --account 1")
def settle(order: Order, writer: Writer) -> None:
    """End an order that has a verdict or is past its deadline."""
    market = writer.layer.warrants
    height = market.chain.height()
    ending = market.settle(order, sender=writer.sender)
    writer.report({"ending": ending}, _read_back(market, order, height))


@command(app, "warrant balance --account 0")
def balance(
    reader: Reader, address: Annotated[str | None, typer.Argument(help="Whose.")] = None, account: TestAccount = None
) -> None:
    """Show an address's tokens, and what the market owes it."""
    from trustlayer import TrustLayerError
    from trustlayer.chain.amounts import plain

    if (holder := reader.address(address, account)) is None:
        raise TrustLayerError("say whose balance: give an address, or --account 0 to 9 on a local node")
    tokens, credit = reader.layer.dollar.balance(holder), reader.layer.warrants.credit(holder)
    reader.report({"tokens": tokens, "credit": credit}, f"{plain(tokens)} in tokens, {plain(credit)} to withdraw.")


@command(app, "warrant withdraw --account 0")
def withdraw(writer: Writer) -> None:
    """Collect all that the market owes you."""
    from trustlayer.chain.amounts import plain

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

    from trustlayer import TrustLayerError
    from trustlayer.duties import SellerWatcher
    from trustlayer.offchain.documents import is_uri

    if results_uri and not is_uri(results_uri):
        raise TrustLayerError("--results-uri takes a URI, such as https://... For a folder, use --results.")

    def result(order: int) -> bytes | str | None:
        if results_uri:
            return results_uri.replace("{order}", str(order))
        files = [*results.glob(str(order)), *results.glob(f"{order}.*")] if results else []
        contents, delivered = [read_file(file) for file in files], writer.layer.warrants.order(order).result_hash
        return max(contents, key=lambda content: keccak(content) == delivered, default=None)

    run_duty(SellerWatcher(writer.layer, writer.sender, result), writer, poll, once)


def _warn_of_shortfall(market: "WarrantMarket", number: int) -> None:
    from trustlayer.chain.amounts import plain

    listing = market.listing(number)
    if listing.warrant and (shortfall := market.terms.shortfall(listing)):
        cause = "does not cover the price and the challenge fee" if listing.claim else "backs a claim of 0"
        tell(f"Warning: the warrant {cause}, so a cheated buyer still loses {plain(shortfall)}.")


def _read_back(market: "WarrantMarket", order: int, from_block: int = 0) -> str:
    """Reads an order's state after a send. It must not fail, or the user would send again."""
    from trustlayer import TrustLayerError

    try:
        return _progress(market, order, from_block)
    except TrustLayerError as error:
        return f"That is done, but order {order} could not be read back: {error}"


def _progress(market: "WarrantMarket", order: int, from_block: int = 0) -> str:
    """Says where the order stands, and the command that moves it on."""
    from trustlayer import Status
    from trustlayer.clients.orders import spelt_deadline

    found = market.order(order)
    if (payouts := market.payouts(order, from_block)) is not None:
        return f"Order {order} is {found.status.describe()}.\n{_credited(payouts)}"
    if (score := market.verdict(order)) is not None:
        claim = market.listing(found.listing).claim
        return f"Order {order} has the verdict {score}, against a claim of {claim}.\nNext: warrant settle {order}"
    deadline = spelt_deadline(found.deadline)
    if market.can_settle(order):
        return f"Order {order} is {found.status.name.lower()}, and lapsed at {deadline}.\nNext: warrant settle {order}"
    step = {
        Status.BOUGHT: f"warrant deliver {order} FILE",
        Status.DELIVERED: f"warrant accept {order}",
        Status.CHALLENGED: f"warrant bind {order}",
        Status.BOUND: f"warrant verdict {order} SCORE",
    }[found.status]
    if found.status == Status.DELIVERED and market.listing(found.listing).warrant:
        step += f", or warrant challenge {order}"
    return f"Order {order} is {found.status.describe()}.\nNext, by {deadline}: {step}"


def _credited(payouts: "Payouts") -> str:
    from trustlayer.chain.amounts import plain

    shares = ", ".join(f"{plain(amount)} to the {party}" for party, amount in payouts._asdict().items() if amount)
    return f"Credited, for `warrant withdraw`: {shares or 'nothing'}."


def _list(reader: Reader, found: list[dict[str, Any]], columns: list[str], if_none: str) -> None:
    from trustlayer.offchain.documents import as_json

    if reader.as_json or not found:
        reader.report(found, if_none)
    else:
        show_table(columns, [["" if row[key] is None else str(row[key]) for key in columns] for row in as_json(found)])
