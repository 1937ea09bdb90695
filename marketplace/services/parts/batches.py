"""To be written."""

from marketplace.policy import Settings
from marketplace.services.seams import Good


class BatchSettings(Settings):
    pass


class Batches(Good):
    key = "batches"
    settings: BatchSettings
