"""What a long episode has finished with is packed away, and copies share it."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from typing import NamedTuple

import pytest

from marketplace import table
from marketplace.core.tables import Rows
from marketplace.services.game import ServiceGame
from simulations.config.scenario import load_scenario
from trustlayer.rules.catalogue import RULES


class Row(NamedTuple):
    number: int
    text: str | None
    data: bytes


@pytest.fixture
def packs_often(monkeypatch):
    monkeypatch.setattr("marketplace.core.tables._PACKED_AT", 25)


@pytest.mark.parametrize("count", [0, 24, 25, 200, 451])
def test_packed_rows_make_the_same_table_as_a_list_of_them(packs_often, count):
    every = [Row(number, None if number < 60 else "é" * number, bytes(number)) for number in range(count + 2)]
    rows = Rows(Row)
    for row in every[:count]:
        rows.extend([row])
    assert rows.table(every[count:]).equals(table(Row, every))


@pytest.mark.parametrize("rule", sorted(RULES))
def test_a_copy_plays_as_its_original_and_leaves_it_alone_under_each_rule(packs_often, rule):
    arm = load_scenario("warrants", ["market.rounds=8", f"market.trust_rule={rule}"]).arm("warrants")
    expected, original = arm.play(0), arm.start(0)
    for _ in range(5):
        original.step()
    for played in (original.copy(), original.copy(), original):
        tables = played.finish()
        assert [name for name in expected if not tables[name].equals(expected[name])] == []


def test_what_a_copy_must_pickle_does_not_grow_with_the_rounds():
    simulation, sizes = load_scenario("deterrence", ["market.rounds=90"]).arm().start(0), []
    for _ in range(2):
        for _ in range(40):
            simulation.step()
        sizes.append(len(simulation.snapshot()._start._pickled))
    assert sizes[1] < 1.05 * sizes[0]


@pytest.mark.parametrize("fails", [False, True])
def test_an_episode_ends_as_it_should_while_another_thread_drops_an_unfinished_one(monkeypatch, fails):
    """A Dask worker's profiler does so, when it lets go of the frames that it has sampled."""
    arm, tables = load_scenario("deterrence", ["market.rounds=2"]).arm(), ServiceGame.tables
    unfinished = [arm.start(0)]

    def drop_it_first(game):
        with ThreadPoolExecutor(1) as other:
            other.submit(unfinished.clear)
        return 1 / 0 if fails else tables(game)

    monkeypatch.setattr(ServiceGame, "tables", drop_it_first)
    with pytest.raises(ZeroDivisionError) if fails else nullcontext():
        assert len(arm.play(0)["rounds"]) == 3
