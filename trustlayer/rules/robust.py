"""Our own rule, made of what the audit teaches. docs/scores.md gives the attack behind each part."""

from collections import defaultdict
from collections.abc import Hashable, Set
from dataclasses import dataclass

from trustlayer.rules.memory import Memory
from trustlayer.rules.rule import Rating, TrustRule

_MOST_FROM_A_VOICE = 3.0  # orders' worth of evidence on one agent
_FULL_OVERLAP = 0.5  # of the viewer's spending, from which a voice is heard in full
_COMPLAINT = 3.0  # times the weight of praise
_ENOUGH = 2.0  # orders' worth of known voices, from which strangers are not heard
_UNPAID = 0.25  # of a paid rating's weight, among strangers


@dataclass(slots=True)
class _Dealings:
    """One voice's ratings of one agent. The first four fade, and stand as of `time`; the last two never do."""

    paid: float = 0.0
    paid_good: float = 0.0
    weight: float = 0.0
    weight_good: float = 0.0
    time: float = 0.0
    spent: float = 0.0
    well_spent: float = 0.0


class Robust(TrustRule):
    """Beta over voices, each heard as far as it has spent its money where the viewer has.

    A voice is all the raters with one funder. A source that knows no payments has each rating stand for an order.
    """

    personal = True

    def __init__(self, half_life: float | None = None, evidence: Set[str] = frozenset({"payment"})) -> None:
        self._memory = Memory(half_life, None)
        self._knows_payments = "payment" in evidence
        self._by_agent: defaultdict[Hashable, dict[Hashable, _Dealings]] = defaultdict(dict)
        self._by_voice: defaultdict[Hashable, dict[Hashable, _Dealings]] = defaultdict(dict)
        self._by_member: defaultdict[Hashable, dict[Hashable, _Dealings]] = defaultdict(dict)  # of a shared voice
        self._voices: dict[Hashable, Hashable] = {}
        self._orders: defaultdict[Hashable, int] = defaultdict(int)

    def observe(self, rating: Rating) -> None:
        rater, agent = rating.rater, rating.agent
        voice = rater if rating.funder is None else rating.funder
        if (dealings := self._by_voice[voice].get(agent)) is None:
            dealings = self._by_voice[voice][agent] = self._by_agent[agent][voice] = _Dealings()
        price = (rating.payment or 0.0) if self._knows_payments else 1.0
        self._add(dealings, rating, price)
        self._orders[rater] += price > 0
        if voice != rater:
            self._voices[rater] = voice
            self._add(self._by_member[rater].setdefault(agent, _Dealings()), rating, price)

    def score(self, agent: Hashable, now: float, viewer: Hashable | None = None) -> float:
        voices = self._by_agent.get(agent, {})
        own = (self._by_member if viewer in self._voices else self._by_voice).get(viewer, {})
        if not (orders := self._orders.get(viewer)):
            good, evidence = self._crowd(voices, now)
            return (good + 1) / (evidence + 2)

        usual = sum(dealings.spent for dealings in own.values()) / orders
        good, bad = self._kin(agent, now, own, self._voices.get(viewer, viewer), usual)
        if mine := own.get(agent):  # one's own word needs no receipt, and no second witness
            kept = self._memory.kept(now - mine.time)
            good, bad = good + mine.weight_good * kept, bad + (mine.weight - mine.weight_good) * kept
        lacking, bad = _ENOUGH - good - bad, bad * _COMPLAINT
        if lacking > 0:
            crowd_good, crowd = self._crowd(voices, now)
            heard = lacking / max(crowd, lacking)
            good, bad = good + heard * crowd_good, bad + heard * (crowd - crowd_good)
        return (good + 1) / (good + bad + 2)

    def _add(self, dealings: _Dealings, rating: Rating, price: float) -> None:
        value, weight = min(max(rating.value, 0.0), 1.0), 1.0 if price else _UNPAID
        kept = self._memory.kept(rating.time - dealings.time)
        dealings.paid = dealings.paid * kept + price
        dealings.paid_good = dealings.paid_good * kept + price * value
        dealings.weight = dealings.weight * kept + weight
        dealings.weight_good = dealings.weight_good * kept + weight * value
        dealings.time = rating.time
        dealings.spent += price
        dealings.well_spent += price * (2 * value - 1)

    def _kin(
        self, agent: Hashable, now: float, own: dict[Hashable, _Dealings], own_voice: Hashable, usual: float
    ) -> tuple[float, float]:
        """Good and bad evidence from voices that share the viewer's taste, less one voice's worth of complaints.

        Spending on the agent itself earns no hearing, since that may have come home.
        """
        liked = {other: one.well_spent for other, one in own.items() if one.well_spent > 0 and other != agent}
        full = _FULL_OVERLAP * sum(liked.values())
        good, complaints = 0.0, []
        for voice, dealings in self._by_agent.get(agent, {}).items():
            theirs = self._by_voice[voice]
            if voice == own_voice or len(theirs) == 1 or not dealings.paid:
                continue
            fewer, more = (liked, theirs) if len(liked) < len(theirs) else (theirs, liked)
            overlap = sum(min(liked[other], max(theirs[other].well_spent, 0)) for other in fewer if other in more)
            if overlap:
                orders = min(dealings.paid / usual, dealings.weight, _MOST_FROM_A_VOICE)
                orders *= self._memory.kept(now - dealings.time)
                heard, liking = min(overlap / full, 1.0), dealings.paid_good / dealings.paid
                good += heard * orders * liking
                complaints.append((orders * (1 - liking), heard))

        bad, unheard = 0.0, 1.0
        for complaint, heard in sorted(complaints, reverse=True):
            bad += complaint * max(heard - unheard, 0)
            unheard = max(unheard - heard, 0)
        return good, bad

    def _crowd(self, voices: dict[Hashable, _Dealings], now: float) -> tuple[float, float]:
        """Good and all evidence from every voice alike, which is all there is for a viewer with no record."""
        good = evidence = 0.0
        for dealings in voices.values():
            weight = min(dealings.weight, _MOST_FROM_A_VOICE) * self._memory.kept(now - dealings.time)
            good, evidence = good + weight * dealings.weight_good / dealings.weight, evidence + weight
        return good, evidence
