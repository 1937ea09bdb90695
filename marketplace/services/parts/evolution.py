"""To be written."""

from marketplace.policy import Settings
from marketplace.services.seams import Change


class EvolutionSettings(Settings):
    pass


class Evolution(Change):
    key = "evolution"
    settings: EvolutionSettings
