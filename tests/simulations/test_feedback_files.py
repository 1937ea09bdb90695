"""`score` and `backtest` on exports of a registry's feedback."""

import csv
import json
from collections import defaultdict
from pathlib import Path
from statistics import mean

import polars as pl
import pytest

from tests.simulations.test_backtest import cli
from tests.support import TESTS, rpc, shared
from trustlayer import TrustLayer
from trustlayer.rules.catalogue import RULES

__all__ = ["cli"]

HEADER = "agentId,clientAddress,value,timestamp"
A, B = "0x" + "ab" * 20, "0x" + "cd" * 20


@pytest.fixture
def scores(cli):
    """Returns the score under `mean` of each agent that has ratings, for a case's name or a file's content."""

    def run(source, flags="", fails=False):
        Path("file").write_bytes(source.encode() if "\n" in source else (TESTS / "cases" / source).read_bytes())
        found = cli(f"score file --rule mean --json {flags}", fails)
        return found if fails else {one["agent_id"]: round(one["score"], 9) for one in found if one["ratings"]}

    return run


@pytest.mark.parametrize(
    ("case", "flags", "expected"),
    [
        ("revoked.csv", "", {"1": 1.0, "2": 0.8}),
        ("many-tags.csv", "", {"1": 0.9, "2": 0.4}),
        ("many-tags.csv", "--tag uptime", {"1": 0.995}),
        ("many-tags.csv", "--tag reachable", {"2": 1.0}),
        ("two-units-tag2.csv", "--tag2 done", {"1": 1.0, "2": 0.7}),
        ("two-units-tag2.csv", "--tag2 fee --scale 1:0", {"1": 0.75}),
        ("blocks-only.csv", "", {"1": 0.9, "2": 0.4}),
        ("rows.jsonl", "", {"1": 0.9, "2": 0.4}),
    ],
)
def test_an_export_is_scored_on_the_entries_of_one_unit_that_stand(scores, case, flags, expected):
    assert scores(case, flags) == expected


def test_the_tags_that_are_left_out_are_named(cli, scores):
    scores("many-tags.csv")
    assert "'uptime' (1), 'reachable' (1)" in cli.told


def test_second_tags_that_may_be_two_units_are_not_averaged(scores):
    assert "'done' (3), 'fee' (2). Choose one with --tag2" in scores("two-units-tag2.csv", fails=True)
    assert "gives the tag 'job' no scale" in scores("two-units-tag2.csv", "--tag2 fee", fails=True)


@pytest.mark.parametrize("flags", ["", "--tag latencyMs"])
def test_no_scale_is_guessed_for_a_tag_that_the_standard_does_not_name(scores, flags):
    content = f"{HEADER},tag1\n1,ann,100,1780000000,latencyMs\n2,bob,12,1780000100,latencyMs"
    assert "gives the tag 'latencyMs' no scale" in scores(content, flags, fails=True)
    assert scores(content, f"{flags} --scale 200:0") == {"1": 0.5, "2": 0.94}


def test_a_column_of_addresses_that_may_part_two_agents_is_not_left_out(scores):
    content = f"address,{HEADER}\n{A},7,ann,90,1780000000\n{B},{{}},bob,40,1780000000"
    assert "it may be two agents" in scores(content.format(7), fails=True)
    assert scores(content.format(8)) == {"7": 0.9, "8": 0.4}


def test_blocks_give_the_order_and_are_never_taken_for_days(cli):
    Path("last.py").write_text(
        "from trustlayer.rules import TrustRule\n"
        "class Last(TrustRule):\n"
        "    def observe(self, rating): self.value = rating.value\n"
        "    def score(self, agent, now, viewer=None): return self.value\n"
    )
    rows = ["1,ann,10,1000,10", "1,bob,20,1000,9", "1,cat,30,999,11"]
    Path("blocks.csv").write_text("\n".join(["agentId,clientAddress,value,blockNumber,logIndex", *rows]))
    assert cli("score blocks.csv --rule last.py:Last --json")[0]["score"] == 0.1
    assert "as of block 1,000" in cli("score blocks.csv")
    assert "only block numbers" in cli("score blocks.csv --half-life 9", fails=True)


@pytest.mark.parametrize(("flags", "tag"), [("", "starred"), ("--tag uptime", "uptime")])
def test_real_feedback_is_scored(scores, flags, tag):
    content, grades = shared("data/arc-feedback.csv").read_text(), defaultdict(list)
    for row in csv.DictReader(content.splitlines()):
        if row["tag1"] == tag and row["isRevoked"] == "false":
            grades[row["agentId"]].append(int(row["value"]) / 10 ** int(row["valueDecimals"]) / 100)
    assert grades
    assert scores(content, flags) == pytest.approx({agent: mean(values) for agent, values in grades.items()})


@pytest.mark.parametrize("case", ["rows.jsonl", "blocks-only.csv"])
def test_feedback_in_a_file_is_backed_by_gas_alone_with_or_without_a_column_of_tags(cli, case):
    Path("file").write_bytes((TESTS / "cases" / case).read_bytes())
    assert {one["backing"] for one in cli("score file --json")} == {"gas only"}
    assert "feedback tagged 'starred'" in cli("score file")


def test_the_standards_columns_put_low_values_on_the_scale_of_starred(scores):
    assert scores(f"{HEADER}\n1,ann,5,1780000000\n2,bob,1,1780000100") == {"1": 0.05, "2": 0.01}


@pytest.mark.parametrize(
    ("column", "first", "second", "ids"),
    [
        ("chainId", "1,7", "8453,7", ["1:7", "8453:7"]),
        ("network", "Base,7", "base-sepolia,7", ["base:7", "base-sepolia:7"]),
        ("identity_registry", f"{A},7", f"{B},7", [f"{A}:7", f"{B}:7"]),
        ("agentRegistry", f"eip155:1:{A},7", f"eip155:10:{A},7", [f"eip155:1:{A}:7", f"eip155:10:{A}:7"]),
        ("chainId,registry", f"1,{A},7", f"10,{A},7", ["1:7", "10:7"]),
        ("id", f"1:7:{A}:1,7", f"10:7:{A}:1,7", ["1:7", "10:7"]),
        ("chainId", "1,007", "1,7", ["007", "7"]),
        ("chainId", f"1,{2**53}", f"1,{2**53 + 1}", [str(2**53), str(2**53 + 1)]),
        ("chainId", f"1,{2**256 - 2}", f"1,{2**256 - 1}", [str(2**256 - 2), str(2**256 - 1)]),
        ("chainId", "1,So1ana", "1,SO1ANA", ["So1ana", "SO1ANA"]),
    ],
)
def test_rows_about_two_agents_are_never_merged(scores, column, first, second, ids):
    content = f"{column},{HEADER}\n{first},ann,90,1780000000\n{second},ann,40,1780000000"
    assert scores(content) == dict(zip(ids, [0.9, 0.4], strict=True))


@pytest.mark.parametrize("form", ["{},7", "1,{}", "1,eip155:1:{}:7"])
def test_an_address_is_the_same_in_any_case_wherever_it_stands(scores, form):
    rows = f"{form.format(A)},ann,90,1780000000\n{form.format(A.replace('a', 'A'))},bob,40,1780000000"
    assert list(scores(f"registry,{HEADER}\n{rows}").values()) == [0.65]


def test_long_ids_in_json_stay_apart(scores):
    rows = [{"agentId": 2**64 + n, "clientAddress": "ann", "value": 10 * n, "blockNumber": 5} for n in (1, 2)]
    assert scores("\n".join(map(json.dumps, rows))) == {str(2**64 + 1): 0.1, str(2**64 + 2): 0.2}


def test_a_row_without_its_chain_is_refused_among_several_chains(scores):
    content = f"chainId,{HEADER}\n1,7,ann,90,1780000000\n,7,bob,40,1780000000"
    assert "line 3: the chain cell is empty" in scores(content, fails=True)


@pytest.mark.parametrize(
    ("header", "row", "stands", "revoked"),
    [
        ("agent_id,client,value,value_raw,value_decimals,created_at,revoked_at", "7,{},1,905,1,{},{}", "", "1780"),
        ("agent.id,clientAddress,value,tags,createdAt,status", '7,{},90.5,"starred, speed",{},{}', "active", "revoked"),
        (
            "contract_address,evt_tx_from,agentId,clientAddress,value,valueDecimals,tag1,evt_block_time,revoked",
            f"{A},{B},7,{{}},9050,2,starred,{{}},{{}}",
            "FALSE",
            "TRUE",
        ),
    ],
)
def test_each_indexers_columns_give_the_same_score(scores, header, row, stands, revoked):
    rows = [row.format("ann", "2026-05-28 10:00", stands), row.format("bob", "2026-05-28 11:00", revoked)]
    assert scores("\n".join([header, rows[0], rows[1].replace("90", "10")])) == {"7": 0.905}


def test_a_log_of_events_revokes_by_index_and_counts_an_entry_once(scores):
    rows = [
        "event,agentId,clientAddress,feedbackIndex,value,blockNumber",
        "NewFeedback,1,ann,1,10,100",
        "NewFeedback,1,ann,2,90,101",
        "NewFeedback,1,ann,2,90,101",
        "NewFeedback,1,bob,1,50,102",
        "FeedbackRevoked,1,ann,1,,103",
        "ResponseAppended,1,bob,1,,104",
    ]
    assert scores("\n".join(rows)) == {"1": 0.7}


ENTRIES = [  # agent, rater, value, decimals, tag, second tag, revoked
    (0, 5, 90, 0, "starred", "", False),
    (0, 6, 0, 0, "starred", "", True),
    (1, 5, 405, 1, "starred", "speed", False),
    (1, 7, 250, 0, "starred", "", False),
    (2, 6, 9950, 2, "uptime", "week", False),
    (0, 7, 200, 0, "responseTime", "", False),
    (1, 7, 3000, 0, "responseTime", "", False),
    (2, 5, -32, 1, "tradingYield", "day", False),
    (1, 5, 12, 0, "tradingYield", "year", False),
    (2, 7, 70, 0, "starred", "", False),
]


def test_a_file_is_scored_exactly_as_a_node_with_the_same_entries(cli, node):
    layer, rows = TrustLayer.connect(node.url), []
    for owner in layer.accounts[:3]:
        layer.identity.register(sender=owner)
    for agent, rater, value, decimals, tag, tag2, revoked in ENTRIES:
        sender = layer.accounts[rater]
        layer.reputation.send("giveFeedback", agent, value, decimals, tag, tag2, "", "", bytes(32), sender=sender)
        mined = int(rpc(node.url, "eth_getBlockByNumber", "latest", False)["result"]["timestamp"], 16)
        rows.append((agent, sender, value, decimals, tag, tag2, revoked, mined))
        if revoked:
            layer.reputation.revoke(agent, 1, sender=sender)
    names = ["agentId", "clientAddress", "value", "valueDecimals", "tag1", "tag2", "isRevoked", "timestamp"]
    frame = pl.DataFrame(rows, names, orient="row")
    frame.write_csv("all.csv")
    frame.filter(tag1="starred").drop("tag1", "tag2").write_parquet("untagged.parquet")

    def ranking(source, flags):
        return [one | {"agent_id": str(one["agent_id"]), "name": ""} for one in cli(f"score {source} --json {flags}")]

    for rule in sorted(RULES.keys() - {"none", "paid", "funder", "forecast"}):  # those need payments, or the clock
        flags = f"--rule {rule} --viewer {layer.accounts[5]}"
        assert ranking(node.url, flags) == ranking("all.csv", flags) == ranking("untagged.parquet", flags), rule
    for flags in ("--tag uptime", "--tag responseTime", "--tag tradingYield --tag2 day", "--scale 300:0"):
        assert ranking(node.url, f"--rule mean {flags}") == ranking("all.csv", f"--rule mean {flags}"), flags
    for source in (node.url, "all.csv"):
        assert "'day' (1), 'year' (1)" in cli(f"score {source} --tag tradingYield", fails=True)


def test_a_backtest_reads_one_tag_and_counts_in_blocks(cli):
    rows = [f"{n % 2},r{n},{n % 2 * 90},starred,{n}\n0,r{n},5000,responseTime,{n}" for n in range(20)]
    Path("blocks.csv").write_text("\n".join(["agentId,clientAddress,value,tag1,blockNumber", *rows]))
    assert "6 cases from block 14 on" in cli("backtest blocks.csv --rule mean --workers 1")
    assert "'responseTime' (20)" in cli.told
