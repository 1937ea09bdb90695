// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

/// @title A party to a contract audit that is a contract
/// @notice It does as anyone tells it. When it is called back, it can make one call of its own, or refuse.
contract ReentrantWallet {
    /// @dev Under this it was paid with a bare stipend, and can do nothing.
    uint256 private constant LEAST_GAS = 10_000;

    address private _to;
    bool private _refuses;
    uint256 private _value;
    bytes private _data;

    event Reentered(bytes result);

    receive() external payable {
        _calledBack();
    }

    /// @dev Answers with the selector, which is how a receiver of ERC-721 or ERC-1155 tokens accepts them.
    fallback(bytes calldata) external payable returns (bytes memory) {
        _calledBack();
        return abi.encode(msg.sig);
    }

    /// @notice Makes a call, and returns or reverts as it does.
    function execute(address to, uint256 value, bytes calldata data) external {
        (bool success, bytes memory result) = to.call{value: value}(data);
        assembly {
            if success { return(add(result, 32), mload(result)) }
            revert(add(result, 32), mload(result))
        }
    }

    /// @notice Sets what it does when it is next called back. A zero address means no call.
    function prepare(address to, uint256 value, bytes calldata data, bool refuses) external {
        (_to, _value, _data, _refuses) = (to, value, data, refuses);
    }

    function supportsInterface(bytes4 id) external pure returns (bool) {
        return id != 0xffffffff;
    }

    function _calledBack() private {
        if (gasleft() < LEAST_GAS) return;
        require(!_refuses, "refused");
        address to = _to;
        if (to == address(0)) return;
        _to = address(0);
        (bool success, bytes memory result) = to.call{value: _value}(_data);
        if (success) emit Reentered(result);
    }
}
