"""An equilibrium, a sensitivity analysis and a certification."""

from collections.abc import Container, Iterator

from simulations.certify import text as certification_text
from simulations.certify.folder import CertificationFolder
from simulations.equilibrium import text as equilibrium_text
from simulations.report.formatting import Cell
from simulations.schema import EquilibriumSummary, SensitivitySummary
from simulations.sensitivity import text as sensitivity_text
from simulations.viewer.address import Address
from simulations.viewer.blocks import Block, Facts, Link, Linker, Links, Row, Table, Text, cautions, intervals, unlinked
from simulations.viewer.root import Root


def equilibrium(summary: EquilibriumSummary) -> Iterator[Block | None]:
    ends = equilibrium_text.ends(summary)
    yield Text([equilibrium_text.method(summary)], "soft")
    yield cautions(equilibrium_text.cautions(summary))
    for metric in summary.headline:
        about, bands = (
            summary.metrics[metric],
            {name: end.metrics[metric] for name, end in ends.items() if metric in end.metrics},
        )
        yield intervals(bands, about.label, about.unit, title=f"{about.label} by arm")
    yield Table.of_cells(equilibrium_text.overview(summary), title="Equilibria")
    for name, end in ends.items():
        yield Text(
            list(equilibrium_text.story(end)),
            "list",
            title=f"Arm {name}",
            caption=equilibrium_text.verdict(end),
            half=True,
        )
    yield Text(
        ["A search keeps no transactions. `trustlayer run` plays its equilibrium.toml as a run, to view here."], "soft"
    )


def sensitivity(summary: SensitivitySummary) -> Iterator[Block | None]:
    yield Text([sensitivity_text.answer(summary)])
    yield Text([sensitivity_text.method(summary)], "soft")
    yield cautions(sensitivity_text.cautions(summary))
    for driver in sensitivity_text.main_drivers(summary) or summary.drivers[:2]:
        bands = {level.values: level.difference for level in driver.levels}
        yield intervals(bands, f"difference in {summary.about.label}", summary.about.unit, title=f"By {driver.key}")
    yield Table.of_cells(sensitivity_text.drivers(summary), title="Settings")
    yield Table.of_cells(sensitivity_text.levels(summary, summary.drivers), title="Where the sign holds")


def certification(root: Root, folder: CertificationFolder, at: Address) -> Iterator[Block | None]:
    games = {
        trait: at.top(in_=f"{at['in'] or '.'}/{trait}")
        for trait in folder.request()["traits"]
        if folder.run(trait).request_file.is_file()
    }
    yield Links("The games", [Link(trait, to) for trait, to in games.items()])
    if not folder.summary_file.is_file():
        return
    summary = folder.summary()
    yield Text([certification_text.method(summary)], "soft")
    yield cautions(certification_text.cautions(summary))
    for name, trait in summary.traits.items():
        rows: list[list[str | Cell]] = [
            [one.label, one.trial, certification_text.measured(one), certification_text.limit(one), one.verdict]
            for one in trait.checks
        ]
        yield Table.of_cells(
            [["metric", "trial", "measured", "limit", "verdict"], *rows],
            link=_to_trial(games[name], root.open_run(games[name]["in"]).manifest.scenario.arms)
            if name in games
            else unlinked,
            title=f"{name}: {trait.verdict}",
            caption=trait.question,
        )
    bound = {"model": summary.subject.model, "subject": summary.subject.hash, "evidence": summary.evidence_hash}
    yield Facts(bound, title="What a certificate would bind")


def _to_trial(games: Address, arms: Container[str]) -> Linker:
    def link(column: str, row: Row) -> Address | None:
        if column != "trial":
            return None
        return games.top("arm", arm=row["trial"]) if row["trial"] in arms else games

    return link
