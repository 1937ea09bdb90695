"""`equilibrium` and `sensitivity`, which test whether a finding survives better agents and other settings."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from simulations.cli.experiments import Changes, Engine, Scheduler, Seeds, resumable
from simulations.cli.options import AsJson, command
from simulations.cli.terminal import progress_bar, show, show_cells, show_json, show_prose, tell, where_to_look

app = typer.Typer()

Source = Annotated[str, typer.Argument(help="A bundled name or a TOML file.")]


@dataclass
class Playing:
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="The folder. An unfinished one is resumed.", show_default="a free one"),
    ] = None
    seeds: Seeds = None
    changes: Changes = None
    engine: Engine = None
    workers: Annotated[int | None, typer.Option(min=1, help="Episodes at a time.", show_default="one a core")] = None
    scheduler: Scheduler = None
    as_json: AsJson = False

    def assignments(self, **more: Any) -> list[str]:
        """Returns `--set`, with the keys that other flags give."""
        given = {"seeds": self.seeds, **more}
        return [*(self.changes or ()), *(f"{key}={json.dumps(value)}" for key, value in given.items() if value)]

    def where(self) -> dict[str, Any]:
        return {"out": self.out, "engine": self.engine, "workers": self.workers, "scheduler": self.scheduler}


@command(app, "equilibrium deterrence --arm c20 --arm c30")
def equilibrium(
    playing: Playing,
    scenario: Source = "warrants",
    arm: Annotated[list[str] | None, typer.Option(help="Search only this arm. Repeatable.")] = None,
    hold: Annotated[
        list[str] | None, typer.Option(metavar="GROUP", help="This group keeps its policy. Repeatable.")
    ] = None,
    iterations: Annotated[
        int, typer.Option(min=0, help="The most best responses. With 0, the scenario's own agents are tested.")
    ] = 8,
    tries: Annotated[int, typer.Option(min=1, help="Strategies tried for each best response.")] = 36,
) -> None:
    """Find, for each arm, a population in which nobody gains much by switching."""
    from simulations.equilibrium import find_equilibria, text

    changes = playing.assignments(**{"equilibrium.only": arm, "equilibrium.hold": hold})
    with resumable("search"), progress_bar("searching") as progress:
        folder = find_equilibria(
            scenario, changes, **playing.where(), iterations=iterations, tries=tries, progress=progress
        )
    summary = folder.summary()
    where = f"Play it: trustlayer run {folder.scenario_file}\n{where_to_look(folder.path)}"
    if playing.as_json:
        show_json(dict(summary))
        tell(where)
        return
    for name, end in text.ends(summary).items():
        show(f"\n{name}: {text.verdict(end)}.")
        for line in text.story(end):
            show_prose(f"  {line}")
    show_cells(text.overview(summary))
    for sentences in (text.headline(summary), text.method(summary), *text.cautions(summary)):
        show_prose(sentences)
    show(f"\n{where}")


@command(app, "sensitivity warrants --vary market.rating_rate=0.2..1 --vary agents.buyers.policy=bayesian,naive")
def sensitivity(
    playing: Playing,
    scenario: Source = "warrants",
    vary: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=LOW..HIGH", help="Or KEY=A,B,C. These replace the scenario's ranges. Repeatable."),
    ] = None,
    samples: Annotated[int, typer.Option(help="Settings to sample. Each plays both arms once.")] = 128,
    metric: Annotated[str | None, typer.Option(metavar="NAME", show_default="the headline's first")] = None,
) -> None:
    """Vary the settings, and see how often the headline's effect keeps its sign and what drives it."""
    from simulations.sensitivity import text, vary_settings
    from simulations.store.export import RESULTS
    from simulations.studies.ranges import read_assignments

    ranges = read_assignments(vary) if vary else None
    with resumable("analysis"), progress_bar("playing") as progress:
        folder = vary_settings(
            scenario,
            playing.assignments(),
            **playing.where(),
            ranges=ranges,
            samples=samples,
            metric=metric,
            progress=progress,
        )
    summary = folder.summary()
    where = f"Charts (SVG) and samples (CSV): {folder.path / RESULTS}\n{where_to_look(folder.path)}"
    if playing.as_json:
        show_json(dict(summary))
        tell(where)
        return
    show_cells(text.drivers(summary))
    if clear := text.main_drivers(summary):
        show_cells(text.levels(summary, clear))
    for sentences in (text.headline(summary), text.answer(summary), text.method(summary), *text.cautions(summary)):
        show_prose(sentences)
    show(f"\n{where}")
