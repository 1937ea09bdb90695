// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

import {ERC20} from "@openzeppelin/contracts/token/ERC20/ERC20.sol";

/// @title The token of a contract audit
/// @notice Like an ERC-777 token, it calls a party before it pays and after it is paid. A party cannot refuse.
contract CallbackDollar is ERC20 {
    mapping(address account => bool) private _isCalled;

    constructor(address[] memory parties, uint256 each, bool callsBack) ERC20("Callback Dollar", "CBD") {
        for (uint256 i = 0; i < parties.length; ++i) {
            _mint(parties[i], each);
            _isCalled[parties[i]] = callsBack;
        }
    }

    function decimals() public pure override returns (uint8) {
        return 6;
    }

    function _update(address from, address to, uint256 value) internal override {
        _notify(from);
        super._update(from, to, value);
        _notify(to);
    }

    function _notify(address account) private returns (bool heard) {
        if (_isCalled[account]) (heard,) = account.call("");
    }
}
