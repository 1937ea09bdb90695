"""`backtest`."""

from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from simulations.cli.options import AsJson, command
from simulations.cli.rating_options import HalfLife, Reading, Tag, Tag2, Window
from simulations.cli.terminal import progress_bar, show, show_json, show_table, tell

if TYPE_CHECKING:
    from simulations.backtest import Backtest, Result
    from trustlayer.ratings_file import RatingsFile

app = typer.Typer()


@command(app, "backtest ratings.csv --rule beta --rule forecast")
def backtest(
    file: Annotated[str, typer.Argument(help="A table of ratings: rater, rated, value, time.")],
    reading: Reading,
    rule: Annotated[
        list[str] | None,
        typer.Option(help="Built in, or your own as FILE.py:NAME. Repeat it for several.", show_default="all"),
    ] = None,
    tag: Tag = None,
    tag2: Tag2 = None,
    signs: Annotated[
        bool | None,
        typer.Option(
            "--signs/--values",
            help="Give the rules only each rating's sign, or its value.",
            show_default="signs for beta, values for the others",
        ),
    ] = None,
    half_life: HalfLife = None,
    window: Window = None,
    workers: Annotated[int | None, typer.Option(min=1, help="Processes.", show_default="one a core")] = None,
    as_json: AsJson = False,
) -> None:
    """Measure how well trust rules foretell the negative ratings in the last 30% of a file."""
    from simulations.backtest import backtest
    from simulations.cli.sources import is_node
    from trustlayer import TrustLayerError
    from trustlayer.rules.tags import list_tags

    if is_node(file):
        raise TrustLayerError("backtest reads a file of ratings, not a URL. `score` ranks the agents of a node.")
    read = reading.read(Path(file), hindsight=False, tag=tag, tag2=tag2)
    read.check_fading(half_life, window)
    if read.selection and read.selection.left_out:
        tell(f"Left out, as their units differ: {list_tags(read.selection.left_out)}. Choose one with --tag.")
    with progress_bar("scoring", unless_quick=True) as progress:
        found = backtest(
            read.ratings,
            rule or (),
            evidence=read.evidence,
            signs=signs,
            half_life=half_life,
            window=window,
            workers=workers,
            progress=progress,
        )
    if as_json:
        rules = {name: result._asdict() for name, result in found.rules.items()}
        show_json(found._asdict() | {"rules": rules, "scale": read.scale._asdict(), "dated": read.dated})
    else:
        _show(found, read)


def _show(found: "Backtest", read: "RatingsFile") -> None:
    from trustlayer.rules.tags import Scale

    mark = datetime.fromtimestamp(found.mark, UTC).date() if read.dated else f"block {found.mark:,.0f}"
    middle = f"{sum(read.scale) / 2:g}" if isinstance(read.scale, Scale) else "a grade of 0.5"
    best_first = sorted(found.rules.items(), key=lambda item: -item[1].auc)
    show_table(["rule", "AUC", "95% interval", "scored on", "no score"], [_row(*item) for item in best_first])
    show(
        f"{found.cases:,} cases from {mark} on, of {found.agents:,} "
        f"agents. {found.negative:,} are negative: worse than {middle}.\n"
        "AUC is the chance that a negative case had the lower score. A coin gets 0.5."
    )
    for name, reason in found.skipped.items():
        show(f"Skipped {name}: {reason}.")


def _row(name: str, result: "Result") -> list[str]:
    setting = ["signs" if result.signs else "values"]
    setting += [
        f"{days:g}-day {what}" for what, days in (("half-life", result.half_life), ("window", result.window)) if days
    ]
    unscored = f"{result.unscored:,}" if result.unscored else ""
    return [name, f"{result.auc:.3f}", f"{result.low:.3f} to {result.high:.3f}", ", ".join(setting), unscored]
