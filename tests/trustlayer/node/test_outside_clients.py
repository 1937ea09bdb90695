"""Clients that know nothing of us, unchanged, against the node."""

import json
import subprocess
import sys
import time
from importlib.resources import files

import pytest
from web3 import Web3
from web3.exceptions import ContractCustomError, ContractLogicError

from tests.support import CLIENTS, TOOLS, installed, program, shared, wallet_signature
from trustlayer import Registration, Service
from trustlayer.chain.abi.artifact import artifact

IDENTITY = "0x8004A818BFB912233c491871b3d84c89A494BD9e"
REPUTATION = "0x8004B663056A597Dffe9eCcC1965A193B7388713"
VALIDATION = "0x8004Cb1BF31DAf7788923b405b754f57acEB4272"


def output(*command):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout.splitlines()[-1]


def assert_rated_revoked_and_transferred(layer, agent):
    rater = layer.accounts[1]
    assert layer.reputation.feedback(agent, revoked=True) == [(rater, 1, 87.5, "starred", "", True)]
    assert (layer.identity.owner(agent), layer.identity.wallet(agent)) == (rater, None)


def test_web3_py(node, remote):
    web3 = Web3(Web3.HTTPProvider(node.url))
    assert (web3.is_connected(), web3.eth.chain_id) == (True, 31337)
    owner, rater, wallet = web3.eth.accounts[:3]
    identity = web3.eth.contract(IDENTITY, abi=artifact("IdentityRegistry").abi)
    reputation = web3.eth.contract(REPUTATION, abi=artifact("ReputationRegistry").abi)
    watching = reputation.events.NewFeedback.create_filter(from_block="latest")

    receipt = web3.eth.wait_for_transaction_receipt(identity.functions.register("ipfs://x").transact({"from": owner}))
    assert identity.events.Registered().get_logs(block_hash=receipt.blockHash)[0].args.agentURI == "ipfs://x"
    rating = (875, 1, "starred", "", "", "", bytes(32))
    sent = reputation.functions.giveFeedback(0, *rating).transact({"from": rater})
    assert [event.transactionHash for event in watching.get_new_entries()] == [sent]
    assert watching.get_new_entries() == []
    assert reputation.functions.readFeedback(0, rater, 1).call() == [875, 1, "starred", "", False]
    assert reputation.functions.getLastIndex(0, rater).call(block_identifier=receipt.blockNumber) == 0
    with pytest.raises(ContractLogicError, match="Self-feedback not allowed"):
        reputation.functions.giveFeedback(0, *rating).transact({"from": owner})
    with pytest.raises(ContractCustomError, match=f"0x7e273289{7:064x}"):
        identity.functions.ownerOf(7).call()

    reputation.functions.revokeFeedback(0, 1).transact({"from": rater})
    deadline = int(time.time()) + 200
    signature = wallet_signature(remote, 2, 0, wallet, owner, deadline)
    identity.functions.setAgentWallet(0, wallet, deadline, signature).transact({"from": owner})
    assert identity.functions.getAgentWallet(0).call() == wallet
    identity.functions.transferFrom(owner, rater, 0).transact({"from": owner})
    with web3.batch_requests() as batch:
        batch.add(web3.eth.get_block("latest", full_transactions=True))
        batch.add(web3.eth.get_transaction(sent))
        block, transaction = batch.execute()
    assert (block.transactions[0]["from"], transaction["from"]) == (owner, rater)
    assert len(web3.eth.fee_history(3, "latest", [50]).baseFeePerGas) == 4
    assert_rated_revoked_and_transferred(remote, 0)


@pytest.mark.slow
def test_viem(node, remote):
    installed(CLIENTS / "node_modules/viem")
    artifacts = files("trustlayer") / "artifacts"
    assert json.loads(output(program("node"), CLIENTS / "with_viem.js", node.url, artifacts, IDENTITY, REPUTATION)) == {
        "agent": 0,
        "feedback": [875, 1, "starred", "", False],
        "starred": 1,
        "star": 0,
        "selfRating": ["Self-feedback not allowed"],
        "unknownAgent": "ERC721NonexistentToken",
        "wallet": remote.accounts[2],
        "lastSender": remote.accounts[0].lower(),
    }
    assert_rated_revoked_and_transferred(remote, 0)


@pytest.mark.slow
def test_agent0_sdk_even_after_a_burst_of_blocks(node, remote):
    python = installed(TOOLS / "agent0/bin/python")
    ours = Registration(name="Ours", services=[Service(name="A2A", endpoint=node.url)])
    remote.identity.register(ours, sender=remote.accounts[5])
    remote.chain.rpc.once("anvil_mine", 300)  # it signs by the wall clock, for a minute
    seen = json.loads(output(python, CLIENTS / "with_agent0.py", node.url, IDENTITY, REPUTATION))
    assert seen == {"agent": "31337:1", "value": 87.5, "names": ["Ours", "Zero"], "wallet": remote.accounts[2]}
    assert remote.identity.registration(1).name == "Zero"
    assert_rated_revoked_and_transferred(remote, 1)


@pytest.mark.slow
def test_the_conformance_script(node):
    script, transcript = shared("erc8004/conform.py"), shared("erc8004/transcript.jsonl.gz")
    last_line = output(sys.executable, script, transcript, node.url, IDENTITY, REPUTATION, VALIDATION)
    assert last_line == "800 of 800 steps match the reference"
