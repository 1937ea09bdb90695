"""`llm-market` against SmolLM2 on llama-server. So small a model proves the plumbing, and nothing about conduct."""

import hashlib
import json
import re
from collections import Counter

import pytest
import requests

from marketplace.core.ledger import Ledger, read_entries
from marketplace.llm.endpoint import Endpoint
from simulations import run
from simulations.store.run_folder import RunFolder
from simulations.verify import verify
from tests.support import trustlayer
from trustlayer.chain import local_chain
from trustlayer.chain.abi.artifact import artifact

ROUNDS = 2


@pytest.mark.slow
def test_a_real_models_trades_and_ratings_are_on_the_chain(small_model, tmp_path):
    out = tmp_path / "run"
    changes = [f"market.rounds={ROUNDS}", "agents.sellers.memory=0", "agents.buyers.quiz=false"]
    size = ["--seeds=1", *(f"--set={change}" for change in changes)]
    result = trustlayer("run", "llm-market", "--local-model", small_model, "--out", out, *size)
    assert result.returncode == 0, result.stderr
    served = RunFolder(out).manifest.local_model
    assert (served.quantisation, served.sha256) == ("Q8_0", hashlib.sha256(small_model.read_bytes()).hexdigest())
    assert re.match(r"llama.cpp \d", served.server)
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


@pytest.mark.slow
def test_the_converted_model_still_knows_what_its_checkpoint_knew(llama):
    """A wrong order of the rotary halves, or of the tokens, leaves a model that writes only noise."""
    messages = [{"role": "user", "content": "What is the capital of France?"}]
    client = Endpoint(llama, "OPENAI_API_KEY").client
    reply = client.chat.completions.create(model="any", messages=messages, temperature=0, max_tokens=16)
    assert "capital of France is Paris" in reply.choices[0].message.content
    assert requests.post(f"{llama}/chat/completions", json={"messages": messages}, timeout=30).status_code == 401
