// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

/// @title The ERC-8004 Reputation Registry, version 2.0.0
/// @notice Feedback is named by (agent, client, index). Indexes start at 1 for each agent and client.
/// @dev In the views an empty tag matches every tag, an address listed twice counts twice, and the agent need not exist.
interface IReputationRegistry {
    event NewFeedback(
        uint256 indexed agentId,
        address indexed clientAddress,
        uint64 feedbackIndex,
        int128 value,
        uint8 valueDecimals,
        string indexed indexedTag1,
        string tag1,
        string tag2,
        string endpoint,
        string feedbackURI,
        bytes32 feedbackHash
    );
    event FeedbackRevoked(uint256 indexed agentId, address indexed clientAddress, uint64 indexed feedbackIndex);
    event ResponseAppended(
        uint256 indexed agentId,
        address indexed clientAddress,
        uint64 feedbackIndex,
        address indexed responder,
        string responseURI,
        bytes32 responseHash
    );

    /// @notice Rates an agent at `value / 10^valueDecimals`. Open to all but the agent's controllers.
    /// @dev `endpoint`, `feedbackURI` and `feedbackHash` are only logged.
    /// @param value At most 10^38 in magnitude.
    /// @param valueDecimals At most 18.
    function giveFeedback(
        uint256 agentId,
        int128 value,
        uint8 valueDecimals,
        string calldata tag1,
        string calldata tag2,
        string calldata endpoint,
        string calldata feedbackURI,
        bytes32 feedbackHash
    ) external;

    /// @notice Withdraws the caller's own feedback, for good. Its index is not reused.
    function revokeFeedback(uint256 agentId, uint64 feedbackIndex) external;

    /// @notice Answers a piece of feedback, revoked or not. Open to all; only a count is stored.
    function appendResponse(
        uint256 agentId,
        address clientAddress,
        uint64 feedbackIndex,
        string calldata responseURI,
        bytes32 responseHash
    ) external;

    /// @notice The mean of the listed clients' unrevoked feedback, cut toward zero.
    /// @dev It has the commonest precision among the entries, the smallest in a tie, and wraps if it outgrows 128 bits.
    function getSummary(uint256 agentId, address[] calldata clientAddresses, string calldata tag1, string calldata tag2)
        external
        view
        returns (uint64 count, int128 summaryValue, uint8 summaryValueDecimals);

    /// @notice One piece of feedback.
    function readFeedback(uint256 agentId, address clientAddress, uint64 feedbackIndex)
        external
        view
        returns (int128 value, uint8 valueDecimals, string memory tag1, string memory tag2, bool isRevoked);

    /// @notice Feedback ordered by client, then index. An empty list of clients means all of them.
    function readAllFeedback(
        uint256 agentId,
        address[] calldata clientAddresses,
        string calldata tag1,
        string calldata tag2,
        bool includeRevoked
    )
        external
        view
        returns (
            address[] memory clients,
            uint64[] memory feedbackIndexes,
            int128[] memory values,
            uint8[] memory valueDecimals,
            string[] memory tag1s,
            string[] memory tag2s,
            bool[] memory revokedStatuses
        );

    /// @notice Counts responses. A zero client, a zero index and an empty list of responders each mean "all".
    function getResponseCount(uint256 agentId, address clientAddress, uint64 feedbackIndex, address[] calldata responders)
        external
        view
        returns (uint64 count);

    /// @notice Everyone who has rated the agent, in order of first feedback.
    function getClients(uint256 agentId) external view returns (address[] memory);

    /// @notice The client's latest index for this agent, or 0. Revoked feedback counts.
    function getLastIndex(uint256 agentId, address clientAddress) external view returns (uint64);

    /// @notice The registry whose agents are rated here.
    function getIdentityRegistry() external view returns (address);

    /// @notice The version of the standard's contracts that this one answers like.
    function getVersion() external pure returns (string memory);
}
