"""Reads an A2A agent card, of protocol 0.3 or 1.x, for what a registration file says of it."""

from typing import Any

from trustlayer.offchain.documents import by_plain_key, plain_key

IS_CARD = "this is an A2A agent card, not a registration file"
"""The problem that a card has when it is read as a registration file."""

# A2A's own keys, in plain form, apart from those that a registration file shares.
_TELLING_KEYS = {"supportedinterfaces", "preferredtransport", "defaultinputmodes", "defaultoutputmodes"}
_CARD_KEYS = _TELLING_KEYS | {
    *("protocolversion", "url", "additionalinterfaces", "version", "capabilities", "skills", "iconurl", "signatures"),
    *("security", "securityschemes", "securityrequirements", "supportsauthenticatedextendedcard"),
    *("provider", "documentationurl"),
}


def is_card(found: dict[str, Any]) -> bool:
    """Returns whether JSON with no list of services is an agent card. A `url` alone does not make one."""
    card = by_plain_key(found)
    if card.keys() & _TELLING_KEYS:
        return True
    has_skills = any("id" in skill for skill in _tables(card.get("skills")))
    return bool(card.get("url") and (has_skills or {"protocolversion", "skills"} <= card.keys()))


def is_card_key(key: str) -> bool:
    """Returns whether a key is A2A's own, and of no use in a registration file."""
    return plain_key(key) in _CARD_KEYS


def interfaces(found: dict[str, Any]) -> list[tuple[str, str]]:
    """Returns each address at which the agent takes messages, with its protocol version. The preferred is first."""
    card = by_plain_key(found)
    listed = [*_tables(card.get("supportedinterfaces")), card, *_tables(card.get("additionalinterfaces"))]
    return [
        (one["url"].strip(), _version(one.get("protocolversion") or card.get("protocolversion")))
        for one in listed
        if isinstance(one.get("url"), str)
    ]


def describe(found: dict[str, Any]) -> dict[str, Any]:
    """Returns the keys of a registration file that a card fills: its A2A service, and any image and x402 support."""
    card, offered = by_plain_key(found), interfaces(found)
    # An interface for gRPC may be a bare host and port, which no reader of the file could use.
    on_the_web = (one for one in offered if one[0].lower().startswith(("http://", "https://")))
    endpoint, version = next(on_the_web, offered[0] if offered else ("", ""))
    optional = {"version": version, "a2aSkills": _skills(card.get("skills"))}
    service = {"name": "A2A", "endpoint": endpoint} | {key: value for key, value in optional.items() if value}
    file: dict[str, Any] = {"services": [service]}
    if isinstance(icon := card.get("iconurl"), str) and icon:
        file["image"] = icon
    extensions = (one for table in _tables([card.get("capabilities")]) for one in _tables(table.get("extensions")))
    if any("x402" in str(extension.get("uri")).lower() for extension in extensions):
        file["x402Support"] = True
    return file


def _skills(listed: Any) -> list[str]:
    """Returns the skills' ids, then the names that say more than an id, and then the tags."""
    skills = _tables(listed)
    words = [skill.get("id") or skill.get("name") for skill in skills]
    ids = {plain_key(str(word)) for word in words}
    words += [skill.get("name") for skill in skills if plain_key(str(skill.get("name"))) not in ids]
    words += [tag for skill in skills if isinstance(tags := skill.get("tags"), list) for tag in tags]
    words += listed if isinstance(listed, list) else []  # some cards list bare words
    return list(dict.fromkeys(word.strip() for word in words if isinstance(word, str) and word.strip()))


def _version(value: Any) -> str:
    return str(value).strip() if type(value) in (str, int, float) else ""


def _tables(listed: Any) -> list[dict[str, Any]]:
    return [by_plain_key(one) for one in listed if isinstance(one, dict)] if isinstance(listed, list) else []
