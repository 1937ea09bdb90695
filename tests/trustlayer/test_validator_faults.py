"""Work that breaks a judge, or that cannot be had, loses its warrant. An outage costs an honest seller nothing."""

import ast
import io
import json
import sys
import threading
import urllib.request
import zipfile
from functools import cache
from itertools import count
from random import Random

import pytest
from eth_hash.auto import keccak

from tests.support import Shop, eventually, free_port
from trustlayer import Fetcher, Status, TrustLayerError
from trustlayer.duties import Case, ValidatorLoop, hearing
from trustlayer.duties.judges import Failure, ThreadJudge

WINDOW = 3600


@pytest.fixture
def shop(layer):
    return Shop(layer)


@pytest.fixture
def hang(monkeypatch):
    """Blocks until the test ends. The loop waits for a call only briefly."""
    monkeypatch.setattr(hearing, "PATIENCE", 0.2)
    over = threading.Event()
    yield lambda: over.wait() and 0
    over.set()


def fair(case):
    return 100 if b"good" in case.work else 0


def dispute(shop, work=b"good work", uri=None):
    order = shop.challenged(work, publish=uri is None)
    shop.market.bind(order, uri=uri or "", sender=shop.seller)
    return order


def watch(shop, order, judge, at=None, restarts=False, **options):
    """Steps a loop through the verdict window, doing what `at` has for each second. Returns the order's ending."""
    loop = ValidatorLoop(shop.layer, shop.judge, judge, **options)
    for second in range(0, WINDOW + 200, 100):
        (at or {}).get(second, lambda: None)()
        if restarts:
            loop = ValidatorLoop(shop.layer, shop.judge, judge, **options)
        loop.step()
        if not shop.status(order).is_open:
            break
        shop.layer.chain.advance(100)
    return shop.status(order)


def pass_one(shop, judge, work=b"good work, earlier"):
    """Leaves a passed case on the chain, by a loop that is then gone."""
    assert watch(shop, dispute(shop, work), judge) == Status.DISMISSED


def fail(error):
    raise error


FAULTS = {
    "raises": lambda case: fail(RuntimeError("boom")),
    "exits": lambda case: sys.exit(0),
    "interrupts": lambda case: fail(KeyboardInterrupt()),
    "none": lambda case: None,
    "text": lambda case: "100",
    "too high": lambda case: 10**400,
    "nan": lambda case: float("nan"),
}


@pytest.mark.parametrize("restarts", [False, True])
@pytest.mark.parametrize("fault", FAULTS)
def test_work_that_makes_the_judge_fail_scores_0(shop, fault, restarts):
    def judge(case):
        return FAULTS[fault](case) if b"poison" in case.work else fair(case)

    assert watch(shop, dispute(shop, b"good poison"), judge, restarts=restarts) == Status.UPHELD


@pytest.mark.parametrize("fault", FAULTS)
def test_a_judge_that_fails_on_all_work_gives_no_verdict(shop, fault):
    pass_one(shop, fair)
    assert watch(shop, dispute(shop), FAULTS[fault]) == Status.UNRESOLVED


@pytest.mark.parametrize("work", [b"\xff", b"not JSON"])
def test_work_that_cannot_be_parsed_scores_0_though_no_control_could_pass(shop, work):
    assert watch(shop, dispute(shop, work), lambda case: json.loads(case.work)["score"]) == Status.UPHELD


def two_keys(work):
    reply = json.loads(work)
    return reply["answer"].strip() + reply["reasons"]


@pytest.mark.parametrize(
    ("read", "work"),
    [
        *((two_keys, work) for work in (b"[]", b"{}", b"null", b'{"answer": 1}', b'{"answer": "a"}')),
        (lambda work: work.decode().split("->")[1], b"junk"),
        (lambda work: work.splitlines()[1], b"junk"),
        (lambda work: float(work), b"the server is down"),
        (lambda work: zipfile.ZipFile(io.BytesIO(work)), b"junk"),
        (lambda work: ast.parse(work.decode()), b"def ("),
    ],
)
def test_work_of_the_wrong_shape_scores_0_before_a_validator_that_has_passed_nothing(shop, read, work):
    assert watch(shop, dispute(shop, work), lambda case: 100 * (read(case.work) == "right")) == Status.UPHELD


@pytest.mark.parametrize(
    "ask_service",
    [
        lambda: json.loads("<html>Bad Gateway</html>"),
        lambda: ast.parse("<html>Bad Gateway</html>"),
        lambda: {"error": "try later"}["choices"],
    ],
    ids=["JSON", "code", "a key"],
)
def test_a_reply_of_the_judges_service_that_cannot_be_parsed_is_not_the_works_fault(shop, ask_service):
    def judge(case):
        work = case.work
        return json.loads(work)["answer"] and ask_service()

    assert watch(shop, dispute(shop, b'{"answer": "good"}'), judge) == Status.UNRESOLVED


@pytest.mark.parametrize("known", ["nothing", "a passed dispute", "a passed request", "a control"])
def test_a_judge_of_one_format_needs_a_case_that_it_passes(shop, known, caplog):
    def judge(case):
        return json.loads(case.work)["score"]

    good = b'{"score": 100}'
    if known == "a passed dispute":
        pass_one(shop, judge, good)
    if known == "a passed request":
        shop.layer.validation.request(0, shop.judge, work=good, sender=shop.seller)
        ValidatorLoop(shop.layer, shop.judge, judge).step()
    ending = watch(shop, dispute(shop, b"{}"), judge, control=good if known == "a control" else None)
    assert ending == (Status.UNRESOLVED if known == "nothing" else Status.UPHELD)
    assert ("--control" in caplog.text) == (known == "nothing")


def test_a_cheat_cannot_take_the_controls_away_with_its_own_server(shop, website):
    def judge(case):
        return json.loads(case.work)["score"]

    fetcher, site = Fetcher(allow_private=True), website({f"/{n}": b'{"score": 100, "n": %d}' % n for n in range(3)})
    for path, work in site.pages.items():
        shop.layer.validation.request(0, shop.judge, keccak(work), uri=site.url + path, sender=shop.seller)
    assert len(ValidatorLoop(shop.layer, shop.judge, judge, fetcher=fetcher).step()) == 3
    pass_one(shop, judge, b'{"score": 90}')
    site.pages.clear()
    assert watch(shop, dispute(shop, b"{}"), judge, fetcher=fetcher) == Status.UPHELD


def test_a_loop_that_starts_late_finds_its_old_controls_before_it_blames_the_work(shop):
    pass_one(shop, fair)
    shop.layer.chain.mine(3000)
    order = dispute(shop)
    shop.layer.chain.advance(WINDOW // 2)
    assert watch(shop, order, lambda case: fair(case) and fail(KeyError())) == Status.UNRESOLVED


def test_a_task_that_breaks_the_judge_is_not_the_sellers_fault(shop):
    pass_one(shop, fair)
    assert watch(shop, dispute(shop), lambda case: {1: fair}[case.order](case)) == Status.UNRESOLVED


@pytest.mark.parametrize("restarts", [False, True])
@pytest.mark.parametrize(("work", "ending"), [(b"good", Status.DISMISSED), (b"good poison", Status.UPHELD)])
def test_a_judge_that_comes_back_late_still_rules(shop, work, ending, restarts):
    outage = ["on"]

    def judge(case):
        return fail(RuntimeError("boom")) if outage or b"poison" in case.work else fair(case)

    assert watch(shop, dispute(shop, work), judge, {3300: outage.clear}, restarts) == ending


@pytest.mark.parametrize(
    ("error", "has_passed"),
    [(ConnectionError(), False), (RuntimeError("model server is down"), False), (OSError(), True), (KeyError(), True)],
)
def test_a_judge_that_rejects_junk_without_its_service_does_not_pass_for_one_that_is_up(shop, error, has_passed):
    if has_passed:
        pass_one(shop, fair)
    assert watch(shop, dispute(shop), lambda case: fair(case) and fail(error)) == Status.UNRESOLVED


def test_a_cache_does_not_pass_for_a_judge_that_is_up(shop):
    outage = []

    @cache
    def grade(work):
        return fail(RuntimeError("down")) if outage else 100

    def judge(case):
        return fair(case) and grade(case.work)

    pass_one(shop, judge)
    outage.append("on")
    assert watch(shop, dispute(shop), judge) == Status.UNRESOLVED


@pytest.mark.parametrize(("status", "ending"), [(400, Status.UPHELD), (500, Status.UPHELD), (503, Status.UNRESOLVED)])
def test_a_service_that_refuses_the_work_is_told_from_one_that_is_down(shop, website, status, ending):
    site = website({"/": lambda handler: handler.reply(status)})
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    assert watch(shop, dispute(shop), lambda case: fair(case) and direct.open(site.url)) == ending


def examine(judge, passed=()):
    """Whether good work is blamed, in a hearing of its own."""
    questions = hearing.ask_with_controls(Case(0, b"good", 2, 80, bytes(32)), None, passed)
    outcome = hearing.Hearing(questions, ThreadJudge(judge).start, lambda: 0, WINDOW).advance()
    return isinstance(outcome, Failure) and outcome.points_to_work


def down_when(is_down):
    calls = count()
    return lambda case: fail(RuntimeError("down")) if is_down(next(calls)) else fair(case)


@pytest.mark.parametrize("passed", [[], [Case(0, b"good, earlier", 1, 80, bytes(32))]])
def test_no_outage_blames_the_work_wherever_it_starts_and_ends_nor_does_a_steady_rate_limit(passed):
    outages = [range(start, end).__contains__ for start in range(14) for end in range(start, 15)]
    limits = [
        lambda call, period=period, allowed=allowed, shift=shift: (call + shift) % period >= allowed
        for period in range(2, 9)
        for allowed in range(1, period)
        for shift in range(period)
    ]
    assert not any(examine(down_when(is_down), passed) for is_down in outages + limits)
    assert examine(lambda case: fail(RuntimeError()) if case.order == 2 and case.work == b"good" else 100, passed)


def test_a_judge_that_fails_at_random_seldom_blames_the_work():
    """Six tries fail and three controls do not: p^6 (1 - p)^3, which is greatest at p = 2/3, at 0.33%."""
    random = Random(0)
    assert sum(examine(down_when(lambda call: random.random() < 2 / 3)) for _ in range(1000)) <= 10


@pytest.mark.parametrize("appears", [0, 1700])
def test_work_that_hangs_the_judge_scores_0_and_holds_up_no_other_dispute(shop, hang, website, appears):
    def judge(case):
        return hang() if b"poison" in case.work else fair(case)

    site = website({})
    shop.layer.validation.request(0, shop.judge, work=b"free poison", sender=shop.seller)
    hanging, honest = dispute(shop, b"poison", site.url), dispute(shop)
    at = {appears: lambda: site.pages.update({"/": b"poison"})}
    at[100] = lambda: shop.status(honest) == Status.DISMISSED or pytest.fail("the honest dispute waits")
    assert watch(shop, hanging, judge, at, fetcher=Fetcher(allow_private=True)) == Status.UPHELD
    assert shop.layer.validation.status(shop.market.order(hanging).request_hash).response_hash != bytes(32)


def test_a_judge_that_hangs_on_all_work_gives_no_verdict(shop, hang):
    assert watch(shop, dispute(shop), lambda case: hang()) == Status.UNRESOLVED


def test_a_running_loop_gives_up_on_a_hung_request_that_is_no_longer_due(shop, hang):
    hung = shop.layer.validation.request(0, shop.judge, work=b"poison", sender=shop.seller)
    loop = ValidatorLoop(shop.layer, shop.judge, lambda case: hang() if case.work == b"poison" else 100)
    assert (loop.step(), loop.is_judging) == ([], True)
    shop.layer.validation.respond(hung, 0, sender=shop.judge)
    waiting = shop.layer.validation.request(0, shop.judge, work=b"good", sender=shop.seller)
    shop.layer.chain.advance(WINDOW)
    stop = threading.Event()
    stop.wait = lambda seconds: stop.set()  # so that it runs once
    loop.run(stop=stop)
    assert shop.layer.validation.status(waiting).response == 100


def test_a_slow_judges_score_is_sent_by_a_later_step(shop, hang):
    order, ready, asked = dispute(shop), threading.Event(), []
    loop = ValidatorLoop(shop.layer, shop.judge, lambda case: asked.append(case) or (ready.wait() and 90))
    assert (loop.step(), loop.step(), loop.is_judging) == ([], [], True)
    ready.set()
    eventually(loop.step)
    assert (shop.market.verdict(order), len(asked), loop.is_judging) == (90, 1, False)


JUDGE = """
import ctypes, os, re

def judge(case):
    print("what a judge prints is no answer")
    if case.work == b"exit":
        os._exit(0)
    if case.work == b"crash":
        ctypes.string_at(0)
    return 0 if re.fullmatch(rb"(a+)+b", case.work) else 100
"""


@pytest.mark.parametrize(
    "work", [b"exit", *(pytest.param(work, marks=pytest.mark.slow) for work in (b"crash", b"a" * 60))], ids=str
)
def test_a_judge_in_its_own_process_may_die_or_lock_the_interpreter(shop, tmp_path, monkeypatch, work):
    (tmp_path / "judge.py").write_text(JUDGE)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(hearing, "PATIENCE", 3)
    order, loop = dispute(shop, work), ValidatorLoop(shop.layer, shop.judge, "judge.py:judge")
    shop.layer.chain.advance(WINDOW // 2)
    while not loop.step() and loop.is_judging:
        shop.layer.chain.advance(WINDOW // 12)
    honest = dispute(shop)
    eventually(loop.step)
    assert (shop.status(order), shop.status(honest)) == (Status.UPHELD, Status.DISMISSED)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"judge": "nowhere.py:judge"}, "there is no file nowhere.py"),
        ({"judge": "math:pi"}, "is no function"),
        ({"judge": 5}, "a judge is a function"),
        ({"judge": fair, "fallback": 101}, "from 0 to 100"),
    ],
)
def test_a_loop_that_could_give_no_verdict_is_refused_at_once(shop, options, message):
    with pytest.raises(TrustLayerError, match=message):
        ValidatorLoop(shop.layer, shop.judge, **options)


@pytest.mark.parametrize("restarts", [False, True])
@pytest.mark.parametrize("fault", [429, 504, 403, 404, 410, 451, b"a lie"])
def test_an_outage_of_the_gateway_gives_no_verdict(shop, gateway, fault, restarts):
    ours = gateway()
    order, ours.fault = dispute(shop, uri=ours.add(b"good work")), fault
    assert watch(shop, order, fair, restarts=restarts, fetcher=Fetcher(ipfs_gateway=ours.url)) == Status.UNRESOLVED


def test_work_is_judged_once_the_gateway_is_back(shop, gateway):
    ours = gateway()
    order, ours.fault = dispute(shop, uri=ours.add(b"good work")), 429
    at = {3300: lambda: setattr(ours, "fault", None)}
    assert watch(shop, order, fair, at, fetcher=Fetcher(ipfs_gateway=ours.url)) == Status.DISMISSED


def test_an_outage_that_ends_between_a_fetch_and_its_check_is_not_the_sellers_fault(shop, gateway):
    ours = gateway()
    order = dispute(shop, uri=ours.add(b"good work"))
    ours.fault = lambda handler: len(ours.asked) == 1 and handler.reply(504)
    shop.layer.chain.advance(WINDOW - 100)
    assert watch(shop, order, fair, fetcher=Fetcher(ipfs_gateway=ours.url)) == Status.DISMISSED


@pytest.mark.parametrize("restarts", [False, True])
@pytest.mark.parametrize("missing", [404, 504])
def test_an_ipfs_id_that_nobody_serves_scores_0(shop, gateway, missing, restarts):
    ours = gateway()
    order, ours.missing = dispute(shop, uri=gateway().add(b"good work")), missing
    assert watch(shop, order, fair, restarts=restarts, fetcher=Fetcher(ipfs_gateway=ours.url)) == Status.UPHELD


def test_a_gateway_is_not_asked_at_every_step(shop, gateway):
    ours = gateway()
    dispute(shop, uri=gateway().add(b"good work"))
    loop = ValidatorLoop(shop.layer, shop.judge, fair, fetcher=Fetcher(ipfs_gateway=ours.url))
    assert ([loop.step() for _ in range(20)], len(ours.asked)) == ([[]] * 20, 3 * 2)  # the work, and the probe


@pytest.mark.parametrize("status", [None, 429, 500])
def test_the_seller_answers_for_its_own_server(shop, website, status):
    url = website({"/": lambda handler: handler.reply(status)}).url if status else f"http://127.0.0.1:{free_port()}"
    assert watch(shop, dispute(shop, uri=url), fair, fetcher=Fetcher(allow_private=True)) == Status.UPHELD


def test_a_loop_that_starts_late_gives_the_sellers_server_time_to_recover(shop, website):
    site = website({"/": lambda handler: handler.reply(502)})
    order = dispute(shop, uri=site.url)
    shop.layer.chain.advance(2000)
    at = {300: lambda: site.pages.update({"/": b"good work"})}
    assert watch(shop, order, fair, at, fetcher=Fetcher(allow_private=True)) == Status.DISMISSED


def test_a_uri_that_a_verdict_could_not_carry_does_not_block_it(shop, website):
    work = b"junk" * 3000
    order = shop.challenged(work)
    request = shop.market.request_hash(order, bytes(32))
    shop.layer.validation.request(0, shop.judge, request, uri=f" {website({'/': work}).url}", sender=shop.seller)
    shop.market.send("bind", order, bytes(32), sender=shop.seller)
    assert watch(shop, order, fair, fetcher=Fetcher(allow_private=True)) == Status.UPHELD
