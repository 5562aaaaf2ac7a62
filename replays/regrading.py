"""Replays that do some of the recorded work again, to see whether it comes out the same."""

from array import array
from collections.abc import Iterable

from ledger.texts import Text, hash_of
from replays.engine import Engine, Source
from replays.engine.journal import Journal
from replays.engine.live import LiveStep
from replays.engine.playback import Playback
from replays.engine.scheduling import Scheduler
from replays.outcomes import GradeChange
from sat.core.events import AnswerExtracted, AnswersGrouped, Graded, RequestSent
from sat.core.messages import Message
from sat.core.pending import Faulted, Pending
from sat.core.steps import Effect, Event, Outcome, R, Services
from sat.effects.ask import Ask, compare, stored_messages
from sat.effects.grading import Extract, Group, RunGrader, Score
from sat.grading.algebra import GraderUnavailable
from sat.grading.graders import Graders

_NOT_ASKED = -1


class Redoing(Source):
    """It finds nothing at hand, so that every effect comes to its `make`."""

    def __init__(self, playback: Playback, graders: Graders) -> None:
        self._playback, self._graders = playback, graders

    def note(self, path: str, event: Event) -> bool:
        return self._playback.note(path, event)

    def had(self, path: str) -> bool:
        return self._playback.had(path)

    def recall(self, path: str) -> Text | None:
        return self._playback.recall(path)


class Rerunning(Redoing):
    """Runs each program again. Its calls, and all other steps, come from `source`."""

    def __init__(self, source: Source, playback: Playback, graders: Graders) -> None:
        super().__init__(playback, graders)
        self._source = Engine([source], Scheduler())
        playback.expect_programs_to_call_again()

    async def make(self, path: str, effect: Effect[R]) -> Outcome[R]:
        recorded = await self._source.perform(path, effect)
        if effect.encloses:
            try:
                now = await effect.perform(LiveStep(path, Journal(), Services(None, self._graders)))
            except Pending as failure:
                raise self._playback.diverged(path, str(failure)) from None
            if now.texts != recorded.texts:
                outputs = ([Message("assistant", (*each.texts,))] for each in (recorded, now))
                raise self._playback.diverged(path, f"its output differs.\n{compare(*outputs)}")
        return recorded


class Regrading(Redoing):
    """The method goes on with what was recorded, whatever today's graders think.

    It also holds the stored requests to those that the method makes.
    """

    def __init__(self, playback: Playback, graders: Graders) -> None:
        super().__init__(playback, graders)
        self.changes: dict[str, GradeChange] = {}
        self._reread: dict[str, str | None] = {}  # by turn, where today's answer differs
        self._asked = array("q", [0]) * (playback.run.head.seq + 1)  # by the reply's seq

    async def make(self, path: str, effect: Effect[R]) -> Outcome[R] | None:
        recorded = self._playback.find(path, effect)
        if effect.encloses:  # the calls of a program that is not run are never asked
            for row in self._playback.run.outcomes_under(effect.encloses):
                self._asked[row.seq] = _NOT_ASKED
        match effect, recorded and recorded.event:
            case Ask() as ask, _ if reply := self._playback.run.outcome(path):
                self._asked[reply.seq] = _checksum(ask.request.messages)
            case Extract() as extract, AnswerExtracted(answer=old):
                if (new := extract.answer(self._graders)) != old:
                    self._reread[extract.turn] = new
            case Score() as score, Graded(correct=correct):
                await self._rescore(score, correct)
            case RunGrader() as run, Graded() as was:
                await self._run_again(run, was)
            case Group(problem=problem, answers=answers), AnswersGrouped(groups=old_groups):
                groups = await self._graders.group(problem.without_gold, answers)
                if groups != old_groups:
                    before, now = (", ".join(answers[n] for n in g) for g in (old_groups, groups))
                    self.changes[path] = GradeChange(path, problem.gold, before, None, now, None)
        return recorded

    def check_requests(self) -> None:
        run = self._playback.run
        for row, sent in self._playback.history.events(RequestSent):
            reply = run.outcome(row.path)
            if not reply or (asked := self._asked[reply.seq]) == _NOT_ASKED:
                continue
            if asked != _checksum(stored_messages(sent, run.contents(row))):
                raise self._playback.diverged(
                    row.path, "the stored request is not the one that was answered."
                )

    async def _run_again(self, run: RunGrader, was: Graded) -> None:
        if run.code and run.code.revision != was.revision:
            try:
                now = await run.grade(self._graders)
            except Faulted as fault:
                raise GraderUnavailable(f"{fault} It had graded {run.turn} before.") from None
            if now.score != was.score:
                before, after = f"score {was.score:g}", f"score {now.score:g}"
                change = GradeChange(run.turn, None, before, was.correct, after, now.correct)
                self.changes[run.turn] = change

    async def _rescore(self, score: Score, was: bool | None) -> None:
        answer = self._reread.get(score.turn, score.answer)
        correct = await self._graders.score(score.problem, answer)
        if correct != was or (answer is None) != (score.answer is None):
            change = GradeChange(score.turn, score.problem.gold, score.answer, was, answer, correct)
            self.changes[score.turn] = change


def _checksum(messages: Iterable[Message]) -> int:
    return int.from_bytes(hash_of(b"".join(m.fingerprint for m in messages))[:8], signed=True)
