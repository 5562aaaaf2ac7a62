"""A replay that also grades everything again, and holds the stored requests to those made."""

from array import array
from collections.abc import Iterable

from ledger.texts import Text, hash_of
from replays.engine import Source
from replays.engine.playback import Playback
from replays.outcomes import GradeChange
from sat.core.events import AnswerExtracted, AnswersGrouped, Graded, RequestSent
from sat.core.messages import Message
from sat.core.pending import Faulted
from sat.core.steps import Effect, Event, Outcome, R
from sat.effects.ask import Ask, stored_messages
from sat.effects.grading import Extract, Group, RunGrader, Score
from sat.grading.algebra import GraderUnavailable
from sat.grading.graders import Graders


class Regrading(Source):
    """The method goes on with what was recorded, whatever today's graders think."""

    def __init__(self, playback: Playback, graders: Graders) -> None:
        self._playback, self._graders = playback, graders
        self.changes: dict[str, GradeChange] = {}
        self._reread: dict[str, str | None] = {}  # by turn, where today's answer differs
        self._asked = array("q", [0]) * (playback.run.head.seq + 1)  # by the reply's seq

    async def make(self, path: str, effect: Effect[R]) -> Outcome[R] | None:
        recorded = self._playback.find(path, effect)
        match effect, recorded and recorded.event:
            case Ask() as ask, _ if row := self._playback.run.outcome(path):
                self._asked[row.seq] = _checksum(ask.request.messages)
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

    def note(self, path: str, event: Event) -> bool:
        return self._playback.note(path, event)

    def had(self, path: str) -> bool:
        return self._playback.had(path)

    def recall(self, path: str) -> Text | None:
        return self._playback.recall(path)

    def check_requests(self) -> None:
        run = self._playback.run
        for row, sent in self._playback.history.events(RequestSent):
            reply = run.outcome(row.path)
            if reply and self._asked[reply.seq] != _checksum(
                stored_messages(sent, run.contents(row))
            ):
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
