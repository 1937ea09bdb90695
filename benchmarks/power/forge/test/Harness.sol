// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

interface Vm {
    function envBytes(string calldata) external view returns (bytes memory);
    function prank(address) external;
    function warp(uint256) external;
    function snapshotState() external returns (uint256);
    function revertToStateAndDelete(uint256) external returns (bool);
}

interface Token {
    function balanceOf(address) external view returns (uint256);
    function approve(address, uint256) external returns (bool);
}

/// @notice What the two handlers share: parties, the ledger of what each is owed, and the five properties.
/// @dev As in the audit's targets, a handler keeps a model beside the contract. The parties are plain accounts.
abstract contract Handler {
    Vm internal constant VM = Vm(address(uint160(uint256(keccak256("hevm cheat code")))));
    uint256 internal constant START = 2 ** 160;

    address private immutable TEST = msg.sender;

    address[] internal parties;
    address internal escrow;
    Token internal token;
    mapping(address => int256) internal owed;
    uint256 internal clock = 1_767_225_600;
    uint256[] internal deadlines;
    string public broken;

    /// @dev The fuzzer resets the time between calls.
    modifier timed() {
        VM.warp(clock);
        _;
    }

    constructor() {
        for (uint160 i = 1; i <= 5; ++i) {
            parties.push(address(0x1000 + i));
        }
        token = Token(deploy("TOKEN", abi.encode(parties, START, false)));
    }

    /// @dev Mostly to one of the latest deadlines, or a second off.
    function wait(uint256 seed) external {
        if (seed % 4 == 0 || deadlines.length == 0) {
            clock += [1, 60, 3_600, 86_400][(seed >> 8) % 4];
        } else {
            uint256 time = deadlines[recent(seed >> 8, deadlines.length) - 1] + (seed >> 16) % 3 - 1;
            if (time > clock && time < 2 ** 39) clock = time;
        }
    }

    /// @notice Returns the broken property, once everyone has withdrawn and again once every deal has ended.
    function check(bool toTheEnd) external timed returns (string memory found) {
        if (msg.sender != TEST) return ""; // the fuzzer calls it too
        uint256 snapshot = VM.snapshotState();
        checkMoney();
        if (toTheEnd) {
            VM.warp(clock += 3_650 days);
            windDown();
            checkMoney();
            hold(token.balanceOf(escrow) == 0, "stuck");
        }
        found = broken;
        VM.revertToStateAndDelete(snapshot);
    }

    function windDown() internal virtual;

    function withdrawAll() internal virtual {}

    function checkMoney() internal {
        withdrawAll();
        int256 locked;
        for (uint256 i = 0; i < parties.length; ++i) {
            int256 gain = int256(token.balanceOf(parties[i])) - int256(START);
            hold(gain <= owed[parties[i]], "theft");
            hold(gain >= owed[parties[i]], "promise");
            locked -= owed[parties[i]];
        }
        hold(int256(token.balanceOf(escrow)) >= locked, "solvency");
    }

    /// @dev Makes a call, and returns whether it was rightly allowed. A right must not be refused.
    function step(address sender, bytes memory data, bool isAllowed, bool isRight) internal returns (bool success) {
        VM.prank(sender);
        (success,) = escrow.call(data);
        hold(isAllowed || !success, "access");
        hold(success || !(isAllowed && isRight), "promise");
        return success && isAllowed;
    }

    function hold(bool condition, string memory property) internal {
        if (!condition && bytes(broken).length == 0) broken = property;
    }

    function deploy(string memory name, bytes memory args) internal returns (address created) {
        bytes memory code = bytes.concat(VM.envBytes(name), args);
        assembly {
            created := create(0, add(code, 32), mload(code))
        }
        require(created != address(0), name);
    }

    function approveAll() internal {
        for (uint256 i = 0; i < parties.length; ++i) {
            VM.prank(parties[i]);
            token.approve(escrow, type(uint256).max);
        }
    }

    /// @dev The usual party three times in four.
    function mostly(address usual, uint256 seed) internal view returns (address) {
        return seed % 4 == 0 || usual == address(0) ? parties[(seed >> 2) % parties.length] : usual;
    }

    /// @dev The usual amount half the time.
    function often(uint256 usual, uint256 drawn, uint256 seed) internal pure returns (uint256) {
        return uint256(keccak256(abi.encode(seed, usual))) % 2 == 0 ? usual : drawn;
    }

    /// @dev Mostly one of the last two of so many deals.
    function recent(uint256 seed, uint256 count) internal pure returns (uint256) {
        if (count < 2) return count;
        return seed % 8 == 7 ? 1 + (seed >> 3) % count : count - (seed >> 3) % 3 / 2;
    }
}

abstract contract Invariants {
    Handler internal handler;

    function targetContracts() external view returns (address[] memory targets) {
        targets = new address[](1);
        targets[0] = address(handler);
    }

    function invariant_properties() external {
        string memory found = handler.check(false);
        require(bytes(found).length == 0, found);
    }

    function afterInvariant() external {
        string memory found = handler.check(true);
        require(bytes(found).length == 0, found);
    }
}
