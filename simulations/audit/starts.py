"""What a search starts from: the user's own attacks, and the corpus of what worked in earlier audits."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import Field, TypeAdapter, ValidationError

from marketplace import SettingError
from marketplace.evaluation.attack_space import Attack, Moves
from marketplace.reporting.intervals import Record
from simulations.audit.config import GROUP, Subject
from simulations.config import loading
from simulations.config.arm import Arm, names_class
from simulations.config.validation import merged
from simulations.schema.contracts import StoredCall
from simulations.store.stored_code import open_stored_scenario
from trustlayer import TrustLayerError
from trustlayer._io.files import read_text

CORPUS = "corpus.json"

_CALLS = TypeAdapter(list[StoredCall])
_MAX_BYTES = 64 * 2**20
_MOST_ATTACKS, _MOST_SEQUENCES = 6, 300  # that are taken from earlier audits
_THE_AUDITS = ("role", "count", "start", "capital", "past")  # keys that are not an attack's to set


class Corpus(Record, extra="forbid"):
    """Attacks on a rule and sequences of calls to a contract, the best first. It names no code."""

    attacks: list[dict[str, Any]] = Field([])
    sequences: list[list[StoredCall]] = Field([])

    def text(self) -> str:
        return json.dumps(self.model_dump(mode="json"), separators=(",", ":"))


@dataclass
class Starts:
    """`own` attacks and `calls` are the user's, and must be playable. The rest are used as far as they still are."""

    own: dict[str, Attack] = field(default_factory=dict)
    calls: dict[str, list[StoredCall]] = field(default_factory=dict)
    attacks: list[Moves] = field(default_factory=list)
    sequences: list[list[StoredCall]] = field(default_factory=list)

    def with_corpora(self, folders: Iterable[Path]) -> "Starts":
        """Adds the corpus of each audit that has one that can be read."""
        attacks, sequences = list(self.attacks), list(self.sequences)
        for folder in folders:
            with suppress(TrustLayerError, OSError):
                if isinstance(corpus := _read_json(folder / CORPUS), Corpus):
                    attacks += [moves for moves in corpus.attacks if moves not in attacks]
                    sequences += [calls for calls in corpus.sequences if calls not in sequences]
        return Starts(self.own, self.calls, attacks, sequences[:_MOST_SEQUENCES])

    def against(self, subject: Subject) -> "Starts":
        """Returns the attacks as the subject's market takes them, without the corpus's that it cannot."""
        own, attacks = {}, []
        for name, attack in self.own.items():
            try:
                own[name] = attack._replace(moves=_playable(subject, attack.moves))
            except SettingError as error:
                key = error.key.removeprefix(f"agents.{GROUP}.")
                raise TrustLayerError(f"{name} cannot be played: {key}: {error}") from error
        for moves in self.attacks:
            with suppress(SettingError):
                attacks.append(_playable(subject, {key: one for key, one in moves.items() if key != "policy"}))
        return Starts(own, self.calls, attacks[:_MOST_ATTACKS], self.sequences)


def read_attacks(references: str | Path | Sequence[str | Path], role: str = GROUP, trust_code: bool = False) -> Starts:
    """Reads what `--attack` names: a scenario, a policy, a sequence of calls, a corpus or an audit's folder.

    A scenario's attackers are those with this `role`.
    """
    starts = Starts()
    for reference in map(str, [references] if isinstance(references, str | Path) else references):
        path, about = Path(reference), f"is yours, from {Path(reference).name}"
        if ".py:" in reference or path.suffix == ".py":
            policy = loading.anchored(reference, Path())
            starts.own[_free(path.name.rpartition(":")[2], starts.own)] = Attack("you", about, {"policy": policy})
        elif path.is_dir() or path.suffix.lower() == ".json":
            found = _read_json(path / CORPUS if path.is_dir() else path)
            if isinstance(found, Corpus):
                starts.attacks += found.attacks
                starts.sequences += found.sequences
            else:
                starts.calls[reference] = found
        else:
            for name, moves in _in_scenario(path, role, trust_code):
                starts.own[_free(name, starts.own)] = Attack("you", about, moves)
    return starts


def _free(name: str, taken: Mapping[str, Any]) -> str:
    return next(one for number in range(len(taken) + 1) if (one := f"your {name} attack" + "'" * number) not in taken)


def _read_json(path: Path) -> Corpus | list[StoredCall]:
    if not path.is_file():
        raise TrustLayerError(f"there is no file {path}.")
    text = read_text(path, _MAX_BYTES)
    try:
        return _CALLS.validate_json(text) if text.lstrip().startswith("[") else Corpus.model_validate_json(text)
    except ValidationError as error:
        fault = error.errors()[0]
        cause = ": ".join(filter(None, (".".join(map(str, fault["loc"])), fault["msg"])))
        raise TrustLayerError(f"{path} is no list of calls or corpus: {cause}.") from None


def _in_scenario(path: Path, role: str, trust_code: bool) -> Iterator[tuple[str, Moves]]:
    """Yields the attackers of each arm of a scenario that has some. Nothing else in the file is used."""
    if not path.is_file():
        raise TrustLayerError(f"--attack: there is no file {path}.")
    table, found = loading.read(path), dict[str, Moves]()
    try:
        for arm, changes in (table.get("arms") or {path.stem: {}}).items():
            for name, keys in merged(table.get("agents", {}), changes.get("agents", {})).items():
                moves = {key: value for key, value in keys.items() if key not in _THE_AUDITS}
                if not names_class("policy", moves.get("policy")):
                    moves.pop("policy", None)
                if moves and (name == GROUP or keys.get("role") == role):
                    found[arm] = moves
    except (AttributeError, TypeError) as error:
        raise TrustLayerError(f"--attack {path}: its arms and agents must be tables.") from error
    if not found:
        raise TrustLayerError(f"--attack {path}: it has no attack. Give its moves under [agents.{GROUP}].")
    if any("policy" in moves for moves in found.values()):
        open_stored_scenario(path, trust_code)
    yield from found.items()


def _playable(subject: Subject, moves: Moves) -> Moves:
    """Returns the moves, checked, and with the defaults of a user's policy so that the search can vary those too."""
    moves = {key: value for key, value in moves.items() if key not in _THE_AUDITS}
    plain, keys = (Arm(subject.playing(one)).checked().table.agents[GROUP] for one in ({}, moves))
    own = {key: value for key, value in keys.items() if key not in plain and key != "blinded" and value is not None}
    return {**own, **moves}
