"""An open model on this machine. `--help` imports this module, so it imports nothing of ours."""

import os.path
from pathlib import Path

DEFAULT_MODEL = "HuggingFaceTB/SmolLM3-3B"


def source_of(given: str | Path | bool) -> str:
    """Returns the file or the Hugging Face model that is meant. True is the default."""
    return DEFAULT_MODEL if given is True else os.path.expanduser(str(given).strip())  # noqa: PTH111 (it never raises)


def model_name(given: str | Path | bool) -> str:
    """Returns what a run calls the model. A file goes by its name alone, so that no path is stored."""
    source = source_of(given)
    return Path(source).stem if Path(source).is_file() else source
