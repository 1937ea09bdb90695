"""To be written."""

from marketplace.policy import Settings
from marketplace.services.seams import Source


class PitchSettings(Settings):
    pass


class Pitches(Source):
    key = "pitches"
    settings: PitchSettings
