"""To be written."""

from marketplace.policy import Settings
from marketplace.services.seams import Good


class TasteSettings(Settings):
    pass


class Tastes(Good):
    key = "tastes"
    settings: TasteSettings
