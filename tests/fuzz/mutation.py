"""Strategies that damage a valid sample, in its bytes or in its structure."""

from hypothesis import settings
from hypothesis import strategies as st


def examples(count):
    """So many in an ordinary run, and in proportion under a longer profile."""
    return settings(max_examples=count * settings.default.max_examples // 100)


def json_values(leaves, keys):
    return st.recursive(
        leaves, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=4), max_leaves=6
    )


@st.composite
def mangled(draw, samples, pieces):
    """Text or bytes with a few stretches replaced by one of `pieces`, or cut out."""
    content = draw(samples)
    for _ in range(draw(st.integers(1, 3))):
        start = draw(st.sampled_from(range(len(content) + 1)))
        end = start + draw(st.sampled_from([0, 0, 1, 1, 2, 9, len(content)]))
        content = content[:start] + draw(pieces | st.just(content[:0])) + content[end:]
    return content


@st.composite
def altered(draw, sample, values):
    """Parsed JSON with one part, at any depth, replaced by one of `values` or left out."""
    path = draw(st.sampled_from(list(_paths(sample))))
    return _replaced(sample, path, draw(st.lists(values, min_size=0 if path else 1, max_size=1)))


def _paths(value):
    yield ()
    for key, inner in _parts(value):
        yield from ((key, *path) for path in _paths(inner))


def _parts(value):
    return value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()


def _replaced(value, path, substitutes):
    if not path:
        return substitutes[0]
    parts = dict(_parts(value))
    if substitutes or path[1:]:
        parts[path[0]] = _replaced(value[path[0]], path[1:], substitutes)
    else:
        del parts[path[0]]
    return parts if isinstance(value, dict) else list(parts.values())
