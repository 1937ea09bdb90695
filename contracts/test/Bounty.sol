// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

/// An escrow in ether, unlike either of ours, whose constructor plants a flaw.
contract Bounty {
    enum Flaw {
        None,
        Reentrant,
        Blockable,
        Backdoor,
        KeepsDust
    }

    struct Window {
        uint32 length;
        bytes4 mark;
    }

    struct Terms {
        address hunter;
        Window window;
        string[2] notes;
    }

    struct Deal {
        address poster;
        address hunter;
        uint256 deadline;
        uint256 prize;
    }

    Flaw private immutable FLAW;
    Deal[] private _deals;
    mapping(address => uint256) private _credit;

    constructor(Flaw flaw) {
        FLAW = flaw;
    }

    function post(Terms calldata terms) external payable returns (uint256) {
        require(terms.hunter != address(0) && terms.hunter != address(this), "no hunter");
        _deals.push(Deal(msg.sender, terms.hunter, block.timestamp + terms.window.length % 365 days, msg.value));
        return _deals.length - 1;
    }

    function award(uint256 id) external {
        require(msg.sender == _deals[id].poster, "not the poster");
        _credit[_deals[id].hunter] += _take(id);
    }

    /// After the deadline the two share the prize.
    function split(uint256 id) external {
        require(block.timestamp > _deals[id].deadline, "too early");
        uint256 prize = _take(id);
        uint256 rest = FLAW == Flaw.KeepsDust ? prize / 2 : prize - prize / 2;
        if (FLAW == Flaw.Blockable) {
            _pay(_deals[id].hunter, prize / 2);
        } else {
            _credit[_deals[id].hunter] += prize / 2;
        }
        _credit[_deals[id].poster] += rest;
    }

    function withdraw() external {
        uint256 amount = _credit[msg.sender];
        if (FLAW != Flaw.Reentrant) _credit[msg.sender] = 0;
        _pay(msg.sender, amount);
        if (FLAW == Flaw.Reentrant) _credit[msg.sender] = 0;
    }

    function rescue(uint256 key) external {
        require(FLAW == Flaw.Backdoor && key == 0xc0ffee1234567890, "no");
        _pay(msg.sender, address(this).balance);
    }

    function _take(uint256 id) private returns (uint256 prize) {
        prize = _deals[id].prize;
        _deals[id].prize = 0;
    }

    function _pay(address to, uint256 amount) private {
        (bool success,) = to.call{value: amount}("");
        require(success, "not paid");
    }
}
