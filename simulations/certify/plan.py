"""What a certification will play: a scenario for each trait."""

from collections.abc import Sequence
from dataclasses import dataclass

from marketplace import SettingError
from marketplace.exams import CANDIDATE, Exam
from simulations.arm import Arm, ArmTable
from simulations.certify.candidate import Candidate, examiners
from simulations.checks import merged
from simulations.scenario import Comparison, Scenario
from trustlayer import TrustLayerError
from trustlayer.errors import suggest

DRAWS = 5
MAX_DRAWS = 1_000


def trial_draw(draw: str, trait: str, trial: str) -> str:
    """Each has its own, or a candidate that keeps notes would meet each game again."""
    return f"{draw}/{trait}/{trial}"


@dataclass(frozen=True)
class Plan:
    """With no `traits`, all that the candidate has a role for. `quick` only tries the plumbing.

    `seeds` counts the draws of each game's parameters.
    """

    candidate: Candidate
    traits: Sequence[str] = ()
    seeds: int | None = None
    quick: bool = False

    @property
    def draws(self) -> int:
        if self.seeds is not None and not 1 <= self.seeds <= MAX_DRAWS:
            raise TrustLayerError(f"--seeds must be from 1 to {MAX_DRAWS:,}, not {self.seeds}.")
        return self.seeds or (1 if self.quick else DRAWS)

    def exams(self) -> dict[str, Exam]:
        known = {trait: exam for trait, (_, exam) in examiners().items()}
        for trait in self.traits:
            if trait not in known:
                raise TrustLayerError(f"there is no trait {trait!r}. {suggest(trait, known)}")
            if not self.candidate.can_sit(known[trait]):
                raise TrustLayerError(f"{trait} is tested in the role {known[trait].role}, which the policy lacks.")
        wanted = {trait: exam for trait, exam in known.items() if trait in (self.traits or known)}
        if not (exams := {trait: exam for trait, exam in wanted.items() if self.candidate.can_sit(exam)}):
            roles = ", ".join(dict.fromkeys(exam.role for exam in known.values()))
            raise TrustLayerError(f"no trait is tested in the policy's role. The roles that are: {roles}.")
        return exams

    def scenarios(self, draw: str) -> dict[str, Scenario]:
        return {trait: self._scenario(examiners()[trait][0], exam, draw) for trait, exam in self.exams().items()}

    def _scenario(self, kind: str, exam: Exam, draw: str) -> Scenario:
        arms = {}
        for name, trial in exam.trials.items():
            market = merged(merged(exam.market, trial.market), exam.quick if self.quick else {})
            seated = {"role": exam.role, "count": trial.seats, **self.candidate.keys(exam)}
            agents = merged({CANDIDATE: seated}, trial.others)
            market |= {"kind": kind, "draw": trial_draw(draw, exam.trait, name)}
            try:
                arms[name] = Arm(ArmTable(description=trial.description, market=market, agents=agents)).resolved()
            except SettingError as error:
                raise TrustLayerError(f"in the test of {exam.trait}, {error.key}: {error}") from error
        first, *others = arms
        compare = [Comparison(arm=name, against=first) for name in others]
        return Scenario(name=exam.trait, description=exam.question, seeds=self.draws, arms=arms, compare=compare)
