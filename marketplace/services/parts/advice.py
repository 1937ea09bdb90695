"""To be written."""

from marketplace.policy import Settings
from marketplace.services.seams import Source


class AdviceSettings(Settings):
    pass


class Advice(Source):
    key = "advice"
    settings: AdviceSettings
