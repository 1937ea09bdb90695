// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

import {IERC20} from "@openzeppelin/contracts/token/ERC20/IERC20.sol";
import {SafeERC20} from "@openzeppelin/contracts/token/ERC20/utils/SafeERC20.sol";
import {ReentrancyGuard} from "@openzeppelin/contracts/utils/ReentrancyGuard.sol";

/// @title An ERC-8183 job escrow: a client locks a payment, a provider works, and an evaluator says who gets it
/// @dev It follows the ERC's prose, with the events and `getJob` of the contract printed there. It has no hooks, and
/// no `fund` without an expected budget, which would let a provider raise the price just before it.
contract JobEscrow is ReentrancyGuard {
    using SafeERC20 for IERC20;

    enum Status {
        Open,
        Funded,
        Submitted,
        Completed,
        Rejected,
        Expired
    }

    struct Job {
        uint256 id;
        address client;
        address provider;
        address evaluator;
        string description;
        uint256 budget;
        uint256 expiredAt;
        Status status;
        address hook;
    }

    /// @notice The furthest that a deadline can be, so that a slip cannot lock money for good.
    uint256 public constant MAX_DURATION = 365 days;
    uint256 private constant BPS = 10_000;

    // solhint-disable immutable-vars-naming
    IERC20 public immutable paymentToken;
    address public immutable platformTreasury;
    uint256 public immutable platformFeeBP;
    uint256 public immutable evaluatorFeeBP;
    // solhint-enable immutable-vars-naming

    uint256 public jobCounter;
    mapping(uint256 jobId => Job) private _jobs;

    event JobCreated(
        uint256 indexed jobId,
        address indexed client,
        address indexed provider,
        address evaluator,
        uint256 expiredAt,
        address hook
    );
    event ProviderSet(uint256 indexed jobId, address indexed provider);
    event BudgetSet(uint256 indexed jobId, uint256 amount);
    event JobFunded(uint256 indexed jobId, address indexed client, uint256 amount);
    event JobSubmitted(uint256 indexed jobId, address indexed provider, bytes32 deliverable);
    event JobCompleted(uint256 indexed jobId, address indexed evaluator, bytes32 reason);
    event JobRejected(uint256 indexed jobId, address indexed rejector, bytes32 reason);
    event JobExpired(uint256 indexed jobId);
    event PaymentReleased(uint256 indexed jobId, address indexed provider, uint256 amount);
    event Refunded(uint256 indexed jobId, address indexed client, uint256 amount);
    event EvaluatorFeePaid(uint256 indexed jobId, address indexed evaluator, uint256 amount);

    error InvalidJob();
    error WrongStatus();
    error Unauthorized();
    error ZeroAddress();
    error ExpiryTooShort();
    error ExpiryTooLong();
    error PastExpiry();
    error NotExpired();
    error ZeroBudget();
    error BudgetMismatch();
    error ProviderNotSet();
    error FeesTooHigh();
    error HookNotWhitelisted();

    constructor(IERC20 token, address treasury, uint256 platformFee, uint256 evaluatorFee) {
        require(treasury != address(0), ZeroAddress());
        require(platformFee + evaluatorFee <= BPS, FeesTooHigh());
        paymentToken = token;
        platformTreasury = treasury;
        platformFeeBP = platformFee;
        evaluatorFeeBP = evaluatorFee;
    }

    /// @notice Opens a job whose client is the caller. `provider` may be zero for now. Ids start at 1.
    function createJob(address provider, address evaluator, uint256 expiredAt, string calldata description, address hook)
        external
        returns (uint256 jobId)
    {
        require(evaluator != address(0), ZeroAddress());
        require(expiredAt > block.timestamp, ExpiryTooShort());
        require(expiredAt <= block.timestamp + MAX_DURATION, ExpiryTooLong());
        require(hook == address(0), HookNotWhitelisted());

        jobId = ++jobCounter;
        _jobs[jobId] = Job(jobId, msg.sender, provider, evaluator, description, 0, expiredAt, Status.Open, hook);

        emit JobCreated(jobId, msg.sender, provider, evaluator, expiredAt, hook);
    }

    /// @notice The same as the shorter form, since only hooks read the last argument.
    function setProvider(uint256 jobId, address provider, bytes calldata) external {
        setProvider(jobId, provider);
    }

    /// @notice Names the provider of an open job that has none. The client only.
    function setProvider(uint256 jobId, address provider) public {
        Job storage job = _job(jobId);
        require(job.status == Status.Open, WrongStatus());
        require(msg.sender == job.client, Unauthorized());
        require(job.provider == address(0), WrongStatus());
        require(provider != address(0), ZeroAddress());

        job.provider = provider;

        emit ProviderSet(jobId, provider);
    }

    /// @notice Proposes the price of an open job. The client or the provider.
    function setBudget(uint256 jobId, uint256 amount, bytes calldata) external {
        Job storage job = _job(jobId);
        require(job.status == Status.Open, WrongStatus());
        require(msg.sender == job.client || msg.sender == job.provider, Unauthorized());

        job.budget = amount;

        emit BudgetSet(jobId, amount);
    }

    /// @notice Locks the budget, if it is still the one expected and the deadline has not come. The client only.
    function fund(uint256 jobId, uint256 expectedBudget, bytes calldata) external nonReentrant {
        Job storage job = _job(jobId);
        require(job.status == Status.Open, WrongStatus());
        require(msg.sender == job.client, Unauthorized());
        require(job.provider != address(0), ProviderNotSet());
        require(job.budget > 0, ZeroBudget());
        require(job.budget == expectedBudget, BudgetMismatch());
        require(block.timestamp < job.expiredAt, PastExpiry());

        job.status = Status.Funded;

        emit JobFunded(jobId, msg.sender, job.budget);

        paymentToken.safeTransferFrom(msg.sender, address(this), job.budget);
    }

    /// @notice Commits to the work of a funded job, before its deadline. The provider only.
    function submit(uint256 jobId, bytes32 deliverable, bytes calldata) external {
        Job storage job = _job(jobId);
        require(job.status == Status.Funded, WrongStatus());
        require(msg.sender == job.provider, Unauthorized());
        require(block.timestamp < job.expiredAt, PastExpiry());

        job.status = Status.Submitted;

        emit JobSubmitted(jobId, msg.sender, deliverable);
    }

    /// @notice Pays the provider for submitted work, less two fees that are each rounded down. The evaluator only.
    function complete(uint256 jobId, bytes32 reason, bytes calldata) external nonReentrant {
        Job storage job = _job(jobId);
        require(job.status == Status.Submitted, WrongStatus());
        require(msg.sender == job.evaluator, Unauthorized());

        job.status = Status.Completed;
        uint256 toPlatform = (job.budget * platformFeeBP) / BPS;
        uint256 toEvaluator = (job.budget * evaluatorFeeBP) / BPS;
        uint256 toProvider = job.budget - toPlatform - toEvaluator;

        if (toEvaluator > 0) emit EvaluatorFeePaid(jobId, msg.sender, toEvaluator);
        emit JobCompleted(jobId, msg.sender, reason);
        emit PaymentReleased(jobId, job.provider, toProvider);

        _pay(platformTreasury, toPlatform);
        _pay(job.evaluator, toEvaluator);
        _pay(job.provider, toProvider);
    }

    /// @notice Ends a job. The client may while it is open; afterwards the evaluator may, and the client is refunded.
    function reject(uint256 jobId, bytes32 reason, bytes calldata) external nonReentrant {
        Job storage job = _job(jobId);
        bool isFunded = _holdsMoney(job);
        require(isFunded || job.status == Status.Open, WrongStatus());
        require(msg.sender == (isFunded ? job.evaluator : job.client), Unauthorized());

        job.status = Status.Rejected;
        if (isFunded) _refund(job);

        emit JobRejected(jobId, msg.sender, reason);
    }

    /// @notice Refunds the client of a funded or submitted job, from its deadline on. Open to all.
    function claimRefund(uint256 jobId) external nonReentrant {
        Job storage job = _job(jobId);
        require(_holdsMoney(job), WrongStatus());
        require(block.timestamp >= job.expiredAt, NotExpired());

        job.status = Status.Expired;
        _refund(job);

        emit JobExpired(jobId);
    }

    /// @notice All zeros for an unknown job.
    function getJob(uint256 jobId) external view returns (Job memory) {
        return _jobs[jobId];
    }

    function _refund(Job storage job) private {
        emit Refunded(job.id, job.client, job.budget);
        _pay(job.client, job.budget);
    }

    function _pay(address to, uint256 amount) private {
        if (amount > 0) paymentToken.safeTransfer(to, amount);
    }

    function _job(uint256 jobId) private view returns (Job storage job) {
        job = _jobs[jobId];
        require(job.id != 0, InvalidJob());
    }

    function _holdsMoney(Job storage job) private view returns (bool) {
        return job.status == Status.Funded || job.status == Status.Submitted;
    }
}
