"""Running a strategy on a training problem."""

from collections.abc import Sequence
from dataclasses import dataclass

from sat.core.events import Purpose, TrialScored
from sat.teamwork.conversation import Conversation
from sat.teamwork.preference import compare
from sat.teamwork.scoring import Scoresheet
from sat.teamwork.strategy import Strategy
from sat.teamwork.task import Task
from sat.teamwork.turn import Turn


@dataclass(frozen=True, slots=True)
class Trial:
    turns: Sequence[Turn]  # the certificate is last
    sheet: Scoresheet
    convinced: bool | None
    is_open: bool

    @property
    def certificate(self) -> Turn:
        return self.turns[-1]

    @property
    def solved(self) -> bool:
        return self.sheet.correct(self.certificate) and self.convinced is not False


class Trials:
    """Runs trials, and remembers which problems each strategy solved."""

    def __init__(self, *, must_convince: bool) -> None:
        self.solved: dict[str, dict[str, bool]] = {}
        self._must_convince = must_convince
        self._foils: dict[str, Turn | None] = {}

    async def run(self, strategy: Strategy, problem: Task, purpose: Purpose) -> Trial:
        stage = "selection" if purpose == "selection" else problem.stage
        task = problem.for_method("trial").for_strategy(strategy.name, stage)
        async with task.sheet:
            conversation = await Conversation.begin(task, strategy)
            certificate = await conversation.certify()
        convinced = await self._convinces(task, certificate)
        trial = Trial(conversation.turns, task.sheet, convinced, task.problem.is_open)
        scored = TrialScored(
            place=task.place,
            strategy=strategy.name,
            purpose=purpose,
            answer=certificate.answer,
            correct=task.sheet.correct(certificate),
            convinced=trial.convinced,
        )
        task.team.steps.note(task.path, scored)
        self.solved.setdefault(strategy.name, {})[task.problem.id] = trial.solved
        return trial

    async def _convinces(self, task: Task, certificate: Turn) -> bool | None:
        """Whether the judge prefers a right certificate, in both orders, to a wrong one: the foil.

        A problem's foil is fixed by its first trial, which is the initial strategy's. It is that
        trial's certificate if that is wrong, or else a wrong opening. If later certificates could
        be foils, a trial's outcome would depend on which other trials had run.
        """
        if not self._must_convince:
            return None
        if task.problem.id not in self._foils:
            turns = [certificate, *task.shuffled("foil", task.openings)]
            wrong = (t for t in turns if t.answer is not None and not task.sheet.correct(t))
            self._foils[task.problem.id] = next(wrong, None)
        foil = self._foils[task.problem.id]
        if foil is None or not task.sheet.correct(certificate):
            return None
        preferred = await compare(task.within("judge"), task.team.judge, certificate, foil)
        return preferred == [certificate.path] * 2
