"""Starts a local model. None of the extra's packages is imported until one is asked for."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from simulations.local_model.served import Served, Stages
from trustlayer import TrustLayerError


def unreported(stage: str) -> AbstractContextManager[Callable[[int, int], None]]:
    return nullcontext(lambda done, total: None)


@contextmanager
def local_model(name: str, stages: Stages = unreported) -> Iterator[Served]:
    """Serves a GGUF file or a Hugging Face model until the block ends."""
    try:
        from simulations.local_model.server import serve
    except ModuleNotFoundError as error:
        raise TrustLayerError(f"a local model needs {error.name}: pip install 'agent-trustlayer[local]'") from None
    with serve(name, stages) as served:
        yield served
