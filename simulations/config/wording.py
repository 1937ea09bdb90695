"""Keeps wording from being a difference between arms that nobody asked for."""

from collections.abc import Container, Mapping
from typing import cast

from marketplace import SettingError
from marketplace.llm import LLMSettings
from marketplace.llm.framing import DEFAULT, GENERAL, bundled
from simulations.config.arm import Arm


def worded_alike(arms: Mapping[str, Arm], swept: Container[object]) -> dict[str, Arm]:
    """Gives a role the general framing in every arm, where the market's short one fits it in only some."""
    seated = [
        (name, group, bool(arm.market.terms(arm.settings, group.role)))
        for name, arm in arms.items()
        for group in arm.llm_groups()
        if cast(LLMSettings, group.settings).framing == DEFAULT and GENERAL in bundled(arm.market.framings)
    ]
    short, long = ({group.role for _, group, fits in seated if fits == wanted} for wanted in (True, False))
    if short & long and GENERAL in swept:
        raise SettingError("sweep.framing", f"an arm adds a part, so {DEFAULT} is {GENERAL} here. Remove one.")
    alike = dict(arms)
    for name, group, _ in seated:
        if group.role in short & long:
            alike[name] = Arm(alike[name].table.changed({"agents": {group.name: {"framing": GENERAL}}})).checked()
    return alike
