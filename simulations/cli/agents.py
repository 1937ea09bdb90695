"""`agent`: the Identity Registry."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from simulations.cli.files import (
    Servers,
    Uploading,
    about,
    checked_uri,
    is_server_address,
    quieten_mcp,
    read_to_publish,
    tell_offers,
    told,
)
from simulations.cli.options import (
    AgentId,
    Fetching,
    Indexing,
    Reader,
    TestAccount,
    Writer,
    agent_option,
    command,
    find_signer,
    read_hex,
)
from simulations.cli.rating_options import Ends, Tag2
from simulations.cli.scoring import Asking, evidence_of, unchecked_note
from simulations.cli.terminal import one_line, show, tell

if TYPE_CHECKING:
    from trustlayer import Registration
    from trustlayer.index import Standing, TagSummary, TrackRecord

app = typer.Typer(
    help="Register, find, score and manage agents.", epilog="Example: trustlayer agent register agent.json --account 0"
)

_TAGS_SHOWN = 30

Source = Annotated[
    str | None,
    typer.Argument(
        metavar="FILE_OR_URI",
        help="A registration file or an A2A agent card: as a path, as JSON or as a URI.",
    ),
]
Account = Annotated[str, typer.Argument(metavar="ADDRESS")]


@command(app, """agent register '{"name": "Translator"}' --account 0""")
def register(servers: Servers, uploading: Uploading, writer: Writer, source: Source = None) -> None:
    """Register a new agent, from a file, an A2A agent card, or a running A2A or MCP server."""
    registration = read_to_publish(source, servers, uploading)
    agent = writer.layer.identity.register(registration, sender=writer.sender)
    _report_file(writer, uploading, agent, {"agent_id": agent}, f"Registered agent {agent}.")


@command(app, "agent ensure agent.json --account 0")
def ensure(servers: Servers, uploading: Uploading, writer: Writer, source: Source = None) -> None:
    """Register an agent, unless you own one of this name or URI. Its file is brought up to date."""
    identity = writer.layer.identity
    registration: Registration | str
    if source and is_server_address(source) and identity.find_owned(writer.sender, source) is not None:
        registration = checked_uri(source, servers, uploading)  # a file made from the server would not find that agent
    else:
        registration = read_to_publish(source, servers, uploading)
    agent = identity.ensure_registered(registration, sender=writer.sender)
    _report_file(writer, uploading, agent, {"agent_id": agent}, f"Agent {agent} is registered and up to date.")


@command(app, "agent update 0 agent.json --account 0")
def update(
    agent: AgentId,
    servers: Servers,
    uploading: Uploading,
    writer: Writer,
    fetching: Fetching,
    source: Source = None,
    refresh: Annotated[bool, typer.Option("--refresh", help="Read the agent's A2A and MCP servers again.")] = False,
) -> None:
    """Replace an agent's file or URI. With none given, the options change the file that it has."""
    from trustlayer import TrustLayerError

    if source is not None and refresh:
        raise TrustLayerError("--refresh works on the file that the agent has. With a new file, use --a2a or --mcp.")
    if source is None and not (refresh or servers.are_given or uploading.upload):
        raise TrustLayerError("give a new file or URI, or else --refresh, --a2a, --mcp or --ipfs")
    identity = writer.layer.identity
    if uploading.upload:  # tried first, so that nothing is uploaded for an update that would be refused
        identity.read("setAgentURI", agent, "", sender=writer.sender)
    if source is not None:
        registration = read_to_publish(source, servers, uploading)
    elif changed := _change_file(identity.uri(agent), refresh, servers, uploading, fetching):
        registration = changed
    else:
        writer.report({"transaction": None, "block": None}, f"Agent {agent} is up to date, so nothing was sent.")
        return
    receipt = identity.update(agent, registration, sender=writer.sender)
    sent = {"transaction": receipt.transaction, "block": receipt.block}
    _report_file(writer, uploading, agent, sent, f"Updated agent {agent}.")


@command(app, "agent show 0", name="show")
def show_(agent: AgentId, reader: Reader, fetching: Fetching) -> None:
    """Show an agent's owner, wallet and file."""
    from trustlayer import Registration

    identity = reader.layer.identity
    facts = {"owner": identity.owner(agent), "wallet": identity.wallet(agent), "uri": identity.uri(agent)}
    file = Registration.load(str(facts["uri"]), fetching.fetcher)
    shown = facts | {"description": file.description}
    if str(facts["uri"]).startswith("data:"):
        shown["uri"] = "inline, on the chain"
    lines = [f"agent {agent}", *(f"  {key}: {one_line(value or '(none)', 100)}" for key, value in shown.items())]
    reader.report({"agent_id": agent, **facts, **about(file), "file": file.to_dict()}, "\n".join([*lines, told(file)]))


@command(app, "agent score 0")
def score(
    agent: AgentId,
    reader: Reader,
    indexing: Indexing,
    asking: Asking,
    fetching: Fetching,
    rule: Annotated[str, typer.Option(help="A trust rule, as for `trustlayer score`.")] = "robust",
    tag: Annotated[str, typer.Option(help="The one tag whose feedback counts.")] = "starred",
    tag2: Tag2 = None,
    scale: Ends = None,
    account: TestAccount = None,
) -> None:
    """Show an agent's score and what backs it, its orders and disputes, and all its feedback by tag."""
    layer = reader.connect(reader.rpc, token=asking.token)
    layer.identity.owner(agent)  # so that an unknown agent is an error
    index = indexing.open(layer, fetching.fetcher)
    viewer = reader.address(asking.named, account) or asking.own
    (standing,) = index.rank(rule, tag=tag, tag2=tag2, scale=scale, agents=[agent], viewer=viewer)
    record, feedback = index.track_record(agent), index.feedback(agent)[agent]
    if standing.unchecked:
        tell(unchecked_note(standing.unchecked))
    reader.report(
        {"agent_id": agent, "rule": rule, **evidence_of(standing), "track_record": record, "feedback": feedback},
        "\n".join([*_scored(standing, rule, tag, record), *_by_tag(feedback)]),
    )


@command(app, "agent metadata 0 region")
def metadata(agent: AgentId, key: str, reader: Reader) -> None:
    """Read one key of an agent's metadata."""
    reader.layer.identity.owner(agent)  # so that an unknown agent is an error
    value = reader.layer.identity.metadata(agent, key)
    text = value.decode(errors="replace")
    is_text = text.isprintable() and text.encode() == value
    reader.report({"hex": value, "text": text if is_text else None}, text if is_text else f"0x{value.hex()}")


@command(app, "agent set-metadata 0 region eu-west --account 0")
def set_metadata(
    agent: AgentId,
    key: str,
    value: str,
    writer: Writer,
    as_hex: Annotated[bool, typer.Option("--hex", help="The value is hex digits, not text.")] = False,
) -> None:
    """Write one key of an agent's metadata."""
    content = read_hex(value, "the value", None) if as_hex else value.encode(errors="surrogateescape")
    writer.done(writer.layer.identity.set_metadata(agent, key, content, sender=writer.sender), f"Set {key}.")


@command(app, "agent set-wallet 0 --wallet-keystore wallet.json --keystore owner.json")
def set_wallet(
    agent: AgentId,
    writer: Writer,
    wallet_keystore: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The wallet's key, if not in TRUSTLAYER_WALLET_KEY.")
    ] = None,
    wallet_account: Annotated[int | None, typer.Option(min=0, max=9, metavar="N", help="Or a test account.")] = None,
    wallet: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Or a wallet that signed `consent`.")] = None,
    deadline: Annotated[int | None, typer.Option(help="That consent's deadline.")] = None,
    signature: Annotated[str | None, typer.Option(metavar="HEX", help="The wallet's signature of it.")] = None,
) -> None:
    """Change where an agent is paid directly. The new wallet must sign too."""
    from trustlayer import TrustLayerError

    identity = writer.layer.identity
    if wallet is not None and deadline is not None and signature is not None:
        consent, signed = identity.consent(agent, wallet, deadline), read_hex(signature, "--signature", None)
        receipt = identity.set_wallet(agent, consent, signed, sender=writer.sender)
    elif wallet is None and (signer := find_signer("TRUSTLAYER_WALLET", wallet_keystore, wallet_account)):
        writer.check_chain(writer.layer.chain.chain_id, wallet_account)
        receipt = identity.set_wallet(agent, signer, sender=writer.sender)
    else:
        raise TrustLayerError(
            "the new wallet must sign. Give its key (TRUSTLAYER_WALLET_KEY or --wallet-keystore), "
            "or have it sign what `agent consent` prints and pass --wallet, --deadline and --signature."
        )
    writer.done(receipt, f"Agent {agent} is now paid at {identity.wallet(agent)}.")


@command(app, "agent consent 0 0x70997970C51812dc3A010C7d01b50e0d17dc79C8")
def consent(agent: AgentId, wallet: Account, reader: Reader) -> None:
    """Print what a wallet must sign, by EIP-712 or ERC-1271, to become an agent's. It lasts four minutes."""
    asked = reader.layer.identity.consent(agent, wallet)
    text = f"deadline: {asked.deadline}\ndigest: 0x{asked.digest.hex()}\ntyped data: {json.dumps(asked.typed_data)}"
    reader.report(asked._asdict() | {"digest": asked.digest}, text)


@command(app, "agent unset-wallet 0 --account 0")
def unset_wallet(agent: AgentId, writer: Writer) -> None:
    """Clear an agent's wallet."""
    writer.done(writer.layer.identity.unset_wallet(agent, sender=writer.sender), f"Agent {agent} now has no wallet.")


@command(app, "agent operator 0x70997970C51812dc3A010C7d01b50e0d17dc79C8 --agent 0 --account 0")
def operator(
    address: Account,
    writer: Writer,
    agent: Annotated[int | None, agent_option("Only this agent, not all of yours.")] = None,
    remove: Annotated[bool, typer.Option("--remove", help="Take the control back.")] = False,
) -> None:
    """Let another address control your agents. It can also give them away."""
    from trustlayer import TrustLayerError

    identity = writer.layer.identity
    if agent is None:
        receipt = identity.set_operator(address, not remove, sender=writer.sender)
    elif remove and identity.read("getApproved", agent).lower() != address.lower():
        raise TrustLayerError(f"that address is not the one approved for agent {agent} alone")
    else:
        receipt = identity.approve(agent, None if remove else address, sender=writer.sender)
    scope = "all your agents" if agent is None else f"agent {agent}"
    writer.done(receipt, f"{address} is {'no longer' if remove else 'now'} approved for {scope}.")


@command(app, "agent transfer 0 0x70997970C51812dc3A010C7d01b50e0d17dc79C8 --account 0")
def transfer(agent: AgentId, to: Account, writer: Writer) -> None:
    """Give an agent, with its reputation, to another owner. Its wallet is cleared."""
    writer.done(writer.layer.identity.transfer(agent, to, sender=writer.sender), f"Agent {agent} now belongs to {to}.")


@command(app, "agent domain-proof 0 > .well-known/agent-registration.json")
def domain_proof(agent: AgentId, reader: Reader) -> None:
    """Print the file with which a domain vouches for an agent."""
    show(reader.layer.identity.domain_proof(agent).decode())


@command(app, "agent domains 0")
def domains(agent: AgentId, reader: Reader, fetching: Fetching) -> None:
    """Ask each domain among an agent's services whether it vouches for the agent."""
    found = reader.layer.identity.check_domains(agent, fetching.fetcher)
    lines = [one_line(f"{one.name}: {'proven' if one.proven else 'NOT proven'}: {one.reason}", 300) for one in found]
    reader.report(found, "\n".join(lines) or f"Agent {agent} names no web domain.")


def _change_file(
    uri: str, refresh: bool, servers: Servers, uploading: Uploading, fetching: Fetching
) -> "Registration | None":
    """Returns an agent's present file as the options change it, or None if they change nothing."""
    from trustlayer import Registration, TrustLayerError, Unreadable
    from trustlayer.offchain.fetch import is_remote
    from trustlayer.offchain.registration_addresses import is_local

    if is_remote(uri) and not uploading.upload:
        raise TrustLayerError(
            "the agent's file is not inline, and cannot be changed where it is. "
            "Pass --ipfs to upload the new one, or give a file to store inline."
        )
    file = old = Registration.load(uri, fetching.fetcher) if uri else Registration(name="")
    if refresh:
        quieten_mcp()
        try:
            file = file.refreshed(fetching.fetcher)
        except Unreadable as error:
            if not fetching.allow_private and any(is_local(service.endpoint) for service in file.services):
                error.hint = "a server on your own machine or network needs --allow-private"
            raise
    file = servers.add_to(file)
    file.require_standard()
    tell_offers(file)
    if uploading.upload:  # even if it is the same, since this node or service may not have it
        return file.published_with(uploading.upload)
    return None if file.to_dict() == old.to_dict() else file


def _report_file(writer: Writer, uploading: Uploading, agent: int, data: dict[str, Any], text: str) -> None:
    if uploading.upload:
        uri = writer.layer.identity.uri(agent)
        data, text = data | {"uri": uri}, f"{text} Its file is at {uri}"
    writer.report(data, text)


def _scored(standing: "Standing[int]", rule: str, tag: str, record: "TrackRecord") -> list[str]:
    from trustlayer.chain.amounts import plain

    score = "has no score" if standing.score is None else f"scores {standing.score:.3f}"
    circled = f", and {standing.round_trips:,} paid in a round trip" if standing.round_trips else ""
    lines = [
        f"Agent {standing.agent} {score} under the rule {rule}.",
        f"  backed by: {standing.basis}",
        f"  {one_line(tag, 30)} ratings: {standing.ratings:,}, of which {standing.paid_ratings:,} paid{circled}",
        f"  orders: {record.orders:,}, of which {record.open:,} open and {record.undelivered:,} undelivered",
        f"  disputes: {record.disputes_lost:,} lost, {record.disputes_won:,} won, "
        f"{record.disputes_unresolved:,} unresolved",
    ]
    if record.disputes_lost:
        lines.append(f"  warrants lost: {plain(record.warrants_lost)}")
    return lines


def _by_tag(feedback: list["TagSummary"]) -> list[str]:
    lines = ["Feedback by tag, paid or not:"] if feedback else []
    for one in feedback[:_TAGS_SHOWN]:
        tag = one_line(f"{one.tag}/{one.tag2}" if one.tag2 else one.tag or "(no tag)", 60)
        about = f"entries: {one.entries:,}, raters: {one.raters:,}, scale: {one.scale or 'not known'}"
        lines.append(f"  {tag}: mean {float(one.mean):,.6g} ({about})")
    if len(feedback) > _TAGS_SHOWN:
        lines.append(f"  and {len(feedback) - _TAGS_SHOWN:,} more tags, which --json lists")
    return lines
