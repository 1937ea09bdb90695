// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

import {IERC20} from "@openzeppelin/contracts/token/ERC20/IERC20.sol";
import {SafeERC20} from "@openzeppelin/contracts/token/ERC20/utils/SafeERC20.sol";
import {Math} from "@openzeppelin/contracts/utils/math/Math.sol";
import {SafeCast} from "@openzeppelin/contracts/utils/math/SafeCast.sol";
import {IIdentityRegistry} from "./interfaces/IIdentityRegistry.sol";
import {IValidationRegistry} from "./interfaces/IValidationRegistry.sol";
import {IWarrantMarket} from "./interfaces/IWarrantMarket.sol";

/// @title Escrow for warranted claims, judged through an ERC-8004 Validation Registry
contract WarrantMarket is IWarrantMarket {
    using SafeERC20 for IERC20;

    /// @dev The addresses that the registry names for an agent. Operators cannot be listed, only asked about.
    struct Agent {
        address owner;
        address approved;
        address wallet;
    }

    /// @notice The tag that makes a validator's answer a verdict.
    string public constant VERDICT_TAG = "warrant-verdict";
    /// @notice The shortest window, in seconds, that a market can be deployed with.
    uint256 public constant MIN_WINDOW = 10 minutes;
    uint256 private constant BPS = 10_000;
    uint8 private constant MAX_CLAIM = 100;

    /// @inheritdoc IWarrantMarket
    IERC20 public immutable TOKEN;
    /// @inheritdoc IWarrantMarket
    IIdentityRegistry public immutable IDENTITY;
    /// @inheritdoc IWarrantMarket
    IValidationRegistry public immutable VALIDATION;

    uint96 private immutable CHALLENGE_FEE;
    uint16 private immutable PLATFORM_FEE_BPS;
    address private immutable PLATFORM;
    uint32 private immutable DELIVERY_WINDOW;
    uint32 private immutable CHALLENGE_WINDOW;
    uint32 private immutable BIND_WINDOW;
    uint32 private immutable VERDICT_WINDOW;

    /// @inheritdoc IWarrantMarket
    mapping(address account => uint256) public credit;

    uint48 private _listingCount;
    uint48 private _orderCount;
    mapping(uint256 listingId => Listing) private _listings;
    mapping(uint256 orderId => Order) private _orders;

    constructor(IERC20 token, IIdentityRegistry identity, IValidationRegistry validation, Terms memory terms) {
        uint256 shortest = Math.min(
            Math.min(terms.deliveryWindow, terms.challengeWindow), Math.min(terms.bindWindow, terms.verdictWindow)
        );
        require(shortest >= MIN_WINDOW, WindowTooShort(MIN_WINDOW));
        require(terms.platformFeeBps <= BPS, BadPlatformFee());
        require(terms.platformFeeBps == 0 || terms.platform != address(0), BadPlatformFee());

        TOKEN = token;
        IDENTITY = identity;
        VALIDATION = validation;
        CHALLENGE_FEE = terms.challengeFee;
        PLATFORM_FEE_BPS = terms.platformFeeBps;
        PLATFORM = terms.platform;
        DELIVERY_WINDOW = terms.deliveryWindow;
        CHALLENGE_WINDOW = terms.challengeWindow;
        BIND_WINDOW = terms.bindWindow;
        VERDICT_WINDOW = terms.verdictWindow;
    }

    /// @inheritdoc IWarrantMarket
    function list(uint256 agentId, uint8 claim, uint96 price, uint32 units, uint96 warrant, uint256 validatorId)
        external
        returns (uint256 listingId)
    {
        _requireControl(msg.sender, agentId);
        require(claim <= MAX_CLAIM, ClaimAbove100(claim));
        require(units > 0, NoUnits());
        address validator = address(0);
        if (warrant > 0) {
            validator = IDENTITY.getAgentWallet(validatorId);
            require(validator != address(0), ValidatorHasNoWallet(validatorId));
            _requireApart(msg.sender, _agent(agentId, IDENTITY.getAgentWallet(agentId)), _agent(validatorId, validator));
        } else {
            validatorId = 0;
        }

        listingId = ++_listingCount;
        _listings[listingId] = Listing({
            seller: msg.sender,
            price: price,
            agentId: SafeCast.toUint64(agentId),
            warrant: warrant,
            units: units,
            claim: claim,
            validator: validator,
            validatorId: SafeCast.toUint64(validatorId)
        });

        emit Listed(listingId, agentId, msg.sender, claim, price, units, warrant, validatorId, validator);

        _collect(uint256(warrant) * units);
    }

    /// @inheritdoc IWarrantMarket
    function close(uint256 listingId) external {
        Listing storage listing = _listings[listingId];
        uint256 unsold = listing.units;
        require(unsold > 0, NotOnSale(listingId));
        require(msg.sender == listing.seller, NotSeller());

        listing.units = 0;
        _credit(msg.sender, unsold * listing.warrant);

        emit Closed(listingId, unsold);
    }

    /// @inheritdoc IWarrantMarket
    function buy(uint256 listingId, bytes32 taskHash) external returns (uint256 orderId) {
        Listing storage listing = _listings[listingId];
        require(listing.units > 0, NotOnSale(listingId));
        uint256 agentId = listing.agentId;
        _requireControl(listing.seller, agentId);
        if (listing.warrant > 0) {
            uint256 validatorId = listing.validatorId;
            require(IDENTITY.getAgentWallet(validatorId) == listing.validator, ValidatorChanged(validatorId));
            Agent memory validator = _agent(validatorId, listing.validator);
            _requireApart(listing.seller, _agent(agentId, IDENTITY.getAgentWallet(agentId)), validator);
            require(!_actsFor(msg.sender, validator), "Validator is tied to the buyer");
        }

        --listing.units;
        orderId = ++_orderCount;
        Order storage order = _orders[orderId];
        order.buyer = msg.sender;
        order.listingId = uint48(listingId); // it is on sale, so it came from a 48-bit counter
        _advance(order, Status.Bought, DELIVERY_WINDOW);

        emit Bought(orderId, listingId, msg.sender, taskHash);

        _collect(listing.price);
    }

    /// @inheritdoc IWarrantMarket
    function deliver(uint256 orderId, bytes32 resultHash) external {
        Order storage order = _inTime(orderId, Status.Bought);
        require(msg.sender == _listings[order.listingId].seller, NotSeller());

        order.resultHash = resultHash;
        _advance(order, Status.Delivered, CHALLENGE_WINDOW);

        emit Delivered(orderId, resultHash);
    }

    /// @inheritdoc IWarrantMarket
    function accept(uint256 orderId) external {
        Order storage order = _orders[orderId];
        require(order.status == Status.Delivered, WrongStatus(order.status));
        require(msg.sender == order.buyer, NotBuyer());

        _end(orderId, Status.Accepted);
    }

    /// @inheritdoc IWarrantMarket
    function challenge(uint256 orderId) external {
        Order storage order = _inTime(orderId, Status.Delivered);
        require(msg.sender == order.buyer, NotBuyer());
        require(_listings[order.listingId].warrant > 0, NotWarranted());

        _advance(order, Status.Challenged, BIND_WINDOW);

        emit Challenged(orderId, CHALLENGE_FEE);

        _collect(CHALLENGE_FEE);
    }

    /// @inheritdoc IWarrantMarket
    function bind(uint256 orderId, bytes32 salt) external {
        Order storage order = _inTime(orderId, Status.Challenged);
        Listing storage listing = _listings[order.listingId];
        require(msg.sender == listing.seller, NotSeller());
        bytes32 request = requestHash(orderId, salt);
        // slither-disable-next-line unused-return
        (address validator, uint256 agentId, uint8 response, bytes32 responseHash, string memory tag,) =
            VALIDATION.getValidationStatus(request);
        require(validator == listing.validator, WrongValidator(validator));
        require(agentId == listing.agentId, WrongAgent(agentId));
        // A bare answer of 0 reads as no answer. It has no tag, so it is no verdict and gives the seller nothing.
        require(response == 0 && responseHash == 0 && bytes(tag).length == 0, AlreadyAnswered());

        order.requestHash = request;
        _advance(order, Status.Bound, VERDICT_WINDOW);

        emit Bound(orderId, request);
    }

    /// @inheritdoc IWarrantMarket
    function settle(uint256 orderId) external {
        Order storage order = _orders[orderId];
        Status ending = order.status == Status.Bound ? _verdict(order) : Status.None;
        if (ending == Status.None) {
            ending = _lapse(order.status);
            require(block.timestamp > order.deadline, TooEarly(order.deadline));
        }

        _end(orderId, ending);
    }

    /// @inheritdoc IWarrantMarket
    function withdraw() external returns (uint256 amount) {
        amount = credit[msg.sender];
        credit[msg.sender] = 0;

        emit Withdrawn(msg.sender, amount);

        TOKEN.safeTransfer(msg.sender, amount);
    }

    /// @inheritdoc IWarrantMarket
    function getListing(uint256 listingId) external view returns (Listing memory) {
        return _listings[listingId];
    }

    /// @inheritdoc IWarrantMarket
    function getOrder(uint256 orderId) external view returns (Order memory) {
        return _orders[orderId];
    }

    /// @inheritdoc IWarrantMarket
    function getTerms() external view returns (Terms memory) {
        return Terms({
            challengeFee: CHALLENGE_FEE,
            platformFeeBps: PLATFORM_FEE_BPS,
            platform: PLATFORM,
            deliveryWindow: DELIVERY_WINDOW,
            challengeWindow: CHALLENGE_WINDOW,
            bindWindow: BIND_WINDOW,
            verdictWindow: VERDICT_WINDOW
        });
    }

    /// @inheritdoc IWarrantMarket
    function requestHash(uint256 orderId, bytes32 salt) public view returns (bytes32) {
        return keccak256(abi.encode(block.chainid, address(this), orderId, _orders[orderId].resultHash, salt));
    }

    /// @dev Hands out all that the order had locked: the price, the warrant and any challenge fee.
    function _end(uint256 orderId, Status ending) private {
        Order storage order = _orders[orderId];
        Listing storage listing = _listings[order.listingId];
        (uint256 toSeller, uint256 toBuyer, uint256 toValidator, uint256 toPlatform) = (0, 0, 0, 0);

        if (ending == Status.Undelivered) {
            toBuyer = listing.price;
        } else {
            toPlatform = (uint256(listing.price) * PLATFORM_FEE_BPS) / BPS;
            toSeller = listing.price - toPlatform;
        }
        if (ending == Status.Unbound || ending == Status.Upheld) toBuyer += listing.warrant;
        else toSeller += listing.warrant;
        if (ending == Status.Upheld || ending == Status.Dismissed) toValidator = CHALLENGE_FEE;
        else if (ending == Status.Unbound || ending == Status.Unresolved) toBuyer += CHALLENGE_FEE;

        order.status = ending;
        _credit(listing.seller, toSeller);
        _credit(order.buyer, toBuyer);
        if (toValidator > 0) _credit(listing.validator, toValidator);
        _credit(PLATFORM, toPlatform);

        emit Settled(orderId, ending, toSeller, toBuyer, toValidator, toPlatform);
    }

    /// @dev 40 bits of seconds last until the year 36812.
    function _advance(Order storage order, Status status, uint32 window) private {
        (order.status, order.deadline) = (status, uint40(block.timestamp) + window);
    }

    function _credit(address account, uint256 amount) private {
        if (amount > 0) credit[account] += amount;
    }

    /// @dev Callers leave this for last, as it may call the token.
    function _collect(uint256 amount) private {
        if (amount == 0) return;
        uint256 fromCredit = Math.min(credit[msg.sender], amount);
        if (fromCredit > 0) credit[msg.sender] -= fromCredit;
        if (amount > fromCredit) TOKEN.safeTransferFrom(msg.sender, address(this), amount - fromCredit);
    }

    function _inTime(uint256 orderId, Status status) private view returns (Order storage order) {
        order = _orders[orderId];
        require(order.status == status, WrongStatus(order.status));
        require(block.timestamp <= order.deadline, TooLate(order.deadline));
    }

    /// @dev Asks by ERC-721 alone, since `isAuthorizedOrOwner` is not in the standard's text.
    function _requireControl(address account, uint256 agentId) private view {
        address owner = IDENTITY.ownerOf(agentId);
        require(
            account == owner || IDENTITY.isApprovedForAll(owner, account) || account == IDENTITY.getApproved(agentId),
            NotController(account, agentId)
        );
    }

    /// @dev No later step checks this: anyone can make another its operator, and so could block that one's step.
    function _requireApart(address seller, Agent memory agent, Agent memory validator) private view {
        bool tied = _actsFor(seller, validator) || _actsFor(validator.wallet, agent)
            || (agent.owner != seller && _actsFor(agent.owner, validator))
            || (agent.wallet != seller && _actsFor(agent.wallet, validator))
            || (validator.owner != validator.wallet && _actsFor(validator.owner, agent));
        require(!tied, "Validator is tied to the seller");
    }

    /// @dev Zero stands for an unset wallet or approval, which ties nobody.
    function _actsFor(address account, Agent memory agent) private view returns (bool) {
        if (account == address(0)) return false;
        return account == agent.owner || account == agent.wallet || account == agent.approved
            || IDENTITY.isApprovedForAll(agent.owner, account);
    }

    function _agent(uint256 agentId, address wallet) private view returns (Agent memory) {
        return Agent({owner: IDENTITY.ownerOf(agentId), approved: IDENTITY.getApproved(agentId), wallet: wallet});
    }

    /// @dev `None` while there is no verdict.
    function _verdict(Order storage order) private view returns (Status) {
        // slither-disable-next-line unused-return
        (,, uint8 response,, string memory tag, uint256 answeredAt) = VALIDATION.getValidationStatus(order.requestHash);
        if (answeredAt > order.deadline || keccak256(bytes(tag)) != keccak256(bytes(VERDICT_TAG))) return Status.None;
        return response < _listings[order.listingId].claim ? Status.Upheld : Status.Dismissed;
    }

    /// @dev How an open order ends when its deadline passes.
    function _lapse(Status status) private pure returns (Status) {
        if (status == Status.Bought) return Status.Undelivered;
        if (status == Status.Delivered) return Status.Unchallenged;
        if (status == Status.Challenged) return Status.Unbound;
        if (status == Status.Bound) return Status.Unresolved;
        revert WrongStatus(status);
    }
}
