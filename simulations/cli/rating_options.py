"""Options that `score` and `backtest` share."""

from dataclasses import dataclass
from math import isfinite
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from trustlayer.ratings_file import RatingsFile


def _days(days: float | None) -> float | None:
    if days is not None and not (days > 0 and isfinite(days)):
        raise typer.BadParameter("it must be a number above 0 days")
    return days


HalfLife = Annotated[float | None, typer.Option(callback=_days, help="Days in which a rating loses half its weight.")]
Window = Annotated[float | None, typer.Option(callback=_days, help="Days after which a rating is dropped.")]
Tag = Annotated[
    str | None, typer.Option(help="The one tag whose feedback counts.", show_default="the only one, or starred")
]
Tag2 = Annotated[str | None, typer.Option(help="And the one second tag.")]
Ends = Annotated[
    str | None,
    typer.Option(
        metavar="[LOW:]HIGH",
        help="The worst value and the best, as in 1:5 or 100. By default the tag's, or inferred if there are none.",
    ),
]


@dataclass
class Reading:
    scale: Ends = None
    columns: Annotated[
        str | None,
        typer.Option(metavar="ROLE=COLUMN,...", help="By name or number, as in rater=buyer,rated=2,value=3,time=4."),
    ] = None
    date_order: Annotated[str | None, typer.Option(metavar="dmy|mdy|ymd", help="For dates like 01/02/2024.")] = None
    decimal: Annotated[str | None, typer.Option(metavar="point|comma", help="For numbers like 1,234.")] = None

    def read(self, path: Path, *, hindsight: bool, tag: str | None = None, tag2: str | None = None) -> "RatingsFile":
        from trustlayer import TrustLayerError
        from trustlayer.ratings_file import read_ratings

        pairs = [] if self.columns is None else [pair.partition("=") for pair in self.columns.split(",")]
        columns = {role.strip().lower(): name.strip() for role, _, name in pairs}
        if not all(columns.values()) or len(columns) < len(pairs):
            raise TrustLayerError(f"--columns takes each role once, as in rater=buyer,time=4; not {self.columns!r}")
        return read_ratings(
            path,
            tag=tag,
            tag2=tag2,
            scale=self.scale,
            columns=columns,
            date_order=self.date_order,
            decimal=self.decimal,
            hindsight=hindsight,
        )
