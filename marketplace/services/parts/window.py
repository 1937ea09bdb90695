"""To be written."""

from marketplace.policy import Settings
from marketplace.services.seams import Source


class WindowSettings(Settings):
    pass


class Window(Source):
    key = "window"
    settings: WindowSettings
