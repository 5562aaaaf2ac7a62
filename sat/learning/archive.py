"""The strategies that were tried on one training problem, and how the reflector is shown them."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from sat.core.messages import Parts, ToolCall, ToolResult
from sat.learning.trials import Trial
from sat.prompts import Prompts, join
from sat.teamwork.strategy import Strategy
from sat.teamwork.structured import estimate_tokens
from sat.teamwork.task import Task
from sat.teamwork.turn import Turn

MOST_TOOL_CHARS = 600  # the reflector sees this much of a call's arguments, and of its result
PASSAGES = {"opening": "said_alone", "certificate": "said_in_certificate"}


@dataclass(slots=True)
class Candidate:
    """A strategy and its results. It has no `trial` if the audit rejected it."""

    strategy: Strategy
    parent: str | None = None
    trial: Trial | None = None
    probes: list[bool] = field(default_factory=list)

    def heading(self, prompts: Prompts) -> str:
        outcome = prompts.text("leaked")
        if trial := self.trial:
            verdict = _verdict(trial, trial.certificate, prompts)
            outcome = prompts.text("team_answered", verdict=verdict)
            if trial.convinced is False:
                outcome = prompts.text("unconvincing", outcome=outcome)
            if self.probes:
                solved, tried = sum(self.probes), len(self.probes)
                outcome = prompts.text("probed", outcome=outcome, solved=solved, tried=tried)
        return prompts.text(
            "tried_mutation" if self.parent else "tried_first",
            strategy=self.strategy.name,
            parent=self.parent or "",
            outcome=outcome,
        )


@dataclass(slots=True)
class Archive:
    source: Task
    number: int  # the source's place in the training set, from 1
    candidates: list[Candidate]

    @property
    def prompts(self) -> Prompts:
        return self.source.team.prompts

    @property
    def tried(self) -> list[Candidate]:
        return [candidate for candidate in self.candidates if candidate.trial]

    @property
    def eligible(self) -> list[Strategy]:
        """The strategies after the initial one that passed the audit and solved this problem."""
        return [c.strategy for c in self.candidates[1:] if c.trial and c.trial.solved]

    def table(self, room_tokens: int) -> str:
        """Every outcome, with as many of the latest definitions as fit."""
        rows = [candidate.heading(self.prompts) for candidate in self.candidates]
        room_tokens -= estimate_tokens(rows)
        for index, each in reversed(list(enumerate(self.candidates))):
            definition = each.strategy.describe(self.prompts)
            if each.trial and (room_tokens := room_tokens - estimate_tokens([definition])) >= 0:
                rows[index] += f"\n{definition}"
        return "\n\n".join(rows)

    def transcripts(self, room_tokens: int) -> Parts:
        """As many of the latest turns as fit, in the order in which they were said."""
        kept: list[tuple[str, ...]] = []
        for passage in reversed(list(self._passages())):
            if (room_tokens := room_tokens - estimate_tokens(passage)) < 0:
                break
            kept.append(passage)
        shown = join(piece for passage in reversed(kept) for piece in passage)
        return shown or self.prompts("too_long")

    def _passages(self) -> Iterator[tuple[str, ...]]:
        shown: set[str] = set()  # shared openings need showing only once
        for name, trial in ((c.strategy.name, c.trial) for c in self.candidates if c.trial):
            for turn in trial.turns:
                if turn.path not in shown:
                    shown.add(turn.path)
                    heading = self.prompts.text(
                        PASSAGES.get(turn.kind, "said_in_turn"),
                        agent=turn.agent.name,
                        strategy=name,
                        verdict=_verdict(trial, turn, self.prompts),
                    )
                    calls = "".join(_tool_use(*use, self.prompts) for use in turn.tool_uses)
                    yield f"{heading}\n{calls}", turn.text, "\n"


def _tool_use(call: ToolCall, result: ToolResult, prompts: Prompts) -> str:
    arguments, text = (f"{each:.{MOST_TOOL_CHARS}}" for each in (call.arguments, result.text))
    return prompts.text("used_tool", tool=call.name, arguments=arguments, result=text) + "\n"


def _verdict(trial: Trial, turn: Turn, prompts: Prompts) -> str:
    """A user's grader scores only some turns, and may add a score and feedback."""
    grade = trial.sheet.grades.get(turn.path)
    verdict = prompts.text("no_answer")
    if turn.answer is not None:
        verdict = prompts.text("open_answer") if trial.is_open else turn.answer
    if grade and (turn.answer is not None or grade.correct):
        verdict = prompts.text("right" if grade.correct else "wrong", answer=verdict)
    if grade and grade.score is not None and 0 < grade.score < 1:
        verdict = prompts.text("marked", verdict=verdict, score=f"{grade.score:.2f}")
    if grade and grade.feedback:
        verdict = prompts.text("with_feedback", verdict=verdict, feedback=grade.feedback)
    return verdict
