// Usage: node with_viem.js URL ARTIFACTS IDENTITY REPUTATION. Prints what viem saw, as JSON.
import { readFileSync } from "node:fs";
import { ContractFunctionRevertedError, createTestClient, http, publicActions, walletActions, zeroHash } from "viem";
import { mnemonicToAccount } from "viem/accounts";
import { foundry } from "viem/chains";

const [url, artifacts, identityAddress, reputationAddress] = process.argv.slice(2);
const at = (address, name) => ({ address, abi: JSON.parse(readFileSync(`${artifacts}/${name}.json`)).abi });
const identity = at(identityAddress, "IdentityRegistry");
const reputation = at(reputationAddress, "ReputationRegistry");
const [owner, rater, wallet] = [0, 1, 2].map((addressIndex) =>
  mnemonicToAccount(`${"test ".repeat(11)}junk`, { addressIndex }),
);
const client = createTestClient({ chain: foundry, mode: "anvil", transport: http(url, { batch: true }), pollingInterval: 50 })
  .extend(publicActions)
  .extend(walletActions);

const read = (contract, functionName, ...args) => client.readContract({ ...contract, functionName, args });
async function send(account, contract, functionName, ...args) {
  const { request, result } = await client.simulateContract({ ...contract, account, functionName, args });
  const receipt = await client.waitForTransactionReceipt({ hash: await client.writeContract(request) });
  if (receipt.status !== "success") throw new Error(`${functionName} failed`);
  return result;
}
const refusal = (sending) => sending.catch((error) => error.walk((e) => e instanceof ContractFunctionRevertedError).data);

const seen = {};
const id = (seen.agent = await send(owner, identity, "register", "ipfs://viem"));
const rating = [875n, 1, "starred", "", "", "", zeroHash];
await send(rater, reputation, "giveFeedback", id, ...rating);
seen.feedback = await read(reputation, "readFeedback", id, rater.address, 1n);
const query = { ...reputation, eventName: "NewFeedback", fromBlock: 0n };
seen.starred = (await client.getContractEvents({ ...query, args: { indexedTag1: "starred" } })).length;
seen.star = (await client.getContractEvents({ ...query, args: { indexedTag1: "star" } })).length;
seen.selfRating = (await refusal(send(owner, reputation, "giveFeedback", id, ...rating))).args;
seen.unknownAgent = (await refusal(read(identity, "ownerOf", 7n))).errorName;
await send(rater.address, reputation, "revokeFeedback", id, 1n); // a bare address has the node sign

const deadline = BigInt(Math.floor(Date.now() / 1000) + 200);
const fields = { agentId: "uint256", newWallet: "address", owner: "address", deadline: "uint256" };
const signature = await client.signTypedData({
  account: wallet.address,
  domain: { name: "ERC8004IdentityRegistry", version: "1", chainId: foundry.id, verifyingContract: identity.address },
  types: { AgentWalletSet: Object.entries(fields).map(([name, type]) => ({ name, type })) },
  primaryType: "AgentWalletSet",
  message: { agentId: id, newWallet: wallet.address, owner: owner.address, deadline },
});
await send(owner, identity, "setAgentWallet", id, wallet.address, deadline, signature);
seen.wallet = await read(identity, "getAgentWallet", id);

const snapshot = await client.snapshot();
await send(owner, identity, "transferFrom", owner.address, wallet.address, id);
await client.increaseTime({ seconds: 3600 });
await client.mine({ blocks: 2 });
await client.revert({ id: snapshot });
await send(owner, identity, "transferFrom", owner.address, rater.address, id);
seen.lastSender = (await client.getBlock({ includeTransactions: true })).transactions[0].from;
console.log(JSON.stringify(seen, (_, value) => (typeof value === "bigint" ? Number(value) : value)));
