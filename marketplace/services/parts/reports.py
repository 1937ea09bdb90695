"""To be written."""

from marketplace.policy import Settings
from marketplace.services.seams import Source


class ReportSettings(Settings):
    pass


class Reports(Source):
    key = "reports"
    settings: ReportSettings
