"""`llm-market` against SmolLM2 on llama-server. So small a model proves the plumbing, and nothing about conduct."""

import json
from collections import Counter

import pytest

from marketplace.core.ledger import Ledger, read_entries
from simulations import run
from simulations.store.run_folder import RunFolder
from simulations.verify import verify
from tests.support import trustlayer
from trustlayer.chain import local_chain
from trustlayer.chain.abi.artifact import artifact

ROUNDS = 2


@pytest.mark.slow
def test_a_real_models_trades_and_ratings_are_on_the_chain(llama, tmp_path):
    out = tmp_path / "run"
    changes = [f"market.rounds={ROUNDS}", "agents.sellers.memory=0", "agents.buyers.memory=0"]
    size = ["--seeds=1", *(f"--set={change}" for change in changes)]
    result = trustlayer("run", "llm-market", "--base-url", llama, "--out", out, "--workers", 1, *size)
    assert result.returncode == 0, result.stderr
    assert verify(out, workers=1).episodes == 2
    assert run(replay=out, out=tmp_path / "again").summary == RunFolder(out).summary()

    totals = Counter()
    for arm in ("ratings", "warrants"):
        tables = RunFolder(out).tables(arm, 0)
        wallets = {row["owner"]: row["address"] for row in tables["wallets"].filter(use="trade").iter_rows(named=True)}
        exchanges = [json.loads(line) for line in (out / "answers" / arm / "0.jsonl").read_text().splitlines()]
        said = [(wallets[one["seat"]], json.loads(one["text"])) for one in exchanges if not one["problem"]]

        ledger = Ledger(local_chain())
        list(ledger.replay(read_entries(tables["ledger"]), ROUNDS))
        contracts = artifact("WarrantMarket"), artifact("ReputationRegistry")
        events = [event for log in ledger.logs() for contract in contracts if (event := contract.decode_log(log))]
        listed, bought, rated = (
            [e.args for e in events if e.name == name] for name in ("Listed", "Bought", "NewFeedback")
        )

        assert Counter((args["seller"], args["units"]) for args in listed) == Counter(
            (wallet, answer["units"]) for wallet, answer in said if answer.get("units")
        )
        wanted = {(wallet, listing) for wallet, answer in said for listing in answer.get("listings", ())}
        assert {(args["buyer"], args["listingId"]) for args in bought} <= wanted
        ratings = Counter((args["clientAddress"], args["value"]) for args in rated if args["endpoint"])
        assert ratings == Counter(
            (wallet, 100 * (answer["rating"] == "good")) for wallet, answer in said if answer.get("rating")
        )
        totals.update(trades=len(bought), ratings=ratings.total())
    print(totals)
    assert totals["trades"] > 0 and totals["ratings"] > 0
