"""The limits in docs/files.md are the code's, and each reader stops at its own."""

import bz2
import gzip
import json
import lzma
import os
import re
import threading
from contextlib import suppress

import pytest
from pydantic_core import from_json

from marketplace.core import untrusted_text
from marketplace.llm import framing
from marketplace.services.parts.tasks import task_file
from simulations.cli import certificates, options
from simulations.cli.files import from_disk
from simulations.config import loading
from simulations.config.scenario import load_scenario
from tests.support import TESTS
from trustlayer import Fetcher, Registration, TrustLayerError
from trustlayer.chain.abi import load
from trustlayer.chain.remote import rpc
from trustlayer.node import chain, dispatch, methods, server, wire
from trustlayer.offchain import documents
from trustlayer.ratings_file import read_funders, read_ratings
from trustlayer.tables import formats

ROW = b"ann,bob,4,2024-01-15\n"


def deepest_json():
    """The JSON library's own limit, which it does not export."""
    with suppress(ValueError):
        for depth in range(10_000):
            from_json("[" * (depth + 1) + "0" + "]" * (depth + 1))
    return depth


def test_the_documented_limits_are_the_codes():
    page = (TESTS.parent / "docs/files.md").read_text("utf-8")
    rows = re.findall(r"^\| (.+) \| (.+) \| ([\d,]+)( MiB|) \|$", page, re.MULTILINE)
    stated = {
        f"{what.partition(',')[0]}: {measure.partition(',')[0]}": int(number.replace(",", "")) * (2**20 if unit else 1)
        for what, measure, number, unit in rows
    }
    assert stated == {
        "Scenario: size": loading.MAX_BYTES,
        "Scenario: nesting": loading.MAX_DEPTH,
        "Ratings: size": formats.MAX_BYTES,
        "Ratings: lines": formats.MAX_LINES,
        "Ratings: characters in a line": formats.MAX_LINE,
        "Ratings: columns": formats.MAX_COLUMNS,
        "Tasks: number": task_file.MAX_TASKS,
        "Tasks: characters in a task": task_file.MAX_TASK,
        "Tasks: characters in an answer": untrusted_text.MAX_WORDS,
        "Registration file: size": Fetcher().max_bytes,
        "Registration file: nesting": documents.MAX_DEPTH,
        "Web address: characters": documents.MAX_URL,
        "Prompt: size": certificates._MAX_PROMPT_BYTES,
        "Framing: size": framing._MAX_BYTES,
        "A file that a command hashes or attaches: size": options._MAX_FILE_BYTES,
        "Compiled contract: size": load.MAX_BYTES,
        "Compiled contract: nesting": deepest_json(),
        "Request to our node: size": server.MAX_BODY_BYTES,
        "Request to our node: calls in a batch": dispatch.MAX_BATCH,
        "Request to our node: addresses": wire.MAX_CHOICES,
        "Request to our node: blocks mined by one call": methods.MAX_MINED,
        "Signed transaction: parts": chain.MAX_TRANSACTION_PARTS,
        "Signed transaction: nesting": chain.MAX_TRANSACTION_DEPTH,
        "Any node's answer: size": rpc.MAX_REPLY_BYTES,
    }


def read_contract(path):
    return load.load_bytecode(f"{path}:Mine", "WarrantMarket")


def read_registration(path):
    return from_disk(str(path))


@pytest.fixture
def small_tables(monkeypatch):
    monkeypatch.setattr(formats, "MAX_BYTES", 2**20)
    monkeypatch.setattr(load, "MAX_BYTES", 2**20)
    monkeypatch.setattr(formats, "MAX_LINES", 1000)


BEYOND = [
    *(
        (read, b"#" * (2**20 + 1), "limit of 1 MiB")
        for read in (load_scenario, read_registration, read_contract, framing.read_source)
    ),
    *(
        (read, content, message)
        for read in (read_ratings, read_funders, task_file.read_tasks)
        for content, message in [
            (b"#" * (2**20 + 1), "limit of 1 MiB"),
            (ROW * 1001, "limit of 1,000 lines"),
            (ROW + b"x" * 100_001, "line 2 is longer than the limit of 100,000"),
            (b"task,answer" + b",x" * 999, "line 1 has more than the limit of 1,000 columns"),
        ]
    ),
    *((read_ratings, pack(ROW * 1000) * 60, "limit of 1 MiB") for pack in (gzip.compress, bz2.compress, lzma.compress)),
    (load_scenario, b"x = " + b"[" * 33 + b"]" * 33, "limit of 32"),
    (load_scenario, b"x = " + b"[" * 200_000, "limit of 32"),
    (load_scenario, b"x" + b".x" * 400_000 + b" = 1", "limit of 32"),
    (load_scenario, b"seeds = " + b"9" * 5000, "number that is too long"),
    (load_scenario, b"seeds = 0x" + b"f" * 5000, "number that is too long"),
    (task_file.read_tasks, b'{"task": ' + b"[" * 64, "line 1: the JSON is nested more than 64 deep"),
    (read_contract, b"[" * 500_000, "recursion limit"),
]


@pytest.mark.parametrize(("read", "content", "message"), BEYOND, ids=[f"{one[0].__name__}: {one[2]}" for one in BEYOND])
def test_a_file_beyond_a_limit_is_refused(tmp_path, small_tables, read, content, message):
    (tmp_path / "file.json").write_bytes(content)
    with pytest.raises(TrustLayerError, match=message):
        read(tmp_path / "file.json")


@pytest.fixture
def pipe(tmp_path):
    if not hasattr(os, "mkfifo"):
        pytest.skip("needs named pipes")
    os.mkfifo(tmp_path / "pipe.json")
    return tmp_path / "pipe.json"


def pour(pipe, times):
    def write():
        with suppress(BrokenPipeError), pipe.open("wb") as end:
            for _ in range(times):
                end.write(ROW)

    threading.Thread(target=write, daemon=True).start()


def test_ratings_may_come_through_a_pipe(pipe):
    pour(pipe, 3)
    assert len(read_ratings(pipe).ratings) == 3


@pytest.mark.parametrize("read", [read_ratings, read_funders, read_registration, certificates._read_prompt])
def test_an_endless_stream_is_refused_at_the_limit(pipe, small_tables, read):
    pour(pipe, 10**12)
    with pytest.raises(TrustLayerError, match="limit of 1 MiB"):
        read(pipe)


@pytest.mark.parametrize("read", [load_scenario, task_file.read_tasks, read_contract])
def test_what_is_read_more_than_once_cannot_be_a_stream_and_is_not_waited_for(pipe, read):
    with pytest.raises(TrustLayerError, match=r"stream|no file"):
        read(pipe)


def test_an_overlong_address_is_not_looked_up(monkeypatch):
    monkeypatch.delattr("socket.getaddrinfo")
    with pytest.raises(TrustLayerError, match="limit of 8,000 characters"):
        Fetcher().fetch("https://agent.test/" + "a" * 8000)


def test_a_flood_of_problems_is_counted_and_not_listed():
    problems = Registration.read(json.dumps({"services": [1] * 1000})).problems
    assert problems[100:] == ["and 904 more"]  # the type, name, description and image are missing too
