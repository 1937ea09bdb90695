// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

import {IERC20} from "@openzeppelin/contracts/token/ERC20/IERC20.sol";

/// One deal that is paid in parts, each by the same two calls. The last `kept` parts are never paid.
contract Instalments {
    IERC20 private immutable TOKEN;
    address private immutable WORKER;
    uint256 private immutable PART;
    uint256 private immutable KEPT;
    uint256 private _left;
    bool private _isOpened;
    bool private _isSubmitted;

    constructor(IERC20 token, address worker, uint256 part, uint256 parts, uint256 kept) {
        (TOKEN, WORKER, PART, _left, KEPT) = (token, worker, part, parts, kept);
    }

    function open() external {
        TOKEN.transferFrom(msg.sender, address(this), PART * _left);
        require(!_isOpened, "opened");
        _isOpened = true;
    }

    function submit() external {
        require(_isOpened && !_isSubmitted && _left > KEPT, "not due");
        _isSubmitted = true;
    }

    function claim() external {
        require(msg.sender == WORKER && _isSubmitted, "not due");
        _isSubmitted = false;
        --_left;
        TOKEN.transfer(WORKER, PART);
    }
}
