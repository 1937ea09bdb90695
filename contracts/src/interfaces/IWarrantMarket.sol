// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

import {IERC20} from "@openzeppelin/contracts/token/ERC20/IERC20.sol";
import {IIdentityRegistry} from "./IIdentityRegistry.sol";
import {IValidationRegistry} from "./IValidationRegistry.sol";

/// @title A market where a seller stakes money on its claim of quality
/// @notice list -> buy -> deliver -> accept, or challenge -> bind -> verdict -> settle -> withdraw.
/// @dev Invariants: the market's token balance covers all that it owes; no warrant backs two open orders;
/// an order settles once.
///
/// Safety assumes that the token moves exactly the amount asked (no fee on transfer, no rebasing) and that the
/// registries follow ERC-8004. It does not assume an honest validator: a warrant is worth what its validator is.
///
/// Liveness assumes that the token lets the market pay out, that `getValidationStatus` answers for a filed request,
/// and that each party can land a transaction within a window. Every open order then has a deadline after which
/// anyone can settle it. Deadlines are inclusive.
interface IWarrantMarket {
    /// @dev The first four after `None` are open; the rest are how an order ended.
    enum Status {
        None,
        Bought,
        Delivered,
        Challenged,
        Bound,
        Undelivered, // the price returns to the buyer; in every later ending it goes to the seller
        Accepted,
        Unchallenged,
        Unbound, // the seller did not bind in time: the buyer takes the warrant and its fee back
        Upheld, // the verdict is below the claim: the buyer takes the warrant, the validator the fee
        Dismissed, // the verdict meets the claim: the validator takes the fee
        Unresolved // the validator was silent: the buyer takes its fee back
    }

    /// @dev Fixed at deployment. Windows are in seconds; the platform fee is in basis points of the price.
    struct Terms {
        uint96 challengeFee;
        uint16 platformFeeBps;
        address platform;
        uint32 deliveryWindow;
        uint32 challengeWindow;
        uint32 bindWindow;
        uint32 verdictWindow;
    }

    /// @dev `price` and `warrant` are for one unit; `units` is what is still for sale.
    struct Listing {
        address seller;
        uint96 price;
        uint64 agentId;
        uint96 warrant;
        uint32 units;
        uint8 claim;
        address validator;
        uint64 validatorId;
    }

    struct Order {
        address buyer;
        uint48 listingId;
        uint40 deadline;
        Status status;
        bytes32 resultHash;
        bytes32 requestHash;
    }

    event Listed(
        uint256 indexed listingId,
        uint256 indexed agentId,
        address indexed seller,
        uint8 claim,
        uint256 price,
        uint256 units,
        uint256 warrant,
        uint256 validatorId,
        address validator
    );
    event Closed(uint256 indexed listingId, uint256 unsold);
    event Bought(uint256 indexed orderId, uint256 indexed listingId, address indexed buyer, bytes32 taskHash);
    event Delivered(uint256 indexed orderId, bytes32 resultHash);
    event Challenged(uint256 indexed orderId, uint256 fee);
    event Bound(uint256 indexed orderId, bytes32 indexed requestHash);
    event Settled(
        uint256 indexed orderId, Status ending, uint256 toSeller, uint256 toBuyer, uint256 toValidator, uint256 toPlatform
    );
    event Withdrawn(address indexed account, uint256 amount);

    error WindowTooShort(uint256 minimum);
    error BadPlatformFee();
    error NotController(address account, uint256 agentId);
    error ClaimAbove100(uint8 claim);
    error NoUnits();
    error ValidatorHasNoWallet(uint256 validatorId);
    error ValidatorChanged(uint256 validatorId);
    error NotOnSale(uint256 listingId);
    error NotSeller();
    error NotBuyer();
    error WrongStatus(Status status);
    error TooLate(uint256 deadline);
    error TooEarly(uint256 deadline);
    error NotWarranted();
    error WrongValidator(address validator);
    error WrongAgent(uint256 agentId);
    error AlreadyAnswered();

    /// @notice Offers `units` of an agent's service and locks a warrant for each. The agent's controllers only.
    /// @dev The caller is the seller: it posts the warrants and is paid. Ids start at 1.
    /// Like `buy` and `challenge`, it spends the caller's credit before its tokens.
    /// Reverts if the validator is tied to the seller: the seller, or its agent's owner or wallet, is the validator's
    /// owner, wallet or operator; or the validator's owner or wallet is an operator of the agent.
    /// @param claim The verdict, from 0 to 100, that the work is promised to reach.
    /// @param validatorId The agent whose present wallet gives the verdicts. Ignored without a warrant.
    function list(uint256 agentId, uint8 claim, uint96 price, uint32 units, uint96 warrant, uint256 validatorId)
        external
        returns (uint256 listingId);

    /// @notice Takes a listing off sale and frees the warrants of its unsold units. The seller only.
    function close(uint256 listingId) external;

    /// @notice Orders one unit and locks its price. Ids start at 1.
    /// @dev Reverts once the seller no longer controls the agent, or the validator has changed its wallet:
    /// the reputation that the buyer read would be somebody else's. Reverts too if the validator has become tied to
    /// the seller, as `list` defines it, or the caller is the validator's owner, wallet or operator.
    function buy(uint256 listingId, bytes32 taskHash) external returns (uint256 orderId);

    /// @notice Commits to the result and starts the challenge window. The seller only.
    function deliver(uint256 orderId, bytes32 resultHash) external;

    /// @notice Gives up the right to challenge and settles at once. The buyer only.
    function accept(uint256 orderId) external;

    /// @notice Disputes a warranted delivery and locks the challenge fee. The buyer only.
    function challenge(uint256 orderId) external;

    /// @notice Names the one validation request whose answer decides the dispute. The seller only.
    /// @dev The seller first files `requestHash(orderId, salt)` for the listing's agent and validator. The salt keeps
    /// others from taking that hash first. The request must be unanswered, or the seller could shop for verdicts.
    function bind(uint256 orderId, bytes32 salt) external;

    /// @notice Ends an order that has a verdict or is past its deadline, and credits the parties. Open to all.
    /// @dev An answer is a verdict only if it has the tag `VERDICT_TAG` and came by the deadline.
    /// Settling latches it: the validator can change its answer afterwards, to no effect.
    function settle(uint256 orderId) external;

    /// @notice Pays out all of the caller's credit.
    function withdraw() external returns (uint256 amount);

    // solhint-disable func-name-mixedcase
    /// @notice What prices, warrants and fees are paid in.
    function TOKEN() external view returns (IERC20);

    /// @notice Where sellers and validators are registered.
    function IDENTITY() external view returns (IIdentityRegistry);

    /// @notice Where verdicts are given.
    function VALIDATION() external view returns (IValidationRegistry);
    // solhint-enable func-name-mixedcase

    /// @notice What the market owes `account` and will pay on `withdraw`.
    function credit(address account) external view returns (uint256);

    /// @notice All zeros for an unknown listing.
    function getListing(uint256 listingId) external view returns (Listing memory);

    /// @notice All zeros for an unknown order.
    function getOrder(uint256 orderId) external view returns (Order memory);

    /// @notice The fees and windows.
    function getTerms() external view returns (Terms memory);

    /// @notice keccak-256 of the ABI-encoded chain id, market, order id, result hash and salt.
    function requestHash(uint256 orderId, bytes32 salt) external view returns (bytes32);
}
