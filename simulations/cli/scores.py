"""`score`, and `backtest` beside it."""

from collections import defaultdict
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from simulations.cli import backtests
from simulations.cli.options import Contracts, Indexing, Reader, command
from simulations.cli.rating_options import HalfLife, Reading, Window
from simulations.cli.terminal import one_line, show, show_json, show_table, tell

if TYPE_CHECKING:
    from trustlayer.index import Standing
    from trustlayer.sybils import Cluster

app = typer.Typer()
app.add_typer(backtests.app)

_CLUSTERS_SHOWN, _RATERS_SHOWN = 10, 3
_FOR_FILES = {"columns", "date_order", "decimal"}
_FOR_NODES = {"tag", "tag2", "funders", "index_file", *Contracts.__annotations__} - {"as_json"}


@command(app, "score ratings.csv --rule beta --half-life 90")
def score(
    context: typer.Context,
    reading: Reading,
    contracts: Contracts,
    indexing: Indexing,
    source: Annotated[
        str,
        typer.Argument(help="A node's URL, or a table of ratings: rater, rated, value, time.", envvar="TRUSTLAYER_RPC"),
    ] = Reader.rpc,
    rule: Annotated[
        str,
        typer.Option(
            help="mean, median, trimmed, beta, paid, funder, eigentrust, personal, robust, forecast, evtrust, "
            "or your own as FILE.py:NAME."
        ),
    ] = "robust",
    tag: Annotated[str, typer.Option(help="The one tag whose feedback counts.")] = "starred",
    tag2: Annotated[str | None, typer.Option(help="And the one second tag.")] = None,
    funders: Annotated[
        Path | None, typer.Option(metavar="FILE", help="For a node: a table of wallets and their first funders.")
    ] = None,
    signs: Annotated[bool, typer.Option("--signs", help="Count only whether a rating is good or bad.")] = False,
    half_life: HalfLife = None,
    window: Window = None,
    viewer: Annotated[str | None, typer.Option(metavar="RATER", help="Who asks, for a personal rule.")] = None,
    clusters: Annotated[
        bool, typer.Option("--clusters", help="List only the suspected Sybil clusters, with every rater in them.")
    ] = False,
    limit: Annotated[
        int | None, typer.Option(min=1, help="Show only the best.", show_default="50; all in JSON")
    ] = None,
) -> None:
    """Rank the agents of a registry or a ratings file by a trust rule, with the evidence behind each score."""
    from simulations.cli.sources import from_file, from_node, is_node
    from trustlayer.ratings_file.times import spelt_time
    from trustlayer.rules.catalogue import check_window, rule_class, takes
    from trustlayer.rules.faults import blamed
    from trustlayer.rules.rule import as_sign
    from trustlayer.sybils import suspected_clusters

    check_window(rule, window)
    if viewer is not None and not rule_class(rule).personal:
        tell(f"Warning: --viewer has no effect, as the rule {rule} gives everyone the same scores.")
    if not takes(rule, "half_life") and half_life is not None:
        tell(f"Warning: --half-life has no effect, as the rule {rule} takes none.")
    if is_node(source):
        _refuse(context, _FOR_FILES, "a file, and this source is a node")
        found = from_node(contracts.connect(source), indexing, tag, tag2, reading.scale, funders, viewer)
    else:
        _refuse(context, _FOR_NODES, "a node, and this source is a file")
        found = from_file(Path(source), reading, viewer)

    if found.left_out:
        tell(found.left_out)
    history = found.history
    if clusters:
        _list_clusters(suspected_clusters(history.ratings)[:limit], contracts.as_json)
        return

    given = history._replace(ratings=list(map(as_sign, history.ratings))) if signs else history
    with blamed(rule):
        ranking = given.rank(rule, found.viewer, half_life, window)
    if rule == "forecast":
        tell('Warning: forecast answers "if a rating came now", and is unfit for ranking dormant agents.')
    suspects = suspected_clusters(history.ratings)

    rated = [one for one in ranking if one.ratings]
    if contracts.as_json:
        against = _by_agent(suspects)
        show_json(
            [
                {
                    "agent_id": one.agent,
                    "name": found.names[one.agent],
                    **_evidence(one),
                    "clusters": against[one.agent],
                }
                for one in ranking[:limit]
            ]
        )
    elif rated:
        _show(rated[: limit or 50], found.names)
        show(
            f"{len(rated):,} of {len(ranking):,} agents have {found.what}. "
            f"The rule is {rule}, as of {spelt_time(history.now)}."
        )
        if is_node(source):
            show("Only ratings move a score. `trustlayer agent score ID` shows an agent's disputes too.")
        if suspects:
            show(
                f"\nSuspected Sybil clusters: {len(suspects):,}. These are signs, not proof. --clusters lists them all."
            )
            _show_clusters(suspects[:_CLUSTERS_SHOWN], _RATERS_SHOWN)
    else:
        show(f"None of the {len(ranking):,} agents has {found.what}.")


def _refuse(context: typer.Context, names: set[str], cause: str) -> None:
    """Only what was typed: the environment may name a node's contracts for other commands."""
    from trustlayer import TrustLayerError

    for option in context.command.params:
        origin = context.get_parameter_source(option.name or "")
        if option.name in names and origin is not None and origin.name == "COMMANDLINE":
            instead = ". Give the file a funder column." if option.name == "funders" else ""
            raise TrustLayerError(f"{option.opts[0]} is for {cause}{instead}")


def _evidence(one: "Standing[Any]") -> dict[str, object]:
    return {key: value for key, value in one._asdict().items() if key != "agent"}


def _by_agent(suspects: list["Cluster"]) -> defaultdict[Any, list[dict[str, object]]]:
    against = defaultdict[Any, list[dict[str, object]]](list)
    for number, cluster in enumerate(suspects, 1):
        for agent, count in cluster.ratings.items():
            about = {"cluster": number, "size": len(cluster.raters), "ratings": count, "reasons": cluster.reasons}
            against[agent].append(about)
    return against


def _list_clusters(suspects: list["Cluster"], as_json: bool) -> None:
    if as_json:
        show_json([{"cluster": number, **cluster._asdict()} for number, cluster in enumerate(suspects, 1)])
    elif suspects:
        _show_clusters(suspects, None)
    else:
        show("No raters are suspected of being one owner's.")


def _show_clusters(suspects: list["Cluster"], most: int | None) -> None:
    def listed(names: list[Any]) -> str:
        more = [f"and {len(names) - most:,} more"] if most and len(names) > most else []
        return "\n".join([one_line(str(name), 42) for name in names[:most]] + more)

    rows = [
        [
            str(number),
            listed(cluster.raters),
            listed([f"{agent} ({count:,})" for agent, count in cluster.ratings.items()]),
            "\n".join(one_line(reason, 120) for reason in cluster.reasons),
        ]
        for number, cluster in enumerate(suspects, 1)
    ]
    show_table(["cluster", "raters", "rated (times)", "because"], rows)


def _show(standings: list["Standing[Any]"], names: dict[Any, str]) -> None:
    header = ["id", "name", "score", "ratings", "raters", "by one rater", "paid", "off scale", "last rated"]
    rows = [_row(one, names[one.agent]) for one in standings]
    if isinstance(standings[0].agent, str):  # in a file, the id is the name
        header, *rows = ([cells[0], *cells[2:]] for cells in (header, *rows))
    show_table(header, rows)


def _row(one: "Standing[Any]", name: str) -> list[str]:
    return [
        one_line(str(one.agent), 80),
        one_line(name, 30),
        "n/a" if one.score is None else f"{one.score:.3f}" if abs(one.score) < 1e6 else f"{one.score:.2e}",
        f"{one.ratings:,}",
        f"{one.raters:,}",
        f"{one.top_rater_share:.0%}",
        f"{one.paid_ratings:,} for {one.paid:,.2f}" if one.paid_ratings else "",
        f"{one.off_scale:,}" if one.off_scale else "",
        datetime.fromtimestamp(one.last_rated or 0, UTC).date().isoformat(),
    ]
