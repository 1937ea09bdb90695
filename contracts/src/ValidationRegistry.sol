// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

import {SafeCast} from "@openzeppelin/contracts/utils/math/SafeCast.sol";
import {IIdentityRegistry} from "./interfaces/IIdentityRegistry.sol";
import {IValidationRegistry} from "./interfaces/IValidationRegistry.sol";

/// @title An ERC-8004 Validation Registry with no proxy and no owner
contract ValidationRegistry is IValidationRegistry {
    /// @dev All that a request writes fits the first slot. Agent ids count up from 0, and 40 bits of seconds
    /// last until the year 36812.
    struct Validation {
        address validator;
        uint40 agentId;
        uint40 lastUpdate;
        uint8 response;
        bool answered;
        bytes32 responseHash;
        string tag;
    }

    uint8 private constant MAX_RESPONSE = 100;

    IIdentityRegistry private immutable IDENTITY;

    mapping(bytes32 requestHash => Validation) private _validations;
    mapping(uint256 agentId => bytes32[]) private _ofAgent;
    mapping(address validator => bytes32[]) private _ofValidator;

    constructor(IIdentityRegistry identity) {
        require(address(identity) != address(0), "bad identity");
        IDENTITY = identity;
    }

    /// @inheritdoc IValidationRegistry
    function validationRequest(address validatorAddress, uint256 agentId, string calldata requestURI, bytes32 requestHash)
        external
    {
        Validation storage validation = _validations[requestHash];
        require(validatorAddress != address(0), "bad validator");
        require(validation.validator == address(0), "exists");
        require(IDENTITY.isAuthorizedOrOwner(msg.sender, agentId), "Not authorized");

        validation.agentId = SafeCast.toUint40(agentId);
        validation.validator = validatorAddress;
        validation.lastUpdate = uint40(block.timestamp);
        _ofAgent[agentId].push(requestHash);
        _ofValidator[validatorAddress].push(requestHash);

        emit ValidationRequest(validatorAddress, agentId, requestURI, requestHash);
    }

    /// @inheritdoc IValidationRegistry
    function validationResponse(
        bytes32 requestHash,
        uint8 response,
        string calldata responseURI,
        bytes32 responseHash,
        string calldata tag
    ) external {
        Validation storage validation = _known(requestHash);
        require(msg.sender == validation.validator, "not validator");
        require(response <= MAX_RESPONSE, "resp>100");

        validation.lastUpdate = uint40(block.timestamp);
        validation.response = response;
        validation.answered = true;
        validation.responseHash = responseHash;
        validation.tag = tag;

        emit ValidationResponse(msg.sender, validation.agentId, requestHash, response, responseURI, responseHash, tag);
    }

    /// @inheritdoc IValidationRegistry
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
        )
    {
        Validation storage found = _known(requestHash);
        return (found.validator, found.agentId, found.response, found.responseHash, found.tag, found.lastUpdate);
    }

    /// @inheritdoc IValidationRegistry
    function getSummary(uint256 agentId, address[] calldata validatorAddresses, string calldata tag)
        external
        view
        returns (uint64 count, uint8 avgResponse)
    {
        bytes32[] storage requests = _ofAgent[agentId];
        bytes32 wanted = keccak256(bytes(tag));
        uint256 total = 0;
        for (uint256 i = 0; i < requests.length; ++i) {
            Validation storage validation = _validations[requests[i]];
            if (!validation.answered || !_admits(validatorAddresses, validation.validator)) continue;
            if (bytes(tag).length > 0 && keccak256(bytes(validation.tag)) != wanted) continue;
            ++count;
            total += validation.response;
        }
        // A mean of numbers up to 100 fits 8 bits.
        if (count > 0) avgResponse = uint8(total / count);
    }

    /// @inheritdoc IValidationRegistry
    function getAgentValidations(uint256 agentId) external view returns (bytes32[] memory) {
        return _ofAgent[agentId];
    }

    /// @inheritdoc IValidationRegistry
    function getValidatorRequests(address validatorAddress) external view returns (bytes32[] memory) {
        return _ofValidator[validatorAddress];
    }

    /// @inheritdoc IValidationRegistry
    function getIdentityRegistry() external view returns (address) {
        return address(IDENTITY);
    }

    /// @inheritdoc IValidationRegistry
    function getVersion() external pure returns (string memory) {
        return "2.0.0";
    }

    function _known(bytes32 requestHash) private view returns (Validation storage validation) {
        validation = _validations[requestHash];
        require(validation.validator != address(0), "unknown");
    }

    function _admits(address[] calldata validators, address validator) private pure returns (bool) {
        for (uint256 i = 0; i < validators.length; ++i) {
            if (validators[i] == validator) return true;
        }
        return validators.length == 0;
    }
}
