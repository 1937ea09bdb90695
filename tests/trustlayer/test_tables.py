"""Ratings, funders and tasks read the same from CSV, JSON Lines, Parquet and xlsx."""

import gzip
import json
from datetime import UTC, datetime
from decimal import Decimal

import polars as pl
import pytest
from xlsxwriter import Workbook

from marketplace.services.parts.tasks.task_file import read_tasks
from tests.trustlayer.test_ratings_file import CLEAN, EXPECTED, HEADER, ROWS, A, B, C
from trustlayer import Unreadable
from trustlayer.ratings_file import read_funders, read_ratings
from trustlayer.tables import formats

WRITERS = {
    "CSV": pl.DataFrame.write_csv,
    "JSON Lines": pl.DataFrame.write_ndjson,
    "Parquet": pl.DataFrame.write_parquet,
    "xlsx": pl.DataFrame.write_excel,
}
RATINGS = pl.read_csv(CLEAN.encode())
SHEET = [RATINGS.columns, *RATINGS.rows()]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "table.any"


def workbook(path, number_format=None, **sheets):
    """Each sheet's rows, as another library than the reader's writes them. The format is the second row's."""
    with Workbook(path) as book:
        shown = book.add_format({"num_format": number_format or "General"})
        for title, rows in sheets.items():
            sheet = book.add_worksheet(title)
            for line, cells in enumerate(rows):
                sheet.write_row(line, 0, cells, shown if line == 1 else None)
    return path


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("form", WRITERS)
def test_each_kind_of_table_reads_the_same_in_each_format_whatever_the_files_name(path, form, packed):
    def saved(frame):
        WRITERS[form](frame, path)
        if packed:
            path.write_bytes(gzip.compress(path.read_bytes()))
        return path

    for time in (pl.col("time"), pl.from_epoch("time")):
        assert read_ratings(saved(RATINGS.with_columns(time))).ratings == EXPECTED
    assert read_funders(saved(pl.DataFrame({"funder": [B, C, None], "wallet": [A, B, C]}))) == {A: B, B: C}
    tasks = [('Say "oui, café"\ntwice', "007"), ("# of legs?", "4.50")]
    assert read_tasks(saved(pl.DataFrame(tasks, ["question", "answer"], orient="row"))) == tasks


def test_parquets_own_types_keep_their_meaning(path):
    when = datetime(2024, 1, 15, 10, tzinfo=UTC)
    pl.DataFrame(
        {
            "agentId": pl.Series([2**64 - 1, 2**64 - 2], dtype=pl.UInt64),
            "clientAddress": [bytes.fromhex(A[2:])] * 2,
            "value": [Decimal("87.5"), Decimal("20.0")],
            "isRevoked": [False, True],
            "timestamp": pl.Series([when] * 2).dt.convert_time_zone("Asia/Tokyo"),
        }
    ).write_parquet(path)
    file = read_ratings(path)
    assert [one[:4] for one in file.ratings] == [(A, str(2**64 - 1), 0.875, when.timestamp())]
    assert [one.agent for one in file.revoked] == [str(2**64 - 2)]


@pytest.mark.parametrize("form", ["Parquet", "JSON Lines", "xlsx"])
def test_ids_that_a_float_has_rounded_are_refused(path, form):
    WRITERS[form](RATINGS.with_columns(rated=pl.Series([2**53, 2**53 + 1, 7]).cast(pl.Float64)), path)
    with pytest.raises(Unreadable, match="two ids may have become one"):
        read_ratings(path)


def test_json_may_nest_its_keys_and_leave_some_out(path):
    rows = [
        {"blockNumber": "0x10", "args": {"agentId": 7, "clientAddress": A, "value": 90}},
        {"args": {"clientAddress": B, "agentId": 7, "value": 40, "tag2": "speed"}, "blockNumber": "0xf"},
    ]
    path.write_text("\n".join(map(json.dumps, rows)))
    assert [(*one[:4], one.tag2) for one in read_ratings(path).ratings] == [
        (B, "7", 0.4, 15, "speed"),
        (A, "7", 0.9, 16, ""),
    ]


def test_the_table_is_found_among_a_workbooks_sheets_titles_and_notes(path):
    rows = [["Our ratings"], [], SHEET[0], [*SHEET[1], None, "ask her why"], *SHEET[2:]]
    assert read_ratings(workbook(path, About=[["Made by", "ann"]], Data=rows)).ratings == EXPECTED


def test_two_sheets_of_ratings_are_not_joined_and_neither_is_dropped(path):
    with pytest.raises(Unreadable, match="'Base' and 'Arc' could each be the table"):
        read_ratings(workbook(path, Base=SHEET, Arc=SHEET))


def test_a_sheets_numbers_are_read_as_it_shows_them(path):
    rows = [SHEET[0], ["ann", 7, "5", 1705312800], ["ann", 7, 1, 1705312900]]
    assert read_ratings(workbook(path, "000", Data=rows)).agents == ["007", "7"]
    assert read_tasks(workbook(path, "0%", Data=[["task", "answer"], ["Half?", 0.5], ["Sum?", 0.1 + 0.2]])) == [
        ("Half?", "50%"),
        ("Sum?", "0.3"),
    ]


def test_a_raw_value_with_a_point_before_three_digits_is_not_taken_for_a_fraction(path):
    path.write_text("agentId,clientAddress,value,valueDecimals,blockNumber\n1,ann,9.000,2,5")
    with pytest.raises(Unreadable, match=r"line 2: the value '9\.000' may have decimals or thousands"):
        read_ratings(path)
    assert read_ratings(path, decimal="comma").ratings[0].value == 0.9


@pytest.mark.parametrize(("form", "message"), [("Parquet", "Parquet, and damaged"), ("xlsx", "no whole xlsx workbook")])
def test_a_file_that_was_cut_short_is_refused(path, form, message):
    WRITERS[form](RATINGS, path)
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(Unreadable, match=message):
        read_ratings(path)


@pytest.mark.parametrize("form", ["Parquet", "xlsx"])
def test_the_limit_of_size_counts_after_unpacking(path, form, monkeypatch):
    monkeypatch.setattr(formats, "MAX_BYTES", 2**20)
    WRITERS[form](pl.concat([RATINGS.with_columns(note=pl.lit("x" * 200))] * 3000), path)
    assert path.stat().st_size < 2**20
    with pytest.raises(Unreadable, match="limit of 1 MiB"):
        read_ratings(path)


@pytest.mark.parametrize(
    "rest",
    [
        "# a,comment,of,four\n" + ROWS,
        "Total,,10.5,\n" + ROWS,
        HEADER.upper() + ROWS,
        RATINGS.select(reversed(RATINGS.columns)).write_csv(),
    ],
)
def test_what_is_no_rating_is_passed_over_far_into_a_file_too(path, rest):
    path.write_text(HEADER + ROWS * 2000 + rest, "utf-8")
    assert read_ratings(path).ratings == [one for one in EXPECTED for _ in range(2001)]
