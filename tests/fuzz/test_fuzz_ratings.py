"""Ratings files: what the standard library writes is read back, and a damaged file is read or refused."""

import csv
import gzip
import io
from datetime import UTC, datetime
from math import isfinite

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.fuzz.mutation import examples, mangled
from tests.trustlayer.test_ratings_file import CLEAN, FUNDED, HEADER, SAVED, A, B
from trustlayer import Unreadable
from trustlayer.ratings_file import read_funders, read_ratings

IDS = st.sampled_from(["ann", "José", "O'Neil, Pat", 'the "best"', "a;b", "x|y", "007", "7", "1e3", "User", A])
ROW = st.tuples(IDS, IDS, st.integers(2, 10).map(lambda halves: halves / 2), st.integers(10**9, 2 * 10**9))
CLOCKS = ["%Y-%m-%dT%H:%M:%SZ", "%d.%m.%Y %H:%M:%S", "%m/%d/%y %I:%M:%S %p", "%a, %d %b %Y %H:%M:%S %z", None]
PIECES = st.sampled_from(
    [
        *'",;|\t \n\r#%-.:e0\x1b\0é\u2028٣²',
        "\n\n",
        "sep=",
        "1e999",
        "9" * 30,
        "2024-01-02",
        "12:30",
        HEADER,
        ",,,,",
        "nan",
    ]
)
TEXTS = st.sampled_from([one for one in (*SAVED.values(), FUNDED) if isinstance(one, str)])


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzz") / "ratings.csv"


def outcome(path, content, read=read_ratings):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    try:
        return read(path)
    except Unreadable as error:
        assert str(error).isprintable()
        return str(error)


@examples(80)
@given(
    st.lists(ROW, min_size=1, max_size=5),
    st.permutations(range(4)),
    st.sampled_from(CLOCKS),
    st.sampled_from(".,"),
    st.fixed_dictionaries(
        {
            "delimiter": st.sampled_from(",;\t|"),
            "lineterminator": st.sampled_from(["\n", "\r\n", "\r"]),
            "quoting": st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
        }
    ),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    st.sampled_from([[], [["Our ratings"], []]]),
)
def test_any_way_to_write_a_table_gives_its_ratings(path, rows, order, clock, mark, dialect, encoding, titles):
    spelt = [["Rater", "RATED", "value", "Time"]]
    for rater, agent, value, time in rows:
        when = datetime.fromtimestamp(time, UTC).strftime(clock) if clock else time
        spelt.append([rater, agent, str(value).replace(".", mark), when])
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(titles + [[row[place] for place in order] for row in spelt])
    path.write_bytes(text.getvalue().encode(encoding))

    found = read_ratings(path, scale=(1, 5), date_order="mdy" if clock == CLOCKS[2] else None).ratings
    assert [(one.rater, one.agent, 1 + 4 * one.value, one.time) for one in found] == sorted(
        rows, key=lambda row: row[3]
    )


@examples(300)
@given(
    mangled(TEXTS, PIECES)
    | mangled(st.sampled_from([gzip.compress(CLEAN.encode(), mtime=0), CLEAN.encode("utf-16")]), st.binary(max_size=2))
)
def test_a_mangled_file_gives_sound_ratings_or_is_refused(path, content):
    found = outcome(path, content)
    if not isinstance(found, str):
        times = [one.time for one in found.ratings]
        assert times and times == sorted(times) and times[0] >= 0
        assert all(one.rater and one.agent and isfinite(one.value + one.time) for one in found.ratings)


@examples(60)
@given(mangled(st.sampled_from([f"wallet,funder\n{A},{B}\n{B},\n", f"{A} {B}\n"]), PIECES))
def test_a_mangled_file_of_funders_gives_addresses_or_is_refused(path, content):
    found = outcome(path, content, read_funders)
    if not isinstance(found, str):
        assert all(len(bytes.fromhex(address[2:])) == 20 for pair in found.items() for address in pair)
