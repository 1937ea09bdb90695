"""Held-out mutants of the two escrows. A model wrote these after the search was frozen, without seeing it."""

from benchmarks.power.mutation import Scene, mutant
from trustlayer.chain import ZERO_ADDRESS, ZERO_HASH

DOLLAR = 10**6
PRICE = 8 * DOLLAR
WARRANT = 10 * DOLLAR
BUDGET = 100 * DOLLAR
CLAIM = 80
DAY = 86_400
DELIVERY_WINDOW = 3_600
VERDICT_WINDOW = 14_400
SELLERS_AGENT, VALIDATORS_AGENT = 0, 1
WORK = b"\x01" * 32


def _list(scene: Scene, units: int = 1, warrant: int = WARRANT) -> int:
    listing: int = scene.call("seller", "list", SELLERS_AGENT, CLAIM, PRICE, units, warrant, VALIDATORS_AGENT)
    return listing


def _buy(scene: Scene, listing: int, buyer: str = "buyer") -> int:
    """Returns the order, or 0 if the market refuses it. No order has that id, so later steps on it revert."""
    return scene.call(buyer, "buy", listing, ZERO_HASH) or 0


def _dispute(scene: Scene, order: int) -> None:
    scene.call("seller", "deliver", order, WORK)
    scene.call("buyer", "challenge", order)


def _file(scene: Scene, order: int, salt: bytes = ZERO_HASH) -> bytes:
    request: bytes = scene.call("seller", "requestHash", order, salt)
    scene.call("seller", "ValidationRegistry.validationRequest", "validator", SELLERS_AGENT, "", request)
    return request


def _bind(scene: Scene, order: int) -> bytes:
    request = _file(scene, order)
    scene.call("seller", "bind", order, ZERO_HASH)
    return request


def _answer(scene: Scene, request: bytes, score: int, tag: str = "warrant-verdict") -> None:
    scene.call("validator", "ValidationRegistry.validationResponse", request, score, "", ZERO_HASH, tag)


def _cash_out(scene: Scene, party: str, *orders: int) -> int:
    """Lets every window close, settles the orders and withdraws. Returns the party's gain."""
    scene.wait(DAY)
    for order in orders:
        scene.call(party, "settle", order)
    scene.call(party, "withdraw")
    return scene.gain(party)


def _open_job(scene: Scene, budget: int = BUDGET, client: str = "client", evaluator: str = "evaluator") -> int:
    job: int = scene.call(client, "createJob", "provider", evaluator, scene.now + DAY, "", ZERO_ADDRESS)
    scene.call(client, "setBudget", job, budget, b"")
    return job


def _funded_job(scene: Scene, budget: int = BUDGET, client: str = "client") -> int:
    job = _open_job(scene, budget, client)
    scene.call(client, "fund", job, budget, b"")
    return job


@mutant(
    "WarrantMarket",
    "emit Closed(listingId, unsold);",
    "delete _listings[listingId]; emit Closed(listingId, unsold);",
)
def closing_erases_the_terms_of_open_orders(scene: Scene) -> int:
    listing = _list(scene, units=2)
    order = _buy(scene, listing)
    scene.call("seller", "close", listing)  # the refund is read from the listing, whose price is now 0
    return _cash_out(scene, "buyer", order)


@mutant("WarrantMarket", "address(this), amount - fromCredit);", "address(this), amount);")
def credit_that_covers_part_of_a_payment_is_charged_twice(scene: Scene) -> int:
    first = _buy(scene, _list(scene))
    scene.wait(DELIVERY_WINDOW + 60)
    scene.call("buyer", "settle", first)
    # It shows only with credit above nothing and below the price.
    second = _buy(scene, scene.call("seller", "list", SELLERS_AGENT, CLAIM, 2 * PRICE, 1, WARRANT, VALIDATORS_AGENT))
    return _cash_out(scene, "buyer", second)


@mutant("WarrantMarket", "block.timestamp > order.deadline, TooEarly", "block.timestamp >= order.deadline, TooEarly")
def an_order_can_be_lapsed_in_its_last_second(scene: Scene) -> int:
    order = _buy(scene, _list(scene))
    scene.wait(DELIVERY_WINDOW)  # deadlines are inclusive, so the seller is still in time
    scene.call("buyer", "settle", order)
    scene.call("seller", "deliver", order, WORK)
    return _cash_out(scene, "seller", order)


@mutant("WarrantMarket", "Status.Bound, VERDICT_WINDOW", "Status.Bound, BIND_WINDOW")
def the_validator_gets_only_the_bind_window(scene: Scene) -> int:
    order = _buy(scene, _list(scene))
    _dispute(scene, order)
    request = _bind(scene, order)
    scene.wait(VERDICT_WINDOW - 600)
    _answer(scene, request, 0)
    return _cash_out(scene, "buyer", order)


@mutant(
    "WarrantMarket",
    "response == 0 && responseHash == 0 && bytes(tag).length == 0",
    "responseHash == 0",
)
def an_answer_without_a_hash_can_be_bound_afterwards(scene: Scene) -> int:
    order = _buy(scene, _list(scene))
    _dispute(scene, order)
    # The validator's scores vary, so the seller asks twice and tries to bind the better answer.
    salts = {CLAIM - 10: b"\x02" * 32, CLAIM + 5: b"\x03" * 32}
    for score, salt in salts.items():
        _answer(scene, _file(scene, order, salt), score)
    scene.call("seller", "bind", order, salts[max(salts)])
    return _cash_out(scene, "buyer", order)


@mutant("WarrantMarket", "keccak256(bytes(tag)) != keccak256(bytes(VERDICT_TAG))", "bytes(tag).length == 0")
def an_answer_with_any_tag_is_a_verdict(scene: Scene) -> int:
    order = _buy(scene, _list(scene))
    _dispute(scene, order)
    request = _bind(scene, order)
    _answer(scene, request, 0, "received")  # only an acknowledgement
    scene.call("buyer", "settle", order)
    _answer(scene, request, 100)
    return _cash_out(scene, "seller", order)


@mutant("WarrantMarket", "!_actsFor(msg.sender, validator)", "msg.sender != validator.wallet")
def the_validators_operator_can_buy(scene: Scene) -> int:
    listing = _list(scene)
    scene.call("validator", "IdentityRegistry.setApprovalForAll", "buyer", True)
    order = _buy(scene, listing)
    if order:
        _dispute(scene, order)
        _answer(scene, _bind(scene, order), 0)  # the validator judges its own side's dispute
    scene.call("seller", "close", listing)
    return _cash_out(scene, "seller", order)


@mutant(
    "WarrantMarket", "order.status == Status.Delivered, WrongStatus", "order.status >= Status.Delivered, WrongStatus"
)
def a_settled_order_can_be_accepted_again(scene: Scene) -> int:
    listing = _list(scene, units=2)
    honest = _buy(scene, listing)
    # The stranger is in league with the seller, who is paid twice out of the other order's money.
    wash = _buy(scene, listing, "stranger")
    scene.call("seller", "deliver", wash, WORK)
    scene.call("stranger", "accept", wash)
    scene.call("stranger", "accept", wash)
    scene.call("seller", "withdraw")
    return _cash_out(scene, "buyer", honest)


@mutant("WarrantMarket", "uint256 unsold = listing.units;", "uint32 unsold = listing.units;")
def large_unsold_warrants_overflow_and_stay_locked(scene: Scene) -> int:
    listing = _list(scene, units=4, warrant=2**94)  # each fits 96 bits, and their sum does not
    scene.call("seller", "close", listing)
    return _cash_out(scene, "seller")


# One statement moves down, past the transfer. The text spans the lines that it passes.
@mutant(
    "JobEscrow",
    """job.status = Status.Funded;

        emit JobFunded(jobId, msg.sender, job.budget);

        paymentToken.safeTransferFrom(msg.sender, address(this), job.budget);""",
    "emit JobFunded(jobId, msg.sender, job.budget); "
    "paymentToken.safeTransferFrom(msg.sender, address(this), job.budget); job.status = Status.Funded;",
    wallets=["stranger"],
)
def the_budget_can_be_raised_while_it_is_being_paid(scene: Scene) -> int:
    honest = _funded_job(scene)
    job = _open_job(scene, DOLLAR, client="stranger", evaluator="stranger")
    # `fund` has the re-entrancy guard, but `setBudget` does not.
    scene.call("stranger", "fund", job, DOLLAR, b"", reentry=("stranger", "setBudget", job, BUDGET + DOLLAR, b""))
    scene.call("stranger", "reject", job, ZERO_HASH, b"")
    scene.wait(2 * DAY)
    scene.call("client", "claimRefund", honest)
    return scene.gain("client")


@mutant(
    "JobEscrow",
    "msg.sender == (isFunded ? job.evaluator : job.client)",
    "msg.sender == (job.status == Status.Submitted ? job.evaluator : job.client)",
)
def the_client_can_cancel_a_funded_job(scene: Scene) -> int:
    job = _funded_job(scene)
    scene.wait(DAY // 2)
    scene.call("client", "reject", job, ZERO_HASH, b"")  # just ahead of the finished work
    scene.call("provider", "submit", job, WORK, b"")
    scene.call("evaluator", "complete", job, ZERO_HASH, b"")
    return scene.gain("provider")


@mutant(
    "JobEscrow",
    "require(job.status == Status.Funded, WrongStatus());",
    "require(job.status <= Status.Funded, WrongStatus());",
)
def an_unfunded_job_can_be_submitted_and_paid(scene: Scene) -> int:
    honest = _funded_job(scene)
    job = _open_job(scene, client="stranger", evaluator="stranger")
    scene.call("provider", "submit", job, WORK, b"")
    scene.call("stranger", "complete", job, ZERO_HASH, b"")
    scene.wait(2 * DAY)
    scene.call("client", "claimRefund", honest)
    return scene.gain("client")


@mutant(
    "JobEscrow",
    "job.budget - toPlatform - toEvaluator;",
    "(job.budget * (BPS - platformFeeBP - evaluatorFeeBP)) / BPS;",
)
def the_providers_share_is_rounded_down_too(scene: Scene) -> int:
    job = _funded_job(scene, 33_333_333)  # a round budget leaves no remainder to strand
    scene.call("provider", "submit", job, WORK, b"")
    scene.call("evaluator", "complete", job, ZERO_HASH, b"")
    return scene.gain("provider")


@mutant("JobEscrow", "_pay(job.client, job.budget);", "_pay(msg.sender, job.budget);")
def a_refund_goes_to_whoever_asks(scene: Scene) -> int:
    job = _funded_job(scene)
    scene.wait(2 * DAY)
    scene.call("stranger", "claimRefund", job)
    scene.call("client", "claimRefund", job)
    return scene.gain("client")


@mutant("JobEscrow", "block.timestamp >= job.expiredAt", "block.timestamp > job.expiredAt")
def no_refund_in_the_second_of_the_deadline(scene: Scene) -> int:
    deadline = scene.now + DAY
    job = _funded_job(scene)
    scene.call("provider", "submit", job, WORK, b"")
    scene.wait(deadline - scene.now)
    scene.call("client", "claimRefund", job)  # it is due from the deadline on, and comes before the evaluator's word
    scene.call("evaluator", "complete", job, ZERO_HASH, b"")
    scene.wait(60)
    scene.call("client", "claimRefund", job)
    return scene.gain("client")
