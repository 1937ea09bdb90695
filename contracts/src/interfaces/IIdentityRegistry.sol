// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

import {IERC721Metadata} from "@openzeppelin/contracts/token/ERC721/extensions/IERC721Metadata.sol";

/// @title The ERC-8004 Identity Registry, version 2.0.0
/// @notice An agent is an ERC-721 token. Ids start at 0 and have no gaps.
/// @dev An agent's "controller" is its owner, the address approved for it, or an operator of its owner.
interface IIdentityRegistry is IERC721Metadata {
    struct MetadataEntry {
        string metadataKey;
        bytes metadataValue;
    }

    event Registered(uint256 indexed agentId, string agentURI, address indexed owner);
    event URIUpdated(uint256 indexed agentId, string newURI, address indexed updatedBy);
    event MetadataSet(
        uint256 indexed agentId, string indexed indexedMetadataKey, string metadataKey, bytes metadataValue
    );

    /// @notice Mints an agent with no URI. The caller becomes its owner and its wallet.
    function register() external returns (uint256 agentId);

    /// @notice Mints an agent whose registration file is at `agentURI`, which is not checked.
    function register(string calldata agentURI) external returns (uint256 agentId);

    /// @notice Mints an agent with a URI and metadata. The key `agentWallet` is reserved.
    function register(string calldata agentURI, MetadataEntry[] calldata metadata) external returns (uint256 agentId);

    /// @notice Replaces the agent's URI. Controllers only.
    function setAgentURI(uint256 agentId, string calldata newURI) external;

    /// @notice Sets one metadata value. Controllers only; the key `agentWallet` is reserved.
    function setMetadata(uint256 agentId, string calldata metadataKey, bytes calldata metadataValue) external;

    /// @notice Changes where the agent is paid. Controllers only, with the new wallet's consent.
    /// @param deadline At most five minutes ahead. There is no nonce: a signature can be reused until then.
    /// @param signature The new wallet's EIP-712 `AgentWalletSet`, by ECDSA or ERC-1271.
    function setAgentWallet(uint256 agentId, address newWallet, uint256 deadline, bytes calldata signature) external;

    /// @notice Clears the agent's wallet, as every transfer does. Controllers only.
    function unsetAgentWallet(uint256 agentId) external;

    /// @notice Empty for an unset key or an unknown agent. `agentWallet` reads as 20 raw bytes.
    function getMetadata(uint256 agentId, string calldata metadataKey) external view returns (bytes memory);

    /// @notice Zero if the wallet is cleared or the agent unknown.
    function getAgentWallet(uint256 agentId) external view returns (address);

    /// @notice Whether `spender` controls the agent. Reverts for an unknown agent.
    function isAuthorizedOrOwner(address spender, uint256 agentId) external view returns (bool);

    /// @notice The version of the standard's contracts that this one answers like.
    function getVersion() external pure returns (string memory);
}
