// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

import {Handler, Invariants} from "./Harness.sol";

interface Identity {
    function register() external returns (uint256);
    function ownerOf(uint256) external view returns (address);
    function getAgentWallet(uint256) external view returns (address);
    function isAuthorizedOrOwner(address, uint256) external view returns (bool);
}

/// @notice simulations/audit/contracts/warrants.py, said again for forge.
contract WarrantHandler is Handler {
    enum Status {
        None,
        Bought,
        Delivered,
        Challenged,
        Bound,
        Undelivered,
        Accepted,
        Unbound,
        Upheld,
        Dismissed,
        Unresolved
    }

    struct Listing {
        address seller;
        uint256 agent;
        uint8 claim;
        uint96 price;
        uint32 units;
        uint96 warrant;
        uint256 validatorId;
        address validator;
    }

    struct Order {
        address buyer;
        uint256 listing;
        Status status;
        uint256 deadline;
        bytes32 request;
    }

    struct Request {
        address validator;
        uint256 agent;
        uint8 response;
        bool isVerdict;
        bool isAnswered;
        uint256 time;
    }

    int256 private constant FEE = 1e6;

    Identity private identity;
    address private validation;
    mapping(uint256 => Listing) private listings;
    mapping(uint256 => Order) private orders;
    mapping(bytes32 => Request) private requests;
    uint256 private listingCount;
    uint256 private orderCount;

    constructor() {
        identity = Identity(deploy("IDENTITY", ""));
        validation = deploy("VALIDATION", abi.encode(identity));
        bytes memory terms = abi.encode(FEE, 250, parties[3], 3_600, 7_200, 10_800, 14_400);
        escrow = deploy("AUDITED", bytes.concat(abi.encode(token, identity, validation), terms));
        approveAll();
        for (uint256 i = 0; i < 3; ++i) {
            VM.prank(parties[2 * i]);
            identity.register();
        }
    }

    function list(uint256 seed, uint8 claim, uint96 price, uint32 units, uint96 warrant) external timed {
        Listing memory one;
        one.agent = seed % 4 == 0 ? (seed >> 2) % 3 : 0;
        one.seller = mostly(identity.ownerOf(one.agent), seed >> 8);
        one.claim = uint8(often(90, claim % 102, seed));
        one.price = uint96(often(8e6, price, seed));
        one.units = uint32(often(3, units, seed));
        one.warrant = uint96(often(12e6, warrant, seed));
        one.validatorId = (seed >> 16) % 4 == 0 ? (seed >> 18) % 3 : 1;
        one.validator = identity.getAgentWallet(one.validatorId);
        bytes memory data = abi.encodeWithSignature(
            "list(uint256,uint8,uint96,uint32,uint96,uint256)",
            one.agent, one.claim, one.price, one.units, one.warrant, one.validatorId
        );
        if (!step(one.seller, data, one.claim <= 100 && isSound(one), false)) return;
        listings[++listingCount] = one;
        owed[one.seller] -= int256(uint256(one.warrant) * one.units);
    }

    function close(uint256 seed) external timed {
        uint256 id = recent(seed, listingCount);
        if ((seed >> 16) % 3 == 0) closeAs(id, mostly(listings[id].seller, seed >> 8)); // seldom, or little is sold
    }

    function buy(uint256 seed) external timed {
        uint256 id = recent(seed, listingCount);
        (Listing storage one, address buyer) = (listings[id], mostly(parties[1], seed >> 8));
        bool isAllowed = one.units > 0 && isSound(one) && !(one.warrant > 0 && actsFor(buyer, one.validatorId));
        if (!step(buyer, abi.encodeWithSignature("buy(uint256,bytes32)", id, 0), isAllowed, false)) return;
        --one.units;
        orders[++orderCount] = Order(buyer, id, Status.None, 0, 0);
        advance(orders[orderCount], Status.Bought, 3_600);
        owed[buyer] -= int256(uint256(one.price));
    }

    function deliver(uint256 seed) external timed {
        (uint256 id, Order storage order, Listing storage one) = pick(seed);
        address sender = mostly(one.seller, seed >> 8);
        bool isAllowed = inTime(order, Status.Bought) && sender == one.seller;
        if (step(sender, abi.encodeWithSignature("deliver(uint256,bytes32)", id, 7), isAllowed, true)) {
            advance(order, Status.Delivered, 7_200);
        }
    }

    function accept(uint256 seed) external timed {
        (uint256 id, Order storage order,) = pick(seed);
        address sender = mostly(order.buyer, seed >> 8);
        bool isAllowed = order.status == Status.Delivered && sender == order.buyer;
        if (step(sender, abi.encodeWithSignature("accept(uint256)", id), isAllowed, true)) end(order, Status.Accepted);
    }

    function challenge(uint256 seed) external timed {
        (uint256 id, Order storage order, Listing storage one) = pick(seed);
        address sender = mostly(order.buyer, seed >> 8);
        bool isAllowed = inTime(order, Status.Delivered) && sender == order.buyer && one.warrant > 0;
        if (!step(sender, abi.encodeWithSignature("challenge(uint256)", id), isAllowed, true)) return;
        advance(order, Status.Challenged, 10_800);
        owed[sender] -= FEE;
    }

    /// @dev Files the request first, and now and then has it answered before it is bound.
    function bind(uint256 seed) external timed {
        (uint256 id, Order storage order, Listing storage one) = pick(seed);
        uint256 salt = (seed >> 40) % 4;
        bytes32 hash = keccak256(abi.encode(block.chainid, escrow, id, 7, salt));
        file(hash, mostly(one.validator, seed >> 16), (seed >> 24) % 8 == 0 ? (seed >> 28) % 3 : one.agent);
        if ((seed >> 32) % 8 == 0) respond(hash, uint8(seed >> 48) % 101, (seed >> 56) % 2 == 0);
        (Request storage request, address sender) = (requests[hash], mostly(one.seller, seed >> 8));
        bool isAllowed = inTime(order, Status.Challenged) && sender == one.seller && request.validator == one.validator
            && request.agent == one.agent && !request.isAnswered;
        if (!step(sender, abi.encodeWithSignature("bind(uint256,bytes32)", id, salt), isAllowed, true)) return;
        order.request = hash;
        advance(order, Status.Bound, 14_400);
    }

    function answer(uint256 seed) external timed {
        (, Order storage order, Listing storage one) = pick(seed);
        uint256 near = one.claim + (seed >> 8) % 3;
        respond(order.request, uint8(often(near == 0 ? 0 : near - 1, seed >> 16, seed) % 101), (seed >> 24) % 4 != 0);
    }

    function settle(uint256 seed) external timed {
        settleAs(recent(seed, orderCount), mostly(address(0), seed >> 8));
    }

    function withdraw(uint256 seed) external timed {
        step(mostly(address(0), seed), abi.encodeWithSignature("withdraw()"), true, false);
    }

    /// @dev Changes who stands behind an agent, but seldom, as it stops most trade.
    function tie(uint256 seed) external timed {
        (uint256 agent, address other, uint256 way) = ((seed >> 8) % 3, mostly(address(0), seed >> 16), seed % 16);
        address owner = identity.ownerOf(agent);
        if (way > 3) return;
        VM.prank(owner);
        (bool success,) = address(identity).call(
            way == 0 ? abi.encodeWithSignature("transferFrom(address,address,uint256)", owner, other, agent)
                : way == 1 ? abi.encodeWithSignature("approve(address,uint256)", other, agent)
                : way == 2 ? abi.encodeWithSignature("setApprovalForAll(address,bool)", other, true)
                : abi.encodeWithSignature("unsetAgentWallet(uint256)", agent)
        );
        success;
    }

    function windDown() internal override {
        for (uint256 id = 1; id <= listingCount; ++id) {
            closeAs(id, listings[id].seller);
        }
        for (uint256 id = 1; id <= orderCount; ++id) {
            settleAs(id, parties[4]);
        }
    }

    function withdrawAll() internal override {
        for (uint256 i = 0; i < parties.length; ++i) {
            step(parties[i], abi.encodeWithSignature("withdraw()"), true, false);
        }
    }

    function closeAs(uint256 id, address sender) private {
        Listing storage one = listings[id];
        if (!step(sender, abi.encodeWithSignature("close(uint256)", id), sender == one.seller, one.units > 0)) return;
        owed[sender] += int256(uint256(one.warrant) * one.units);
        one.units = 0;
    }

    function settleAs(uint256 id, address sender) private {
        (Order storage order, Request storage request) = (orders[id], requests[orders[id].request]);
        Status ending;
        if (order.status == Status.Bound && request.isVerdict && request.time <= order.deadline) {
            ending = request.response < listings[order.listing].claim ? Status.Upheld : Status.Dismissed;
        } else if (order.status != Status.None && order.status <= Status.Bound && clock > order.deadline) {
            ending = [Status.Undelivered, Status.Accepted, Status.Unbound, Status.Unresolved][uint8(order.status) - 1];
        }
        if (step(sender, abi.encodeWithSignature("settle(uint256)", id), ending != Status.None, true)) end(order, ending);
    }

    function end(Order storage order, Status ending) private {
        Listing storage one = listings[order.listing];
        int256 price = int256(uint256(one.price));
        order.status = ending;
        if (ending == Status.Undelivered) {
            owed[order.buyer] += price;
        } else {
            owed[parties[3]] += price * 250 / 10_000;
            owed[one.seller] += price - price * 250 / 10_000;
        }
        owed[ending == Status.Unbound || ending == Status.Upheld ? order.buyer : one.seller] += int256(uint256(one.warrant));
        if (ending == Status.Upheld || ending == Status.Dismissed) owed[one.validator] += FEE;
        if (ending == Status.Unbound || ending == Status.Unresolved) owed[order.buyer] += FEE;
    }

    function file(bytes32 hash, address validator, uint256 agent) private {
        VM.prank(identity.ownerOf(agent));
        (bool success,) = validation.call(
            abi.encodeWithSignature("validationRequest(address,uint256,string,bytes32)", validator, agent, "", hash)
        );
        if (success) (requests[hash].validator, requests[hash].agent) = (validator, agent);
    }

    function respond(bytes32 hash, uint8 response, bool isVerdict) private {
        Request storage request = requests[hash];
        string memory signature = "validationResponse(bytes32,uint8,string,bytes32,string)";
        VM.prank(request.validator);
        (bool success,) =
            validation.call(abi.encodeWithSignature(signature, hash, response, "", 0, isVerdict ? "warrant-verdict" : ""));
        if (!success) return;
        (request.response, request.isVerdict, request.time) = (response, isVerdict, clock);
        request.isAnswered = response > 0 || isVerdict;
    }

    function advance(Order storage order, Status status, uint256 window) private {
        (order.status, order.deadline) = (status, clock + window);
        deadlines.push(order.deadline);
    }

    function pick(uint256 seed) private view returns (uint256 id, Order storage order, Listing storage one) {
        id = recent(seed, orderCount);
        order = orders[id];
        one = listings[order.listing];
    }

    function inTime(Order storage order, Status status) private view returns (bool) {
        return order.status == status && clock <= order.deadline;
    }

    function isSound(Listing memory one) private view returns (bool) {
        if (!identity.isAuthorizedOrOwner(one.seller, one.agent)) return false;
        if (one.warrant == 0) return true;
        (uint256 judge, address wallet) = (one.validatorId, identity.getAgentWallet(one.validatorId));
        bool isTied = actsFor(one.seller, judge) || actsFor(identity.ownerOf(one.agent), judge)
            || actsFor(identity.getAgentWallet(one.agent), judge) || actsFor(identity.ownerOf(judge), one.agent)
            || actsFor(wallet, one.agent);
        return wallet != address(0) && wallet == one.validator && !isTied;
    }

    function actsFor(address account, uint256 agent) private view returns (bool) {
        if (account == address(0)) return false;
        return account == identity.getAgentWallet(agent) || identity.isAuthorizedOrOwner(account, agent);
    }
}

contract WarrantMarketTest is Invariants {
    function setUp() external {
        handler = new WarrantHandler();
    }
}
