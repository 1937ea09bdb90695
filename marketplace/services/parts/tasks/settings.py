"""The table `market.tasks`. docs/markets/real-services.md says what each key means."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from marketplace import Settings
from marketplace.services.settings import Money


def _travels_with_the_run(name: str) -> str:
    if not name.lower().endswith((".jsonl", ".csv", ".tsv", ".parquet", ".xlsx")):
        raise ValueError("must name a file that ends in .jsonl, .csv, .tsv, .parquet or .xlsx")
    return name


class TaskSettings(Settings):
    generator: Literal["arithmetic", "sorting", "counting"] = "arithmetic"
    size: int = Field(4, ge=2, le=50)

    file: Annotated[str, AfterValidator(_travels_with_the_run)] | None = None
    task_column: str | None = None
    answer_column: str | None = None

    validation: Literal["exact", "rerun", "judge"] = "exact"

    token_price: Money = 0.01
    cheap_token_price: Money = 0.005
    grader_token_price: Money = 0.002
