// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

import {ERC20} from "@openzeppelin/contracts/token/ERC20/ERC20.sol";
import {ERC3009} from "@openzeppelin/contracts/token/ERC20/extensions/draft-ERC3009.sol";
import {EIP712} from "@openzeppelin/contracts/utils/cryptography/EIP712.sol";
import {SignatureChecker} from "@openzeppelin/contracts/utils/cryptography/SignatureChecker.sol";

/// @title Play money for local chains
/// @notice Anyone can mint it, so it is worth nothing. It moves on a signature (EIP-3009), which is how x402 pays.
contract TestDollar is ERC3009 {
    string private constant NAME = "Test Dollar";

    constructor() ERC20(NAME, "TSTD") EIP712(NAME, "1") {}

    /// @notice Creates `amount` millionths of a dollar for `to`.
    function mint(address to, uint256 amount) external {
        _mint(to, amount);
    }

    /// @notice The form that x402 calls for a contract wallet, whose signature (ERC-1271) has any length.
    function transferWithAuthorization(
        address from,
        address to,
        uint256 value,
        uint256 validAfter,
        uint256 validBefore,
        bytes32 nonce,
        bytes calldata signature
    ) external {
        bytes32 digest = _hashTypedDataV4(
            keccak256(abi.encode(TRANSFER_WITH_AUTHORIZATION_TYPEHASH, from, to, value, validAfter, validBefore, nonce))
        );
        require(SignatureChecker.isValidSignatureNowCalldata(from, digest, signature), ERC3009InvalidSignature());

        _transferWithAuthorization(from, to, value, validAfter, validBefore, nonce);
    }

    /// @notice The version in the EIP-712 domain, whose name is the token's.
    function version() external view returns (string memory) {
        return _EIP712Version();
    }

    /// @notice The hash of the EIP-712 domain, under the name that EIP-2612 gave it.
    // solhint-disable-next-line func-name-mixedcase
    function DOMAIN_SEPARATOR() external view returns (bytes32) {
        return _domainSeparatorV4();
    }

    /// @notice Six, like the common dollar tokens.
    function decimals() public pure override returns (uint8) {
        return 6;
    }
}
