"""`feedback`: the Reputation Registry."""

from pathlib import Path
from typing import Annotated, Any

import typer

from simulations.cli.files import Uploading
from simulations.cli.options import AgentId, Fetching, Reader, Writer, command, read_file, read_hex
from simulations.cli.terminal import one_line, show_table

app = typer.Typer(
    help="Give, read, revoke and answer feedback.", epilog="Example: trustlayer feedback give 0 87.5 --account 1"
)

Client = Annotated[str, typer.Argument(metavar="CLIENT", help="The address that gave the feedback.")]
Number = Annotated[int, typer.Argument(metavar="INDEX", min=1, help="Counted from 1, for each agent and client.")]
Tag = Annotated[str | None, typer.Option(help="Only this very tag.")]
Clients = Annotated[list[str] | None, typer.Option("--client", metavar="ADDRESS", help="Only these. Repeatable.")]
Uri = Annotated[str, typer.Option(help="Where the file is served. Without it, the file goes inline.")]


@command(app, "feedback give 0 87.5 --text 'Fast and right' --account 1")
def give(
    agent: AgentId,
    value: Annotated[str, typer.Argument(help="An exact decimal; from 0 to 100 under the tag starred.")],
    writer: Writer,
    uploading: Uploading,
    tag: Annotated[str, typer.Option(help="What the value measures.")] = "starred",
    tag2: Annotated[str, typer.Option(help="A second tag, such as the period of a yield.")] = "",
    endpoint: Annotated[str, typer.Option(help="The service that is rated.")] = "",
    order: Annotated[int | None, typer.Option(min=1, help="Your order, which makes this a paid rating.")] = None,
    text: Annotated[str | None, typer.Option(help="A comment, for the feedback file.")] = None,
    details: Annotated[Path | None, typer.Option(metavar="FILE", help="A JSON object of more keys for it.")] = None,
    payment: Annotated[str | None, typer.Option(metavar="HASH", help="A transaction that paid the agent.")] = None,
    file: Annotated[Path | None, typer.Option(help="Or a whole feedback file of your own.")] = None,
    uri: Uri = "",
) -> None:
    """Rate an agent."""
    from trustlayer import Payment, TrustLayerError
    from trustlayer.offchain.documents import inline, read_json

    uploaded: dict[str, str] = {}

    def publish(content: bytes) -> str:
        return uploaded.setdefault("uri", uploading.upload(content)) if uploading.upload else inline(content)

    _refuse_both(uri, uploading)
    extra: Any = read_json(read_file(details), []) if details else {}
    if not isinstance(extra, dict):
        raise TrustLayerError(f"{details} must hold a JSON object")
    extra |= {} if text is None else {"text": text}
    layer, proof = writer.layer, None
    if payment is not None:
        payee = layer.identity.wallet(agent) or layer.identity.owner(agent)
        proof = Payment(writer.sender, payee, layer.chain.chain_id, read_hex(payment, "--payment"))
    index = layer.reputation.give(
        agent,
        value,
        tag=tag,
        tag2=tag2,
        order=order,
        endpoint=endpoint,
        details=extra if extra or (uploading.upload and not file) else None,  # --ipfs asks for a file, however bare
        payment=proof,
        publish=publish,
        file=read_file(file) if file else None,
        uri=uri,
        sender=writer.sender,
    )
    scale = f" It reads as {value} out of 100." if tag == "starred" else ""
    where = f" Its file is at {uploaded['uri']}" if uploaded else ""
    given = {"index": index, "client": writer.sender} | uploaded
    writer.report(given, f"Gave agent {agent} feedback number {index}.{scale}{where}")


@command(app, "feedback revoke 0 1 --account 1")
def revoke(agent: AgentId, index: Number, writer: Writer) -> None:
    """Withdraw feedback that you gave."""
    writer.done(writer.layer.reputation.revoke(agent, index, sender=writer.sender), f"Revoked feedback {index}.")


@command(app, "feedback respond 0 0x70997970C51812dc3A010C7d01b50e0d17dc79C8 1 --text Refunded --account 0")
def respond(
    agent: AgentId,
    client: Client,
    index: Number,
    writer: Writer,
    uploading: Uploading,
    text: Annotated[str | None, typer.Option(help="The answer.")] = None,
    file: Annotated[Path | None, typer.Option(help="Or a file that holds it.")] = None,
    uri: Uri = "",
) -> None:
    """Answer a piece of feedback."""
    from trustlayer import TrustLayerError

    if (text is not None and file) or not (text or file or uri):
        raise TrustLayerError("give the answer as --text, --file or --uri")
    content = read_file(file) if file else text.encode(errors="surrogateescape") if text else None
    _refuse_both(uri, uploading)
    if uploading.upload and content is not None:
        writer.layer.reputation.get(agent, client, index)  # so that nothing is uploaded for unknown feedback
        uri = uploading.upload(content)
    receipt = writer.layer.reputation.respond(agent, client, index, uri, file=content, sender=writer.sender)
    writer.done(receipt, f"Answered feedback {index}.")


@command(app, "feedback list 0 --tag starred", name="list")
def list_(
    agent: AgentId,
    reader: Reader,
    tag: Tag = None,
    tag2: Tag = None,
    clients: Clients = None,
    revoked: Annotated[bool, typer.Option("--revoked", help="Include what was withdrawn.")] = False,
) -> None:
    """List an agent's feedback."""
    from trustlayer.chain.amounts import plain

    reader.layer.identity.owner(agent)  # so that an unknown agent is an error
    found = reader.layer.reputation.feedback(agent, clients=clients, tag=tag, tag2=tag2, revoked=revoked)
    if reader.as_json or not found:
        reader.report(found, f"Agent {agent} has no such feedback.")
        return
    rows = [
        [client, str(index), plain(value), one_line(first, 40), one_line(second, 40), "revoked" * gone]
        for client, index, value, first, second, gone in found
    ]
    show_table(["client", "index", "value", "tag", "tag2", ""], rows)


@command(app, "feedback summary 0")
def summary(agent: AgentId, reader: Reader, tag: Tag = None, tag2: Tag = None, clients: Clients = None) -> None:
    """Show the exact mean of an agent's feedback, under each tag."""
    from trustlayer.chain.amounts import mean, plain

    reader.layer.identity.owner(agent)  # so that an unknown agent is an error
    values: dict[tuple[str, ...], list[Any]] = {}
    for one in reader.layer.reputation.feedback(agent, clients=clients, tag=tag, tag2=tag2):
        values.setdefault(one.unit, []).append(one.value)
    found = [{"tag": "/".join(unit), "entries": len(one), "mean": plain(mean(one))} for unit, one in values.items()]
    lines = [one_line(f"{row['tag'] or '(no tag)'}: {row['mean']}, the mean of {row['entries']}", 200) for row in found]
    reader.report(found, "\n".join(lines) or f"Agent {agent} has no such feedback.")


@command(app, "feedback show 0 0x70997970C51812dc3A010C7d01b50e0d17dc79C8 1")
def show(agent: AgentId, client: Client, index: Number, reader: Reader, fetching: Fetching) -> None:
    """Show one piece of feedback, with its file, checked against its hash, and the answers to it."""
    from trustlayer import Unreadable
    from trustlayer.offchain.documents import as_json

    reputation = reader.layer.reputation
    found = as_json(reputation.get(agent, client, index))
    try:
        content = reputation.file(agent, client, index, fetching.fetcher)
        found["file"] = content and content.decode(errors="replace")
    except Unreadable as error:
        found |= {"file": None, "problem": str(error)}
    answers = (event.args for event in reputation.find("ResponseAppended", agentId=agent, clientAddress=client))
    found["responses"] = [
        {"responder": one["responder"], "uri": one["responseURI"]} for one in answers if one["feedbackIndex"] == index
    ]
    lines = [f"{key}: {value}" for key, value in found.items() if key != "responses"]
    lines += [f"{one['responder']} answered: {_inline_text(one['uri'])}" for one in found["responses"]]
    reader.report(found, "\n".join(one_line(line, 2000) for line in lines))


def _refuse_both(uri: str, uploading: Uploading) -> None:
    from trustlayer import TrustLayerError

    if uri and uploading.upload:
        raise TrustLayerError("--uri says where the file is already, and --ipfs uploads it: give only one")


def _inline_text(uri: str) -> str:
    from trustlayer import Fetcher, Unreadable

    try:
        return Fetcher(offline=True).fetch(uri).decode(errors="replace")
    except Unreadable:
        return uri
