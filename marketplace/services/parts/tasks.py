"""To be written."""

from marketplace.policy import Settings
from marketplace.services.seams import Good


class TaskSettings(Settings):
    pass


class Tasks(Good):
    key = "tasks"
    settings: TaskSettings
