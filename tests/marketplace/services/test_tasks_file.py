"""Users' own tasks, as people save them."""

import polars as pl
import pytest

from marketplace.services.parts.tasks import task_file
from marketplace.services.parts.tasks.answers import agree
from marketplace.services.parts.tasks.task_file import read_tasks
from tests.support import TESTS, trustlayer
from trustlayer.errors import Unreadable

CREW = {"seller": "honest", "buyer": "naive", "worker": "stand-in", "cheap_worker": "stand-in"}
TASKS = [("Spell café, twice", "café café"), ("What is 6 x 7?", "42")]
CSV = 'task,answer\n"Spell café, twice",café café\nWhat is 6 x 7?,42\n'
JSONL = '{"question": "Spell café, twice", "answer": "café café"}\n{"answer": 42, "prompt": "What is 6 x 7?"}\n'


def read(tmp_path, name, content, *columns):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_tasks(tmp_path / name, *columns)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("plain.csv", CSV),
        ("windows.csv", CSV.replace("\n", "\r\n").encode("cp1252")),
        (
            "excel.CSV",
            "sep=;\nQuiz, week 1\n\nNo;Questions;Answer;\n1;Spell café, twice;café café;\n;;;\n2;What is 6 x 7?;42",
        ),
        ("unicode.tsv", "Expected_Answer\tInput\ncafé café\tSpell café, twice\n42\tWhat is 6 x 7?\n".encode("utf-16")),
        ("remarks.csv", CSV.replace("What", "# sums, mostly, now\ntask,answer\nWhat")),
        ("joined.csv", CSV.replace("What is 6 x 7?,42", "Answer,Task,\n42,What is 6 x 7?")),
        ("markdown.csv", "| task | answer |\n|---|:-:|\n| Spell café, twice | café café |\n| What is 6 x 7? | 42 |"),
        ("plain.jsonl", JSONL),
        ("marked.jsonl", f"\n{JSONL}\n".encode("utf-8-sig")),
        ("fenced.jsonl", f"```json\n{JSONL}```"),
        ("fenced.csv", f"```csv\n{CSV}```"),
        ("gsm8k.jsonl", JSONL.replace("42", r'"Six sevens.\n#### 42"')),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
def test_each_way_of_saving_gives_the_same_tasks(tmp_path, name, content):
    assert read(tmp_path, name, content) == TASKS


def test_a_task_may_span_lines_or_start_with_a_hash_and_columns_may_be_named(tmp_path):
    content = 'task,Frage,answers,answer\nsums,"# Add\n1 and 2",no,3\n'
    assert read(tmp_path, "own.csv", content, "frage", "answer") == [("# Add\n1 and 2", "3")]


def test_a_task_that_reads_like_a_header_is_refused_until_the_columns_are_named(tmp_path):
    content = "task,answer\noutput,input\nhot,cold\n"
    with pytest.raises(Unreadable, match="line 2 could be a second header or a task"):
        read(tmp_path, "opposites.csv", content)
    assert read(tmp_path, "opposites.csv", content, "task", "answer") == [("output", "input"), ("hot", "cold")]


def test_a_short_row_that_starts_with_a_hash_is_a_task_if_it_has_an_answer(tmp_path):
    assert read(tmp_path, "a.csv", "task,answer,topic\n# of legs on a dog?,4\n") == [("# of legs on a dog?", "4")]


def test_a_comment_that_could_be_a_task_is_pointed_out(tmp_path, caplog):
    caplog.set_level("INFO", "trustlayer")
    assert read(tmp_path, "a.csv", f"{CSV}# of legs, in all?,4\n") == TASKS
    assert "skipped as titles, comments, footers or repeated headers: 4." in caplog.text


@pytest.mark.parametrize("number", ["3.10", "1e999", "12345678901234567890.5"])
def test_a_number_in_json_stays_as_it_was_written(tmp_path, number):
    assert read(tmp_path, "a.jsonl", f'{{"task": "Which?", "answer": {number}, "level": NaN}}') == [("Which?", number)]


@pytest.mark.parametrize(
    ("task", "same"),
    [
        ("How much do two cost?", True),
        ("Solve 2x = 5", True),
        ("Tom reads 15 chapters in 2 days. How many a day?", True),
        ("What Python came out on 2021-10-04?", False),
        ("What Python does my computer run?", False),
        ("Which version followed 3.9, and cost $5?", False),
    ],
)
def test_a_last_zero_after_the_point_counts_unless_the_task_asks_for_an_amount(task, same):
    assert agree("3.1", "3.10", task) == same


def test_case_counts_where_the_task_is_about_it():
    assert not agree("hello", "HELLO", "Convert hello to upper case.")


@pytest.mark.parametrize("other", ["", "What is 2+2?,4,easy\n"])
@pytest.mark.parametrize("row", ["In Paris, what river flows?,Seine", "What is 1000+234?,1,234"])
def test_a_split_cell_is_refused_though_every_row_has_as_many_cells(tmp_path, row, other):
    with pytest.raises(Unreadable, match=r"line 2 .*Put quotes round"):
        read(tmp_path, "a.csv", f"question,answer,notes\n{row}\n{other}")


def test_spaces_after_every_comma_and_a_column_of_numbers_are_no_splits(tmp_path):
    assert read(tmp_path, "a.csv", "question,answer,tokens\nOne?, 1, 234\nTwo?,2,45\n") == [
        ("One?", "1"),
        ("Two?", "2"),
    ]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "", "no rows"),
        ("a.csv", "task,answer\n", "no rows"),
        ("a.csv", "What is 6 x 7?,42\n", "line 1 names no task"),
        ("a.csv", "Quiz\ntask,result\nWhy?,So.\n", "line 2 names no answer: it has 'task', 'result'"),
        ("a.csv", "task,question,answer\nsums,6 x 7?,42\n", "'task' and 'question'.*task_column"),
        ("a.csv", f"{CSV}Sort 2, 1,1, 2\n", "line 4 has 4 cells"),
        ("a.csv", "task,answer,notes\nWhy?,So.,\nSort 2, 1,12,\n", "line 3 has 4 cells where line 2 has 3"),
        ("a.csv", f'{CSV}"Two\nlines",2\nWhy?,\n', "line 6 has no answer"),
        ("a.csv", f'{CSV}"Why?,So.\nHow?,Thus.\n', "line 4 has a quote that is never closed"),
        ("a.csv", f"{CSV}Why?,#N/A\n", "line 4 is the spreadsheet error"),
        ("a.csv", f"{CSV}Why?,{'o' * 301}\n", "answer on line 4 has 301 characters"),
        ("a.csv", f"{CSV}{'o' * 8001},So.\n", "task on line 4 has 8,001 characters"),
        ("a.csv", b"PK\x03\x04", "workbook"),
        ("a.jsonl", JSONL + '{"task": "Why?",\n', "line 3: the content is not JSON"),
        ("a.csv", f"{CSV}Half of 1?,02-Jan\n", "line 4 is 02-Jan, as a spreadsheet rewrites"),
        ("a.csv", f"{CSV}2 to the 60th?,1.15292E+18\n", "line 4 is 1.15292E.18, as a spreadsheet rewrites"),
        ("a.csv", f"{CSV}A fiftieth?,Jan-50\n", "line 4 is Jan-50, as a spreadsheet rewrites"),
        ("a.jsonl", JSONL.replace("42,", '42, "answer": 43,'), "line 2 has a key twice"),
        ("a.jsonl", '["Why?", "So."]', "line 1 is not a JSON object"),
        ("a.jsonl", JSONL.replace("42", "[42, 43]"), "line 2 has no answer. Give one text or number"),
        ("a.jsonl", JSONL.replace("42", "null"), "line 2 has no answer"),
    ],
    ids=range(21),
)
def test_what_cannot_be_read_is_refused_with_its_line_and_cause(tmp_path, name, content, message):
    with pytest.raises(Unreadable, match=message):
        read(tmp_path, name, content)


def test_more_tasks_than_the_limit_are_refused_and_not_cut_off(tmp_path, monkeypatch):
    monkeypatch.setattr(task_file._Tasks, "most", 1)
    with pytest.raises(Unreadable, match="limit of 1 rows"):
        read(tmp_path, "a.csv", CSV)


def test_russian_tasks_from_windows_keep_their_letters():
    path = TESTS / "cases/tasks-cp1251.csv"
    tasks = read_tasks(path)
    assert tasks == [tuple(line.split(",")) for line in path.read_text("cp1251").splitlines()[1:]]
    assert tasks[0].key == "Москва"


def test_a_comma_that_splits_a_task_is_refused_though_the_header_has_a_column_to_spare():
    with pytest.raises(Unreadable, match=r"line 3 has a comma within a sentence\. Put quotes round"):
        read_tasks(TESTS / "cases/tasks-unquoted.csv")


@pytest.mark.parametrize(("name", "write"), [("a.xlsx", "write_excel"), ("a.parquet", "write_parquet")])
def test_a_run_takes_its_tasks_from_a_workbook_or_parquet_and_keeps_a_copy(tmp_path, name, write):
    getattr(pl.DataFrame(TASKS, ["task", "answer"], orient="row"), write)(tmp_path / name)
    seats = "".join(f'[agents.{role}]\nrole = "{role}"\npolicy = "{policy}"\n' for role, policy in CREW.items())
    (tmp_path / "own.toml").write_text(f'seeds = 1\n[market]\nrounds = 2\ntasks.file = "{name}"\n{seats}')
    result = trustlayer("run", "own.toml", "--out", "run", cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert [copy.read_bytes() for copy in tmp_path.glob(f"run/plugins/*/{name}")] == [(tmp_path / name).read_bytes()]
    (asked,) = tmp_path.glob("run/episodes/*/*/tasks.parquet")
    assert {*pl.read_parquet(asked).select("task", "key").rows()} & {*TASKS}
