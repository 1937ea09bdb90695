"""examples/paid_endpoint.py with the real x402 package, and the page that describes it."""

import re
import runpy
import sys

import pytest

from tests.support import TESTS

EXAMPLE = TESTS.parent / "examples" / "paid_endpoint.py"


@pytest.fixture
def example():
    return runpy.run_path(str(EXAMPLE))


def test_each_payment_through_x402_moves_two_dollars_and_lifts_the_paid_score(node, remote, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [str(EXAMPLE), node.url])
    for _ in range(2):
        runpy.run_path(str(EXAMPLE), run_name="__main__")
    printed = capsys.readouterr().out

    seller, client, facilitator = remote.accounts[:3]
    assert [remote.dollar.balance(one) - 1_000_000 for one in (seller, client, facilitator)] == [4, -4, 0]
    assert remote.chain.nonce(client) == 2  # its two ratings: the facilitator sent the payments
    assert printed.count("{'words': 3}") == 2
    expected = [f"{(paid + 8) / (paid + 16):.3f}" for paid in (0, 2, 2, 4)]
    assert re.findall(r"Paid score \w+: (\S+)", printed) == expected


def test_the_endpoint_serves_nobody_who_has_not_paid(example, node, remote):
    reply = example["word_counter"](remote, node.url).test_client().post("/count", data="for free")
    assert reply.status_code == 402
    assert b"words" not in reply.data


def test_the_page_on_payments_prints_what_its_comment_says(node, capsys):
    (code,) = re.findall(r"```python\n(.*?)```", (TESTS.parent / "docs/payments.md").read_text(), re.DOTALL)
    exec(code.replace("http://127.0.0.1:8545", node.url), {})
    assert capsys.readouterr().out.split() == re.findall(r"\)  # (\S+)", code)
