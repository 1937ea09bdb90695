// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

/// @title The ERC-8004 Validation Registry, version 2.0.0
/// @notice An agent asks a validator to score its work. A request is named by its hash alone, across all agents.
interface IValidationRegistry {
    event ValidationRequest(
        address indexed validatorAddress, uint256 indexed agentId, string requestURI, bytes32 indexed requestHash
    );
    event ValidationResponse(
        address indexed validatorAddress,
        uint256 indexed agentId,
        bytes32 indexed requestHash,
        uint8 response,
        string responseURI,
        bytes32 responseHash,
        string tag
    );

    /// @notice Files a request. The agent's controllers only; each hash can be used once.
    function validationRequest(address validatorAddress, uint256 agentId, string calldata requestURI, bytes32 requestHash)
        external;

    /// @notice Answers a request, from 0 to 100. Its validator only; a later answer replaces an earlier one.
    function validationResponse(
        bytes32 requestHash,
        uint8 response,
        string calldata responseURI,
        bytes32 responseHash,
        string calldata tag
    ) external;

    /// @notice The latest answer. An unanswered request reads like a score of 0 with no hash and no tag.
    function getValidationStatus(bytes32 requestHash)
        external
        view
        returns (
            address validatorAddress,
            uint256 agentId,
            uint8 response,
            bytes32 responseHash,
            string memory tag,
            uint256 lastUpdate
        );

    /// @notice The mean of the agent's answered requests, rounded down. An empty list or tag matches all.
    function getSummary(uint256 agentId, address[] calldata validatorAddresses, string calldata tag)
        external
        view
        returns (uint64 count, uint8 avgResponse);

    /// @notice The agent's requests in order, answered or not.
    function getAgentValidations(uint256 agentId) external view returns (bytes32[] memory);

    /// @notice The requests made of a validator in order, answered or not.
    function getValidatorRequests(address validatorAddress) external view returns (bytes32[] memory);

    /// @notice The registry whose agents are validated here.
    function getIdentityRegistry() external view returns (address);

    /// @notice The version of the standard's contracts that this one answers like.
    function getVersion() external pure returns (string memory);
}
