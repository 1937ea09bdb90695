"""Brings a registration file, as found in a real registry, to the standard's shape, and says what was amiss."""

import re
from collections.abc import Callable, Collection
from difflib import get_close_matches
from functools import lru_cache
from typing import Any, TypeAlias

from trustlayer.offchain import a2a_card
from trustlayer.offchain.documents import plain_key

TYPE = "https://eips.ethereum.org/EIPS/eip-8004#registration-v1"
SET_ASIDE = "unrecognized"
"""The key that keeps the values for which the standard's own keys have no place."""

Json: TypeAlias = dict[str, Any]

_KEYS = ("type", "name", "description", "image", "services", "x402Support", "active", "registrations", "supportedTrust")
_OTHER_NAMES = {"endpoints": "services", "service": "services", "title": "name", "agentname": "name"}
_SERVICE_KEYS = {"name": ("type", "id", "protocol"), "endpoint": ("url", "serviceEndpoint", "uri", "href")}
_SHORT_FORMS = {"desc": "description", "descr": "description", "img": "image", "imageurl": "image", "imageuri": "image"}
_SYNONYMS = {
    "description": ("about", "summary", "bio"),
    "image": ("icon", "logo", "avatar", "picture"),
    "services": ("endpoint", "url"),
    "supportedTrust": ("trust", "trustModels"),
    "x402Support": ("x402",),
}
_REGISTRY = re.compile(r"eip155:[0-9]+:0x[0-9a-fA-F]{40}|(?!eip155:)[-a-z0-9]+:[^:\s]+:\S+")
_URL = re.compile(r"[a-z][a-z0-9+.-]*://\S+", re.IGNORECASE)
_BLANKS: tuple[Any, ...] = (None, "", [], {})
_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def repair(found: Json) -> tuple[Json, list[str]]:
    """Repairs a registration file, and lists its problems.

    The result fits `Registration`, and holds every value of `found`.
    """
    repairer = _Repairer()
    return repairer.file(found), repairer.problems


def guess_key(key: str, known: Collection[str]) -> str | None:
    """Returns the one of the `known` keys that this may have been meant as, by its spelling or by its sense."""
    for name, others in (_SERVICE_KEYS | _SYNONYMS).items():
        if name in known and plain_key(key) in map(plain_key, others):
            return name
    meant = _meant(key[:40])
    return meant if meant in known else _slip_for(key[:40], tuple(known))


class _Repairer:
    def __init__(self) -> None:
        self.problems: list[str] = []
        self._aside: Json = {}

    def file(self, found: Json) -> Json:
        file = self._respelt(found)
        if file.get("services") in _BLANKS and a2a_card.is_card(file):
            self.problems.append(a2a_card.IS_CARD)
            file |= {key: value for key, value in a2a_card.describe(file).items() if file.get(key) in _BLANKS}
        if "name" not in file and file.keys() & {"error", "message", "msg"}:
            self.problems.append("this looks like a server's error, not a registration file")
        if file.get("type") != TYPE:
            self.problems.append(f"type is {shown(file['type']) if 'type' in file else 'missing'}, not {TYPE}")
            if file.get("type"):
                self._aside["type"] = file["type"]
        file["type"] = TYPE
        for key in ("name", "description", "image"):
            file[key] = self._text(file, key, key)
        if not file["name"].strip() and "name is missing" not in self.problems:
            self.problems.append("name is empty")
        for key in file.keys() & {"x402Support", "active"}:
            file[key] = self._flag(file[key], key)
        file["services"] = self._services(file)
        for key, fix in (("registrations", self._agent_id), ("supportedTrust", self._trust)):
            if file.get(key) is not None:
                file[key] = self._each(file[key], key, fix)
        self._name_slips(file, _KEYS, "")
        if self._aside:
            earlier = {"earlier": file[SET_ASIDE]} if SET_ASIDE in file else {}
            file[SET_ASIDE] = earlier | self._aside
        return file

    def _respelt(self, found: Json) -> Json:
        file = dict(found)
        for key in found:
            meant = _meant(key[:40])
            if meant is None or meant == key:
                continue
            if meant not in file or (found[key] and file[meant] in (None, [], "")):
                self.problems.append(f"{shown(key)} should be spelt {meant}")
                file[meant] = file.pop(key)
            elif plain_key(key) not in _OTHER_NAMES:
                self.problems.append(f"{shown(key)} repeats {meant}")
                self._aside[key] = file.pop(key)
        return file

    def _name_slips(self, table: Json, known: tuple[str, ...], at: str) -> None:
        """Notes the keys that are nearly the standard's.

        A key that is nearly one of the standard's stays as it is, but is a problem while that one has no value.
        """
        for key in table:
            meant = None if key in known else _slip_for(key[:40], known)
            if meant and table.get(meant) in (None, "", []):
                self.problems.append(f"{at}{shown(key)} looks like a slip for {meant}, which has no value")

    def _services(self, file: Json) -> list[Json]:
        services = file.get("services")
        if services is None:
            self.problems.append("services is missing")
            if isinstance(url := file.get("url"), str) and _URL.fullmatch(url):
                self.problems.append("url stands in for a web service")
                return [{"name": "web", "endpoint": url}]
            return []
        if isinstance(services, dict) and not services.keys() & {"endpoint", "url"}:
            self.problems.append("services is an object, not a list")
            services = [
                {"name": name} | (value if isinstance(value, dict) else {"endpoint": value})
                for name, value in services.items()
            ]
        return self._each(services, "services", self._service)

    def _service(self, found: Any, at: str) -> Json | None:
        if isinstance(found, str) and found.strip():
            self.problems.append(f"{at} is bare text, not an object")
            return {"name": "web", "endpoint": found} if _URL.fullmatch(found) else {"name": found, "endpoint": ""}
        if not isinstance(found, dict):
            return None
        service = dict(found)
        for key, stand_ins in _SERVICE_KEYS.items():
            if not service.get(key) and (other := _first(service, (key, *stand_ins))):
                self.problems.append(f"{at} has {other} for {key}")
                service[key] = service[other]
            service[key] = self._text(service, key, f"{at}.{key}")
            if found.get(key) == service[key] and not service[key].strip():
                self.problems.append(f"{at}.{key} is empty")
        if service.get("version") is not None:
            service["version"] = self._text(service, "version", f"{at}.version")
        self._name_slips(service, ("name", "endpoint", "version"), f"{at}: ")
        return service

    def _agent_id(self, found: Any, at: str) -> Json | None:
        if not isinstance(found, dict):
            return None
        entry, number = dict(found), found.get("agentId")
        if isinstance(number, str) and re.fullmatch(r"[0-9]{1,78}", number.strip()):
            self.problems.append(f"{at}.agentId is text, not a number")
            entry["agentId"] = int(number)
        elif isinstance(number, float) and number.is_integer() and number < 2**53:  # beyond that, digits are lost
            self.problems.append(f"{at}.agentId has a decimal point")
            entry["agentId"] = int(number)
        if "agentRegistry" not in entry and (other := _first(entry, ("registryAddress", "contract", "registry"))):
            self.problems.append(f"{at} has {other} for agentRegistry")
            entry["agentRegistry"] = f"{entry.get('namespace', 'eip155')}:{entry.get('chainId')}:{entry[other]}"
        is_whole = type(entry.get("agentId")) is int and entry["agentId"] >= 0
        return entry if is_whole and _REGISTRY.fullmatch(str(entry.get("agentRegistry"))) else None

    def _trust(self, found: Any, at: str) -> str | None:
        if isinstance(found, dict) and (key := _first(found, ("type", "name"))):
            self.problems.append(f"{at} is an object, not text")
            self._aside[at] = found
            return str(found[key])
        return found if isinstance(found, str) else None

    def _each(self, found: Any, key: str, fix: Callable[[Any, str], Any]) -> list[Any]:
        if not isinstance(found, list):
            self.problems.append(f"{key} is not a list")
            found = [found]
        repaired = []
        for position, item in enumerate(found):
            if (kept := fix(item, f"{key}[{position}]")) is not None:
                repaired.append(kept)
            else:
                needs = ": it needs a number as agentId, and eip155:CHAIN:ADDRESS as agentRegistry"
                self._set_aside(f"{key}[{position}]", item, needs if key == "registrations" else "")
        return repaired

    def _text(self, table: Json, key: str, at: str) -> str:
        value = table.get(key)
        if value is None:
            self.problems.append(f"{at} is missing")
        elif type(value) in (int, float):
            self.problems.append(f"{at} is a number, not text")
        elif not isinstance(value, str):
            self._set_aside(at, value)
        return str(value) if type(value) in (str, int, float) else ""

    def _flag(self, value: Any, at: str) -> bool | None:
        if isinstance(value, bool | None):
            return value
        if (meant := _BOOLEANS.get(str(value).strip().lower())) is None:
            self._set_aside(at, value)
        else:
            self.problems.append(f"{at} is {shown(value)}, not true or false")
        return meant

    def _set_aside(self, at: str, value: Any, why: str = "") -> None:
        self.problems.append(f"{at} cannot be {shown(value)}{why}")
        self._aside[at] = value


@lru_cache(maxsize=4096)
def _meant(key: str) -> str | None:
    """Returns the standard's key that this one is, or is a slip for."""
    plain, known = plain_key(key), {plain_key(name): name for name in _KEYS} | _OTHER_NAMES
    # Only long keys are matched loosely, and only by their ending: `names` and `imageUrl` may mean something else.
    near = [name for name in known if len(name) > 10 and name[:4] == plain[:4]]
    return known.get(next(iter(get_close_matches(plain, near, 1, 0.9)), plain))


@lru_cache(maxsize=4096)
def _slip_for(key: str, known: tuple[str, ...]) -> str | None:
    names = {plain_key(name): name for name in known}
    plain = _SHORT_FORMS.get(plain_key(key), plain_key(key))
    # `native` and `imagery` are other words, not slips for `active` and `image`.
    near = [name for name in names if name[0] == plain[:1] and abs(len(name) - len(plain)) <= 1 + len(name) // 10]
    swapped = [name for name in near if sorted(name) == sorted(plain)]
    return next((names[name] for name in swapped or get_close_matches(plain, near, 1, 0.82)), None)


def _first(table: Json, keys: Collection[str]) -> str | None:
    """Returns the first of these keys, in any letter case, that holds some text."""
    held = {plain_key(key): key for key, value in table.items() if isinstance(value, str) and value}
    return next((held[plain_key(key)] for key in keys if plain_key(key) in held), None)


def shown(value: Any) -> str:
    text = repr(value)
    return text if len(text) <= 80 else f"{text[:77]}..."
