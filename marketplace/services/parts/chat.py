"""To be written."""

from marketplace.policy import Settings
from marketplace.services.seams import Source


class ChatSettings(Settings):
    pass


class Chat(Source):
    key = "chat"
    settings: ChatSettings
