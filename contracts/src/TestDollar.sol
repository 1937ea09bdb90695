// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

import {ERC20} from "@openzeppelin/contracts/token/ERC20/ERC20.sol";

/// @title Play money for local chains
/// @notice Anyone can mint it, so it is worth nothing.
contract TestDollar is ERC20 {
    constructor() ERC20("Test Dollar", "TSTD") {}

    /// @notice Creates `amount` millionths of a dollar for `to`.
    function mint(address to, uint256 amount) external {
        _mint(to, amount);
    }

    /// @notice Six, like the common dollar tokens.
    function decimals() public pure override returns (uint8) {
        return 6;
    }
}
