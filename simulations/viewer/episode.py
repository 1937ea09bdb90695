"""One stored episode, of a run or of an audit's attack, read lazily."""

from collections.abc import Callable, Collection, Iterator, Mapping
from functools import cache, cached_property
from pathlib import Path
from typing import TypeVar

import polars as pl

from marketplace import MARKETS, Market
from marketplace.reporting.explorer import Explorer
from simulations.audit.folder import PLAYED_SEED, AuditFolder
from simulations.config.arm import MAX_SEATS, RUNS_COLUMNS, Arm, ArmTable
from simulations.config.scenario import Scenario
from simulations.config.unopened import UnopenedMarket
from simulations.schema import AuditSummary
from simulations.schema.audit import RuleAudit
from simulations.store.files import stored_files
from simulations.store.folder import validated
from simulations.viewer.address import Address, NotFound
from simulations.viewer.blocks import Link, Row
from simulations.viewer.root import Root, ViewedRun
from trustlayer import TrustLayerError
from trustlayer.plugins import find_class

PLAYED_ARMS = ("attack", "honest")
_OF_EVERY_MARKET = ("calls", "refusals", "participation")

Read = TypeVar("Read")


class Episode:
    """`at` is its own page, and `trail` leads there. `tables` are scans, and `frames` are read when asked for."""

    def __init__(self, path: Path, table: ArmTable, at: Address, trail: list[Link]) -> None:
        if not path.is_dir():
            raise NotFound(f"arm {at['arm']} has not played seed {at['seed']}.")
        self.path, self.table, self.at = path, table, at.to("episode")
        self.trail = [*trail, Link(f"seed {at['seed']}", self.at)]
        self.rounds: int = table.market["rounds"]
        files = {file.stem: file for file in stored_files(path, "*.parquet")}
        self.tables = _OnDemand(files, lambda name: _scan(files[name]))
        self.frames = _OnDemand(files, lambda name: self.tables[name].collect())

    @cached_property
    def market(self) -> type[Market]:
        """Its market. For the user's own, that is the bundled one whose tables it has, if there is one."""
        if (market := Arm(self.table.without_code()).market) is not UnopenedMarket:
            return market
        bundled: Iterator[type[Market]] = (find_class(name, Market, MARKETS, "market") for name in MARKETS)
        return next((one for one in bundled if one.explorer.reads and one.explorer.reads <= self.tables.keys()), market)

    @cached_property
    def explorer(self) -> Explorer:
        return self.market.explorer(self.tables)

    @cached_property
    def seats(self) -> dict[str, Row]:
        """Each seat's `role` and `policy`, with any owner of a wallet that is in no group."""
        seats: dict[str, Row] = {
            f"{name}-{number + 1}": {key: group.get(key) for key in ("role", "policy")}
            for name, group in self.table.agents.items()
            for number in range(min(group.get("count", 1), MAX_SEATS))
        }
        return seats | {owner: {} for owner in self.explorer.owners.values() if owner not in seats}

    @cached_property
    def holders(self) -> dict[int, list[tuple[int, str | None]]]:
        """For each identity, the blocks from which each seat held it."""
        if not self.explorer.contracts:
            return {}
        return self.explorer.holdings().select("identity", "block", "holder").rows_by_key("identity")

    def rows_of(self, *seats: str, round: int | None = None) -> dict[str, pl.LazyFrame]:
        """Returns the rows of each table but the ledger that name one of these seats, are of a round, or both."""
        found = {}
        for name, rows in self.tables.items():
            columns = rows.collect_schema()
            if name == "ledger" or (round is not None and "round" not in columns):
                continue
            rows = rows if round is None else rows.filter(round=round).drop("round")
            texts = [pl.col(column).is_in(seats) for column, kind in columns.items() if kind == pl.String]
            found[name] = rows.filter(pl.any_horizontal(False, *texts)) if seats else rows
        return found

    def rows_about(self, seat: str, round: int | None = None) -> dict[str, pl.LazyFrame]:
        """Returns the rows that name a seat. In a market whose own tables name no seat, every row is about it."""
        own = (rows for name, rows in self.rows_of(*self.seats).items() if name not in _OF_EVERY_MARKET)
        names_seats = any(rows.head(1).collect().height for rows in own)
        return self.rows_of(*([seat] if names_seats else []), round=round)

    def sent_by(self, *seats: str) -> pl.Expr:
        """Returns whether a row of the ledger comes from a wallet of these seats."""
        wallets = [wallet for wallet, owner in self.explorer.owners.items() if owner in seats]
        return pl.col("sender").is_in(pl.Series(wallets, dtype=pl.String).implode())

    def link(self, column: str, row: Row) -> Address | None:
        """Returns where a cell of any of its tables leads, by the column's name or by whom the value names."""
        value = row[column]
        if isinstance(value, str):
            seat = value if value in self.seats else self.explorer.owners.get(value)
            return self.at.to("agent", seat=seat) if seat else None
        view = {"round": "round", "block": "transaction", "order": "order"}.get(column)
        if view == "order" and "notes" not in self.tables:
            return None
        return self.at.to(view, **{column: value}) if view and isinstance(value, int) else None


class _OnDemand(Mapping[str, Read]):
    def __init__(self, names: Collection[str], read: Callable[[str], Read]) -> None:
        self._names, self._read = names, cache(read)

    def __getitem__(self, name: str) -> Read:
        return self._read(name)

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


def _scan(file: Path) -> pl.LazyFrame:
    try:
        rows = pl.scan_parquet(file, glob=False)
        return rows.drop(RUNS_COLUMNS.intersection(rows.collect_schema()))
    except pl.exceptions.PolarsError as error:
        raise TrustLayerError(f"{Path(*file.parts[-4:])} is damaged.") from error


def folder_link(at: Address) -> Link:
    return Link(at["in"] if at["in"] not in ("", ".") else "this folder", at.top())


def arm_name(scenario: Scenario, arm: str) -> str:
    """Returns what to call an arm, which in a sweep says its settings."""
    return f"{cell.base}, {cell}" if (cell := scenario.cells.get(arm)) else arm


def of_run(run: ViewedRun, at: Address, arm: str, seed: int) -> Episode:
    at = at.top(arm=arm, seed=seed)
    trail = [folder_link(at), Link(arm_name(run.manifest.scenario, arm), at.top("arm", arm=arm))]
    return Episode(run.episode_path(arm, seed), run.manifest.scenario.arms[arm], at, trail)


def played_attack(folder: AuditFolder, at: Address) -> RuleAudit:
    """Returns the audit of the rule whose attack the address names."""
    summary = folder.summary()
    audits = {Path(one.best.scenario).stem: one for one in summary.audits} if isinstance(summary, AuditSummary) else {}
    return audits[at.choice("play", audits)]


def of_attack(folder: AuditFolder, at: Address, found: RuleAudit, arm: str) -> Episode:
    stored = folder.request()["subjects"][f"{found.rule}, {found.variant}"]
    at = at.top(play=Path(found.best.scenario).stem, arm=arm, seed=PLAYED_SEED)
    trail = [folder_link(at), Link(f"{found.rule}: {arm}", at.top("attack", play=at["play"]))]
    return Episode(
        folder.play_path(found.best.scenario, arm), validated(ArmTable, stored, folder.request_file), at, trail
    )


def open_episode(root: Root, at: Address) -> Episode:
    if isinstance(folder := root.open(at["in"]), AuditFolder):
        return of_attack(folder, at, played_attack(folder, at), at.choice("arm", PLAYED_ARMS))
    run = root.open_run(at["in"])
    return of_run(run, at, at.choice("arm", run.manifest.scenario.arms), at.number("seed"))
