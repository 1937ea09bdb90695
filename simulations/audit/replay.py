"""An attack as a scenario. `run` plays it on the audit's fresh seeds, and finds the same gain."""

import re
from collections.abc import Mapping

from marketplace.evaluation.attack_space import Moves
from simulations.audit.config import GROUP, Effort, Subject
from simulations.config.loading import as_toml_text
from simulations.store.files import plugin_copy
from trustlayer.errors import printable

_LONGEST_NAME = 200


def slug(text: str) -> str:
    return re.sub(r"\W+", "-", text).strip("-")[:_LONGEST_NAME]


def file_name(subject: Subject, is_main: bool) -> str:
    return "attack.toml" if is_main else slug(f"attack {subject.rule} {subject.variant}") + ".toml"


def story(subject: Subject, moves: Moves) -> list[str]:
    """Returns a sentence for each move."""
    known = subject.attack_space.describe(moves)
    if "policy" not in moves:
        return list(known.values())
    own = ", ".join(f"{key} = {value!r}" for key, value in moves.items() if key not in (*known, "policy", "stages"))
    return [f"It plays your policy {moves['policy'].rpartition(':')[2]}{f', with {own}' * bool(own)}.", *known.values()]


def scenario(subject: Subject, moves: Moves, effort: Effort, plugins: Mapping[str, str]) -> str:
    """Returns the attack as TOML.

    It names the folder's copies of the user's files, so it plays after they are fixed.
    """
    copies = {file: plugin_copy(file, digest).as_posix() for file, digest in plugins.items()}
    table, attacker = subject.table.with_files(copies), subject.playing(moves).with_files(copies).agents[GROUP]
    comments = "".join(f"# {printable(sentence)}\n" for sentence in story(subject, moves))
    caveat = f"Fraud, welfare and the like count the {effort.warm_up} rounds of warm-up here, unlike the audit's."
    question = f"What does the attack found on {subject.rule}, {subject.variant}, do beside honest play?"
    written = {
        "description": f"{question} {caveat}",
        "primary": list(subject.attack_space.replay_metrics),
        "seeds": effort.seeds,
        "arms": {"honest": {}, "attack": {"agents": {GROUP: {key: attacker[key] for key in moves}}}},
        "market": table.market,
        "agents": table.agents,
    }
    return comments + as_toml_text(written)
