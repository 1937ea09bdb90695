"""What is on the node's chain before its first transaction."""

from typing import Any, cast

from eth.abc import StateAPI
from eth.vm.message import Message
from eth_typing import Address as RawAddress

from trustlayer.chain.abi.artifact import artifact
from trustlayer.chain.accounts import FUNDED_ACCOUNTS, mnemonic_account
from trustlayer.chain.local.base import GAS_LIMIT, STARTING_ETHER
from trustlayer.chain.local.pyevm import raw_address
from trustlayer.clients.deployments import NODE, NODE_DOLLAR
from trustlayer.clients.orders import Terms
from trustlayer.clients.token import STARTING_DOLLARS, TEST_DOLLAR_DECIMALS, UNLIMITED


def populate(state: StateAPI) -> None:
    """Puts the contracts into the genesis state.

    Each constructor runs at its contract's final address, since the Identity Registry signs with its own.
    """
    terms = Terms().encoded(TEST_DOLLAR_DECIMALS)
    contracts: list[tuple[str, Any, tuple[Any, ...]]] = [
        ("IdentityRegistry", NODE.identity, ()),
        ("ReputationRegistry", NODE.reputation, (NODE.identity,)),
        ("ValidationRegistry", NODE.validation, (NODE.identity,)),
        ("TestDollar", NODE_DOLLAR, ()),
        ("WarrantMarket", NODE.warrants, (NODE_DOLLAR, NODE.identity, NODE.validation, terms)),
    ]
    accounts = [mnemonic_account(index).address for index in range(FUNDED_ACCOUNTS)]
    for name, address, arguments in contracts:
        code = artifact(name).bytecode + artifact(name).constructor.encode(arguments)
        message = Message(
            GAS_LIMIT, RawAddress(b""), raw_address(accounts[0]), 0, b"", code, create_address=raw_address(address)
        )
        _run(state, message)

    dollar, functions = raw_address(NODE_DOLLAR), artifact("TestDollar").functions
    for account in accounts:
        state.set_balance(raw_address(account), STARTING_ETHER)
        calls = {"mint": (account, STARTING_DOLLARS * 10**TEST_DOLLAR_DECIMALS), "approve": (NODE.warrants, UNLIMITED)}
        for name, arguments in calls.items():
            calldata = functions[name].selector + functions[name].inputs.encode(arguments)
            _run(state, Message(GAS_LIMIT, dollar, raw_address(account), 0, calldata, state.get_code(dollar)))
    state.lock_changes()
    state.persist()


def _run(state: StateAPI, message: Message) -> None:
    """Runs a bare message, so that no account's nonce moves."""
    context = state.get_transaction_context_class()(gas_price=0, origin=message.sender)
    computation = cast(Any, state).computation_class
    apply = computation.apply_create_message if message.is_create else computation.apply_message
    apply(state, message, context).raise_if_error()
