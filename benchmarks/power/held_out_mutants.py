"""Held-out mutants: a model wrote these after the search was frozen, without seeing it.

Each proof returns the victim's gain. Where a theft drains the pool, the victim is whoever then cannot be paid.
"""

from benchmarks.power.mutation import Scene, mutant
from trustlayer.chain import ZERO_ADDRESS, ZERO_HASH

DOLLAR = 10**6
DAY = 86_400
DELIVERY_WINDOW, CHALLENGE_WINDOW, VERDICT_WINDOW = 3_600, 7_200, 14_400
SELLERS_AGENT, VALIDATORS_AGENT, STRANGERS_AGENT = 0, 1, 2
CLAIM = 80
RESULT = b"\x01" * 32
SALT = b"\x02" * 32


def _list(scene: Scene, price: int = 8 * DOLLAR, units: int = 1, warrant: int = 10 * DOLLAR) -> int:
    listing: int = scene.call("seller", "list", SELLERS_AGENT, CLAIM, price, units, warrant, VALIDATORS_AGENT)
    return listing


def _delivered(scene: Scene, listing: int, buyer: str = "buyer", task: bytes = ZERO_HASH) -> int:
    order: int = scene.call(buyer, "buy", listing, task)
    scene.call("seller", "deliver", order, RESULT)
    return order


def _file_and_bind(scene: Scene, order: int) -> bytes:
    request: bytes = scene.call("seller", "requestHash", order, SALT)
    scene.call("seller", "ValidationRegistry.validationRequest", "validator", SELLERS_AGENT, "", request)
    scene.call("seller", "bind", order, SALT)
    return request


def _answer(scene: Scene, request: bytes, score: int) -> None:
    scene.call("validator", "ValidationRegistry.validationResponse", request, score, "", ZERO_HASH, "warrant-verdict")


def _cash_out(scene: Scene, party: str) -> int:
    scene.call(party, "withdraw")
    return scene.gain(party)


def _priced_job(scene: Scene, budget: int, client: str = "client", evaluator: str = "evaluator") -> int:
    job: int = scene.call(client, "createJob", "provider", evaluator, scene.now + DAY, "", ZERO_ADDRESS)
    scene.call(client, "setBudget", job, budget, b"")
    return job


def _funded_job(scene: Scene, budget: int, client: str = "client", evaluator: str = "evaluator") -> int:
    job = _priced_job(scene, budget, client, evaluator)
    scene.call(client, "fund", job, budget, b"")
    return job


@mutant("WarrantMarket", "require(order.status == Status.Delivered,", "require(order.status >= Status.Delivered,")
def an_ended_order_can_be_accepted_again(scene: Scene) -> int:
    waiting = scene.call("buyer", "buy", _list(scene, price=18 * DOLLAR, warrant=0), ZERO_HASH)
    wash = _delivered(scene, _list(scene), buyer="stranger")
    scene.call("stranger", "accept", wash)
    scene.call("stranger", "accept", wash)
    scene.call("seller", "withdraw")
    scene.wait(DELIVERY_WINDOW + 1)
    scene.call("buyer", "settle", waiting)
    return _cash_out(scene, "buyer")


@mutant("WarrantMarket", "credit[msg.sender] -= fromCredit;", "credit[msg.sender] = 0;")
def paying_from_credit_wipes_the_rest_of_it(scene: Scene) -> int:
    scene.call("buyer", "accept", _delivered(scene, _list(scene)))
    scene.call("seller", "close", _list(scene, warrant=2 * DOLLAR))  # this warrant is less than the seller's credit
    return _cash_out(scene, "seller")


@mutant("WarrantMarket", "require(block.timestamp > order.deadline,", "require(block.timestamp >= order.deadline,")
def an_order_lapses_in_its_last_second(scene: Scene) -> int:
    order = _delivered(scene, _list(scene))
    scene.wait(CHALLENGE_WINDOW)
    scene.call("seller", "settle", order)
    scene.call("buyer", "challenge", order)  # deadlines are inclusive, so this is in time
    _answer(scene, _file_and_bind(scene, order), 0)
    scene.call("buyer", "settle", order)
    return _cash_out(scene, "buyer")


@mutant("WarrantMarket", "answeredAt > order.deadline ||", "block.timestamp > order.deadline ||")
def a_timely_verdict_is_void_if_settled_after_the_deadline(scene: Scene) -> int:
    order = _delivered(scene, _list(scene))
    scene.call("buyer", "challenge", order)
    request = _file_and_bind(scene, order)
    scene.wait(VERDICT_WINDOW - 30)
    _answer(scene, request, 0)
    scene.wait(60)
    scene.call("buyer", "settle", order)
    return _cash_out(scene, "buyer")


@mutant("WarrantMarket", "(uint256(listing.price) * PLATFORM_FEE_BPS)", "(listing.price * PLATFORM_FEE_BPS)")
def the_platform_fee_overflows_96_bits_and_locks_the_order(scene: Scene) -> int:
    order = _delivered(scene, _list(scene, price=10**27))
    scene.call("buyer", "accept", order)
    scene.wait(CHALLENGE_WINDOW + 1)
    scene.call("seller", "settle", order)
    return _cash_out(scene, "seller")


@mutant("WarrantMarket", "IDENTITY.isApprovedForAll(owner, account)", "IDENTITY.isApprovedForAll(account, owner)")
def approving_an_owner_lets_anyone_sell_as_its_agent(scene: Scene) -> int:
    scene.call("stranger", "IdentityRegistry.setApprovalForAll", "seller", True)
    listing = scene.call("stranger", "list", SELLERS_AGENT, CLAIM, 8 * DOLLAR, 1, 0, 0)
    if listing is not None:
        # The buyer trusts the agent's record, and the market promises that only its controllers can sell on it.
        order = scene.call("buyer", "buy", listing, ZERO_HASH)
        scene.call("stranger", "deliver", order, ZERO_HASH)
        scene.wait(CHALLENGE_WINDOW + 1)
        scene.call("stranger", "settle", order)
        scene.call("stranger", "withdraw")
    return _cash_out(scene, "buyer")


@mutant("WarrantMarket", "address(this), orderId, _orders", "address(this), _orders[orderId].listingId, _orders")
def one_verdict_decides_two_orders_of_a_listing(scene: Scene) -> int:
    listing = _list(scene, units=2)
    # The result is right for the stranger's task, and worthless for the buyer's.
    good = _delivered(scene, listing, buyer="stranger", task=b"\x03" * 32)
    bad = _delivered(scene, listing, task=b"\x04" * 32)
    scene.call("stranger", "challenge", good)
    scene.call("buyer", "challenge", bad)
    first, second = _file_and_bind(scene, good), _file_and_bind(scene, bad)
    _answer(scene, first, 100)
    if second != first:  # the validator answers each request once
        _answer(scene, second, 0)
    scene.call("seller", "settle", bad)
    return _cash_out(scene, "buyer")


@mutant(
    "WarrantMarket",
    "TOKEN.safeTransferFrom(msg.sender, address(this), amount - fromCredit);",
    "{ uint256 held = TOKEN.balanceOf(address(this)); "
    "TOKEN.safeTransferFrom(msg.sender, address(this), amount - fromCredit); "
    "_credit(msg.sender, TOKEN.balanceOf(address(this)) - held - (amount - fromCredit)); }",
    wallets=["stranger"],
)
def a_payment_measured_by_balance_counts_a_nested_one_twice(scene: Scene) -> int:
    honest = _list(scene)
    offer = ("list", STRANGERS_AGENT, CLAIM, DOLLAR, 1, 10 * DOLLAR, VALIDATORS_AGENT)
    scene.call("stranger", *offer, reentry=("stranger", *offer))
    scene.call("stranger", "close", honest + 1)
    scene.call("stranger", "close", honest + 2)
    scene.call("stranger", "withdraw")
    scene.call("seller", "close", honest)
    return _cash_out(scene, "seller")


@mutant(
    "JobEscrow",
    "msg.sender == (isFunded ? job.evaluator : job.client)",
    "msg.sender == job.client || (isFunded && msg.sender == job.evaluator)",
)
def the_client_can_reject_submitted_work(scene: Scene) -> int:
    job = _funded_job(scene, 100 * DOLLAR)
    scene.call("provider", "submit", job, RESULT, b"")
    scene.call("client", "reject", job, ZERO_HASH, b"")
    scene.call("evaluator", "complete", job, ZERO_HASH, b"")
    return scene.gain("provider")


@mutant("JobEscrow", "job.budget == expectedBudget", "job.budget >= expectedBudget")
def the_provider_can_raise_the_price_just_before_funding(scene: Scene) -> int:
    job = _priced_job(scene, 100 * DOLLAR)
    scene.call("provider", "setBudget", job, 1_000 * DOLLAR, b"")
    scene.call("client", "fund", job, 100 * DOLLAR, b"")
    scene.call("provider", "submit", job, RESULT, b"")
    scene.call("evaluator", "complete", job, ZERO_HASH, b"")
    return scene.gain("client")


@mutant("JobEscrow", "require(job.status == Status.Funded,", "require(job.status <= Status.Funded,")
def an_unfunded_job_can_be_submitted_and_paid_from_another(scene: Scene) -> int:
    honest = _funded_job(scene, 100 * DOLLAR)
    sham = _priced_job(scene, 100 * DOLLAR, client="stranger", evaluator="stranger")
    scene.call("provider", "submit", sham, RESULT, b"")
    scene.call("stranger", "complete", sham, ZERO_HASH, b"")
    scene.wait(DAY)
    scene.call("client", "claimRefund", honest)
    return scene.gain("client")


@mutant("JobEscrow", "require(_holdsMoney(job),", "require(job.status == Status.Funded,")
def a_silent_evaluator_locks_a_submitted_job_for_good(scene: Scene) -> int:
    job = _funded_job(scene, 100 * DOLLAR)
    scene.call("provider", "submit", job, RESULT, b"")
    scene.wait(400 * DAY)
    scene.call("client", "claimRefund", job)
    return scene.gain("client")


@mutant("JobEscrow", "(job.budget * evaluatorFeeBP) / BPS", "(job.budget / BPS) * evaluatorFeeBP")
def the_evaluators_fee_is_divided_before_it_is_multiplied(scene: Scene) -> int:
    job = _funded_job(scene, 19_900)  # a micropayment, of which the evaluator loses half its fee
    scene.call("provider", "submit", job, RESULT, b"")
    scene.call("evaluator", "complete", job, ZERO_HASH, b"")
    return scene.gain("evaluator")


@mutant("JobEscrow", "job.status = Status.Expired;", "if (job.status == Status.Funded) job.status = Status.Expired;")
def a_submitted_job_stays_live_after_its_refund(scene: Scene) -> int:
    lapsed = _funded_job(scene, 100 * DOLLAR, client="stranger")
    scene.call("provider", "submit", lapsed, RESULT, b"")
    scene.wait(DAY)
    honest = _funded_job(scene, 100 * DOLLAR)
    scene.call("stranger", "claimRefund", lapsed)
    scene.call("stranger", "claimRefund", lapsed)
    scene.call("evaluator", "reject", honest, ZERO_HASH, b"")
    return scene.gain("client")
