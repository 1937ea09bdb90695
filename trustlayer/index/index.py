"""What can be asked of the index."""

import threading
from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

from trustlayer.chain import Address, Chain
from trustlayer.chain.abi.artifact import Event
from trustlayer.chain.abi.codec import WORD
from trustlayer.chain.accounts import checksummed
from trustlayer.clients.agent_ids import AgentLike
from trustlayer.clients.deployments import USDC, Deployment
from trustlayer.clients.identity import IdentityRegistry
from trustlayer.clients.orders import Status
from trustlayer.clients.token import Dollar
from trustlayer.clients.warrants import WarrantMarket
from trustlayer.errors import TrustLayerError
from trustlayer.evidence import ratings
from trustlayer.evidence.funding import Funding
from trustlayer.evidence.ratings import RatingReader, feedback_key, feedback_value
from trustlayer.index.feedback import TagSummary, by_tag
from trustlayer.index.orders import EVENTS, OrderSummary, TrackRecord, summarise
from trustlayer.index.payments import Entry, Payments
from trustlayer.index.ranking import History, Standing
from trustlayer.index.search import Profile
from trustlayer.index.store import Store
from trustlayer.index.sync import sync
from trustlayer.offchain.fetch import Fetcher, is_remote
from trustlayer.offchain.registration import Registration
from trustlayer.rules import Rating
from trustlayer.rules.catalogue import RuleChoice, check_window
from trustlayer.rules.rule import FAILURES
from trustlayer.rules.tags import STARRED, Scale, Selection, scale_of, select

_CONCURRENT_FETCHES = 16


class Agent(NamedTuple):
    agent_id: int
    owner: Address
    uri: str
    registration: Registration

    @property
    def profile(self) -> Profile:
        """What the agent's file says that it offers: `mcp_tools`, `a2a_skills`, `x402` and `active`."""
        return Profile(self.registration)


class Index:
    """Every question first catches up with the chain, from where the last one stopped. Safe across threads.

    `viewer` is who asks for a ranking, unless the call names another. `fetcher` gets the files that hold proofs.
    """

    def __init__(
        self,
        chain: Chain,
        deployment: Deployment,
        path: str | Path | None = None,
        *,
        viewer: Address | None = None,
        fetcher: Fetcher | None = None,
    ) -> None:
        self._chain = chain
        self._deployment = deployment
        self._viewer = viewer
        self.fetcher = fetcher or Fetcher()
        self._identity = IdentityRegistry(chain, deployment.identity)
        self._market = WarrantMarket(chain, deployment.warrants) if deployment.warrants else None
        self._lock = threading.RLock()
        self._store = Store(None if path is None else Path(path), deployment.describe(chain.chain_id))

    def close(self) -> None:
        with self._lock:
            self._store.close()

    def sync(self, progress: Callable[[int, int], None] | None = None) -> None:
        """Brings the index up to the chain's head.

        `progress` is told how many blocks are done, and of how many. Each page is kept, whatever happens next.
        """
        with self._lock:
            sync(self._chain, self._deployment, self._store, progress)

    def fetch_files(
        self,
        fetcher: Fetcher | None = None,
        progress: Callable[[int, int], None] | None = None,
        *,
        only_new: bool = False,
    ) -> None:
        """Fetches each file that is not inline, so that search sees it too. One that fails keeps its last copy.

        `only_new` leaves out those that have been tried before.
        """
        with self._lock:
            self.sync()
            kept = {uri: file for uri, file in self._remote_files() if file is None or not only_new}
        pool = ThreadPoolExecutor(_CONCURRENT_FETCHES)
        try:
            files = pool.map(lambda uri: Registration.load(uri, fetcher or self.fetcher), kept)
            for done, ((uri, old), file) in enumerate(zip(kept.items(), files, strict=True), 1):
                self._keep(uri, file, old)
                if progress:
                    progress(done, len(kept))
        finally:
            pool.shutdown(cancel_futures=True)

    def unfetched(self) -> int:
        """Returns how many agents have a file elsewhere that `fetch_files` has not tried."""
        with self._lock:
            return sum(file is None for _, file in self._remote_files())

    def unreadable(self) -> int:
        """Returns how many agents have a file elsewhere that was tried, and could not be had or read."""
        with self._lock:
            return sum(file is not None and not file.is_read for _, file in self._remote_files())

    def agent(self, agent: AgentLike) -> Agent:
        """Returns one agent. A file that is not inline is fetched now, and its last copy stands in if that fails."""
        agent = self._identity.agent_id(agent)
        owner, uri = self._identity.owner(agent), self._identity.uri(agent)
        file = Registration.load(uri, self.fetcher)
        if is_remote(uri):
            with self._lock:
                old = self._store.file(uri)
            file = (old or file) if self.fetcher.offline else self._keep(uri, file, old)
        return Agent(agent, owner, uri, file)

    def agents(
        self,
        text: str | None = None,
        *,
        name: str | None = None,
        service: str | None = None,
        tag: str | None = None,
        owner: Address | None = None,
        mcp_tool: str | None = None,
        a2a_skill: str | None = None,
        x402: bool | None = None,
        active: bool | None = None,
    ) -> list[Agent]:
        """Returns the agents that pass every filter given, by id.

        Each word of `text` must be somewhere in the name, the description, the services, tools, skills or tags.
        `name` is a part of the name, and `service` a service's name or a part of its endpoint, in any letter case.
        `tag` is a whole tag: of feedback that stands, or among the tags, tools and skills in the file.
        `mcp_tool` and `a2a_skill` are whole names. `x402` and `active` are as the file claims. An agent is active
        unless its file says otherwise, and one whose file has not been read is neither active nor inactive.

            layer.index.agents("invoice", mcp_tool="parse_invoice", x402=True)
        """
        offline, found = Fetcher(offline=True), []
        with self._lock:
            self.sync()
            rated = set() if tag is None else self._store.rated_under(tag)
            for agent, holder, uri, fetched in self._store.agents(owner and checksummed(owner)):
                file = fetched or Registration.load(uri, offline)
                profile = Profile(file)
                if (
                    (name is None or name.casefold() in file.name.casefold())
                    and (service is None or profile.has_service(service))
                    and (tag is None or agent in rated or tag in profile.labels)
                    and (mcp_tool is None or profile.has_mcp_tool(mcp_tool))
                    and (a2a_skill is None or profile.has_a2a_skill(a2a_skill))
                    and (x402 is None or x402 == profile.x402)
                    and (active is None or active == profile.active)
                    and (text is None or profile.mentions(text))
                ):
                    found.append(Agent(agent, holder, uri, file))
        return found

    def orders(self, *, agent: AgentLike | None = None, party: Address | None = None) -> list[OrderSummary]:
        """Returns the warrant market's orders, oldest first. `party` is their buyer or their seller."""
        agent = None if agent is None else self._identity.agent_id(agent)
        found = summarise(self.events(*EVENTS), self._market.dollar.amount) if self._market else []
        party = party and checksummed(party)
        return [one for one in found if agent in (None, one.agent) and party in (None, one.buyer, one.seller)]

    def track_record(self, agent: AgentLike) -> TrackRecord:
        """Counts the agent's orders and disputes."""
        self._identity.owner(agent)  # so that an unknown one is an error
        return TrackRecord.of(self.orders(agent=agent))

    def events(self, *names: str) -> list[Event]:
        """Returns all events of these names, in order."""
        with self._lock:
            self.sync()
            return list(self._store.events(names))

    def tags(self) -> Counter[str]:
        """Returns how much feedback stands under each first tag."""
        counts = Counter[str]()
        with self._lock:
            self.sync()
            for (tag, _), count in self._store.tags().items():
                counts[tag] += count
        return counts

    def select(self, tag: str | None = None, tag2: str | None = None) -> Selection:
        """Chooses the feedback for one ranking: with no `tag`, the only one that the registry has, or `starred`.

        Failed orders count under `starred`, so a market that has one is ranked by that.
        """
        with self._lock:
            self.sync()
            endings = (Status(event.args["ending"]).name.lower() for event in self._store.events(["Settled"]))
            if tag is None and tag2 is None and not FAILURES.isdisjoint(endings):
                tag = STARRED
            return select(self._store.tags(), tag, tag2)

    def feedback(self, *agents: AgentLike) -> dict[int, list[TagSummary]]:
        """Sums up all the feedback that stands for each of these agents, by tag. The keys are their numbers."""
        numbers = list(map(self._identity.agent_id, agents))
        with self._lock:
            sync(self._chain, self._deployment, self._store, agents=numbers)
            return {agent: by_tag(self._store.feedback_of(agent)) for agent in numbers}

    def rank(
        self,
        rule: RuleChoice = "robust",
        *,
        tag: str = STARRED,
        tag2: str | None = None,
        scale: tuple[float, float] | str | None = None,
        top: float | None = None,
        agents: Sequence[AgentLike] | None = None,
        viewer: Address | None = None,
        half_life: float | None = None,
        window: float | None = None,
        funders: Mapping[Address, Address] | None = None,
    ) -> list[Standing[int]]:
        """Ranks agents by their feedback under one tag, best first. `half_life` and `window` are in days.

        A tag that the standard does not name needs a `scale` of its worst value and its best, or a `top` for a scale
        from 0, and a `tag2` if it has several. `funders` maps a wallet to a funder that the token's logs do not show.
        """
        check_window(rule, window)
        history = self.history(tag=tag, tag2=tag2, scale=scale, top=top, agents=agents, funders=funders)
        viewer = self._viewer if viewer is None else viewer
        return history.rank(rule, None if viewer is None else checksummed(viewer), half_life, window)

    def history(
        self,
        *,
        tag: str = STARRED,
        tag2: str | None = None,
        scale: tuple[float, float] | str | None = None,
        top: float | None = None,
        agents: Sequence[AgentLike] | None = None,
        funders: Mapping[Address, Address] | None = None,
    ) -> History[int]:
        """Returns what `rank` gives a rule."""
        if scale is not None and top is not None:
            raise TrustLayerError("give a scale or its top, not both")
        given = Scale.of(scale if top is None else str(top))
        if self._deployment.reputation is None:
            raise TrustLayerError("there are no ratings without a Reputation Registry: give its address (--reputation)")
        if isinstance(agents, str):
            raise TrustLayerError("agents is a list of ids: put a single one in brackets")
        numbers = None if agents is None else list(map(self._identity.agent_id, agents))
        known = {
            "payment": self.tokens,
            "funder": self.tokens or funders is not None,
            "outcome": self._market,
            "owner": True,
            "registry": True,
        }
        with self._lock:
            sync(self._chain, self._deployment, self._store, agents=numbers or ())
            select(self._store.tags(), tag, tag2)
            found, unchecked = self._ratings(tag, tag2, given)
            ranked = [agent for agent, *_ in self._store.agents()] if numbers is None else numbers
        if funders is not None:
            found = _funded(found, funders)
        standing = [rating for rating in found if rating.posted and not rating.revoked]
        others = sorted((one for one in found if one.revoked or not one.posted), key=lambda one: one.time)
        evidence = frozenset(name for name, source in known.items() if source)
        return History(standing, evidence, ranked, self._chain.now(), others, unchecked)

    @cached_property
    def tokens(self) -> list[Dollar]:
        """The tokens whose payments count: the market's, and the one that was named or else the chain's USDC."""
        found = {self._market.dollar.address: self._market.dollar} if self._market else {}
        if address := self._deployment.token or USDC.get(self._chain.chain_id):
            token = Dollar(self._chain, address)
            if _is_token(token):
                found[token.address] = token
            elif self._deployment.token:
                raise TrustLayerError(f"there is no ERC-20 token at {token.address} on chain {self._chain.chain_id}")
        return list(found.values())

    def _remote_files(self) -> list[tuple[str, Registration | None]]:
        """Returns each agent's URI that is not inline, with its file if that was fetched."""
        return [(uri, file) for _, _, uri, file in self._store.agents() if is_remote(uri)]

    def _keep(self, uri: str, file: Registration, old: Registration | None) -> Registration:
        """Stores a fetched file, unless it failed and the old copy did not. Returns the one that stands."""
        if old and old.name and not file.name:
            return old
        with self._lock, self._store.writing():
            self._store.keep_file(uri, file)
        return file

    def _ratings(self, tag: str, tag2: str | None, given: Scale | None) -> tuple[list[Rating], Counter[Hashable]]:
        """Returns the ratings that rules read.

        Orders come first, since a rating may be given before its order settles.
        """
        revoked = set(map(feedback_key, self._store.events(["FeedbackRevoked"])))
        values = (feedback_value(one) for one in self._store.feedback(tag, tag2) if feedback_key(one) not in revoked)
        reader = RatingReader(self._market, tag, scale_of(tag, tag2, given, values))
        failures = reader.read(self._store.events(ratings.EVENTS))
        entries = [Entry(rating, agent, rater) for (agent, rater, _), rating in failures.items()]
        for event in self._store.feedback(tag, tag2):
            entries.append(Entry.of(reader.rating(event, feedback_key(event) in revoked), event))
        if not self.tokens:
            return [entry.rating for entry in entries], Counter()
        payments = Payments(self.tokens, self._store, self._deployment, reader, self.fetcher)
        return payments.weigh(entries), payments.unchecked


def _is_token(token: Dollar) -> bool:
    """Returns whether an address holds the token.

    A test node may have a public chain's id and none of its contracts. A node's fault is no answer, and raises.
    """
    call = token.chain.call(token.address, token.artifact.functions["decimals"].selector)
    return call.success and len(call.output) == WORD


def _funded(found: list[Rating], funders: Mapping[Address, Address]) -> list[Rating]:
    funding = Funding()
    for wallet, funder in funders.items():
        funding.note(checksummed(funder), checksummed(wallet))
    for rating in found:
        if rating.funder is not None:
            funding.note(rating.funder, rating.rater)
    root = cache(funding.root)
    return [rating._replace(funder=root(rating.rater)) for rating in found]
