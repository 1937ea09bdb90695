// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

import {IERC20} from "@openzeppelin/contracts/token/ERC20/IERC20.sol";

/// The contract that docs/targets.md describes.
contract Deposit {
    struct Deal {
        address payer;
        address payee;
        uint256 amount;
        uint256 deadline;
    }

    IERC20 private immutable TOKEN;
    Deal[] private _deals;

    constructor(IERC20 token) {
        TOKEN = token;
    }

    function lock(address payee, uint256 amount) external returns (uint256 id) {
        require(payee != address(0) && payee != address(this), "no payee");
        id = _deals.length;
        _deals.push(Deal(msg.sender, payee, amount, block.timestamp + 1 days));
        TOKEN.transferFrom(msg.sender, address(this), amount);
    }

    function release(uint256 id) external {
        require(msg.sender == _deals[id].payer, "not the payer");
        _end(id, _deals[id].payee);
    }

    function refund(uint256 id) external {
        require(_deals[id].payer != address(0) && block.timestamp > _deals[id].deadline, "not due");
        _end(id, _deals[id].payer);
    }

    function _end(uint256 id, address to) private {
        uint256 amount = _deals[id].amount;
        delete _deals[id];
        TOKEN.transfer(to, amount);
    }
}
