"""Real services: buyers order tasks, and sellers answer them with a model, a cheaper model, or a guess."""

from marketplace.services.parts.tasks.good import Tasks
from marketplace.services.parts.tasks.settings import TaskSettings

__all__ = ["TaskSettings", "Tasks"]
