"""`score`."""

from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated

import typer

from simulations.cli.options import Contracts, Indexing, command
from simulations.cli.terminal import one_line, show, show_json, show_table, tell

if TYPE_CHECKING:
    from trustlayer.index import Standing

app = typer.Typer()

_TAGS_NAMED = 5


@command(app, "score http://127.0.0.1:8545 --rule paid")
def score(
    source: Annotated[str, typer.Argument(help="A node's URL.", envvar="TRUSTLAYER_RPC")],
    contracts: Contracts,
    indexing: Indexing,
    rule: Annotated[str, typer.Option(help="mean, beta, paid, or your own as FILE.py:NAME.")] = "beta",
    tag: Annotated[str, typer.Option(help="The one tag whose feedback counts.")] = "starred",
    tag2: Annotated[str | None, typer.Option(help="And the one second tag.")] = None,
    top: Annotated[float, typer.Option("--scale", help="The value that stands for a score of 1.")] = 100,
    half_life: Annotated[float | None, typer.Option(help="Days in which a rating loses half its weight.")] = None,
    window: Annotated[float | None, typer.Option(help="Days after which a rating is dropped.")] = None,
    viewer: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Who asks, for a personal rule.")] = None,
    limit: Annotated[
        int | None, typer.Option(min=1, help="Show only the best.", show_default="50; all in JSON")
    ] = None,
) -> None:
    """Rank a registry's agents by a trust rule, with the evidence behind each score."""
    index = indexing.open(contracts.connect(source))
    ranking = index.rank(rule, tag=tag, tag2=tag2, top=top, viewer=viewer, half_life=half_life, window=window)
    names = {agent.agent_id: agent.registration.name for agent in index.agents()}
    rated = [one for one in ranking if one.ratings]
    if contracts.as_json:
        show_json(
            [{"agent_id": one.agent, "name": names.get(one.agent, "")} | _evidence(one) for one in ranking[:limit]]
        )
    elif rated:
        header = ["id", "name", "score", "ratings", "raters", "by one rater", "paid", "off scale", "last rated"]
        show_table(header, [_row(one, names.get(one.agent, "")) for one in rated[: limit or 50]])
        show(f"{len(rated):,} of {len(ranking):,} agents have feedback tagged {tag!r}. The rule is {rule}.")
    else:
        show(f"None of the {len(ranking):,} agents has feedback tagged {tag!r}.")

    others = [(name, count) for name, count in index.tags().most_common() if name != tag]
    if others:
        named = ", ".join(f"{one_line(name, 30)!r} ({count:,})" for name, count in others[:_TAGS_NAMED])
        more = f" and {len(others) - _TAGS_NAMED:,} more" if len(others) > _TAGS_NAMED else ""
        tell(f"Left out, as their units may differ: {named}{more}. Rank by one with --tag and --scale.")


def _evidence(one: "Standing") -> dict[str, object]:
    return {key: value for key, value in one._asdict().items() if key != "agent"}


def _row(one: "Standing", name: str) -> list[str]:
    return [
        str(one.agent),
        one_line(name, 30),
        "n/a" if one.score is None else f"{one.score:.3f}" if abs(one.score) < 1e6 else f"{one.score:.2e}",
        f"{one.ratings:,}",
        f"{one.raters:,}",
        f"{one.top_rater_share:.0%}",
        f"{one.paid_ratings:,} for {one.paid:,.2f}" if one.paid_ratings else "",
        f"{one.off_scale:,}" if one.off_scale else "",
        datetime.fromtimestamp(one.last_rated or 0, UTC).date().isoformat(),
    ]
