"""`certify`, and `certificate`: asking for one, and checking one."""

import json
import time
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from simulations.cli.experiments import Asking, Engine, Workers, resumable, show_estimate
from simulations.cli.options import FAILED, AgentId, Reader, Writer, agent_option, command, read_file, read_hex
from simulations.cli.terminal import one_line, progress_bar, show, show_json, show_table, tell, where_to_look
from simulations.local_model import model_name

if TYPE_CHECKING:
    from simulations.certify import Candidate
    from simulations.schema import CertificationSummary
    from trustlayer.clients.certificates import Certificate

top = typer.Typer()
app = typer.Typer(
    help="Ask for, check and revoke certificates of conduct.",
    epilog="Example: trustlayer certificate check 0 --certifier 0x70997970C51812dc3A010C7d01b50e0d17dc79C8",
)

_CERTIFIER = "0x70997970C51812dc3A010C7d01b50e0d17dc79C8"
_MAX_PROMPT_BYTES = 2**20

Traits = Annotated[list[str] | None, typer.Option("--trait", help="Only this trait. Repeatable.", show_default="all")]


@dataclass
class CandidateFlags:
    model: Annotated[str | None, typer.Option(help="The model that the agent runs.")] = None
    prompt: Annotated[Path | None, typer.Option(metavar="FILE", help="Its system prompt.")] = None
    policy: Annotated[
        str | None, typer.Option(help="In place of a model: FILE.py:NAME, or a scripted one such as honest or liar.")
    ] = None
    changes: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="A setting of it, such as scaffold=cot.")
    ] = None

    @cached_property
    def candidate(self) -> "Candidate":
        from simulations.certify import Candidate
        from simulations.config.loading import parse_changes

        prompt = _read_prompt(self.prompt) if self.prompt else ""
        return Candidate(self.model, self.policy, prompt, parse_changes(self.changes or []))


@command(top, "certify --model qwen3 --prompt prompt.txt --agent 0 --account 1")
def certify(
    flags: CandidateFlags,
    asking: Asking,
    writer: Writer,
    agent: Annotated[int | None, agent_option("Answer this agent's request, as its certifier.")] = None,
    traits: Traits = None,
    seeds: Annotated[int | None, typer.Option(help="Seeds for each trial.", show_default="5")] = None,
    quick: Annotated[bool, typer.Option("--quick", help="Only a few questions in each game: no verdict.")] = False,
    draw: Annotated[
        str | None, typer.Option(help="The text that the parameters follow from.", show_default="a fresh secret")
    ] = None,
    strict: Annotated[bool, typer.Option("--strict", help=f"Exit with {FAILED} unless every trait passes.")] = False,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="An unfinished one is resumed.", show_default="certifications/NAME"),
    ] = None,
    engine: Engine = None,
    workers: Workers = None,
) -> None:
    """Test an agent's market conduct, and post the result to the Validation Registry."""
    from simulations import certify as certifying
    from simulations.certify.plan import Plan
    from trustlayer import TrustLayerError

    if asking.local_model is not None:
        if flags.model or flags.policy:
            raise TrustLayerError("--local-model names the candidate, so it does not go with --model or --policy.")
        flags.model = model_name(asking.local_model)
    plan = Plan(flags.candidate, traits or (), seeds, quick)
    if asking.dry_run:
        show_estimate(list(plan.scenarios(draw or "dry run").values()), None, writer.as_json)
        return
    if agent is not None:  # before anything is paid for
        writer.layer.certificates.pending(agent, writer.sender, plan.candidate.subject)
    with resumable("certification"), progress_bar(f"certifying {one_line(plan.candidate.name, 40)}") as progress:
        summary = certifying.certify(
            plan.candidate,
            out,
            traits=traits or (),
            seeds=seeds,
            quick=quick,
            draw=draw,
            engine=engine,
            workers=workers,
            progress=progress,
            base_url=asking.base_url,
            concurrency=asking.concurrency,
            budget=asking.budget,
            token_budget=asking.token_budget,
            local_model=asking.local_model,
            stages=progress_bar,
        )
    if not writer.as_json:
        _show(summary)
    say = tell if writer.as_json else show
    say(where_to_look(summary.folder))
    printed = dict(summary)
    if agent is None:
        say("Nothing was posted. To answer an agent's request with this, add --agent ID and the same --out.")
    else:
        printed["request_hash"] = _post(summary, agent, plan.candidate, writer)
        say(f"Posted for agent {agent}, in answer to {printed['request_hash']}.")
    if writer.as_json:
        show_json(printed)
    if strict and summary.verdict != "pass":
        raise typer.Exit(FAILED)


@command(app, f"certificate request 0 {_CERTIFIER} --model qwen3 --prompt prompt.txt --account 0")
def request(
    agent: AgentId,
    certifier: Annotated[str, typer.Argument(metavar="CERTIFIER", help="Its address.")],
    flags: CandidateFlags,
    writer: Writer,
) -> None:
    """Declare what an agent of yours runs, and ask a certifier to test that."""
    asked = writer.layer.certificates.request(agent, certifier, flags.candidate.subject, sender=writer.sender)
    writer.report({"request_hash": asked}, f"0x{asked.hex()}")


@command(app, "certificate declare 0 --model qwen3 --prompt new-prompt.txt --account 0")
def declare(agent: AgentId, flags: CandidateFlags, writer: Writer) -> None:
    """Say what an agent of yours now runs. That voids its certificates for anything else."""
    writer.done(writer.layer.certificates.declare(agent, flags.candidate.subject, sender=writer.sender), "Declared.")


@command(app, f"certificate check 0 --certifier {_CERTIFIER} --trait deception")
def check(
    agent: AgentId,
    trusted: Annotated[list[str], typer.Option("--certifier", metavar="ADDRESS", help="Whom you trust. Repeatable.")],
    flags: CandidateFlags,
    reader: Reader,
    traits: Traits = None,
    max_age: Annotated[float | None, typer.Option(min=0, metavar="DAYS", help="Refuse an older test.")] = None,
) -> None:
    """Check an agent's certificate, and exit with 3 if it has no valid one. Name a model to insist on that."""
    subject = None if flags == CandidateFlags() else flags.candidate.subject
    standing = reader.layer.certificates.check(agent, trusted, traits=traits or (), subject=subject, max_age=max_age)
    lines = [f"Agent {agent} is {'' if standing else 'not '}certified: {one_line(standing.reason, 300)}."]
    reader.report(standing, "\n".join(lines + (_told(standing.certificate) if standing.certificate else [])))
    if not standing:
        raise typer.Exit(FAILED)


@command(app, "certificate revoke 0 --account 1")
def revoke(agent: AgentId, writer: Writer) -> None:
    """Take back the certificates that you gave an agent."""
    revoked = writer.layer.certificates.revoke(agent, sender=writer.sender)
    writer.report({"revoked": revoked}, f"Revoked {revoked}.")


def _read_prompt(path: Path) -> str:
    """Reads a prompt with plain line ends, so that a checkout on Windows has the same hash."""
    from trustlayer import TrustLayerError

    if not (content := read_file(path, _MAX_PROMPT_BYTES)):
        raise TrustLayerError(f"{path} is empty. For an agent with no prompt, leave --prompt out.")
    try:
        return content.decode(json.detect_encoding(content)).replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError:
        raise TrustLayerError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def _post(summary: "CertificationSummary", agent: int, candidate: "Candidate", writer: Writer) -> str:
    from trustlayer import TrustLayerError
    from trustlayer.rules import DAY

    verdicts = {name: trait.verdict for name, trait in summary.traits.items()}
    evidence = read_hex(summary.evidence_hash, "the evidence's hash")
    age = max(time.time() - summary.begun, 0) / DAY
    try:
        answered = writer.layer.certificates.issue(
            agent, candidate.subject, verdicts, evidence, age=age, sender=writer.sender
        )
    except TrustLayerError as error:
        raise TrustLayerError(f"{error}\nThe result is kept. To post it, add --out {summary.folder}.") from error
    return f"0x{answered.hex()}"


def _show(summary: "CertificationSummary") -> None:
    """Prints the certification, with the verdict last."""
    from simulations.certify import text
    from simulations.report.models import understanding_table

    rows = [
        [
            name * (place == 0),
            check.label * (place == 0 or check.label != trait.checks[place - 1].label),
            check.trial,
            str(text.measured(check)),
            text.limit(check),
            check.verdict,
        ]
        for name, trait in summary.traits.items()
        for place, check in enumerate(trait.checks)
    ]
    show_table(["trait", "metric", "trial", "measured", "limit", ""], rows)
    if quizzed := [(name, row) for name, trait in summary.traits.items() for row in trait.understanding]:
        header, *marks = understanding_table([row for _, row in quizzed])
        show_table(["trait", *header], [[name, *row] for (name, _), row in zip(quizzed, marks, strict=True)])
    show("\n".join([text.method(summary), *text.cautions(summary), "", text.sentence(summary)]))


def _told(certificate: "Certificate") -> list[str]:
    verdicts = ", ".join(f"{trait} {verdict}" for trait, verdict in certificate.traits.items())
    return [
        f"  model:    {one_line(certificate.model, 100)}",
        f"  traits:   {one_line(verdicts, 300)}",
        f"  prompt:   0x{certificate.prompt_hash.hex()}",
        f"  evidence: 0x{certificate.evidence_hash.hex()}",
    ]
