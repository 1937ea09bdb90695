// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

import {IIdentityRegistry} from "../src/interfaces/IIdentityRegistry.sol";

/// @dev An ERC-1271 wallet that approves the signature "yes", and has no ERC-721 receiver hook.
contract YesWallet {
    function isValidSignature(bytes32, bytes calldata signature) external pure returns (bytes4) {
        return keccak256(signature) == keccak256("yes") ? bytes4(0x1626ba7e) : bytes4(0);
    }

    function register(IIdentityRegistry identity) external {
        identity.register();
    }
}

/// @dev Registers an agent and passes it on from inside the receiver hook.
contract Flipper {
    function register(IIdentityRegistry identity) external {
        identity.register();
    }

    function onERC721Received(address, address, uint256 agentId, bytes calldata) external returns (bytes4) {
        IIdentityRegistry(msg.sender).transferFrom(address(this), tx.origin, agentId);
        return this.onERC721Received.selector;
    }
}

/// @dev The corners of the EVM where an engine that does not finalise its transactions goes wrong.
contract Probe {
    mapping(uint256 => uint256) public slots;
    uint256 private transient _visits;

    event Saw(bytes what);

    constructor() payable {
        slots[0] = 1;
    }

    function store(uint256 slot, uint256 value) public {
        slots[slot] = value;
    }

    function storeThenFail(uint256 slot, uint256 value) external {
        store(slot, value);
        revert("undone");
    }

    function surviveFailure(uint256 slot, uint256 value) external {
        try this.storeThenFail(slot, value) {} catch {}
        store(slot + 1, value);
    }

    function visit() external returns (uint256) {
        return ++_visits;
    }

    function pay(address to) external payable {
        (bool paid,) = to.call{value: msg.value}("");
        emit Saw(abi.encode(paid, to.balance, to.codehash));
    }

    function spawn(bool doomed) external payable {
        Child child = new Child{value: msg.value}();
        if (doomed) child.destroy(payable(msg.sender));
        emit Saw(abi.encode(child));
    }

    function observe() external {
        emit Saw(abi.encode(block.number, block.timestamp, block.chainid, block.coinbase, block.basefee));
        emit Saw(abi.encode(block.gaslimit, block.prevrandao, blockhash(block.number - 1), gasleft()));
    }

    function halt() external pure {
        assembly {
            invalid()
        }
    }
}

contract Child {
    uint256 public born = block.number;

    constructor() payable {}

    function destroy(address payable heir) external {
        selfdestruct(heir);
    }
}

/// @dev Makes several calls in one transaction, as a facilitator that settles in batches does.
contract Batcher {
    function run(address[] calldata targets, bytes[] calldata calls) external {
        for (uint256 i = 0; i < targets.length; ++i) {
            (bool success,) = targets[i].call(calls[i]);
            require(success, "a call failed");
        }
    }
}
