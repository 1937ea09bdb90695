"""What `score` reads, from a node or a file, in one shape."""

import re
from pathlib import Path
from typing import Any, NamedTuple

from simulations.cli.rating_options import Reading
from trustlayer import TrustLayerError
from trustlayer.chain.accounts import checksummed
from trustlayer.index import History, Index
from trustlayer.ratings_file import read_funders
from trustlayer.ratings_file.cells import plain_id
from trustlayer.rules.tags import Selection, list_tags


class Source(NamedTuple):
    """`names` has every agent to rank, by id. `viewer` is spelt as the raters are. Unless `dated`, times are blocks."""

    history: History[Any]
    names: dict[Any, str]
    viewer: str | None
    selection: Selection | None
    dated: bool = True

    @property
    def what(self) -> str:
        """Words the ratings."""
        return "ratings" if self.selection is None else f"feedback tagged {self.selection.tag[:30]!r}"

    @property
    def left_out(self) -> str:
        """Names the tags that have no part in the ranking."""
        if self.selection is None or not self.selection.left_out:
            return ""
        return f"Left out, as their units differ: {list_tags(self.selection.left_out)}. Rank by one with --tag."


class Choice(NamedTuple):
    """What the command line asks of any source. `own` is the address of the caller's key."""

    tag: str | None
    tag2: str | None
    viewer: str | None
    own: str | None
    half_life: float | None
    window: float | None


def is_node(source: str) -> bool:
    """Returns whether a source is a node.

    A host and port count too, so that the message is about the URL and not about a missing file.
    """
    return re.match(r"\w+://|[\w.-]+:\d+(/|$)", source) is not None


def from_file(path: Path, reading: Reading, choice: Choice) -> Source:
    """Reads a ratings file. Scores are as of the file's last row."""
    file = reading.read(path, hindsight=True, tag=choice.tag, tag2=choice.tag2)
    file.check_fading(choice.half_life, choice.window)
    viewer = None if choice.viewer is None else plain_id(choice.viewer)
    if viewer is not None and not any(viewer in (one.rater, one.agent) for one in file.ratings):
        raise TrustLayerError(f"the viewer {viewer!r} is in no row of {path}")
    history = History(file.ratings, file.evidence, file.agents, file.until, file.revoked)
    own = None if choice.own is None else plain_id(choice.own)
    return Source(history, {agent: agent for agent in file.agents}, viewer or own, file.selection, file.dated)


def from_node(index: Index, scale: str | None, funders_file: Path | None, choice: Choice) -> Source:
    funders = None if funders_file is None else read_funders(funders_file)
    viewer = choice.own if choice.viewer is None else checksummed(choice.viewer)
    selection = index.select(choice.tag, choice.tag2)
    history = index.history(tag=selection.tag, tag2=selection.tag2, scale=scale, funders=funders)
    return Source(history, {agent.agent_id: agent.registration.name for agent in index.agents()}, viewer, selection)
