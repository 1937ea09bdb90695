"""Which states a search has not seen the like of."""

from collections import defaultdict
from collections.abc import Sequence

from simulations.audit.contracts.world import World
from trustlayer.chain import Comparison


class Novelty:
    """It remembers all that it is asked about."""

    def __init__(self) -> None:
        self._seen: set[object] = set()
        self._outcomes: defaultdict[int, set[bool]] = defaultdict(set)  # of each comparison, by its place in the code
        self._closest: dict[int, int] = {}

    def is_new(self, before: World, world: World, path: int) -> bool:
        """Returns whether the last call is new in its path, its parties, the rights around it or its profit."""
        call = world.history[-1]
        signature = world.deployment.function(call).signature
        named = next((one for one in call.args if isinstance(one, str) and one in world.deployment.addresses), None)
        was_right = any(right[:3] == call[:3] for right in before.rights)
        profit, inner = world.gain(call.sender), call.reentry and call.reentry.function
        features = {
            (signature, path, bool(world.breach)),
            (signature, call.sender, named),
            (signature, inner),
            (signature, was_right, frozenset(right.function for right in world.rights) if was_right else None),
            (call.sender, max(profit, 0).bit_length() // 8, profit > world.owed[call.sender]),
        }
        is_new = not features <= self._seen
        self._seen |= features
        return is_new

    def closer(self, comparisons: Sequence[Comparison]) -> list[int]:
        """Returns the comparisons that have always gone one way, and came closer than ever to going the other."""
        closer = []
        for _, pc, operator, left, right in comparisons:
            outcomes = self._outcomes[pc]
            outcomes.add(left == right if operator == "eq" else left < right if "l" in operator else left > right)
            gap = abs(left - right)
            distance = gap if gap < 64 else 64 + gap.bit_length() // 4
            if len(outcomes) == 1 and distance < self._closest.setdefault(pc, distance):
                self._closest[pc] = distance
                closer.append(pc)
        return closer

    def has_turned(self, comparison: Comparison) -> bool:
        """Returns whether a comparison has gone both ways."""
        return len(self._outcomes[comparison.pc]) > 1
