"""`validation`: the Validation Registry, and a validator's loop."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from simulations.cli.options import AgentId, Fetching, Poll, Reader, Writer, command, read_file, read_hex
from simulations.cli.terminal import one_line, tell

if TYPE_CHECKING:
    from trustlayer import Validation
    from trustlayer.duties.duty import Duty

app = typer.Typer(help="Request, answer and await validations.", epilog="Example: trustlayer validation list 0")

Request = Annotated[str, typer.Argument(metavar="HASH", help="The request's hash.")]
Score = Annotated[int, typer.Argument(min=0, max=100, help="From 0, a fail, to 100, a pass.")]
Uri = Annotated[str, typer.Option(help="Where that file is served. Without it, the file goes inline.")]
Once = Annotated[bool, typer.Option("--once", help="Do what is due now, and stop.")]


@command(app, "validation request 0 0x3C44CdDdB6a900fa2b585dd299e03d12FA4293BC work.txt --account 0")
def request(
    agent: AgentId,
    validator: Annotated[str, typer.Argument(metavar="VALIDATOR", help="Its address.")],
    work: Annotated[Path, typer.Argument(metavar="FILE", help="The work. The request's hash is this file's.")],
    writer: Writer,
    uri: Uri = "",
) -> None:
    """Ask a validator to score some work by an agent of yours."""
    content = read_file(work)
    asked = writer.layer.validation.request(agent, validator, work=content, uri=uri, sender=writer.sender)
    writer.report({"request_hash": asked}, f"0x{asked.hex()}")


@command(app, "validation respond $HASH 100 --tag reexec --account 2")
def respond(
    request: Request,
    score: Score,
    writer: Writer,
    tag: Annotated[str, typer.Option(help="What kind of check this was.")] = "",
    evidence: Annotated[Path | None, typer.Option(metavar="FILE", help="Your grounds.")] = None,
    uri: Uri = "",
) -> None:
    """Answer a request that names you."""
    asked, content = read_hex(request, "a request's hash"), read_file(evidence) if evidence else None
    receipt = writer.layer.validation.respond(asked, score, evidence=content, uri=uri, tag=tag, sender=writer.sender)
    writer.done(receipt, f"Answered with {score}.")


@command(app, "validation show $HASH")
def show(request: Request, reader: Reader) -> None:
    """Show a request's answer, or that it is pending."""
    status = reader.layer.validation.status(read_hex(request, "a request's hash"))
    reader.report(status, _told(status))


@command(app, "validation wait $HASH --timeout 60")
def wait(
    request: Request,
    reader: Reader,
    timeout: Annotated[float, typer.Option(min=0, help="Seconds after which to fail.")] = 300,
    poll: Poll = 1,
) -> None:
    """Wait for a request's answer."""
    status = reader.layer.validation.wait(read_hex(request, "a request's hash"), timeout=timeout, poll=poll)
    reader.report(status, _told(status))


@command(app, "validation list 0", name="list")
def list_(agent: AgentId, reader: Reader) -> None:
    """List an agent's requests, with their answers."""
    reader.layer.identity.owner(agent)  # so that an unknown agent is an error
    validation = reader.layer.validation
    found = {asked: validation.status(asked) for asked in validation.requests_of(agent)}
    reader.report(
        [{"request_hash": asked} | status._asdict() for asked, status in found.items()],
        "\n".join(f"0x{asked.hex()} {_told(status)}" for asked, status in found.items()) or "There are no requests.",
    )


@command(app, "validation serve judge.py:judge --account 2")
def serve(
    judge: Annotated[str, typer.Argument(metavar="FILE.py:NAME", help="A function that scores a Case, 0 to 100.")],
    writer: Writer,
    fetching: Fetching,
    tag: Annotated[str, typer.Option(help="For answers outside disputes.")] = "",
    disputes_only: Annotated[bool, typer.Option("--disputes-only", help="Ignore requests that pay no fee.")] = False,
    control: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Good work, to show whether a judge that fails is up.")
    ] = None,
    fallback: Annotated[
        int | None,
        typer.Option(min=0, max=100, help="The verdict if the judge keeps failing, even in an outage."),
    ] = None,
    poll: Poll = 2,
    once: Once = False,
) -> None:
    """Be a validator: judge each request that names you, and settle each dispute."""
    from trustlayer.duties import ValidatorLoop

    loop = ValidatorLoop(
        writer.layer,
        writer.sender,
        judge,
        tag=tag,
        disputes_only=disputes_only,
        control=read_file(control) if control else None,
        fallback=fallback,
        fetcher=fetching.fetcher,
    )
    run_duty(loop, writer, poll, once, is_busy=lambda: loop.is_judging)


def run_duty(
    duty: "Duty", writer: Writer, poll: float, once: bool, is_busy: Callable[[], bool] = lambda: False
) -> None:
    from trustlayer import TrustLayerError

    if not once:
        tell(f"Watching for {writer.sender}. Stop with Ctrl-C.")
        duty.run(poll=poll)
    done = duty.step()
    while is_busy():
        time.sleep(poll)
        done += duty.step()
    writer.report(done, f"{len(done)} done.")
    if duty.failures:
        raise TrustLayerError(f"{duty.failures} could not be done.")


def _told(status: "Validation") -> str:
    if status.response is None:
        return f"pending: {status.validator} has not answered"
    return f"{status.response} from {status.validator}" + (f", tagged {one_line(status.tag, 60)}" if status.tag else "")
