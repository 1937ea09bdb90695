"""Finds the proof of payment that a feedback file claims, wherever the file is, and keeps what was fetched."""

import hashlib
import json
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from typing import TypeAlias

from trustlayer.chain.abi.artifact import Event
from trustlayer.errors import Unreadable
from trustlayer.index.store import Store
from trustlayer.offchain.feedback_file import Payment, claimed_payment, fetch_file
from trustlayer.offchain.fetch import Fetcher

MAX_FILE_BYTES = 64 * 1024  # unpacked

_CONCURRENT_FETCHES = 16
_PROMPT_TRIES = 3  # after these the wait doubles from a minute, or one dead link would slow every score
_LONGEST_WAIT = 86_400

File: TypeAlias = tuple[str, bytes]
"""A feedback file's URI and its hash, which may be zero."""


def file_of(feedback: Event) -> File:
    return feedback.args["feedbackURI"], feedback.args["feedbackHash"]


def inline_claim(file: File) -> Payment | None:
    """Returns the proof in a file that is on the chain itself, if it has one."""
    with suppress(Unreadable):
        return _claim(file, Fetcher(offline=True))
    return None


def fetched_claims(files: Sequence[File], store: Store, fetcher: Fetcher) -> dict[File, Payment | None]:
    """Returns the proof, if any, in each file that could be had. The others are unknown, and are tried again later."""
    claims, due = {}, {}
    for file in dict.fromkeys(files):
        query = "SELECT claim, failures, tried FROM claims WHERE key = ?"
        claim, failures, tried = next(store.rows(query, (_key(file),)), (None, 0, 0))
        if claim is not None:
            claims[file] = Payment(*fields) if (fields := json.loads(claim)) else None
        elif not fetcher.offline and time.time() >= tried + _wait(failures):
            due[file] = failures
    for file, found in _fetch_each(list(due), fetcher):
        claim = None
        if not isinstance(found, Unreadable):
            claims[file] = found
            claim = json.dumps(found and [*found[:3], found.transaction.hex()])
        with store.writing():
            row = (_key(file), claim, due[file] + 1, time.time())
            store.write("INSERT OR REPLACE INTO claims VALUES (?, ?, ?, ?)", [row])
    return claims


def _fetch_each(files: Sequence[File], fetcher: Fetcher) -> Iterator[tuple[File, Payment | Unreadable | None]]:
    def attempt(file: File) -> Payment | Unreadable | None:
        try:
            return _claim(file, fetcher)
        except Unreadable as error:
            return error

    pool = ThreadPoolExecutor(_CONCURRENT_FETCHES)
    try:
        yield from zip(files, pool.map(attempt, files), strict=True)
    finally:
        pool.shutdown(cancel_futures=True)


def _claim(file: File, fetcher: Fetcher) -> Payment | None:
    return claimed_payment(fetch_file(*file, replace(fetcher, max_bytes=MAX_FILE_BYTES)))


def _wait(failures: int) -> float:
    return 0 if failures < _PROMPT_TRIES else min(60 * 2 ** (failures - _PROMPT_TRIES), _LONGEST_WAIT)


def _key(file: File) -> bytes:
    return hashlib.sha256(file[1] + file[0].encode()).digest()
