// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

import {Handler, Invariants} from "./Harness.sol";

/// @notice examples/job_escrow.py, said again for forge.
contract JobHandler is Handler {
    enum Status {
        None,
        Open,
        Funded,
        Submitted,
        Ended
    }

    struct Job {
        address client;
        address provider;
        address evaluator;
        uint256 deadline;
        uint256 budget;
        Status status;
    }

    mapping(uint256 => Job) private jobs;
    uint256 private count;

    constructor() {
        escrow = deploy("AUDITED", abi.encode(token, parties[3], 200, 100));
        approveAll();
    }

    function createJob(uint256 seed, uint32 duration) external timed {
        address client = mostly(parties[0], seed);
        address provider = (seed >> 8) % 4 == 0 ? address(0) : mostly(parties[1], seed >> 16);
        address evaluator = mostly(parties[2], seed >> 24);
        uint256 deadline = clock + often(1 days, duration, seed);
        bytes memory data = abi.encodeWithSignature(
            "createJob(address,address,uint256,string,address)", provider, evaluator, deadline, "", address(0)
        );
        if (!step(client, data, deadline > clock, false)) return;
        jobs[++count] = Job(client, provider, evaluator, deadline, 0, Status.Open);
        deadlines.push(deadline);
    }

    function setProvider(uint256 seed) external timed {
        (uint256 id, Job storage job) = pick(seed);
        (address sender, address provider) = (mostly(job.client, seed >> 8), mostly(parties[1], seed >> 16));
        bytes memory data = (seed >> 24) % 2 == 0
            ? abi.encodeWithSignature("setProvider(uint256,address)", id, provider)
            : abi.encodeWithSignature("setProvider(uint256,address,bytes)", id, provider, "");
        bool isAllowed = job.status == Status.Open && sender == job.client && job.provider == address(0);
        if (step(sender, data, isAllowed, false)) job.provider = provider;
    }

    function setBudget(uint256 seed, uint128 drawn) external timed {
        (uint256 id, Job storage job) = pick(seed);
        (address sender, uint256 amount) = (mostly(job.client, seed >> 8), often(100e6, drawn, seed));
        bool isAllowed = job.status == Status.Open && (sender == job.client || sender == job.provider);
        bytes memory data = abi.encodeWithSignature("setBudget(uint256,uint256,bytes)", id, amount, "");
        if (step(sender, data, isAllowed, false)) job.budget = amount;
    }

    function fund(uint256 seed, uint128 drawn) external timed {
        (uint256 id, Job storage job) = pick(seed);
        (address sender, uint256 expected) = (mostly(job.client, seed >> 8), (seed >> 16) % 4 == 0 ? drawn : job.budget);
        bool isAllowed = job.status == Status.Open && sender == job.client && job.provider != address(0)
            && job.budget == expected && expected > 0 && clock < job.deadline;
        if (!step(sender, abi.encodeWithSignature("fund(uint256,uint256,bytes)", id, expected, ""), isAllowed, false)) return;
        job.status = Status.Funded;
        owed[sender] -= int256(job.budget);
    }

    function submit(uint256 seed) external timed {
        (uint256 id, Job storage job) = pick(seed);
        address sender = mostly(job.provider, seed >> 8);
        bool isAllowed = job.status == Status.Funded && sender == job.provider && clock < job.deadline;
        if (step(sender, named("submit(uint256,bytes32,bytes)", id), isAllowed, true)) job.status = Status.Submitted;
    }

    function complete(uint256 seed) external timed {
        (uint256 id, Job storage job) = pick(seed);
        address sender = mostly(job.evaluator, seed >> 8);
        bool isAllowed = job.status == Status.Submitted && sender == job.evaluator;
        if (!step(sender, named("complete(uint256,bytes32,bytes)", id), isAllowed, true)) return;
        job.status = Status.Ended;
        (uint256 toPlatform, uint256 toEvaluator) = (job.budget * 200 / 10_000, job.budget * 100 / 10_000);
        owed[parties[3]] += int256(toPlatform);
        owed[job.evaluator] += int256(toEvaluator);
        owed[job.provider] += int256(job.budget - toPlatform - toEvaluator);
    }

    function reject(uint256 seed) external timed {
        (uint256 id, Job storage job) = pick(seed);
        address usual = job.status == Status.Open ? job.client : job.evaluator;
        address sender = mostly(usual, seed >> 8);
        bool isAllowed = (job.status == Status.Open || isFunded(job)) && sender == usual;
        if (step(sender, named("reject(uint256,bytes32,bytes)", id), isAllowed, true)) end(job);
    }

    function claimRefund(uint256 seed) external timed {
        (uint256 id,) = pick(seed);
        refund(id, mostly(address(0), seed >> 8));
    }

    function windDown() internal override {
        for (uint256 id = 1; id <= count; ++id) {
            refund(id, parties[4]);
        }
    }

    function refund(uint256 id, address sender) private {
        Job storage job = jobs[id];
        bool isAllowed = isFunded(job) && clock >= job.deadline;
        if (step(sender, abi.encodeWithSignature("claimRefund(uint256)", id), isAllowed, true)) end(job);
    }

    function end(Job storage job) private {
        if (isFunded(job)) owed[job.client] += int256(job.budget);
        job.status = Status.Ended;
    }

    function pick(uint256 seed) private view returns (uint256 id, Job storage job) {
        id = recent(seed, count);
        job = jobs[id];
    }

    function isFunded(Job storage job) private view returns (bool) {
        return job.status == Status.Funded || job.status == Status.Submitted;
    }

    function named(string memory signature, uint256 id) private pure returns (bytes memory) {
        return abi.encodeWithSignature(signature, id, bytes32(0), "");
    }
}

contract JobEscrowTest is Invariants {
    function setUp() external {
        handler = new JobHandler();
    }
}
