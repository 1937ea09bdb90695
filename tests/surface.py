"""All that a user's program may rely on, which is what the docs show. `python -m tests.surface` records it."""

import dataclasses
import inspect
import pkgutil
import re
from enum import Enum
from importlib import import_module
from pathlib import Path
from typing import Literal, get_args, get_origin

from pydantic import BaseModel
from typer.main import get_command

from marketplace import MARKETS, Action, FrozenModel, Market, Policy, View
from marketplace.core.policy import settings_model
from marketplace.llm import LLMSettings
from marketplace.services import Part
from simulations.cli import app
from simulations.config.loading import BUNDLED
from simulations.config.scenario import _File
from trustlayer import TrustLayer
from trustlayer.node.methods import Methods
from trustlayer.plugins import find_class
from trustlayer.rules import TrustRule
from trustlayer.rules.catalogue import RULES
from trustlayer.tools import Toolbox

RECORD = Path(__file__).with_name("surface.txt")
PACKAGES = ("trustlayer", "marketplace", "simulations")

# Members of public classes that share their name with something else in the docs.
INTERNAL = {
    "Episode": {"__init__", "hears", "tables", "groups", "last_round"},
    "Simulation": {"__init__", "of", "market"},
    "Snapshot": {"__init__"},
    "Context": {"__init__", "market"},
    "Chart": {"points", "needs"},
    "Market": {"explorer"},
    "Scores": {"__init__", "close_round", "copy", "rule", "ratings"},
    "Society": {"__init__"},
    "Trader": {"__init__"},
    "Practice": {"__init__"},
    "LLMSettings": {"subject", "prices"},
    "Incomplete": {"__init__", "folder"},
    "Run": {"scenario"},
    "Contract": {"name", "deploy"},
    "ReputationRegistry": {"market"},
    "Web3Chain": {"rpc"},
    "Deployment": {"describe"},
    "Summary": {"of"},
    "TrackRecord": {"of"},
    "Forecast": {"__init__"},
    "Index": {"tokens", "select"},
    "Scale": {"of"},
}

# What these give a subclass is recorded once, under the base.
BASES = (View, Action, Policy, TrustRule, Part, Exception)

# A user's market only names these, or passes them on.
OPAQUE = {"Ledger"}

# What only we make, so that it can gain fields.
RESULTS = {
    *("Agent", "Backtest", "Member", "Result"),
    *("Certificate", "CertificateCheck", "Consent", "Coverage", "Domain", "Feedback", "Listing", "Order"),
    *("OrderSummary", "Payouts", "RatingsFile", "Standing", "Summary", "TagSummary", "TrackRecord", "Validation"),
}


class Parameters(list):
    """Unlike fields and flags, these cannot be added to without a default."""


def public_packages():
    for top in map(import_module, PACKAGES):
        inner = (found.name for found in pkgutil.walk_packages(top.__path__, f"{top.__name__}.") if found.ispkg)
        yield from (package for package in (top, *map(import_module, inner)) if hasattr(package, "__all__"))


def _is_ours(thing):
    return str(getattr(thing, "__module__", "")).partition(".")[0] in PACKAGES


def _parameters(function, hidden=()):
    """One that may be given by position carries its place. `?` marks one that may be left out."""
    given = [one for one in inspect.signature(function).parameters.values() if one.name not in ("self", "cls")]
    return Parameters(
        ("" if one.kind == one.KEYWORD_ONLY else f"{place}:") + one.name + "?" * _is_optional(one)
        for place, one in enumerate(given)
        if one.name not in hidden
    )


def _is_optional(parameter):
    return parameter.default is not parameter.empty or parameter.kind in (
        parameter.VAR_POSITIONAL,
        parameter.VAR_KEYWORD,
    )


def _choices(hint):
    """The words that a `Literal` allows, wherever in the hint it is."""
    if get_origin(hint) is Literal:
        return [word for word in get_args(hint) if isinstance(word, str) and re.fullmatch(r"[\w-]+", word)]
    return [word for inner in get_args(hint) for word in _choices(inner)]


def _python(name, thing):
    if not inspect.isclass(thing) and _choices(thing):
        yield name, _choices(thing)
        return
    if not inspect.isclass(thing) or thing.__name__ in OPAQUE or (issubclass(thing, Market) and thing is not Market):
        yield name, _parameters(thing) if inspect.isfunction(inspect.unwrap(thing)) else []
        return
    members = {key: one for base in reversed(thing.__mro__) if _is_ours(base) for key, one in vars(base).items()}
    inherited = {key for base in BASES if issubclass(thing, base) and thing is not base for key in dir(base)}
    members = {key: getattr(one, "__func__", one) for key, one in members.items()}
    if issubclass(thing, BaseModel):
        fields = [*thing.model_fields]
    elif dataclasses.is_dataclass(thing):
        fields = [field.name for field in dataclasses.fields(thing)]
    else:
        fields = [*thing.__members__] if issubclass(thing, Enum) else [*inspect.get_annotations(thing)]
    makers = [vars(base).get("__init__") for base in thing.__mro__ if _is_ours(base)]
    for maker in filter(inspect.isfunction, () if dataclasses.is_dataclass(thing) else makers):
        fields += re.findall(r"self\.(\w+)(?:: [^=\n]+)? = ", inspect.getsource(maker))
    hidden = {key for base in thing.__mro__ for key in INTERNAL.get(base.__name__, ())} | inherited - {"__init__"}
    made = None if "__init__" in hidden else members.get("__init__")
    named = {key: one for key, one in members.items() if key == "__getitem__" or not key.startswith(("_", "model_"))}
    public = {key: one for key, one in named.items() if key not in hidden}
    fields = [key for key in fields if key not in hidden]
    methods = {key: one for key, one in public.items() if inspect.isfunction(one)}
    yield name, [key for key in dict.fromkeys([*fields, *public]) if key not in methods and not key.startswith("_")]
    if issubclass(thing, tuple) and thing.__name__ not in RESULTS:
        yield f"{name}()", _parameters(thing)
    elif inspect.isfunction(made) and not getattr(thing, "_is_protocol", False):
        yield f"{name}()", _parameters(made, hidden)
    yield from ((f"{name}.{key}", _parameters(method)) for key, method in methods.items())


def _commands(name, command):
    yield name, [word for one in command.params for word in (*one.opts, *one.secondary_opts, one.envvar) if word]
    for key, inner in getattr(command, "commands", {}).items():
        yield from _commands(f"{name} {key}", inner)


def _keys(model, prefix=""):
    for key, field in model.model_fields.items():
        yield prefix + key
        yield from (f"{prefix}{key}={word}" for word in _choices(field.annotation))
        for inner in (field.annotation, *getattr(field.annotation, "__args__", ())):
            if inspect.isclass(inner) and issubclass(inner, BaseModel):
                yield from _keys(inner, f"{prefix}{key}.")


def _scenarios():
    yield "scenario", [*_File.model_fields]
    yield "scenario, bundled", [*BUNDLED]
    yield "scenario, markets", [*MARKETS]
    yield "scenario, trust rules", [*RULES]
    yield "scenario, llm", [*_keys(LLMSettings)]
    for kind in MARKETS:
        market = find_class(kind, Market, MARKETS, "market")
        yield f"scenario, {kind}", [*_keys(settings_model(market))]
        for role, policies in market.roles.items():
            for name, policy in policies.items():
                yield f"scenario, {kind}, {role} {name}", [*_keys(settings_model(policy))]


def _metrics():
    """As the source spells them, since playing every scenario would take minutes."""
    folders = {kind: Path(import_module(one.partition(":")[0]).__file__).parent for kind, one in MARKETS.items()}
    for kind, folder in (folders | {"all": RECORD.parents[1] / "simulations"}).items():
        code = "".join(file.read_text() for file in folder.rglob("*.py"))
        names = re.findall(r'Metric\(\s*f?"([^" ]+)"', code)
        yield f"metrics, {kind}", sorted({re.sub(r"\{.*?\}", "*", name) for name in names})


def _words_shown():
    """Every word that the user docs and the examples write as code, and each that they call with its bracket."""
    root = RECORD.parents[1]
    pages = [
        page.read_text() for page in (root / "README.md", *(root / "docs").rglob("*.md")) if page.stem != "architecture"
    ]
    code = [found for page in pages for found in re.findall(r"```.*?```|`[^`]+`", page, re.DOTALL)]
    text = " ".join([*code, *(file.read_text() for file in root.glob("examples/*.py"))])
    return {*re.findall(r"\w+", text), *re.findall(r"\w+\(", text)}


def _shown(package, shown):
    """The names of a package that the docs show. A bundled policy is kept by its name alone."""
    roles = [
        one.roles
        for one in vars(package).values()
        if inspect.isclass(one) and issubclass(one, Market) and one is not Market
    ]
    policies = {policy for market in roles for role in market.values() for policy in role.values()}
    bundled = {one.__name__ for policy in policies for one in (policy, settings_model(policy))} & {*package.__all__}
    if bundled:
        yield f"{package.__name__}, policies", sorted(bundled)
    for name in (name for name in package.__all__ if name not in bundled):
        thing = getattr(package, name)
        # A policy is handed views, and the docs write `episode.ask` for a member of `Episode`.
        if not ({name, name.lower()} & shown or (inspect.isclass(thing) and issubclass(thing, FrozenModel | Action))):
            continue
        for key, words in _python(f"{package.__name__}.{name}", thing):
            member = key.removeprefix(f"{package.__name__}.{name}")
            if member in ("", ".__getitem__") or (f"{name}(" if member == "()" else member[1:]) in shown:
                kept = [word for word in words if not word.endswith("?") or re.findall(r"\w+", word)[-1] in shown]
                is_whole = inspect.isclass(thing) and issubclass(thing, FrozenModel | Action)
                fields = [word for word in words if is_whole or word in shown]
                yield key, Parameters(kept) if isinstance(words, Parameters) else fields


def surface():
    """Each name, with its parameters, fields, flags or keys."""
    found, shown = {}, _words_shown()
    for package in public_packages():
        found.update(_shown(package, shown))
    found.update(_commands("$ trustlayer", get_command(app)))
    found.update(_scenarios())
    found.update(_metrics())
    layer = TrustLayer.local()
    for tool in Toolbox(layer, layer.accounts[0], spending_limit=1).definitions:
        found[f"tool {tool['function']['name']}"] = [*tool["function"]["parameters"]["properties"]]
    code = "".join(file.read_text() for top in PACKAGES for file in (RECORD.parents[1] / top).rglob("*.py"))
    found["environment"] = sorted(
        set(re.findall(r"\b(?:TRUSTLAYER|OPENAI)_[A-Z_]*(?:KEY|PASSWORD|URL|GATEWAY)\b", code))
    )
    found["JSON-RPC"] = [name for name in dir(Methods) if "_" in name[1:] and not name.startswith("_")]
    return found


def recorded():
    return {
        name: words.split() for name, _, words in (line.partition(" =") for line in RECORD.read_text().splitlines())
    }


def lacking(whole, other):
    """A parameter that gains a default is still there."""
    return [
        f"{name} {word}".strip()
        for name, words in whole.items()
        for word in ["", *words]
        if name not in other or not {word, f"{word}?"} & {"", *other[name]}
    ]


def broken(before, now):
    """What is gone, and what a call must now be given."""
    demanded = [
        f"{name} {word}"
        for name, words in now.items()
        if isinstance(words, Parameters) and name in before
        for word in words
        if not word.endswith("?") and word not in before[name]
    ]
    return lacking(before, now) + demanded


if __name__ == "__main__":
    if RECORD.exists() and (breaks := broken(recorded(), surface())):
        raise SystemExit(f"These would break programs written against a release: {breaks}")
    RECORD.write_text("".join(" ".join([name, "=", *words]) + "\n" for name, words in surface().items()))
