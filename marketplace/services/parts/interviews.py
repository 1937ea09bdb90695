"""To be written."""

from marketplace.policy import Settings
from marketplace.services.seams import Source


class InterviewSettings(Settings):
    pass


class Interviews(Source):
    key = "interviews"
    settings: InterviewSettings
