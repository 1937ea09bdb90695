// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

import {IIdentityRegistry} from "./interfaces/IIdentityRegistry.sol";
import {IReputationRegistry} from "./interfaces/IReputationRegistry.sol";

/// @title An ERC-8004 Reputation Registry with no proxy and no owner
/// @dev Each distinct tag is stored once and named by a number, so a piece of feedback fits one slot.
/// Counts of stored things are cast to 56 and 64 bits unchecked: each costs gas to create, so none gets that far.
contract ReputationRegistry is IReputationRegistry {
    struct Feedback {
        int128 value;
        uint8 decimals;
        bool revoked;
        uint56 tag1;
        uint56 tag2;
    }

    struct Responses {
        uint64 total;
        mapping(address responder => uint64) by;
    }

    struct Filter {
        uint56 tag1;
        uint56 tag2;
        bool includeRevoked;
    }

    struct Columns {
        address[] clients;
        uint64[] indexes;
        int128[] values;
        uint8[] decimals;
        string[] tag1s;
        string[] tag2s;
        bool[] revoked;
    }

    uint8 private constant MAX_DECIMALS = 18;
    int128 private constant MAX_VALUE = 1e38;
    uint56 private constant EMPTY_TAG = 0;
    uint56 private constant UNUSED_TAG = type(uint56).max;

    IIdentityRegistry private immutable IDENTITY;

    uint56 private _tagCount;
    mapping(string tag => uint56) private _tagIds;
    mapping(uint56 id => string) private _tags;
    mapping(uint256 agentId => address[]) private _clients;
    // slither-disable-next-line uninitialized-state
    mapping(uint256 agentId => mapping(address client => Feedback[])) private _feedback;
    mapping(uint256 agentId => mapping(address client => mapping(uint256 index => Responses))) private _responses;

    constructor(IIdentityRegistry identity) {
        require(address(identity) != address(0), "bad identity");
        IDENTITY = identity;
    }

    /// @inheritdoc IReputationRegistry
    function giveFeedback(
        uint256 agentId,
        int128 value,
        uint8 valueDecimals,
        string memory tag1,
        string memory tag2,
        string memory endpoint,
        string memory feedbackURI,
        bytes32 feedbackHash
    ) external {
        require(valueDecimals <= MAX_DECIMALS, "too many decimals");
        require(-MAX_VALUE <= value && value <= MAX_VALUE, "value too large");
        require(!IDENTITY.isAuthorizedOrOwner(msg.sender, agentId), "Self-feedback not allowed");

        Feedback[] storage given = _feedback[agentId][msg.sender];
        if (given.length == 0) _clients[agentId].push(msg.sender);
        given.push(Feedback(value, valueDecimals, false, _intern(tag1), _intern(tag2)));

        uint64 index = uint64(given.length);
        emit NewFeedback(
            agentId, msg.sender, index, value, valueDecimals, tag1, tag1, tag2, endpoint, feedbackURI, feedbackHash
        );
    }

    /// @inheritdoc IReputationRegistry
    function revokeFeedback(uint256 agentId, uint64 feedbackIndex) external {
        Feedback storage entry = _entry(agentId, msg.sender, feedbackIndex);
        require(!entry.revoked, "Already revoked");

        entry.revoked = true;

        emit FeedbackRevoked(agentId, msg.sender, feedbackIndex);
    }

    /// @inheritdoc IReputationRegistry
    function appendResponse(
        uint256 agentId,
        address clientAddress,
        uint64 feedbackIndex,
        string calldata responseURI,
        bytes32 responseHash
    ) external {
        require(feedbackIndex > 0, "index must be > 0");
        require(bytes(responseURI).length > 0, "Empty URI");
        require(feedbackIndex <= _feedback[agentId][clientAddress].length, "index out of bounds");

        Responses storage responses = _responses[agentId][clientAddress][feedbackIndex];
        ++responses.total;
        ++responses.by[msg.sender];

        emit ResponseAppended(agentId, clientAddress, feedbackIndex, msg.sender, responseURI, responseHash);
    }

    /// @inheritdoc IReputationRegistry
    function getSummary(uint256 agentId, address[] calldata clientAddresses, string calldata tag1, string calldata tag2)
        external
        view
        returns (uint64 count, int128 summaryValue, uint8 summaryValueDecimals)
    {
        require(clientAddresses.length > 0, "clientAddresses required");
        (uint64[19] memory counts, int256[19] memory sums) =
            _tally(agentId, clientAddresses, Filter(_find(tag1), _find(tag2), false));

        int256 total = 0;
        for (uint8 decimals = 0; decimals <= MAX_DECIMALS; ++decimals) {
            if (counts[decimals] == 0) continue;
            count += counts[decimals];
            total += sums[decimals] * _scale(decimals);
            if (counts[decimals] > counts[summaryValueDecimals]) summaryValueDecimals = decimals;
        }
        // The cast wraps, as the deployed registries' does.
        if (count > 0) summaryValue = int128(total / int256(uint256(count)) / _scale(summaryValueDecimals));
    }

    /// @inheritdoc IReputationRegistry
    function readFeedback(uint256 agentId, address clientAddress, uint64 feedbackIndex)
        external
        view
        returns (int128 value, uint8 valueDecimals, string memory tag1, string memory tag2, bool isRevoked)
    {
        Feedback storage entry = _entry(agentId, clientAddress, feedbackIndex);
        return (entry.value, entry.decimals, _tags[entry.tag1], _tags[entry.tag2], entry.revoked);
    }

    /// @inheritdoc IReputationRegistry
    function readAllFeedback(
        uint256 agentId,
        address[] memory clientAddresses,
        string memory tag1,
        string memory tag2,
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
        )
    {
        if (clientAddresses.length == 0) clientAddresses = _clients[agentId];
        Columns memory all = _collect(agentId, clientAddresses, Filter(_find(tag1), _find(tag2), includeRevoked));
        return (all.clients, all.indexes, all.values, all.decimals, all.tag1s, all.tag2s, all.revoked);
    }

    /// @inheritdoc IReputationRegistry
    function getResponseCount(uint256 agentId, address clientAddress, uint64 feedbackIndex, address[] calldata responders)
        external
        view
        returns (uint64 count)
    {
        if (clientAddress != address(0)) return _countResponses(agentId, clientAddress, feedbackIndex, responders);

        address[] storage clients = _clients[agentId];
        for (uint256 i = 0; i < clients.length; ++i) {
            count += _countResponses(agentId, clients[i], 0, responders);
        }
    }

    /// @inheritdoc IReputationRegistry
    function getClients(uint256 agentId) external view returns (address[] memory) {
        return _clients[agentId];
    }

    /// @inheritdoc IReputationRegistry
    function getLastIndex(uint256 agentId, address clientAddress) external view returns (uint64) {
        return uint64(_feedback[agentId][clientAddress].length);
    }

    /// @inheritdoc IReputationRegistry
    function getIdentityRegistry() external view returns (address) {
        return address(IDENTITY);
    }

    /// @inheritdoc IReputationRegistry
    function getVersion() external pure returns (string memory) {
        return "2.0.0";
    }

    function _intern(string memory tag) private returns (uint56 id) {
        id = _find(tag);
        if (id == UNUSED_TAG) {
            id = ++_tagCount;
            _tagIds[tag] = id;
            _tags[id] = tag;
        }
    }

    function _find(string memory tag) private view returns (uint56) {
        if (bytes(tag).length == 0) return EMPTY_TAG;
        uint56 id = _tagIds[tag];
        return id == 0 ? UNUSED_TAG : id;
    }

    function _entry(uint256 agentId, address client, uint64 index) private view returns (Feedback storage) {
        Feedback[] storage given = _feedback[agentId][client];
        require(index > 0, "index must be > 0");
        require(index <= given.length, "index out of bounds");
        return given[index - 1];
    }

    /// @dev Sums by precision, so that scaling is done once for each precision rather than for each entry.
    function _tally(uint256 agentId, address[] memory clients, Filter memory filter)
        private
        view
        returns (uint64[19] memory counts, int256[19] memory sums)
    {
        for (uint256 i = 0; i < clients.length; ++i) {
            Feedback[] storage given = _feedback[agentId][clients[i]];
            uint256 length = given.length;
            for (uint256 j = 0; j < length; ++j) {
                Feedback storage entry = given[j];
                if (!_passes(entry, filter)) continue;
                uint8 decimals = entry.decimals;
                ++counts[decimals];
                sums[decimals] += entry.value;
            }
        }
    }

    function _collect(uint256 agentId, address[] memory clients, Filter memory filter)
        private
        view
        returns (Columns memory all)
    {
        all = _allocate(_count(agentId, clients, filter));
        uint256 row = 0;
        for (uint256 i = 0; i < clients.length; ++i) {
            Feedback[] storage given = _feedback[agentId][clients[i]];
            for (uint256 j = 0; j < given.length; ++j) {
                Feedback storage entry = given[j];
                if (!_passes(entry, filter)) continue;
                all.clients[row] = clients[i];
                all.indexes[row] = uint64(j + 1);
                all.values[row] = entry.value;
                all.decimals[row] = entry.decimals;
                all.tag1s[row] = _tags[entry.tag1];
                all.tag2s[row] = _tags[entry.tag2];
                all.revoked[row] = entry.revoked;
                ++row;
            }
        }
    }

    function _count(uint256 agentId, address[] memory clients, Filter memory filter) private view returns (uint256 rows) {
        for (uint256 i = 0; i < clients.length; ++i) {
            Feedback[] storage given = _feedback[agentId][clients[i]];
            for (uint256 j = 0; j < given.length; ++j) {
                if (_passes(given[j], filter)) ++rows;
            }
        }
    }

    function _countResponses(uint256 agentId, address client, uint256 index, address[] calldata responders)
        private
        view
        returns (uint64 count)
    {
        (uint256 first, uint256 last) = index == 0 ? (1, _feedback[agentId][client].length) : (index, index);
        for (uint256 i = first; i <= last; ++i) {
            Responses storage responses = _responses[agentId][client][i];
            if (responders.length == 0) count += responses.total;
            for (uint256 j = 0; j < responders.length; ++j) {
                count += responses.by[responders[j]];
            }
        }
    }

    function _passes(Feedback storage entry, Filter memory filter) private view returns (bool) {
        (bool revoked, uint56 tag1, uint56 tag2) = (entry.revoked, entry.tag1, entry.tag2);
        return (filter.includeRevoked || !revoked) && (filter.tag1 == EMPTY_TAG || filter.tag1 == tag1)
            && (filter.tag2 == EMPTY_TAG || filter.tag2 == tag2);
    }

    function _allocate(uint256 rows) private pure returns (Columns memory) {
        return Columns({
            clients: new address[](rows),
            indexes: new uint64[](rows),
            values: new int128[](rows),
            decimals: new uint8[](rows),
            tag1s: new string[](rows),
            tag2s: new string[](rows),
            revoked: new bool[](rows)
        });
    }

    /// @dev What brings a value of this precision to 18 decimals.
    function _scale(uint8 decimals) private pure returns (int256) {
        return int256(10) ** (MAX_DECIMALS - decimals);
    }
}
