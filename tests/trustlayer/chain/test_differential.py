"""Both bindings of revm against py-evm, under each hardfork that they share, on seeded random transactions."""

import re
from collections import Counter
from random import Random

import pytest

from tests.support import Fixture, deploy_raw, need_engine
from trustlayer import Status, TrustLayer
from trustlayer.chain import ZERO_ADDRESS, local_chain
from trustlayer.chain.abi.artifact import function_names
from trustlayer.clients.warrants import VERDICT_TAG

VALIDATOR = 4  # an agent that neither of the two traders controls
STEPS = 700
PAIRS = [("revm", "cancun"), ("revm", "prague"), ("pyrevm", "cancun")]


def argument(kind, random, people):
    """From small pools, so that calls meet each other's agents, orders and hashes."""
    if kind.endswith("[]"):
        return [argument(kind[:-2], random, people) for _ in range(random.randrange(3))]
    if kind.startswith("("):
        return tuple(argument(part, random, people) for part in kind[1:-1].split(","))
    if size := re.fullmatch(r"bytes(\d+)", kind):
        return bytes([random.randrange(3)]) * int(size[1])
    pools = {
        "address": people,
        "bool": [True, False],
        "string": ["", "a", VERDICT_TAG, "long enough to need more than one slot of storage"],
        "bytes": [b"", b"x" * 40],
    }
    return random.choice(pools.get(kind, [0, 1, 1, 2, 2, 3]))


def next_legal_step(random, layer):
    """Moves the newest order on, since blind calls seldom get as far as a verdict."""
    market, validation, salt = layer.warrants, layer.validation, bytes(32)
    newest = max(event.args["orderId"] for event in market.events() if event.name == "Bought")
    order = market.order(newest)
    listing, request = market.listing(order.listing), market.request_hash(newest, salt)
    if order.status > Status.BOUND:
        on_sale = max(event.args["listingId"] for event in market.events() if event.name == "Listed")
        return random.choice(
            [
                (layer.identity.owner(1), market, "list", 1, 2, 1, 9, 1, random.choice([1, VALIDATOR])),
                (order.buyer, market, "buy", on_sale, salt),
            ]
        )
    settle = (order.buyer, market, "settle", newest)
    if layer.chain.now() > order.deadline:
        return settle
    if order.status == Status.BOUGHT:
        return listing.seller, market, "deliver", newest, random.randbytes(32)
    if order.status == Status.DELIVERED:
        return order.buyer, market, "challenge" if listing.validator_wallet and newest % 2 else "accept", newest
    if request not in validation.requests_of(listing.agent):
        return listing.seller, validation, "validationRequest", listing.validator_wallet, listing.agent, "", request
    if order.status == Status.CHALLENGED:
        return listing.seller, market, "bind", newest, salt
    if validation.status(request).response is None:
        answer = request, random.randrange(4), "", salt, VERDICT_TAG
        return listing.validator_wallet, validation, "validationResponse", *answer
    return settle


def next_transaction(random, layer, probe):
    """Sender, recipient, data and value."""
    people = layer.accounts[:2]
    sender, unknown = random.choice(people), f"0x{random.randrange(2**16, 2**16 + 12):040x}"
    roll, value = random.random(), random.choice([0, 5])
    if roll < 0.15:
        sender, contract, name, *arguments = next_legal_step(random, layer)
        function = contract.artifact.functions[name]
        return sender, contract.address, function.selector + function.inputs.encode(arguments), 0
    if roll < 0.65:
        contract = random.choice(
            [layer.identity, layer.reputation, layer.validation, layer.dollar, *[layer.warrants] * 4]
        )
        writes = [
            entry["name"]
            for entry in contract.artifact.abi
            if entry.get("stateMutability") == "nonpayable" and "name" in entry
        ]
        every = list(contract.artifact.functions.values())
        function = random.choice([f for f in every if f.name in writes] if random.random() < 0.85 else every)
        arguments = [argument(kind, random, people) for kind in function.inputs.types]
        return sender, contract.address, function.selector + function.inputs.encode(arguments), 0
    if roll < 0.70:
        return sender, random.choice([unknown, ZERO_ADDRESS, probe.address]), b"", value
    if roll < 0.73:
        return unknown, probe.address, probe.calldata("store", 1, 7), 0
    if roll < 0.76:
        return random.choice([sender, unknown]), None, random.choice([probe.artifact.bytecode, b"\xfe", b""]), 0
    slot, heir = (
        [random.randrange(3), random.randrange(3)],
        [random.choice([unknown, ZERO_ADDRESS, *people, "0x" + "00" * 19 + "04"])],
    )
    name, arguments, value = random.choice(
        [
            *((name, slot, 0) for name in ("store", "store", "storeThenFail", "surviveFailure")),
            *((name, [], 0) for name in ("visit", "observe", "halt")),
            ("pay", heir, value),
            ("spawn", [random.random() < 0.5], value),
        ]
    )
    return sender, probe.address, probe.calldata(name, *arguments), value


def perform(chain, sender, to, data, value):
    return chain.deploy(sender, data, value) if to is None else chain.send(sender, to, data, value)


@pytest.mark.filterwarnings("ignore:SELFDESTRUCT")
@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in (1, 2, 3))])
@pytest.mark.parametrize(("engine", "hardfork"), PAIRS, indirect=["engine"])
def test_both_engines_give_the_same_status_gas_logs_output_and_state(engine, hardfork, seed, monkeypatch):
    from eth.vm.state import BaseState

    # The slots to compare include those of writes that were undone.
    written, set_storage = set(), BaseState.set_storage

    def note_write(state, address, slot, value):
        written.add((f"0x{address.hex()}", slot))
        set_storage(state, address, slot, value)

    monkeypatch.setattr(BaseState, "set_storage", note_write)
    layers = [TrustLayer.local(one, hardfork=hardfork) for one in (engine, "py-evm")]
    fast, oracle = chains = [layer.chain for layer in layers]
    probe, _ = (Fixture(chain, "Probe") for chain in chains)
    for layer in layers:
        owners = {layer.identity.register(sender=owner): owner for owner in layer.accounts[:2] * 2}
        assert layer.identity.register(sender=layer.accounts[2]) == VALIDATOR
        for agent, owner in owners.items():
            terms = {"claim": 2, "price": 1, "units": 50, "warrant": 1, "validator": VALIDATOR}
            listing = layer.warrants.list(agent, **terms, sender=owner)
            layer.warrants.buy(listing, sender=layer.accounts[0])

    random, seen, outcomes = Random(seed), set(), Counter()
    for step in range(STEPS):
        sender, to, data, _ = transaction = next_transaction(random, layers[0], probe)
        if to and step % 5 == 0:
            assert fast.call(to, data, sender) == oracle.call(to, data, sender)
        receipt = perform(fast, *transaction)
        assert receipt == perform(oracle, *transaction), f"step {step}"
        outcomes[function_names().get(data[:4]), receipt.success] += 1
        seen |= {sender, to or sender, receipt.created or sender}
        if data[:4] == probe.artifact.functions["spawn"].selector:
            seen.add(f"0x{receipt.logs[0].data[-20:].hex()}")
        for chain in chains:
            chain.advance(400 * (step % 25 == 0))
            if step == 300:
                chain.snapshot()
            if step == 400:
                chain.restore(0)

    for address in seen | {ZERO_ADDRESS, *fast.accounts}:
        for read in ("balance", "nonce", "code"):
            assert getattr(fast, read)(address) == getattr(oracle, read)(address), (read, address)
    for address, slot in written:
        assert fast.storage(address, slot) == oracle.storage(address, slot)
    assert fast.logs() == oracle.logs()
    reached = ("list", "buy", "deliver", "accept", "challenge", "bind", "validationResponse", "settle", "giveFeedback")
    assert [(name, success) for name in reached for success in (True, False) if not outcomes[name, success]] == []


def random_program(random):
    """Any instructions, each with enough small or extreme operands, and calls to precompiles. It logs its stack."""

    def push(number):
        return b"\x7f" + number.to_bytes(32)

    def operand():
        return random.choice([0, 1, 2, 31, 32, 64, 200] * 4 + [2**255, 2**256 - 1, random.getrandbits(256)])

    code = b""
    for _ in range(random.randrange(1, 6)):
        if random.random() < 0.2:
            size = random.choice([0, 64, 96, 128, 192, 213, 256, 384, 512])
            code += b"".join(map(push, (64, 0, size, 0, random.randrange(1, 19), 100_000))) + b"\xfa\x3d"
        else:
            code += b"".join(push(operand()) for _ in range(7)) + bytes([random.choice(INSTRUCTIONS)])
    return code + bytes.fromhex("60a05260c05260e05fa0")


INSTRUCTIONS = [*range(0x0C), *range(0x10, 0x21), *range(0x30, 0x4B), *range(0x50, 0x60), *range(0xF0, 0x100)]


@pytest.mark.filterwarnings("ignore:SELFDESTRUCT")
@pytest.mark.parametrize("programs", [150, pytest.param(3_000, marks=pytest.mark.slow)])
@pytest.mark.parametrize("hardfork", ["cancun", "prague"])
def test_random_programs_end_alike_on_revm_and_py_evm(hardfork, programs):
    need_engine("revm")
    chains, random = [local_chain(engine, hardfork=hardfork) for engine in ("revm", "py-evm")], Random(programs)
    endings = Counter()
    for _ in range(programs):
        code, data = random_program(random), random.randbytes(random.choice([0, 40, 4_000]))
        fast, oracle = (chain.send(chain.accounts[1], deploy_raw(chain, code), data, 3) for chain in chains)
        assert fast == oracle, code.hex()
        endings[fast.success] += 1
    assert min(endings[True], endings[False]) > programs / 5
