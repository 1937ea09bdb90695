"""From a model's name to its GGUF file on this machine, which is downloaded and converted once."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import httpx2
import huggingface_hub as hub
from huggingface_hub.errors import GatedRepoError, HFValidationError, RepositoryNotFoundError
from tqdm import tqdm

from simulations.local_model import convert
from simulations.local_model.machine import GB, make_once, memory_needed, require_disk, require_memory
from simulations.local_model.served import Stages
from trustlayer import TrustLayerError
from trustlayer._io.files import user_cache

_SMALL = 10**9  # parameters, below which four bits cost too much sense
_PREFERRED = ("Q4_0", "Q4_K_M", "Q8_0")  # the fastest on a CPU first
_NAME = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?::(\w+))?", re.ASCII)
_SHARD = re.compile(r"-\d{5}-of-\d{5}\.gguf$")


class _File(NamedTuple):
    name: str
    size: int
    is_cached: bool


def find_weights(name: str, stages: Stages) -> Path:
    """Takes a GGUF file, or a Hugging Face model with an optional quantisation, as in `OWNER/NAME:Q8_0`."""
    if (path := Path(name)).is_file():
        return path
    if path.is_dir() or name.lower().endswith(".gguf") or not (named := _NAME.fullmatch(name)):
        found = f"{name} is a folder" if path.is_dir() else f"there is no file {name}"
        raise TrustLayerError(f"--local-model: {found}. Name a GGUF file, or a Hugging Face model as OWNER/NAME.")
    repository, wanted = named[1], (named[2] or "").upper()
    kept = user_cache() / "models" / repository.replace("/", "--") / f"{wanted or 'default'}.gguf"
    return make_once(kept, lambda scratch: _fetch(repository, wanted, scratch, stages))


def _fetch(repository: str, wanted: str, scratch: Path, stages: Stages) -> Path:
    with _explained(repository):
        files = [one.rfilename for one in hub.model_info(repository).siblings or ()]
    if ready := _ready_made(repository, files, wanted):
        (file,) = _look_up(repository, [ready])
        _require_room(repository, memory_needed(file.size), {scratch: file.size})
        return _download(repository, [file], scratch, stages) / ready

    with _explained(repository):
        found = hub.hf_hub_download(repository, "config.json") if "config.json" in files else None
    if not (found and convert.can_convert(config := json.loads(Path(found).read_bytes()))):
        raise TrustLayerError(
            f"{repository} has no GGUF file, and only SmolLM2 and SmolLM3 are converted here. "
            f"Name a repository that has one. It is often called {repository}-GGUF."
        )
    needed = _look_up(repository, [file for file in files if convert.FILES.fullmatch(file)])
    parameters = sum(file.size for file in needed) // 2
    quantisation = wanted or ("Q8_0" if parameters < _SMALL else "Q4_0")
    if quantisation not in convert.QUANTISATIONS:
        raise TrustLayerError(f"{repository} is converted to {' or '.join(convert.QUANTISATIONS)}, not to {wanted}.")
    size, lacking = convert.converted_size(parameters, quantisation), [file for file in needed if not file.is_cached]
    hubs_cache = Path(hub.constants.HF_HUB_CACHE)
    head = config["hidden_size"] // config["num_attention_heads"]
    key_numbers = head * config["num_key_value_heads"] * config["num_hidden_layers"]
    memory = memory_needed(size, config["max_position_embeddings"], key_numbers)
    _require_room(repository, memory, {scratch: size, hubs_cache: sum(file.size for file in lacking)})
    source = _download(repository, needed, None, stages)
    with stages(f"Converting it to {quantisation}, once") as progress:
        return convert.convert(source, scratch / "model.gguf", quantisation, progress)


def _look_up(repository: str, files: Sequence[str]) -> list[_File]:
    with _explained(repository):
        found = [hub.hf_hub_download(repository, file, dry_run=True) for file in files]
    return [_File(one.filename, one.file_size or 0, not one.will_download) for one in found]


def _ready_made(repository: str, files: Sequence[str], wanted: str) -> str | None:
    """Returns the repository's own GGUF file of the wanted quantisation, or else of the best that it has."""
    offered = sorted(file for file in files if file.endswith(".gguf") and "mmproj" not in file.lower())
    whole = [file for file in offered if not _SHARD.search(file)]
    for quantisation in [wanted] if wanted else _PREFERRED:
        if found := [file for file in whole if re.search(rf"(^|[-_./]){re.escape(quantisation)}\.GGUF$", file.upper())]:
            return found[0]
    if len(whole) == 1 and not wanted:
        return whole[0]
    if offered:
        raise TrustLayerError(
            f"{repository} has no {wanted or ' or '.join(_PREFERRED)} in a single file. Name another as in "
            f"{repository}:Q5_K_M. Its files are {', '.join(offered[:12])}."
        )
    return None


def _require_room(repository: str, memory: int, disk: dict[Path, int]) -> None:
    require_memory(memory, repository)
    require_disk(disk, repository)


def _download(repository: str, files: Sequence[_File], folder: Path | None, stages: Stages) -> Path:
    """Returns the folder with these files. With no `folder` they go to Hugging Face's own cache."""
    done, total = 0, sum(file.size for file in files)
    with stages(f"Downloading {repository} ({total / GB:.1f} GB), once") as progress, _explained(repository):
        for file in files:
            bar = _reporter(progress, done, total)
            place = hub.hf_hub_download(repository, file.name, local_dir=folder, tqdm_class=bar)
            progress(done := done + file.size, total)
    return folder or Path(place).parent


def _reporter(progress: Callable[[int, int], None], before: int, total: int) -> type[Any]:
    """Returns a bar for one file, which draws nothing and tells `progress` of the whole download."""

    class Reporter(tqdm):  # type: ignore[type-arg]
        def __init__(self, *, initial: int = 0, **_: Any) -> None:
            super().__init__(initial=initial, disable=True)

        def update(self, n: float | None = 1) -> None:
            self.n += n or 0
            progress(before + int(self.n), total)

    return Reporter


@contextmanager
def _explained(repository: str) -> Iterator[None]:
    try:
        yield
    except GatedRepoError:
        raise TrustLayerError(f"{repository} is gated. Accept its terms on Hugging Face, and set HF_TOKEN.") from None
    except (RepositoryNotFoundError, HFValidationError):
        raise TrustLayerError(f"there is no file {repository}, and Hugging Face has no such public model.") from None
    except (OSError, httpx2.HTTPError) as error:
        raise TrustLayerError(f"cannot download {repository}: {error}") from error
