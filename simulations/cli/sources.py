"""What `score` reads, from a node or a file, in one shape."""

import re
from pathlib import Path
from typing import Any, NamedTuple

from simulations.cli.options import Indexing
from simulations.cli.rating_options import Reading
from simulations.cli.terminal import one_line
from trustlayer import TrustLayer, TrustLayerError
from trustlayer.chain.accounts import checksummed
from trustlayer.ratings_file import Scale, plain_id, read_funders
from trustlayer.rules import Rating
from trustlayer.rules.running import rule_class

_TAGS_NAMED = 5


class Source(NamedTuple):
    """`names` has every agent to rank, by id. `viewer` is spelt as the raters are. `what` words the ratings."""

    ratings: list[Rating]
    evidence: frozenset[str]
    names: dict[Any, str]
    now: float
    viewer: str | None
    what: str
    left_out: str = ""


def is_node(source: str) -> bool:
    """A host and port count too, so that the message is about the URL and not about a missing file."""
    return re.match(r"\w+://|[\w.-]+:\d+(/|$)", source) is not None


def from_file(path: Path, reading: Reading, rule: str, viewer: str | None) -> Source:
    """Scores are as of the file's last rating."""
    ratings, evidence, _ = reading.read(path, hindsight=True)
    if missing := rule_class(rule).needs - evidence:
        raise TrustLayerError(f"the rule {rule} needs a {' and a '.join(sorted(missing))} column, which {path} lacks")
    viewer = None if viewer is None else plain_id(viewer)
    if viewer is not None and not any(viewer in (one.rater, one.agent) for one in ratings):
        raise TrustLayerError(f"the viewer {viewer!r} is in no row of {path}")
    names = {one.agent: str(one.agent) for one in ratings}
    return Source(ratings, evidence, names, ratings[-1].time, viewer, "ratings")


def from_node(
    layer: TrustLayer[Any],
    indexing: Indexing,
    rule: str,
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
    evidence = index.evidence_for(rule, funders)
    raw = index.ratings(tag=tag, tag2=tag2, top=1, funders=funders)
    ratings = [one._replace(value=(one.value - worst) / (best - worst)) for one in raw]
    names = {agent.agent_id: agent.registration.name for agent in index.agents()}
    others = [(name, count) for name, count in index.tags().most_common() if name != tag]
    return Source(ratings, evidence, names, layer.chain.now(), viewer, f"feedback tagged {tag!r}", _left_out(others))


def _left_out(tags: list[tuple[str, int]]) -> str:
    named = ", ".join(f"{one_line(name, 30)!r} ({count:,})" for name, count in tags[:_TAGS_NAMED])
    more = f" and {len(tags) - _TAGS_NAMED:,} more" if len(tags) > _TAGS_NAMED else ""
    return named and f"Left out, as their units may differ: {named}{more}. Rank by one with --tag and --scale."
