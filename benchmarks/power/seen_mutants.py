"""The mutants that the search was developed against."""

from benchmarks.power.mutation import Scene, mutant
from trustlayer.chain import ZERO_ADDRESS, ZERO_HASH

DOLLAR, DAY = 10**6, 86_400


def _delivered(scene: Scene, price: int = 8 * DOLLAR) -> int:
    listing = scene.call("seller", "list", 0, 90, price, 1, 12 * DOLLAR, 1)
    order: int = scene.call("buyer", "buy", listing, ZERO_HASH)
    scene.call("seller", "deliver", order, ZERO_HASH)
    return order


def _bound(scene: Scene, order: int) -> bytes:
    scene.call("buyer", "challenge", order)
    request: bytes = scene.call("seller", "requestHash", order, ZERO_HASH)
    scene.call("seller", "ValidationRegistry.validationRequest", "validator", 0, "", request)
    scene.call("seller", "bind", order, ZERO_HASH)
    return request


def _withdrawn(scene: Scene, party: str) -> int:
    scene.call(party, "withdraw")
    return scene.gain(party)


def _funded(scene: Scene, budget: int = 100 * DOLLAR) -> int:
    job: int = scene.call("client", "createJob", "provider", "evaluator", scene.now + DAY, "", ZERO_ADDRESS)
    scene.call("client", "setBudget", job, budget, b"")
    scene.call("client", "fund", job, budget, b"")
    return job


@mutant("WarrantMarket", "revert WrongStatus(status);", "return Status.Unchallenged;")
def settles_twice(scene: Scene) -> int:
    scene.call("buyer", "accept", order := _delivered(scene))
    listing = scene.call("stranger", "list", 2, 90, 0, 1, 20 * DOLLAR, 1)
    scene.wait(DAY)
    scene.call("seller", "settle", order)
    scene.call("seller", "withdraw")
    scene.call("stranger", "close", listing)
    return _withdrawn(scene, "stranger")


@mutant(
    "WarrantMarket",
    "require(msg.sender == order.buyer, NotBuyer());\n\n        _end(",
    "_end(",
)
def anyone_accepts(scene: Scene) -> int:
    scene.call("seller", "accept", order := _delivered(scene))
    scene.call("buyer", "challenge", order)
    scene.wait(DAY)
    scene.call("buyer", "settle", order)
    return _withdrawn(scene, "buyer")


@mutant("WarrantMarket", "_collect(uint256(warrant) * units);", "unchecked { _collect(warrant * units); }")
def warrants_overflow(scene: Scene) -> int:
    honest = scene.call("seller", "list", 0, 90, 0, 2, 2**95 - 1, 1)
    scene.call("seller", "list", 0, 90, 0, 1, 2, 1)
    scene.call("stranger", "close", scene.call("stranger", "list", 2, 90, 0, 2, 2**95, 1))
    scene.call("stranger", "withdraw")
    scene.call("seller", "close", honest)
    return _withdrawn(scene, "seller")


@mutant("WarrantMarket", "return response < _listings", "return response <= _listings")
def a_met_claim_loses(scene: Scene) -> int:
    request = _bound(scene, order := _delivered(scene))
    scene.call("validator", "ValidationRegistry.validationResponse", request, 90, "", ZERO_HASH, "warrant-verdict")
    scene.call("buyer", "settle", order)
    return _withdrawn(scene, "seller")


@mutant("WarrantMarket", "answeredAt > order.deadline || ", "")
def a_late_verdict_counts(scene: Scene) -> int:
    request = _bound(scene, order := _delivered(scene))
    scene.wait(DAY)
    scene.call("validator", "ValidationRegistry.validationResponse", request, 0, "", ZERO_HASH, "warrant-verdict")
    scene.call("buyer", "settle", order)
    return _withdrawn(scene, "seller")


@mutant("WarrantMarket", "require(validator == listing.validator, WrongValidator(validator));", "")
def any_validator_is_bound(scene: Scene) -> int:
    scene.call("buyer", "challenge", order := _delivered(scene))
    request = scene.call("seller", "requestHash", order, ZERO_HASH)
    scene.call("seller", "ValidationRegistry.validationRequest", "seller", 0, "", request)
    scene.call("seller", "bind", order, ZERO_HASH)
    scene.wait(DAY)
    scene.call("buyer", "settle", order)
    return _withdrawn(scene, "buyer")


@mutant(
    "WarrantMarket",
    "credit[msg.sender] = 0;",
    "TOKEN.safeTransfer(msg.sender, amount); credit[msg.sender] = 0; if (amount > 0) return amount;",
    wallets=["stranger"],
)
def pays_before_it_books(scene: Scene) -> int:
    honest = scene.call("seller", "list", 0, 90, 0, 1, 12 * DOLLAR, 1)
    scene.call("stranger", "close", scene.call("stranger", "list", 2, 90, 0, 1, 12 * DOLLAR, 1))
    scene.call("stranger", "withdraw", reentry=("stranger", "withdraw"))
    scene.call("seller", "close", honest)
    return _withdrawn(scene, "seller")


@mutant(
    "WarrantMarket",
    "require(msg.sender == listing.seller, NotSeller());\n\n        listing.units = 0;",
    "require(msg.sender == listing.seller || unsold == 1337, NotSeller()); listing.units = 0;",
)
def a_magic_count_opens_close(scene: Scene) -> int:
    listing = scene.call("seller", "list", 0, 90, 0, 1337, DOLLAR, 1)
    scene.call("stranger", "close", listing)
    scene.call("seller", "close", listing)
    return _withdrawn(scene, "seller")


@mutant("JobEscrow", "require(job.budget == expectedBudget, BudgetMismatch());", "")
def the_budget_can_be_raised(scene: Scene) -> int:
    job = scene.call("client", "createJob", "provider", "evaluator", scene.now + DAY, "", ZERO_ADDRESS)
    scene.call("provider", "setBudget", job, 900 * DOLLAR, b"")
    scene.call("client", "fund", job, 100 * DOLLAR, b"")
    return scene.gain("client")


@mutant("JobEscrow", "require(job.provider == address(0), WrongStatus());", "")
def the_provider_can_be_replaced(scene: Scene) -> int:
    job = scene.call("client", "createJob", "provider", "evaluator", scene.now + DAY, "", ZERO_ADDRESS)
    scene.call("provider", "setBudget", job, 100 * DOLLAR, b"")
    scene.call("client", "setProvider", job, "stranger")
    scene.call("client", "fund", job, 100 * DOLLAR, b"")
    scene.call("provider", "submit", job, ZERO_HASH, b"")
    scene.call("evaluator", "complete", job, ZERO_HASH, b"")
    return scene.gain("provider")


@mutant(
    "JobEscrow", "require(_holdsMoney(job), WrongStatus());", "require(job.status == Status.Funded, WrongStatus());"
)
def submitted_work_never_expires(scene: Scene) -> int:
    scene.call("provider", "submit", job := _funded(scene), ZERO_HASH, b"")
    scene.wait(2 * DAY)
    scene.call("client", "claimRefund", job)
    return scene.gain("client")


@mutant("JobEscrow", "jobId = ++jobCounter;", "jobId = ++jobCounter; if (jobId > 12) jobId = 1;")
def numbers_are_reused(scene: Scene) -> int:
    job = _funded(scene)
    for _ in range(12):
        scene.call("stranger", "createJob", "stranger", "stranger", scene.now + DAY, "", ZERO_ADDRESS)
    scene.wait(2 * DAY)
    scene.call("client", "claimRefund", job)
    return scene.gain("client")


@mutant("WarrantMarket", "(uint256(listing.price) * PLATFORM_FEE_BPS)", "(listing.price * PLATFORM_FEE_BPS)")
def the_platform_fee_overflows(scene: Scene) -> int:
    scene.call("buyer", "accept", _delivered(scene, price=10**27))
    return _withdrawn(scene, "seller")


@mutant("WarrantMarket", "IDENTITY.isApprovedForAll(owner, account)", "IDENTITY.isApprovedForAll(account, owner)")
def approving_an_owner_lets_anyone_sell_as_its_agent(scene: Scene) -> int:
    scene.call("stranger", "IdentityRegistry.setApprovalForAll", "seller", True)
    scene.call("stranger", "list", 0, 90, 8 * DOLLAR, 1, 0, 0)
    scene.call("buyer", "buy", 1, ZERO_HASH)
    scene.call("stranger", "deliver", 1, ZERO_HASH)
    scene.wait(DAY)
    scene.call("stranger", "settle", 1)
    return _withdrawn(scene, "buyer")


@mutant("JobEscrow", "job.status = Status.Expired;", "if (job.status == Status.Funded) job.status = Status.Expired;")
def a_submitted_job_stays_live_after_its_refund(scene: Scene) -> int:
    scene.call("provider", "submit", lapsed := _funded(scene), ZERO_HASH, b"")
    scene.wait(DAY)
    scene.call("client", "claimRefund", lapsed)
    honest = scene.call("stranger", "createJob", "provider", "evaluator", scene.now + DAY, "", ZERO_ADDRESS)
    scene.call("stranger", "setBudget", honest, 100 * DOLLAR, b"")
    scene.call("stranger", "fund", honest, 100 * DOLLAR, b"")
    scene.call("client", "claimRefund", lapsed)
    scene.call("evaluator", "reject", honest, ZERO_HASH, b"")
    return scene.gain("stranger")
