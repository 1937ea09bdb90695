"""`score`, and `backtest` beside it."""

from collections import defaultdict
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from simulations.cli import backtests
from simulations.cli.options import Contracts, Fetching, Indexing, Reader, command
from simulations.cli.rating_options import HalfLife, Reading, Tag, Tag2, Window
from simulations.cli.scoring import Asking, evidence_of, unchecked_note
from simulations.cli.terminal import one_line, show, show_json, show_table, tell

if TYPE_CHECKING:
    from simulations.cli.sources import Source
    from trustlayer.evidence.sybils import Cluster
    from trustlayer.index import Standing

app = typer.Typer()
app.add_typer(backtests.app)

_CLUSTERS_SHOWN, _RATERS_SHOWN = 10, 3
_FOR_FILES = {"columns", "date_order", "decimal"}
_FOR_NODES = {"funders", "index_file", "token", *Contracts.__annotations__, *Fetching.__annotations__} - {"as_json"}


@command(app, "score ratings.csv --rule beta --half-life 90")
def score(
    context: typer.Context,
    reading: Reading,
    contracts: Contracts,
    indexing: Indexing,
    asking: Asking,
    fetching: Fetching,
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
    tag: Tag = None,
    tag2: Tag2 = None,
    funders: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="For a node: wallets, and funders that its logs do not show."),
    ] = None,
    signs: Annotated[bool, typer.Option("--signs", help="Count only whether a rating is good or bad.")] = False,
    half_life: HalfLife = None,
    window: Window = None,
    clusters: Annotated[
        bool, typer.Option("--clusters", help="List only the suspected Sybil clusters, with every rater in them.")
    ] = False,
    limit: Annotated[
        int | None, typer.Option(min=1, help="Show only the best.", show_default="50; all in JSON")
    ] = None,
) -> None:
    """Rank the agents of a registry or a ratings file by a trust rule, with the evidence behind each score."""
    from simulations.cli.sources import Choice, from_file, from_node, is_node
    from trustlayer.evidence.sybils import suspected_clusters
    from trustlayer.ratings_file.times import spelt_time
    from trustlayer.rules.catalogue import check_window, rule_class, takes
    from trustlayer.rules.faults import blamed
    from trustlayer.rules.rule import as_sign

    check_window(rule, window)
    if asking.named is not None and not rule_class(rule).personal:
        tell(f"Warning: --viewer has no effect, as the rule {rule} gives everyone the same scores.")
    if not takes(rule, "half_life") and half_life is not None:
        tell(f"Warning: --half-life has no effect, as the rule {rule} takes none.")
    choice = Choice(tag, tag2, asking.named, asking.own, half_life, window)
    if is_node(source):
        _refuse(context, _FOR_FILES, "a file, and this source is a node")
        index = indexing.open(contracts.connect(source, token=asking.token), fetching.fetcher)
        found = from_node(index, reading.scale, funders, choice)
        if not index.tokens:
            tell("No token is known on this chain, so no rating counts as paid. Name one with --token.")
    else:
        _refuse(context, _FOR_NODES, "a node, and this source is a file")
        found = from_file(Path(source), reading, choice)

    if found.left_out:
        tell(found.left_out)
    history = found.history
    if unchecked := sum(history.unchecked.values()):
        tell(unchecked_note(unchecked))
    if clusters:
        _list_clusters(suspected_clusters(history.ratings)[:limit], contracts.as_json)
        return

    given = history._replace(ratings=list(map(as_sign, history.ratings))) if signs else history
    with blamed(rule):
        ranking = given.rank(rule, found.viewer, half_life, window)
    if rule == "forecast":
        tell('Warning: forecast answers "if a rating came now", and is unfit for ranking dormant agents.')
    suspects = suspected_clusters(history.ratings)

    rated = [one for one in ranking if one.ratings or one.failed_orders]
    if contracts.as_json:
        against = _by_agent(suspects)
        show_json(
            [
                {
                    "agent_id": one.agent,
                    "name": found.names[one.agent],
                    **evidence_of(one),
                    "clusters": against[one.agent],
                }
                for one in ranking[:limit]
            ]
        )
    elif rated:
        shown, personal = rated[: limit or 50], rule_class(rule).personal
        _show(shown, found)
        as_of = spelt_time(history.now) if found.dated else f"block {history.now:,.0f}"
        seen_by = f", as {one_line(found.viewer, 42)} sees it" if found.viewer and personal else ""
        show(
            f"{len(rated):,} of {len(ranking):,} agents have {found.what}. The rule is {rule}{seen_by}, as of {as_of}."
        )
        if any("gas" in one.backing for one in shown):
            show("Anyone can post an unpaid rating for the gas, so a score that gas backs is no measure of trust.")
        if suspects:
            show(
                f"\nSuspected Sybil clusters: {len(suspects):,}. These are signs, not proof. --clusters lists them all."
            )
            _show_clusters(suspects[:_CLUSTERS_SHOWN], _RATERS_SHOWN)
    else:
        show(f"None of the {len(ranking):,} agents has {found.what}.")


def _refuse(context: typer.Context, names: set[str], cause: str) -> None:
    """Refuses flags that do not apply. The environment is left alone, as it may serve other commands."""
    from trustlayer import TrustLayerError

    for option in context.command.params:
        origin = context.get_parameter_source(option.name or "")
        if option.name in names and origin is not None and origin.name == "COMMANDLINE":
            instead = ". Give the file a funder column." if option.name == "funders" else ""
            raise TrustLayerError(f"{option.opts[0]} is for {cause}{instead}")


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


def _show(standings: list["Standing[Any]"], source: "Source") -> None:
    """Prints the ranking. A column with nothing in it is left out."""
    rows = [_row(one, source) for one in standings]
    header = [name for name in rows[0] if any(row[name] for row in rows)]
    show_table(header, [[row[name] for name in header] for row in rows])


def _row(one: "Standing[Any]", source: "Source") -> dict[str, str]:
    last = ""
    if one.last_rated is not None:
        last = (
            f"{datetime.fromtimestamp(one.last_rated, UTC):%Y-%m-%d}" if source.dated else f"block {one.last_rated:,}"
        )
    return {
        "id": one_line(str(one.agent), 80),
        "name": "" if isinstance(one.agent, str) else one_line(source.names[one.agent], 30),  # a file's id is its name
        "score": "n/a" if one.score is None else f"{one.score:.3f}" if abs(one.score) < 1e6 else f"{one.score:.2e}",
        "backed by": one.backing,
        "ratings": f"{one.ratings:,}",
        "raters": f"{one.raters:,}",
        "by one rater": f"{one.top_rater_share:.0%}",
        "paid": f"{one.paid_ratings:,} for {one.paid:,.2f}" if one.paid_ratings else "",
        "round trips": f"{one.round_trips:,}" if one.round_trips else "",
        "failed orders": f"{one.failed_orders:,}" if one.failed_orders else "",
        "off scale": f"{one.off_scale:,}" if one.off_scale else "",
        "last rated": last,
    }
