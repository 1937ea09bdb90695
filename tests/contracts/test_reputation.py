"""The standard's `getSummary` vectors, as observed on the reference contracts."""

import pytest

from tests.support import reverts
from trustlayer.chain import ZERO_ADDRESS
from trustlayer.clients.reputation import ReputationRegistry
from trustlayer.clients.validation import ValidationRegistry


def give(layer, value, decimals, sender):
    layer.reputation.send("giveFeedback", 0, value, decimals, "", "", "", "", bytes(32), sender=sender)


@pytest.fixture(autouse=True)
def agent(layer):
    layer.identity.register(sender=layer.accounts[0])


@pytest.mark.parametrize(
    ("entries", "summary"),
    [
        ([], [0, 0, 0]),
        ([(80, 0), (91, 0)], [2, 85, 0]),
        ([(-1, 0), (-2, 0)], [2, -1, 0]),
        ([(9977, 2), (90, 0)], [2, 94, 0]),
        ([(9977, 2), (9950, 2), (90, 0)], [3, 9642, 2]),
        ([(5, 1), (5, 1), (1, 0)], [3, 6, 1]),
        ([(5, 1), (0, 0)], [2, 0, 0]),
        ([(-32, 1), (10, 0)], [2, 3, 0]),
        ([(100, 0), (100, 0), (995 * 10**17, 18)], [3, 99, 0]),
        ([(10**38, 0), (10**38, 0)], [2, 10**38, 0]),
        ([(10**38, 0), (1, 18), (1, 18)], [3, -886533759346574857640019685980940970, 18]),
    ],
)
def test_the_summary_is_the_references(layer, entries, summary):
    for value, decimals in entries:
        give(layer, value, decimals, layer.accounts[1])
    assert layer.reputation.read("getSummary", 0, [layer.accounts[1]], "", "") == summary


def test_a_client_listed_twice_counts_twice(layer):
    a, b = layer.accounts[1:3]
    give(layer, 100, 0, a)
    give(layer, 0, 0, b)
    assert layer.reputation.read("getSummary", 0, [a, a, b], "", "") == [3, 66, 0]


@pytest.mark.parametrize("sign", [1, -1])
def test_a_value_may_reach_ten_to_the_38_and_no_further(layer, sign):
    give(layer, sign * 10**38, 0, layer.accounts[1])
    with reverts("value too large"):
        give(layer, sign * (10**38 + 1), 0, layer.accounts[1])


@pytest.mark.parametrize("registry", [ReputationRegistry, ValidationRegistry])
def test_a_registry_is_tied_to_an_identity_registry(layer, registry):
    sender = layer.accounts[0]
    deployed = registry.deploy(layer.chain, layer.identity.address, sender=sender)
    assert deployed.read("getIdentityRegistry") == layer.identity.address
    assert deployed.read("getVersion") == "2.0.0"
    with reverts("bad identity"):
        registry.deploy(layer.chain, ZERO_ADDRESS, sender=sender)
