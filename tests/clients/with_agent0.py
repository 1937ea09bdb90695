"""Usage: python with_agent0.py URL IDENTITY REPUTATION. Prints what agent0-sdk saw, as JSON."""

import json
import sys

from agent0_sdk import SDK
from eth_account import Account

url, identity, reputation = sys.argv[1:]
Account.enable_unaudited_hdwallet_features()
owner, rater, wallet = (
    Account.from_mnemonic("test " * 11 + "junk", account_path=f"m/44'/60'/0'/0/{index}") for index in range(3)
)
registries = {31337: {"IDENTITY": identity, "REPUTATION": reputation}}
as_owner, as_rater = (
    SDK(chainId=31337, rpcUrl=url, signer=f"0x{account.key.hex()}", registryOverrides=registries)
    for account in (owner, rater)
)

agent = as_owner.createAgent("Zero", "Registered by agent0-sdk")
agent.registerOnChain().wait_mined()
as_rater.giveFeedback(agent.agentId, "87.5", tag1="starred").wait_mined()
seen = {
    "agent": agent.agentId,
    "value": as_rater.getFeedback(agent.agentId, rater.address, 1).value,
    "names": [as_rater.loadAgent(one).name for one in ("31337:0", agent.agentId)],
}
as_rater.revokeFeedback(agent.agentId, 1).wait_mined()
agent.setWallet(wallet.address, new_wallet_signer=f"0x{wallet.key.hex()}").wait_mined()
seen["wallet"] = agent.getWallet()
agent.transfer(rater.address).wait_mined()
print(json.dumps(seen))
