"""Ratings files as people save them."""

import bz2
import gzip
import logging
from datetime import UTC, datetime

import pytest

from trustlayer import TrustLayerError
from trustlayer.ratings_file import Scale, read_funders, read_ratings
from trustlayer.rules import Rating

ROWS = "ann,bob,4.5,1705312800\nJosé,bob,1,1706959800\nbob,ann,5,1708419600\n"
HEADER = "rater,rated,value,time\n"
CLEAN = HEADER + ROWS
EXPECTED = [
    Rating("ann", "bob", 0.875, datetime(2024, 1, 15, 10, tzinfo=UTC).timestamp()),
    Rating("José", "bob", 0, datetime(2024, 2, 3, 11, 30, tzinfo=UTC).timestamp()),
    Rating("bob", "ann", 1, datetime(2024, 2, 20, 9, tzinfo=UTC).timestamp()),
]
A, B, C = (f"0x{letter * 40}" for letter in "abc")


@pytest.fixture
def read(tmp_path, caplog):
    caplog.set_level(logging.INFO, "trustlayer")

    def read(content, **options):
        (tmp_path / "ratings.csv").write_bytes(content.encode() if isinstance(content, str) else content)
        return read_ratings(tmp_path / "ratings.csv", **options)

    return read


def each_row(form, header=""):
    return header + "".join(form.format(*row.split(",")) + "\n" for row in ROWS.splitlines())


def timed(*times, separator=","):
    return "".join(separator.join([*row.split(",")[:3], f'"{time}"\n']) for row, time in zip(ROWS.split(), times))  # noqa: B905


def valued(values):
    return "".join(f'r{place},s,"{value}",{1_700_000_000 + place}\n' for place, value in enumerate(values))


SAVED = {
    "clean": CLEAN,
    "no header": ROWS,
    "gzip": gzip.compress(CLEAN.encode(), mtime=0),
    "bzip2": bz2.compress(CLEAN.encode()),
    **{name: CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252")},
    "decomposed accents": CLEAN.replace("é", "e\u0301"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": ROWS.replace("\n", "\r"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": "% a comment\n" + each_row("  {}   {} {}\t{} "),
    "spaces after commas": CLEAN.replace(",", ", "),
    "pipes": ROWS.replace(",", "|"),
    "Markdown": each_row("| {} | {} | {} | {} |", "```\n| from | to | stars | when |\n|--|--|--:|--|\n") + "```",
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "quotes": each_row('"{}","{}","{}","{}"'),
    "titles": "Ratings of our shop,,,\nExported,2024-03-01,by ann\n,,,\n" + CLEAN + "\n\n# the end, at last\n",
    "title and no header": "Ratings of our shop\n" + ROWS,
    "header in a comment": each_row("{1}\t{0}\t{2}\t{3}", "# Signed\n# ToNodeId\tFromNodeId\tSign\tTime\n"),
    "other order": each_row("{3},{2},{1},{0}", "TIMESTAMP,Rating,Target ID,source_id\n"),
    "unknown names": "von,an,Note,Datum\n" + ROWS,
    "reviewers": each_row("9,{1},{0},{2},{3}", "id,reviewee_id,reviewer_id,rating,date\n"),
    "a user who is reviewed": each_row("{1},{0},{2},{3}", "user_id,reviewer_id,rating,date\n"),
    "Yelp": each_row("9,{},{},{},{}", "review_id,user_id,business_id,stars,date\n"),
    "sure names beside loose ones": each_row("web,30,{},{},{},{}", "source,value,reviewer,seller,rating,date\n"),
    "our names beside others": each_row("2,{},{},{},{}", "weight," + HEADER),
    "names that their cells belie": each_row("fine,30,{},{},{},{}", "feedback,time,buyer,seller,score,date\n"),
    "paid or not": each_row("{},{},{},{},yes", HEADER.replace("\n", ",paid\n")),
    "pandas": "0,1,2,3\n" + ROWS,
    "psql": CLEAN.replace(",", " | ") + "(3 rows)\n",
    "sqlcmd": CLEAN + "\n(3 rows affected)\n",
    "row numbers": each_row("7,{},{},{},{}", "#," + HEADER),
    "extra columns": each_row('1,{},{},"fine, I\nguess",{},{},', ",rater,rated,comment,value,time,\n"),
    "extra column and no header": each_row("{},{},{},{},thanks"),
    "joined files": HEADER + ROWS.replace("\n", "\n\ufeff" + HEADER, 1),
    "unsorted": "".join(reversed(ROWS.splitlines(keepends=True))),
    "milliseconds": each_row("{},{},{},{}000"),
    "nanoseconds": each_row("{},{},{},{}000000000"),
    "ISO": timed("2024-01-15T10:00:00Z", "2024-02-03 12:30+01:00", "2024-02-20T04:00:00.000-0500"),
    "day first": timed("15/01/2024 10:00", "03/02/2024 11:30", "20/02/2024 09:00"),
    "month first": timed("1/15/24 10:00 AM", "2/3/24 11:30 AM", "2/20/24 9:00 AM"),
    "dots": timed("15.01.2024 10:00", "03.02.2024 11:30", "20.02.2024 09:00", separator=";"),
    "month names": timed("Mon, 15 Jan 2024 10:00:00 GMT", "February 3rd, 2024 at 11:30 am", "20-Feb-24 09:00"),
    "title, no header and dates with commas": "Ratings of our shop, 2024\n"
    + timed("Jan 15, 2024 10:00", "Feb 3, 2024 11:30", "Feb 20, 2024 09:00", separator=";").replace('"', ""),
    "no header and more spaces than tabs": timed(
        "Mon, 15 Jan 2024 10:00 GMT", "Sat, 03 Feb 2024 11:30 GMT", "Tue, 20 Feb 2024 09:00 GMT", separator="\t"
    ).replace('"', ""),
    "compact": timed("20240115T100000Z", "20240203113000", "20240220090000"),
    "compact, as floats": timed("202401151000.0", "202402031130.0", "202402200900.0"),
    "Japanese": timed("2024年1月15日 10:00", "2024年2月3日 11:30", "2024年2月20日 9:00"),
    "compact minutes": timed("202401151000", "202402031130", "202402200900"),
    "dotted clocks": timed("15.1.2024 10.00", "3.2.2024 11.30.00", "20.2.2024 9.00"),
    "a. m.": timed("15/01/2024 10:00 a. m.", "03/02/2024 11:30 a.\xa0m.", "20/02/2024 9:00 a. m."),
    "exponents in full": timed("1.705312800000000000e+09", "1.7069598E9", "1.7084196e+09"),
    "day numbers": timed("45306.4166666667", "45325.4791666667", "45342.375"),
    "dates among Unix times": timed("2024-01-15 10:00", "1706959800", "1708419600.0"),
    "date and time apart": "rater,rated,value,date,time\nann,bob,4.5,2024-01-15,10:00\nJosé,bob,1,2024-02-03,11:30\n"
    "bob,ann,5,2024-02-20,09:00",
    "spaces and dates": timed("2024-01-15 10:00", "2024-02-03 11:30", "2024-02-20 09:00", separator=" ").replace(
        '"', ""
    ),
}


@pytest.mark.parametrize("form", SAVED)
def test_an_ordinary_file_gives_the_clean_ratings(read, form):
    assert read(SAVED[form])[:3] == (EXPECTED, frozenset(), (1, 5))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no rows"),
        (HEADER, "no rows under its header"),
        (timed("01/02/2024", "03/02/2024"), "line 1: the time '01/02/2024' .* --date-order dmy or --date-order mdy"),
        (timed("13/02/2024", "02/14/2024"), "line 2: the time '02/14/2024' is not in the order dmy"),
        (timed("2024-01-15", "2024-02-30"), "line 2: the time '2024-02-30' is not a date"),
        (timed("2024-01-15 10:00 EST"), "line 1: the time .* is not a date"),
        (timed("2024-01-15 10:61"), "line 1: the time .* is not a date"),
        (timed("2024-01-15 13:00 AM"), "line 1: the time .* is not a date"),
        (timed("2024-01-15 24:30"), "line 1: the time .* is not a date"),
        (timed("01022024", "3022024"), "--date-order dmy or --date-order mdy"),
        (valued(["80%", 0.5]), "line 2: the value '0.5' is not in %"),
        (valued(["4 5", 3]), "line 1: the value '4 5' is not a number"),
        (HEADER.replace("\n", ",paid\na,b,5,1,$5\na,b,5,2,€3"), "line 3: the payment '€3' is not in"),
        ("rater\trated\tvalue\ttime\tpaid\na\tb\t4,5\t1\t1.250", "line 2: the payment '1.250' .* --decimal"),
        (CLEAN.replace("José", "#REF!"), "line 3: the rater '#REF!' is a spreadsheet's error"),
        (each_row('"{},{},{},{}"'), "Text to Columns"),
        (valued(["1,234", 5]), "line 1: the value '1,234' .* --decimal"),
        (valued([1.5, "2,5"]), "line 2: the value '2,5' is not a number"),
        (ROWS.replace("4.5", "good"), "line 1: the value 'good' is not a number"),
        (CLEAN.replace("4.5", "nan"), "line 2: the value 'nan' is not a number"),
        (CLEAN.replace("4.5", ""), "line 2: the value cell is empty"),
        (CLEAN.replace("4.5", "4,5"), "line 2 has 5 cells where the table has 4"),
        (CLEAN + "ann,bob", "line 5: the time cell is empty"),
        (CLEAN + "#ann,bob,1,1708419600", "line 5 .* could be a comment or an id"),
        (each_row('{},{},{},{},"oh', HEADER.replace("\n", ",text\n")), "line 2 opens a quote"),
        (CLEAN.replace("José", "1.23457E+17"), "line 3: .* rounded by a spreadsheet"),
        (each_row("{3},{0},{1},{2}"), "column 1 looks like the time.* --columns"),
        (each_row("9,{},{},{},{}"), "cannot be told apart.* --columns"),
        (each_row("{},{},{}"), "3 of the 4 columns"),
        (each_row("{},{},{}", "rater,rated,value\n"), "no column for the time"),
        (each_row("{},{},{},{},1", "rater,rated,rating,time,stars\n"), "'rating' and 'stars' could each be the value"),
        (each_row("{},{},{},{},-1", "rater,rated,value,time,payment\n"), "line 2: the payment '-1'"),
        (valued([4, 5] * 60 + [-1]), "one value, -1, is below zero.* --scale"),
        (valued([1, 2, 3, 4, 5] * 60 + [-1, -1]), "one value, -1, is below zero.* --scale"),
        (valued([1, 3, 5, -1]), "one value, -1, is below zero.* --scale"),
        (valued([1, 2, 3, 4, 5] * 60 + [0]), "the value 0 is rare.* --scale"),
        (valued([*range(60, 85)] * 12), "from 60 to 84.* --scale"),
        (valued([*range(85)] * 3), "from 0 to 84.* --scale"),
        (valued(["positive", 5]), "line 2: the value '5' is not a word"),
        ("customer_id,seller_id,rating,created_at,source\na,b,5,2024-01-01,web", "'customer_id' and 'source'"),
        ("customer,vendor,rating,date,destination\na,b,5,2024-01-01,Paris", "'vendor' and 'destination'"),
        ("buyer,seller,grade,date,value\na,b,5,2024-01-01,30", "'grade' and 'value' could each .* --columns"),
        ("block_time,from,to,value,agent_id,feedback\n2024-01-01,a,b,0,7,90", "'value' and 'feedback'"),
        (HEADER.replace("\n", ",valueDecimals\na,b,5,1,0.5"), "line 2: the decimals '0.5' is not a whole number"),
        (timed("1.70696E+09"), "line 1: the time .* has been rounded"),
        (timed("24/01/15", "24/02/16"), "--date-order dmy or --date-order ymd"),
        (timed("2024-01-16", "45306"), "line 2: the time '45306' is a small number among dates"),
        (timed("0", "1700000000"), "line 1: the time '0' is a small number"),
        *((CLEAN.replace("José", mark), "line 3: the rater .* a missing cell") for mark in ("NULL", "\\N", "#N/A")),
        ("ann,bob,five,yesterday\n" + ROWS, "line 1: the time 'yesterday' is not a date"),
        ("ann,bob,,\n" + ROWS, "line 1: the time cell is empty"),
        (valued([30, 30]), "all 30.* --scale"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], "cut short"),
        (b"PK\x03\x04....", "workbook"),
        ('[{"rater": "ann"}]', "JSON"),
        (bytes(range(256)), "not text"),
    ],
)
def test_an_ambiguous_or_broken_file_is_refused_with_the_cause(read, content, message):
    with pytest.raises(TrustLayerError, match=f"cannot read .*ratings.csv: .*{message}"):
        read(content)


def test_each_flag_settles_its_doubt(read):
    assert read(each_row("{3},{0},{1},{2}"), columns={"time": "1"}).ratings == EXPECTED
    assert read(each_row("{1},{0},{2},{3}", "x,y,z,w\n"), columns={"rater": "Y", "rated": "x"}).ratings == EXPECTED
    days = [read(timed("01/02/1970"), date_order=order).ratings[0].time / 86_400 for order in ("dmy", "mdy")]
    assert days == [31, 1]
    values = [read(valued(["1,234"]), decimal=mark, scale=(0, 1)).ratings[0].value for mark in ("point", "comma")]
    assert values == [1234, 1.234]


def test_every_line_that_is_passed_over_is_named(read, caplog):
    read("Our shop\n" + CLEAN + "# 1 Fan,bob,1,1708419600\n" + HEADER + "(3 rows)")
    assert "repeated headers: 1, 6, 7, 8." in caplog.text


def test_the_encoding_the_columns_and_the_span_of_time_are_told(read, caplog):
    read(("from,to,stars,when\n" + ROWS).encode("cp1252"))
    assert "read as cp1252: line 3 has 'é,bob," in caplog.text
    assert "rater = 'from', rated = 'to', value = 'stars', time = 'when'." in caplog.text
    assert "from 2024-01-15 10:00 UTC to 2024-02-20 09:00 UTC" in caplog.text
    assert "WARNING" not in caplog.text


@pytest.mark.parametrize("year", [2042, 2025, 2014])
def test_a_mistyped_year_is_named(read, caplog, year):
    read(CLEAN + f"cat,bob,1,{year}-02-03")
    assert f"far from the rest: 1, such as {year}-02-03 00:00 UTC on line 5" in caplog.text


def test_ones_and_zeros_are_payments_only_on_the_users_word(read, caplog):
    content = "rater,rated,value,time,paid\na,s,5,1,1\nb,s,1,2,0"
    assert read(content).evidence == set()
    assert "--columns payment=" in caplog.text
    assert [one.payment for one in read(content, columns={"payment": "paid"}).ratings] == [1, 0]


def test_no_scale_can_turn_a_words_sign(read):
    assert [one.value for one in read(valued(["positive", "neutral"])).ratings] == [1, 0.5]
    with pytest.raises(TrustLayerError, match="Leave out --scale"):
        read(valued(["positive"]), scale=(1, 5))


@pytest.mark.parametrize(
    ("values", "scale"),
    [
        ([0, 1, 1], (0, 1)),
        ([0.2, 0.9], (0, 1)),
        (["positive", "Negative", "neutral"], (-1, 1)),
        (["positive"] * 150 + ["negative"], (-1, 1)),
        (["t", "f"], (-1, 1)),
        ([1] * 150 + [-1], (-1, 1)),
        ([1, 2], (1, 5)),
        ([0, 1, 2, 3, 4, 5] * 50, (0, 5)),
        ([0, 0, 100], (0, 100)),
        ([3, 4, 5], (1, 5)),
        (["0 stars", "4 stars"], (0, 5)),
        ([-2, 0, 2], (-2, 2)),
        (["+7", "\u22122", 4], (-10, 10)),
        (["35%", "90%"], (0, 100)),
        ([1, 4, 7] * 40, (1, 7)),
        ([0, 12, 20], (0, 20)),
        ([3, 450, 1000], (0, 1000)),
        ([1, 4, 5, 999], (1, 5)),
        ([1, 4, 5] * 40 + [10], (1, 5)),
        ([1, 4, 5] * 40 + [-999], (1, 5)),
    ],
)
def test_the_scale_is_inferred_and_said_and_a_wild_value_has_no_part_in_it(read, caplog, values, scale):
    assert read(valued(values)).scale == scale
    assert f"The scale is taken to be {scale[0]} to {scale[1]}" in caplog.text


def test_a_value_off_the_scale_is_kept_and_named(read, caplog):
    assert [one.value for one in read(valued([50, 250]), scale=Scale.parse("100")).ratings] == [0.5, 2.5]
    assert "such as 250 on line 2" in caplog.text


def test_a_scale_may_run_downwards(read):
    assert [one.value for one in read(valued([1, 6]), scale=Scale.parse("6:1")).ratings] == [1, 0]


def test_a_scale_that_turns_out_signed_after_the_mark_must_be_given(read):
    with pytest.raises(TrustLayerError, match="below zero come only after the 70% mark"):
        read(valued([1, 10] * 4 + [-10, -10]), hindsight=False)


def test_an_address_is_one_rater_in_any_case_and_other_ids_stay_as_written(read, caplog):
    ids = [A, A.upper(), "007", "7", "9007199254740993", "1e3", "NA"]
    assert [one.rater for one in read("".join(f"{one},s,1,5\n" for one in ids)).ratings] == [A, A, *ids[2:]]
    assert "'007' and '7' count as two" in caplog.text
    assert "'NA' counts as an id" in caplog.text
    assert read("7.0,8,1,5\n8.0,7,1,6").ratings[1][:2] == ("8", "7")


@pytest.mark.parametrize("twin", ["ann lee\u200b", "ann\xa0lee", '="ann lee"', "Ann Lee"])
def test_ids_that_look_alike_are_named(read, caplog, twin):
    assert len({one.rater for one in read(f"{HEADER}ann lee,s,1,5\n{twin},s,5,6").ratings}) == 2
    assert "count as two" in caplog.text


FUNDED = "rater,rated,value,time,payment,funder\na,s,1,1,$2.50,b\nb,s,1,2,,c\nc,s,1,3,0,\nx,s,1,4,1,y\ny,s,1,5,1,x\n"


def test_funders_are_followed_to_their_root_even_round_a_circle(read):
    ratings, evidence, *_ = read(FUNDED)
    assert evidence == {"payment", "funder"}
    assert [one[4:6] for one in ratings] == [(2.5, "c"), (None, "c"), (0, "c"), (1, "y"), (1, "y")]


def test_an_orders_outcome_and_the_agents_owner_come_with_a_rating(read):
    content = f"rater,rated,value,time,order_outcome,agentOwner\na,s,5,1,Upheld,{A.upper()}\nb,s,1,2,,"
    assert [(one.outcome, one.owner) for one in read(content).ratings] == [("upheld", A), (None, None)]
    with pytest.raises(TrustLayerError, match="line 2: the outcome 'lost' is not one of undelivered, accepted"):
        read(content.replace("Upheld", "lost"))


def test_a_funder_that_a_data_frame_wrote_as_a_float_is_still_the_rater(read):
    content = "rater,rated,value,time,funder\n1,9,5,1,\n2,9,5,2,1.0\n3,9,5,3,2.0"
    assert [one.funder for one in read(content).ratings] == ["1", "1", "1"]


def test_without_hindsight_a_funder_is_not_followed_through_later_rows(read):
    assert [one.funder for one in read(FUNDED, hindsight=False).ratings] == ["b", "c", "c", "y", "y"]


@pytest.mark.parametrize(
    "form", ["{a},{b}\n{b},{c}\n{a},{c}", "Funder;Wallet\n{b};{a}\n{c};{b}\n;{c}", "{a} {b}\n{b} {c}"]
)
def test_a_file_of_funders_gives_each_wallets_first(tmp_path, form):
    (tmp_path / "funders.csv").write_text(form.format(a=A.upper(), b=B, c=C))
    assert read_funders(tmp_path / "funders.csv") == {A: B, B: C}


def test_an_accountants_zero_and_total_are_read_as_such(tmp_path):
    rows = ["rater;rated;value;time;payment", "Total;bob;5;1;$8", "cat;bob;1;2; $-   ", "Total;;6;;$8"]
    (tmp_path / "sheet.csv").write_text("\n".join(rows))
    assert [(one.rater, one.payment) for one in read_ratings(tmp_path / "sheet.csv").ratings] == [
        ("Total", 8),
        ("cat", 0),
    ]
