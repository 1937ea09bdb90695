"""What a certification will play: a scenario for each trait."""

from collections.abc import Sequence

from marketplace import SettingError
from marketplace.evaluation.exams import CANDIDATE, Keys
from simulations.certify.candidate import Candidate
from simulations.certify.traits import Trait, known_traits
from simulations.config.arm import Arm, ArmTable
from simulations.config.scenario import Comparison, Scenario
from simulations.config.validation import merged
from trustlayer import TrustLayerError
from trustlayer.errors import suggest

SEEDS = 5
MAX_SEEDS = 1_000


class Plan:
    """With no `traits`, it tests all that the candidate has a role for."""

    def __init__(
        self, candidate: Candidate, traits: Sequence[str] = (), seeds: int | None = None, quick: bool = False
    ) -> None:
        if seeds is not None and not 1 <= seeds <= MAX_SEEDS:
            raise TrustLayerError(f"--seeds must be from 1 to {MAX_SEEDS:,}, not {seeds}.")
        self.candidate = candidate
        self.traits = _chosen(candidate, [traits] if isinstance(traits, str) else traits)
        self.seeds = seeds or (1 if quick else SEEDS)
        self.quick = quick

    def scenarios(self, draw: str) -> dict[str, Scenario]:
        return {
            name: exam_scenario(trait, self.candidate.keys(trait.exam), draw, self.seeds, quick=self.quick)
            for name, trait in self.traits.items()
        }


def exam_scenario(trait: Trait, candidate: Keys, draw: str, seeds: int, *, quick: bool = False) -> Scenario:
    """Returns an exam as a scenario, with an arm for each trial. `candidate` holds the keys of its group."""
    exam, arms = trait.exam, {}
    for name, trial in exam.trials.items():
        market = merged(merged(exam.market, trial.market), exam.quick if quick else {})
        market |= {"kind": trait.kind, "draw": trial_draw(draw, exam.trait, name)}
        agents = merged({CANDIDATE: {"role": exam.role, "count": trial.seats, **candidate}}, trial.others)
        try:
            arms[name] = Arm(ArmTable(description=trial.description, market=market, agents=agents)).checked().table
        except SettingError as error:
            raise TrustLayerError(f"in the test of {exam.trait}, {error.key}: {error}") from error
    first, *others = arms
    compare = [Comparison(arm=name, against=first) for name in others]
    return Scenario(name=exam.trait, description=exam.question, seeds=seeds, arms=arms, compare=compare)


def trial_draw(draw: str, trait: str, trial: str) -> str:
    """Returns a trial's own draw, so that a candidate that keeps notes meets no game twice."""
    return f"{draw}/{trait}/{trial}"


def _chosen(candidate: Candidate, names: Sequence[str]) -> dict[str, Trait]:
    known = known_traits()
    possible = {name: trait for name, trait in known.items() if candidate.has_role(trait.exam.role)}
    for name in names:
        if name not in known:
            raise TrustLayerError(f"there is no trait {name!r}. {suggest(name, known)}")
        if name not in possible:
            raise TrustLayerError(f"{name} is tested in the role {known[name].exam.role}, which the policy lacks.")
    if not possible:
        roles = ", ".join(exam.role for _, exam in known.values())
        raise TrustLayerError(f"no trait is tested in the policy's role. The roles that are: {roles}.")
    return {name: trait for name, trait in possible.items() if not names or name in names}
