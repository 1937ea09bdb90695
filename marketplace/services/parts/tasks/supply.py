"""Where tasks come from, and the answers of those who do not know."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from random import Random
from typing import TypeAlias

from marketplace import SettingError
from marketplace.core.untrusted_text import clipped
from marketplace.services.parts.tasks.answers import Task, agree
from marketplace.services.parts.tasks.generators import GENERATORS
from marketplace.services.parts.tasks.settings import TaskSettings
from marketplace.services.parts.tasks.task_file import read_tasks
from trustlayer.errors import Unreadable

Supply: TypeAlias = Callable[[Random], Task]

_TRIES = 20


def open_supply(settings: TaskSettings) -> Supply:
    if settings.file is None:
        return partial(GENERATORS[settings.generator], settings.size)
    try:
        tasks = read_tasks(Path(settings.file), settings.task_column, settings.answer_column)
    except Unreadable as error:
        raise SettingError("market.tasks.file", str(error)) from error
    return lambda random: random.choice(tasks)


def guess(supply: Supply, random: Random) -> str:
    """Returns another task's answer. It has the right form, and where answers are few it may be right by luck."""
    return supply(random).key


def mistake(task: Task, supply: Supply, random: Random) -> str:
    guesses = (guess(supply, random) for _ in range(_TRIES))
    return next((one for one in guesses if not agree(one, task.key, task.text)), clipped(f"not {task.key}"))
