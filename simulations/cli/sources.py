"""What `score` reads, from a node or a file, in one shape."""

import re
from pathlib import Path
from typing import Any, NamedTuple

from simulations.cli.options import Indexing
from simulations.cli.rating_options import Reading
from simulations.cli.terminal import one_line
from trustlayer import TrustLayer, TrustLayerError
from trustlayer.chain.accounts import checksummed
from trustlayer.index.ranking import History
from trustlayer.ratings_file import Scale, read_funders
from trustlayer.ratings_file.cells import plain_id

_TAGS_NAMED = 5


class Source(NamedTuple):
    """`names` has every agent to rank, by id. `viewer` is spelt as the raters are. `what` words the ratings."""

    history: History[Any]
    names: dict[Any, str]
    viewer: str | None
    what: str
    left_out: str = ""


def is_node(source: str) -> bool:
    """A host and port count too, so that the message is about the URL and not about a missing file."""
    return re.match(r"\w+://|[\w.-]+:\d+(/|$)", source) is not None


def from_file(path: Path, reading: Reading, viewer: str | None) -> Source:
    """Scores are as of the file's last rating."""
    ratings, evidence, *_ = reading.read(path, hindsight=True)
    viewer = None if viewer is None else plain_id(viewer)
    if viewer is not None and not any(viewer in (one.rater, one.agent) for one in ratings):
        raise TrustLayerError(f"the viewer {viewer!r} is in no row of {path}")
    names = {one.agent: str(one.agent) for one in ratings}
    return Source(History(ratings, evidence, list(names), ratings[-1].time), names, viewer, "ratings")


def from_node(
    layer: TrustLayer[Any],
    indexing: Indexing,
    tag: str,
    tag2: str | None,
    scale: str | None,
    funders_file: Path | None,
    viewer: str | None,
) -> Source:
    worst, best = Scale.parse("100" if scale is None else scale)
    funders = None if funders_file is None else read_funders(funders_file)
    viewer = None if viewer is None else checksummed(viewer)
    index = indexing.open(layer)
    raw = index.history(tag=tag, tag2=tag2, top=1, funders=funders)
    history = raw._replace(ratings=[one._replace(value=(one.value - worst) / (best - worst)) for one in raw.ratings])
    names = {agent.agent_id: agent.registration.name for agent in index.agents()}
    others = [(name, count) for name, count in index.tags().most_common() if name != tag]
    return Source(history, names, viewer, f"feedback tagged {tag!r}", _left_out(others))


def _left_out(tags: list[tuple[str, int]]) -> str:
    named = ", ".join(f"{one_line(name, 30)!r} ({count:,})" for name, count in tags[:_TAGS_NAMED])
    more = f" and {len(tags) - _TAGS_NAMED:,} more" if len(tags) > _TAGS_NAMED else ""
    return named and f"Left out, as their units may differ: {named}{more}. Rank by one with --tag and --scale."
