"""The report's tables of AI-Work's protocol: our figures over a sweep, beside the paper's and a rerun's."""

from collections.abc import Iterator, Mapping, Sequence

import polars as pl

from marketplace import SweepTable, Tables
from marketplace.labour import metrics, paper, protocol
from marketplace.labour.fits import fit_huber, fit_hyperbola
from marketplace.reporting.metrics import mean

_TRIMS = {"untrimmed": 0.0, "worst 5% dropped": 0.05, "worst 10% dropped": 0.1}
_MOST_Z = 2.45


def _laws(seeds: Sequence[Sequence[Tables]]) -> pl.DataFrame:
    if (terms := metrics.terms(seeds[0][0]))["study"] != "pooled-laws":
        return pl.DataFrame()
    return _summarise([dict(_fit_laws(markets)) for markets in seeds], paper.rerun_laws(terms), paper.POOLED_LAWS)


def _fit_laws(markets: Sequence[Tables]) -> Iterator[tuple[str, float | None]]:
    """Yields one seed's figures: pooled as the paper's are, and then within a market as the metrics are."""
    rounds = list(map(metrics.by_round, markets))
    unemployment, vacancies = pl.concat(map(protocol.beveridge_points, rounds)).to_numpy().T
    for name, trim in _TRIMS.items():
        curve = fit_hyperbola(unemployment, vacancies, trim)
        yield f"Beveridge R², {name}", curve.r2 if curve else None
    line = metrics.fit(pl.DataFrame({"x": unemployment, "y": vacancies}))
    yield "Beveridge correlation", line.r if line else None

    change, growth = pl.concat(map(protocol.okun_points, rounds)).to_numpy().T
    robust = fit_huber(change, growth, _MOST_Z)
    yield "Okun slope", robust.slope if robust else None
    yield "Okun R²", robust.r2 if robust else None

    for name, law in (("Beveridge", metrics.beveridge), ("Okun", metrics.okun)):
        lines = [line for one in rounds if (line := metrics.fit(law(one)))]
        yield f"{name} slope within a market", mean(pl.Series([line.slope for line in lines], dtype=pl.Float64))
        yield f"{name} R² within a market", mean(pl.Series([line.r**2 for line in lines], dtype=pl.Float64))


def _ginis(seeds: Sequence[Sequence[Tables]]) -> pl.DataFrame:
    if metrics.terms(seeds[0][0])["study"] != "gini":
        return pl.DataFrame()
    figures, reruns, published = [], {}, {}
    for markets in seeds:
        found: dict[str, list[float | None]] = {}
        for tables in markets:
            terms = metrics.terms(tables)
            for metric in protocol.measure_ginis(tables):
                name = f"{metric.name}, skills {terms['skills']}, capacity {terms['capacity']}"
                found.setdefault(name, []).append(metric.value)
                reruns[name] = paper.rerun_ginis(terms).get(metric.name, "")
                published[name] = paper.published_ginis(terms).get(metric.name, "")
        figures.append({name: mean(pl.Series(values, dtype=pl.Float64)) for name, values in found.items()})
    return _summarise(figures, reruns, published)


def _summarise(
    seeds: Sequence[Mapping[str, float | None]], reruns: Mapping[str, str], published: Mapping[str, str]
) -> pl.DataFrame:
    """Returns a row for each figure, with its mean and range over the seeds."""
    rows = []
    for name in dict.fromkeys(name for figures in seeds for name in figures):
        values = pl.Series([figures.get(name) for figures in seeds], dtype=pl.Float64)
        rows.append((name, mean(values), values.min(), values.max(), reruns.get(name, ""), published.get(name, "")))
    return pl.DataFrame(rows, ["figure", "mean", "lowest", "highest", "rerun", "paper"], orient="row")


_COLUMNS = "The mean and range are over seeds. The rerun is a separate model of the authors' rules."
POOLED_TABLES = (
    SweepTable(
        "The pooled laws",
        f"Each seed's markets are pooled into one fit. Within a market, a line is fitted to rounds. {_COLUMNS}",
        _laws,
    ),
    SweepTable(
        "The Gini both ways",
        f"Within a worker's own pay over time, and across workers. The paper gives its highest repeat. {_COLUMNS}",
        _ginis,
    ),
)
