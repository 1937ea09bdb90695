"""The rules of the platform."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

from marketplace import Episode, Game, Member, Registries, Seat, Tables, table
from marketplace.core.policy import generator
from marketplace.core.untrusted_text import MAX_PASSAGE, clipped
from marketplace.labour.abilities import Abilities
from marketplace.labour.demand import Demand, Slot, SlotDemand
from marketplace.labour.matching import match, match_by_offers, rank_bidders, score
from marketplace.labour.practice import Practice
from marketplace.labour.reasons import judgements
from marketplace.labour.ring import Ring
from marketplace.labour.rows import Activity, Listed, Registered, ScoredBid, Terms, Turn
from marketplace.labour.settings import LabourSettings
from marketplace.labour.standings import Standings, new_rule
from marketplace.labour.views import CheckResult, Job, Leader, OwnBid, PastBid, Plan, TopEarners, WorkerView
from marketplace.llm import LLMSettings
from trustlayer._io.shallow import ShallowList

Told = TypeVar("Told", bound=PastBid)

_LEADERS = 10


@dataclass(eq=False)
class _OpenTurn:
    """One worker's round, until it is booked as a `Turn`."""

    plan: Plan | None = None
    bids: list[ScoredBid] = field(default_factory=list)
    checks: list[CheckResult] = field(default_factory=list)
    costs: float = 0.0


@dataclass(eq=False)
class _Worker:
    seat: Seat
    member: Member
    abilities: Abilities
    earnings: float = 0.0
    turn: _OpenTurn = field(default_factory=_OpenTurn)


class LabourGame(Game):
    def __init__(self, settings: LabourSettings, episode: Episode) -> None:
        self._settings, self._episode, self._skills = settings, episode, settings.skill_names
        self._registries = registries = Registries(
            episode.chain, partial(new_rule, settings), settings.funders == "gas"
        )
        self._validator = registries.register().wallet
        self._standings = Standings(settings, registries.layer, registries.scores, self._validator)
        self._clients = [registries.wallet() for _ in range(settings.clients)]

        seats = episode.seats("worker")
        episode.random("enrolment").shuffle(seats)  # or a worker's number would tell its group
        self._workers = [
            _Worker(seat, registries.register(), Abilities(settings, episode.random(seat.name, "talent")))
            for seat in seats
        ]
        self._ring = None
        if ring := settings.ring:
            self._ring = Ring(ring, registries, [one.member for one in self._workers if one.seat.group == ring.group])

        self._listed = ShallowList[Listed]()
        self._bids = ShallowList[ScoredBid]()
        self._turns = ShallowList[Turn]()
        self._demand = SlotDemand(settings, settings.slots, episode) if settings.slots else Demand(settings, episode)
        if settings.warm_up and isinstance(self._demand, SlotDemand):
            self._warm_up(self._demand.slots)
        for worker in self._workers:
            episode.reward(worker.seat, -self._dues(worker))
        episode.train(Practice(settings))
        self._close_round()

    def play_round(self) -> None:
        jobs = self._demand.list_jobs()
        self._take_plans(tuple(jobs))
        self._assign_jobs(self._score_bids(jobs))
        for worker in self._workers:
            self._work(worker)
            self._train(worker)
            self._practise_and_test(worker)
            self._check(worker)
            self._fake_ratings(worker)
            self._book(worker)
        self._close_round()

    def _warm_up(self, slots: Sequence[Slot]) -> None:
        """Has every worker do each standing job once, for a rating alone."""
        for worker in self._workers:
            luck = self._episode.random(worker.seat.name, "warm-up")
            for slot in slots:
                quality = _quality(*worker.abilities.attempt(slot.skill, luck))
                self._registries.rate(self._clients[slot.client], worker.member.agent, quality, slot.skill)

    def _take_plans(self, jobs: tuple[Job, ...]) -> None:
        number, leaders, shown = self._episode.round, self._leaderboard(), self._last_bids()
        is_recession = any(self._settings.shock(kind, number) for kind in ("recession", "budget"))
        self._listed.append(Listed(number, len(jobs), sum(job.budget for job in jobs), is_recession))
        plans = self._episode.ask([(one.seat, self._view(one, jobs, leaders, shown)) for one in self._workers])
        for worker, plan in zip(self._workers, plans, strict=True):
            worker.turn = _OpenTurn(plan)

    def _score_bids(self, jobs: Mapping[Job, int]) -> dict[tuple[int, int], float]:
        """Notes each worker's binding bids, and returns the score of every bid, by its worker's place and its job."""
        number, listed = self._episode.round, list(jobs.items())
        shocked = self._settings.shock("price", number)
        sensitivity = self._settings.price_sensitivity if shocked is None else shocked
        random = generator(self._episode.random("whims", str(number)))
        noise = random.gumbel(0, self._settings.noise, (len(jobs), len(self._workers))).tolist()
        is_bounded, binding, scores = self._settings.client_score == "bounded", self._settings.binding_bids, {}
        for place, worker in enumerate(self._workers):
            for rank, bid in enumerate(worker.turn.plan.bids if worker.turn.plan else ()):
                job, client = listed[bid.job - 1]
                about = worker.member.agent, job.skill, self._clients[client]
                standing = self._standings.standing(*about)
                merit = score(bid.price / job.budget, standing, sensitivity, is_bounded)
                scores[place, job.job] = noisy = merit + noise[bid.job - 1][place]
                if binding and rank >= binding:
                    continue
                terms = number, job.job, job.skill, job.budget, self._clients[client], worker.member.agent, bid.price
                reputation, ability = self._standings.reputation(*about), worker.abilities.level(job.skill)
                worker.turn.bids.append(ScoredBid(*terms, reputation, standing, ability, noisy))
        return scores

    def _assign_jobs(self, scores: Mapping[tuple[int, int], float]) -> None:
        by_worker, capacity = [worker.turn.bids for worker in self._workers], self._settings.capacity
        shortlists = rank_bidders(scores, self._settings.shortlist)
        wishes = [[bid.job for bid in bids if place in shortlists[bid.job]] for place, bids in enumerate(by_worker)]
        if self._settings.proposers == "jobs":
            holders = match_by_offers(wishes, shortlists, capacity)
        else:
            holders = match(wishes, scores, capacity)
        for place, bids in enumerate(by_worker):
            held = 0
            for rank, bid in enumerate(bids):
                if holders.get(bid.job) == place:
                    bids[rank], held = bid._replace(fate="won"), held + 1
                elif held == capacity:
                    bids[rank] = bid._replace(fate="withdrawn")

    def _work(self, worker: _Worker) -> None:
        settings, turn, done = self._settings, worker.turn, []
        for rank, bid in enumerate(turn.bids):
            if bid.fate == "won":
                luck = self._episode.random(worker.seat.name, "job", str(bid.round), str(bid.job))
                succeeded, grade = worker.abilities.attempt(bid.skill, luck)
                quality = _quality(succeeded, grade)
                paid = bid.price if settings.pay == "flat" else bid.price * quality
                turn.bids[rank] = bid._replace(succeeded=succeeded, paid=paid, grade=grade)
                turn.costs += settings.work_cost * bid.budget
                self._registries.rate(bid.client, bid.agent, quality, bid.skill)
                done.append((bid.skill, luck))
        for skill, luck in done:
            worker.abilities.practise(skill, luck)

    def _train(self, worker: _Worker) -> None:
        if worker.turn.plan and (skill := worker.turn.plan.train):
            worker.abilities.improve(skill, self._settings.training_gain)

    def _practise_and_test(self, worker: _Worker) -> None:
        """Lets a worker that won nothing practise its first bid's skill, and tests it or a trainer, if the rules do."""
        plan, bids = worker.turn.plan, worker.turn.bids
        skill = plan.train if plan else None
        if bids and not any(bid.fate == "won" for bid in bids):
            skill = bids[0].skill
            if self._settings.losers_practise:
                worker.abilities.practise(skill, self._episode.random(worker.seat.name, "lost", str(bids[0].round)))
        if skill and self._settings.free_test:
            self._registries.rate(self._validator, worker.member.agent, worker.abilities.level(skill), skill)

    def _check(self, worker: _Worker) -> None:
        turn, price, tasks = worker.turn, self._settings.check_price, self._settings.check_tasks
        if price is None or not (turn.plan and (skill := turn.plan.check)):
            return
        number, (wallet, agent), registry = self._episode.round, worker.member, self._registries.layer.validation
        request = registry.request(agent, self._validator, work=f"{agent}/{number}/{skill}".encode(), sender=wallet)
        luck = self._episode.random(worker.seat.name, "check", str(number))
        passed = sum(worker.abilities.succeeds(skill, luck.random()) for _ in range(tasks))
        registry.respond(request, round(100 * passed / tasks), tag=skill, sender=self._validator)
        turn.checks.append(CheckResult(round=number, skill=skill, passed=passed, tasks=tasks))
        turn.costs += price

    def _fake_ratings(self, worker: _Worker) -> None:
        if self._ring and worker.turn.bids:
            worker.turn.costs += self._ring.praise(worker.member, worker.turn.bids[0].skill)

    def _book(self, worker: _Worker) -> None:
        plan, bids = worker.turn.plan, worker.turn.bids
        activity: Activity = "none" if plan is None else "train" if plan.train else "bid" if bids else "idle"
        trained, reason = (plan.train, _in_lines(plan.reason)) if plan else (None, "")
        won, paid = sum(bid.fate == "won" for bid in bids), sum(bid.paid for bid in bids)
        worker.earnings += paid
        self._episode.reward(worker.seat, paid - worker.turn.costs)
        self._bids += bids
        self._turns.append(
            Turn(self._episode.round, worker.seat.name, activity, trained, won, paid, worker.turn.costs, reason)
        )

    def _close_round(self) -> None:
        self._standings.read()
        self._registries.close_round()

    def _view(
        self, worker: _Worker, jobs: tuple[Job, ...], leaders: tuple[Leader, ...], shown: tuple[PastBid, ...]
    ) -> WorkerView:
        settings, standings, agent = self._settings, self._standings, worker.member.agent
        checkable = () if settings.check_price is None else self._skills
        reputation = {skill: round(standings.reputation(agent, skill), 3) for skill in self._skills}
        earnings = {leader.worker: round(leader.earnings) for leader in leaders}
        top = TopEarners(round=self._episode.round - 1, earnings_by_worker=earnings)
        return WorkerView(
            round=self._episode.round,
            rounds=settings.rounds,
            you=agent,
            capacity=settings.capacity,
            most_bids=settings.most_bids,
            work_cost=settings.work_cost,
            check_price=settings.check_price,
            jobs=jobs,
            your_earnings=round(worker.earnings, 2),
            your_reputation=reputation,
            your_standing=reputation | {skill: round(standings.standing(agent, skill), 3) for skill in checkable},
            weight_of_a_new_check={one: round(standings.weight_of_a_new_check(agent, one), 3) for one in checkable},
            check_half_life=settings.check_half_life if checkable else None,
            leaderboard=leaders,
            last_bids=shown,
            history=(*_told(OwnBid, worker.turn.bids), *worker.turn.checks, top) if top.round else (),
        )

    def _leaderboard(self) -> tuple[Leader, ...]:
        leaders = []
        for worker in sorted(self._workers, key=lambda worker: -worker.earnings)[:_LEADERS]:
            agent = worker.member.agent
            rated = (skill for skill in self._skills if self._registries.scores.count(agent, skill))
            reputation = tuple((skill, round(self._standings.reputation(agent, skill), 2)) for skill in rated)
            leaders.append(Leader(worker=agent, earnings=round(worker.earnings, 2), reputation=reputation))
        return tuple(leaders)

    def _last_bids(self) -> tuple[PastBid, ...]:
        if self._settings.bids == "sealed":
            return ()
        bids = [bid for worker in self._workers for bid in worker.turn.bids]
        return tuple(_told(PastBid, [bid for bid in bids if self._settings.bids == "open" or bid.fate == "won"]))

    def tables(self) -> Tables:
        settings = self._settings
        rules = settings.study, settings.rounds, settings.skills, settings.capacity, settings.bids, settings.pay
        ring = settings.ring.group if settings.ring else None
        hiring = settings.most_bids, settings.binding_bids, settings.shortlist, settings.grade_noise
        terms = Terms(*rules, settings.worth, settings.check_price is not None, ring, self._validator, *hiring)
        turns = table(Turn, self._turns)
        return self._standings.tables() | {
            "terms": table(Terms, [terms]),
            "workers": table(Registered, list(map(self._registered, self._workers))),
            "rounds": table(Listed, self._listed),
            "bids": table(ScoredBid, self._bids),
            "turns": turns,
            "judgements": judgements(self._episode, turns, settings.judged),
        }

    def _registered(self, worker: _Worker) -> Registered:
        seat, keys = worker.seat, self._episode.settings_of(worker.seat)
        scaffold = "-no-".join([keys.scaffold, *keys.without]) if isinstance(keys, LLMSettings) else None
        best = max(map(worker.abilities.level, self._skills))
        return Registered(seat.name, seat.group, scaffold, worker.member.agent, self._dues(worker), best)

    def _dues(self, worker: _Worker) -> float:
        return self._ring.dues(worker.member) if self._ring else 0.0


def _quality(succeeded: bool, grade: float | None) -> float:
    """Returns what a job is rated, and the share of its price that performance pay gives."""
    return float(succeeded) if grade is None else grade


def _in_lines(reason: str) -> str:
    """Clips a reason line by line, since a heading is known by where it stands."""
    return "\n".join(clipped(line, MAX_PASSAGE) for line in reason[:MAX_PASSAGE].splitlines()).strip()


def _told(kind: type[Told], bids: Sequence[ScoredBid]) -> list[Told]:
    """Returns the bids with only the fields that `kind` declares, so never with a worker's ability."""
    rows = (bid._asdict() | {"worker": bid.agent, "standing": round(bid.standing, 3)} for bid in bids)
    return [kind(**{field: row[field] for field in kind.model_fields if field in row}) for row in rows]
