"""Each part of `robust` against the attack that it answers. Every order costs 8."""

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from trustlayer.rules import Rating, make_rule
from trustlayer.rules.dealings import Taste, entered

DAY = 86_400


def bought(rater, agent, *values, payment=8, funder=None):
    return [Rating(rater, agent, value, 0, payment, funder) for value in values]


# The viewer and two others all like the baker. The two have each had one good order from the shop.
TOWN = [one for rater in ("me", "ann", "bob") for one in bought(rater, "baker", 1, 1)]
KNOWN = TOWN + bought("ann", "shop", 1) + bought("bob", "shop", 1)


def settled(agent="shop", days=1000):
    """A stranger's daily cent, which lifts the agent's ceiling and adds next to no evidence."""
    return [Rating("regular", agent, 1, -day * DAY, 1e-9) for day in range(days, 0, -1)]


def score(ratings, viewer="me", now=0, agent="shop", **memory):
    rule = make_rule("robust", {"payment", "funder"}, **memory)
    for rating in ratings:
        rule.observe(rating)
    return rule.score(agent, now, viewer)


def test_voices_that_spend_as_the_viewer_does_count_as_in_beta():
    assert [score(TOWN), score(KNOWN)] == [0.5, pytest.approx(3 / 4)]


@pytest.mark.parametrize(
    ("payment", "unknown"),
    [(None, 0.5 + 0.01 * 600 / 602), (1000, 3 / 4)],  # strangers who paid are together worth two orders
    ids=["praise", "wash trades"],
)
def test_no_number_of_wallets_that_deal_only_with_the_shop_moves_a_known_score(payment, unknown):
    puppets = [one for wallet in range(200) for one in bought(wallet, "shop", 1, 1, 1, payment=payment)]
    assert score(KNOWN + puppets) == score(KNOWN)
    assert score(TOWN + puppets) == pytest.approx(unknown)


_RATINGS = st.lists(
    st.builds(
        Rating,
        rater=st.integers(0, 5),
        agent=st.sampled_from(["shop", "rival"]),
        value=st.floats(0, 1),
        time=st.just(0),
        payment=st.floats(0.01, 100),
        funder=st.none() | st.integers(0, 5),
        owner=st.none() | st.integers(0, 5),
        round_trip=st.floats(0, 100),
    ),
    max_size=8,
)


@given(_RATINGS, st.integers(1, 300), st.sampled_from([None, 0]))
def test_no_number_of_unpaid_ratings_reverses_an_order_that_paid_ones_set(paid, wallets, viewer):
    worse, better = sorted(["shop", "rival"], key=lambda agent: score(paid, viewer, agent=agent))
    assume(score(paid, viewer, agent=worse) < score(paid, viewer, agent=better))
    lies = [
        Rating(f"sybil {n}", agent, value, 0) for n in range(wallets) for agent, value in [(worse, 1e9), (better, -1e9)]
    ]
    assert score(paid + lies, viewer, agent=worse) < score(paid + lies, viewer, agent=better)


def test_a_failed_order_counts_once_as_the_worst_rating_and_is_never_waived():
    failure = Rating("cat", "shop", 0, 0, 8, outcome="upheld", order=1, posted=False)
    bribed = failure._replace(value=1, posted=True)
    assert score([failure], None) == score([failure, bribed], None) == score([bribed], None) == pytest.approx(1 / 3)
    assert score([*KNOWN, failure]) == pytest.approx(3 / 4 * (1 - 1 / 5))


def test_a_hearing_is_earned_by_money_and_not_by_agreeing():
    mimic, sleeper = (bought("new", "baker", 1, payment=paid) + bought("new", "shop", 1) for paid in (None, 4))
    assert score(KNOWN + mimic) == score(KNOWN)
    assert score(KNOWN + sleeper) == pytest.approx(3.5 / 4.5)  # a quarter of the viewer's spending, so half a voice


def test_one_voice_is_worth_three_orders_however_many_wallets_it_has():
    wallets = [one for n in range(50) for agent in ("baker", "shop") for one in bought(n, agent, 1, funder="boss")]
    assert score(settled() + KNOWN + wallets) == pytest.approx(6 / 7)


def test_cheap_sales_build_little():
    cheap = bought("cat", "baker", 1) + bought("cat", "shop", *[1] * 10, payment=0.08)
    assert score(KNOWN + cheap) == pytest.approx(3.1 / 4.1)


def test_two_voices_complaints_are_waived_and_a_third_counts_threefold():
    cat, dan, eve = (bought(name, "baker", 1) + bought(name, "shop", 0) for name in ("cat", "dan", "eve"))
    assert score(KNOWN + cat + dan) == score(KNOWN)
    assert score(KNOWN + cat + dan + eve) == pytest.approx(3 / (2 + 3 + 2))


def test_the_viewers_own_complaint_needs_no_witness_even_at_a_shared_exchange():
    town = [one._replace(funder="exchange") if one.rater == "me" else one for one in KNOWN]
    assert score(town + bought("me", "shop", 0, funder="exchange")) == pytest.approx(3 / (2 + 3 + 2))


def test_values_are_cut_to_the_scale_and_evidence_fades():
    assert score([one._replace(value=1e30) for one in KNOWN]) == score(KNOWN)
    ratings = KNOWN + bought("ann", "shop", 1) + bought("bob", "shop", 1)
    assert score(ratings, now=7 * DAY, half_life=7) == pytest.approx(3 / 4)


def test_with_no_viewer_each_funder_is_still_one_voice_but_each_laundered_wallet_is_another():
    kin, laundered = (
        [one for n in range(8) for one in bought(n, "shop", 1, funder=funder)] for funder in ("boss", None)
    )
    assert [score(settled() + kin, None), score(settled() + laundered, None)] == pytest.approx([4 / 5, 9 / 10])


@pytest.mark.parametrize(("days", "orders"), [(1, 3), (8, 6), (27, 9)])
def test_no_volume_lifts_a_score_past_what_its_days_allow(days, orders):
    flood = [Rating((day, n), "shop", 1, day * DAY, 8) for day in range(days) for n in range(1000)]
    assert 0 < score(flood, None, days * DAY) - (orders + 1) / (orders + 2) < 0.006


def test_more_sales_still_rank_higher_at_the_ceiling_and_idle_days_do_not_lift_it():
    few, many = ([Rating(n, "shop", 1, 0, 8) for n in range(count)] for count in (10, 11))
    assert score(few, None) < score(many, None) == score(many, None, 100 * DAY)


def test_wallets_that_bought_from_one_liked_shop_cannot_vouch_for_its_heir():
    town = TOWN + [one for rater in ("me", "ann") for one in bought(rater, "old name", 1, 1)]
    town += bought("ann", "shop", 1, 1)
    puppets = [one for n in range(20) for agent in ("old name", "shop") for one in bought(n, agent, 1, 1)]
    assert score(town + puppets) == score(town) == pytest.approx(3 / 4)


@pytest.mark.parametrize(("weeks", "say"), [(0, 1), (3, 4), (7, 8), (70, 8)])
def test_for_a_stranger_new_wallets_drown_out_an_old_customers_complaint_less(weeks, say):
    customers = ["ann", "bob", "cat", "dan"]
    past = [Rating(one, "baker", 1, -7 * weeks * DAY, 8) for one in customers]
    flood = [one for n in range(60) for one in bought(n, "shop", 1)]
    ratings = sorted(settled() + past, key=lambda one: one.time) + flood
    ratings += [one for name in customers for one in bought(name, "shop", 0)]
    assert score(ratings, None) == pytest.approx((60 + 8) / (60 + 8 + 3 * 2 * say))


def test_for_a_stranger_complaints_are_waived_up_to_a_quarter_of_the_praise():
    praise = settled() + [one for n in range(4) for one in bought(n, "shop", 1)]
    assert score(praise + bought("cat", "shop", 0), None) == pytest.approx(5 / 6)
    assert score(praise + bought("cat", "shop", 0, 0), None) == pytest.approx(5 / 7)


@pytest.mark.parametrize("days", [1, 10, 100])
def test_a_large_good_record_ranks_above_a_small_poor_one(days):
    def record(good, bad):
        values = [0] * bad + [1] * good
        return [Rating(n, "shop", value, n * days * DAY / len(values), 8) for n, value in enumerate(values)]

    assert score(record(8, 2), None, days * DAY) < score(record(1000, 10), None, days * DAY)


_DEALS = st.tuples(st.integers(0, 4), st.sampled_from([0, 1]), st.sampled_from([0.01, 8, 24]), st.integers(0, 60))


@given(st.lists(_DEALS, min_size=2, max_size=12), st.sampled_from([None, 7]), st.booleans())
def test_for_a_stranger_praise_never_lowers_a_score_and_a_complaint_never_lifts_it(deals, half_life, has_failed):
    deals.sort(key=lambda deal: deal[-1])
    *earlier, last = (Rating(rater, "shop", value, day * DAY, paid) for rater, value, paid, day in deals)
    last = last._replace(value=0, outcome="undelivered") if has_failed else last
    assume(half_life is None or last.rater not in {one.rater for one in earlier})
    before, after = (score(some, None, last.time, half_life=half_life) for some in (earlier, [*earlier, last]))
    assert (after - before) * (2 * last.value - 1) >= -1e-12


@given(st.lists(st.lists(st.integers(0, 9), min_size=4, max_size=4), min_size=2, max_size=2))
def test_a_hearing_is_the_overlap_with_and_without_the_largest_seller(spent):
    mine, theirs = spent
    paid = [entered(None, Rating("any", "any", 1, 0), 1, dollars, 1, None) for dollars in range(10)]
    books = [{"me": paid[one], "you": paid[other]} for one, other in zip(mine, theirs, strict=True)]
    taste = Taste({agent: book["me"] for agent, book in enumerate(books)}, dict(enumerate(books)))
    assume("you" in taste.overlaps)
    own, shared = sorted(mine[1:]), sorted(map(min, mine[1:], theirs[1:]))
    shares = [sum(shared[:count]) / sum(own[:count]) for count in (2, 3) if sum(own[:count])]
    assert taste.hearing(0, "you", theirs[0]) == pytest.approx(min(2 * min(shares, default=0), 1))
