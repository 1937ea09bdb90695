"""What can be asked of the index."""

import threading
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from trustlayer.chain import Address, Chain
from trustlayer.chain.abi import Event
from trustlayer.chain.accounts import checksummed
from trustlayer.deployments import Deployment
from trustlayer.errors import TrustLayerError
from trustlayer.fetch import Fetcher, is_remote
from trustlayer.funding import Funding
from trustlayer.identity import IdentityRegistry
from trustlayer.index.orders import EVENTS, OrderSummary, TrackRecord, summarise
from trustlayer.index.ranking import History, Standing
from trustlayer.index.store import Store
from trustlayer.index.sync import sync
from trustlayer.proofs import Proofs
from trustlayer.ratings import RatingReader
from trustlayer.registration import Registration
from trustlayer.rules import Rating
from trustlayer.rules.catalogue import RuleChoice, check_window
from trustlayer.tags import STARRED
from trustlayer.warrants import WarrantMarket

_CONCURRENT_FETCHES = 16
_CHUNK = 5_000
_LABEL_KEYS = ("tags", "skills", "domains", "a2aSkills")


class Agent(NamedTuple):
    agent_id: int
    owner: Address
    uri: str
    registration: Registration


class Index:
    """Every question first catches up with the chain, from where the last one stopped. Safe across threads."""

    def __init__(self, chain: Chain, deployment: Deployment, path: str | Path | None = None) -> None:
        self._chain = chain
        self._deployment = deployment
        self._market = WarrantMarket(chain, deployment.warrants) if deployment.warrants else None
        self._lock = threading.RLock()
        self._store = Store(None if path is None else Path(path), deployment.describe(chain.chain_id))
        self._proofs = Proofs(chain, self._store.events)

    def close(self) -> None:
        with self._lock:
            self._store.close()

    def sync(self, progress: Callable[[int, int], None] | None = None) -> None:
        """`progress` is told how many blocks are done, and of how many. Each page is kept, whatever happens next."""
        with self._lock:
            sync(self._chain, self._deployment, self._store, progress or (lambda done, total: None))

    def fetch_files(self, fetcher: Fetcher | None = None, progress: Callable[[int, int], None] | None = None) -> None:
        """Fetches each file that is not inline, so that search sees it too. One that fails keeps its last copy."""
        with self._lock:
            self.sync()
            kept = {uri: file for _, _, uri, file in self._store.agents() if is_remote(uri)}
        pool = ThreadPoolExecutor(_CONCURRENT_FETCHES)
        try:
            files = pool.map(lambda uri: Registration.load(uri, fetcher), kept)
            for done, ((uri, old), file) in enumerate(zip(kept.items(), files, strict=True), 1):
                if file.name or not (old and old.name):
                    with self._lock, self._store.writing():
                        self._store.keep_file(uri, file)
                if progress:
                    progress(done, len(kept))
        finally:
            pool.shutdown(cancel_futures=True)

    def unfetched(self) -> int:
        """How many agents have a file elsewhere that `fetch_files` has not tried."""
        with self._lock:
            return sum(file is None and is_remote(uri) for _, _, uri, file in self._store.agents())

    def agents(
        self,
        *,
        name: str | None = None,
        service: str | None = None,
        tag: str | None = None,
        owner: Address | None = None,
    ) -> list[Agent]:
        """Those that pass every filter given, by id.

        `name` is a part of the name, and `service` a service's name or a part of its endpoint, in any letter case.
        `tag` is a whole tag: of feedback that stands, or among the tags and skills in the file.
        """
        offline, found = Fetcher(offline=True), []
        with self._lock:
            self.sync()
            rated = set() if tag is None else self._store.rated_under(tag)
            for agent, holder, uri, fetched in self._store.agents(owner and checksummed(owner)):
                file = fetched or Registration.load(uri, offline)
                if (
                    (name is None or name.casefold() in file.name.casefold())
                    and (service is None or _offers(file, service.casefold()))
                    and (tag is None or agent in rated or tag in _labels(file))
                ):
                    found.append(Agent(agent, holder, uri, file))
        return found

    def orders(self, *, agent: int | None = None, party: Address | None = None) -> list[OrderSummary]:
        """The warrant market's, oldest first. `party` is their buyer or their seller."""
        found = summarise(self.events(*EVENTS), self._market.dollar.amount) if self._market else []
        party = party and checksummed(party)
        return [one for one in found if agent in (None, one.agent) and party in (None, one.buyer, one.seller)]

    def track_record(self, agent: int) -> TrackRecord:
        """Its orders and disputes, which no trust rule reads."""
        IdentityRegistry(self._chain, self._deployment.identity).owner(agent)  # so that an unknown one is an error
        return TrackRecord.of(self.orders(agent=agent))

    def events(self, *names: str) -> list[Event]:
        """All events of these names, in order."""
        with self._lock:
            self.sync()
            return list(self._store.events(names))

    def tags(self) -> Counter[str]:
        """How much feedback stands under each first tag."""
        counts = Counter[str]()
        with self._lock:
            self.sync()
            for tag, _, count in self._store.tags():
                counts[tag] += count
        return counts

    def rank(
        self,
        rule: RuleChoice = "robust",
        *,
        tag: str = STARRED,
        tag2: str | None = None,
        top: float = 100,
        agents: Sequence[int] | None = None,
        viewer: Address | None = None,
        half_life: float | None = None,
        window: float | None = None,
        funders: Mapping[Address, Address] | None = None,
    ) -> list[Standing[int]]:
        """Agents by their feedback under one tag, on a scale of 0 to `top`. `half_life` and `window` are in days.

        Outside `starred` a second tag can change the unit, as from a day's yield to a year's, so it must be one too.
        `funders` maps a wallet to its first funder, which logs do not show.
        """
        check_window(rule, window)
        history = self.history(tag=tag, tag2=tag2, top=top, agents=agents, funders=funders)
        return history.rank(rule, viewer and checksummed(viewer), half_life, window)

    def history(
        self,
        *,
        tag: str = STARRED,
        tag2: str | None = None,
        top: float = 100,
        agents: Sequence[int] | None = None,
        funders: Mapping[Address, Address] | None = None,
    ) -> History[int]:
        """What `rank` gives a rule."""
        known = {"payment": self._deployment.warrants, "funder": funders}
        evidence = frozenset(name for name, source in known.items() if source is not None)
        with self._lock:
            ratings = list(self._ratings(tag, tag2, top, funders))
            ranked = [agent for agent, *_ in self._store.agents()] if agents is None else agents
            return History(ratings, evidence, ranked, self._chain.now())

    def _ratings(
        self, tag: str, tag2: str | None, top: float, funders: Mapping[Address, Address] | None
    ) -> Iterator[Rating]:
        if not top > 0:
            raise TrustLayerError(f"the top of the scale must be above 0, not {top}")
        if self._deployment.reputation is None:
            raise TrustLayerError("there are no ratings without a Reputation Registry: give its address (--reputation)")
        self.sync()
        if tag != STARRED and tag2 is None:
            seconds = [second for first, second, _ in self._store.tags() if first == tag]
            if len(seconds) > 1:
                raise TrustLayerError(f"{tag!r} comes with unlike second tags. Choose one of {seconds[:10]} (--tag2).")
        ratings = self._read(self._proofs.reader(self._market, tag, top), tag, tag2)
        return ratings if funders is None else _funded(ratings, funders)

    def _read(self, reader: RatingReader, tag: str, tag2: str | None) -> Iterator[Rating]:
        """Orders come first, since a rating may be given before its order settles."""
        for events in (self._store.events(("Listed", "Bought", "Settled")), self._store.feedback(tag, tag2)):
            while chunk := list(islice(events, _CHUNK)):
                yield from reader.read(chunk)


def _funded(ratings: Iterator[Rating], funders: Mapping[Address, Address]) -> Iterator[Rating]:
    funding = Funding()
    for wallet, funder in funders.items():
        funding.note(checksummed(funder), checksummed(wallet))
    root = cache(funding.root)
    return (rating._replace(funder=root(rating.rater)) for rating in ratings)


def _offers(file: Registration, wanted: str) -> bool:
    return any(wanted == one.name.casefold() or wanted in one.endpoint.casefold() for one in file.services)


def _labels(file: Registration) -> list[Any]:
    extras = [part.model_extra or {} for part in (file, *file.services)]
    return [
        label for extra in extras for key in _LABEL_KEYS if isinstance(extra.get(key), list) for label in extra[key]
    ]
