"""Extracting a reply's answer, grouping equal answers, and scoring one. Only scoring sees the gold.

None of these is reusable, so a fork is graded by today's graders throughout.
"""

from collections.abc import Sequence
from zlib import crc32

from ledger.texts import Text
from sat.core.events import AnswerExtracted, AnswersGrouped, Graded
from sat.core.steps import Effect, Outcome, Step
from sat.grading.graders import Graders
from sat.grading.own import GraderCode
from sat.problems.problem import Problem


def _fingerprint(problem: Problem, subject: object) -> str:
    """A short hash is enough, since it is only compared with the one recorded at the same path."""
    rule = f"{problem.grader}\n{problem.answer_type}\n{len(problem.options)}\n{subject}"
    return f"{crc32(rule.encode()):08x}"


class Extract(Effect[AnswerExtracted]):
    result = AnswerExtracted

    def __init__(self, problem: Problem, turn: str, reply: Text, *, cut_off: bool) -> None:
        self.problem, self.turn, self.reply, self.cut_off = problem, turn, reply, cut_off
        self.fingerprint = _fingerprint(problem, f"{reply.digest.hex()} {cut_off}")

    async def perform(self, step: Step) -> Outcome[AnswerExtracted]:
        answer = self.answer(step.services.graders)
        return Outcome(AnswerExtracted(inputs=self.fingerprint, answer=answer))

    def answer(self, graders: Graders) -> str | None:
        return graders.extract(self.problem.without_gold, self.reply, cut_off=self.cut_off)


class Group(Effect[AnswersGrouped]):
    result = AnswersGrouped

    def __init__(self, problem: Problem, answers: Sequence[str]) -> None:
        self.problem, self.answers = problem, answers
        self.fingerprint = _fingerprint(problem, "\0".join(answers))

    async def perform(self, step: Step) -> Outcome[AnswersGrouped]:
        groups = await step.services.graders.group(self.problem.without_gold, self.answers)
        return Outcome(AnswersGrouped(inputs=self.fingerprint, groups=groups))


class Score(Effect[Graded]):
    result = Graded

    def __init__(self, problem: Problem, turn: str, answer: str | None) -> None:
        self.problem, self.turn, self.answer = problem, turn, answer
        self.fingerprint = _fingerprint(problem, f"{problem.gold}\0{answer}")

    async def perform(self, step: Step) -> Outcome[Graded]:
        correct = await step.services.graders.score(self.problem, self.answer)
        return Outcome(Graded(inputs=self.fingerprint, correct=correct))


class RunGrader(Effect[Graded]):
    """A user's Python grader. Replay has no `code`, and needs none."""

    result = Graded

    def __init__(
        self, problem: Problem, turn: str, reply: Text, pass_at: float, code: GraderCode | None
    ) -> None:
        self.problem, self.turn, self.reply = problem, turn, reply
        self.pass_at, self.code = pass_at, code
        self.fingerprint = _fingerprint(problem, f"{problem.gold}\0{reply.digest.hex()}")

    async def perform(self, step: Step) -> Outcome[Graded]:
        return Outcome(await self.grade(step.services.graders))

    async def grade(self, graders: Graders) -> Graded:
        assert self.code
        score, feedback = await graders.pool(self.code).appraise(self.problem, self.reply)
        return Graded(
            inputs=self.fingerprint,
            correct=score >= self.pass_at,
            score=score,
            feedback=feedback,
            revision=self.code.revision,
        )
