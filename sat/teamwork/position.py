"""Naming the steps that are taken on one problem, and filling in its prompts."""

from collections.abc import Awaitable, Iterable
from copy import copy
from itertools import count
from typing import Self, TypeVar

from ledger.errors import BadInput
from ledger.texts import Text
from sat.core.draws import shuffled
from sat.core.fingerprints import request_fingerprint
from sat.core.messages import Message, Parts
from sat.core.places import Place, Split, Stage, numbered, problem_path, segment
from sat.core.secrets import scrub
from sat.effects.ask import Ask
from sat.problems.problem import Problem
from sat.prompts import Prompts, Value, join
from sat.providers.exchange import Request
from sat.teamwork.team import Team
from sat.teamwork.turn import Turn

T = TypeVar("T")


class Position:
    """A point in the work on one repeat of one problem, such as one method or one round of it.

    It holds that point in three forms, and each step adds its own name to them. `path` names a step
    in the ledger. `place` describes it to the views. `sample` goes into a request's fingerprint, so
    that equal requests at different points get separate replies. The sample leaves out the names of
    the problem and the member, so renaming those does not prevent reuse.
    """

    def __init__(self, team: Team, split: Split, problem: Problem, repeat: int) -> None:
        self.team = team
        self.problem = problem
        self.repeat = repeat
        self.statement = Text(problem.statement)
        self.answer_format = team.prompts.text(f"format_{problem.answer_format}")

        root = problem_path(split, problem.benchmark, problem.id)
        self.sample = f"repeat{repeat}"
        self.path = f"{root}/{self.sample}"
        self.place = Place(benchmark=problem.benchmark, problem=problem.id)
        if split == "train":
            self.place["split"] = split
        if repeat:
            self.place["repeat"] = repeat
        self.stage: Stage = "learning" if split == "train" else "deployment"
        self.within_method: tuple[str, ...] = ()
        self.whole_problem = as_one_message(problem, self.statement, team.prompts)
        self._shuffle_key = root if team.switches.draws_by == "path" else problem.asked
        self._claimed: set[str] = set()

    def at(self, place: Place, stage: Stage | None = None) -> Self:
        """A copy with these fields added to its place. Its path is unchanged."""
        other = copy(self)
        other.place, other.stage = self.place | place, stage or self.stage
        return other

    def within(self, step: str, stage: Stage | None = None) -> Self:
        """A copy whose steps are named one level deeper, under `step`."""
        other = self._below(step, numbered(segment(step)), stage)
        other.within_method = (*self.within_method, step)
        return other

    def for_strategy(self, strategy: str, stage: Stage | None = None) -> Self:
        return self._below(strategy, {"strategy": strategy}, stage)

    def for_model(self, name: str) -> Self:
        """A copy for one of several models that get the same request, such as the panel's."""
        other = self._below(name, {}, None)
        other.sample = f"{self.sample}/{self.team.twins[name]}"
        return other

    def for_grading(self, turn: Turn, path: str) -> Self:
        """A copy for a model grader's calls about the turn that is scored at `path`."""
        other = self.at({"method": "grading"}, "grading")
        other.path, other._claimed = f"{path}/grader", set()
        speaker = self.team.identities[turn.agent.model.name]
        other.sample = f"{turn.sample}/{speaker}/{turn.agent.twin}/grader"
        return other

    def _below(self, name: str, place: Place, stage: Stage | None) -> Self:
        other, step = self.at(place, stage), segment(name)
        other.path, other.sample = f"{self.path}/{step}", f"{self.sample}/{step}"
        return other

    def claim(self, step: str) -> str:
        """Reserve the path for a new step. Two steps with one path would share one reply."""
        path = f"{self.path}/{step}"
        if path in self._claimed or not step.isprintable() or scrub.finds_key_in(path):
            raise BadInput(
                f"Step {scrub(path)!r} needs a printable name that no other step has, and that "
                "holds no key. Rename it, or for a second vote or judge, pass it task.within(NAME)."
            )
        self._claimed.add(path)
        return path

    def claim_next(self, step: str) -> str:
        """Like `claim`, for a step that may recur: `step`, then `step2`, and so on."""
        names = (f"{step}{number}" if number > 1 else step for number in count(1))
        return self.claim(
            next(name for name in names if f"{self.path}/{name}" not in self._claimed)
        )

    def prompt(self, name: str, /, **values: Value) -> Parts:
        """Fill in a template. `$problem` holds the problem with its pictures and earlier turns."""
        if self.problem.is_open and f"{name}_open" in self.team.prompts:
            name = f"{name}_open"
        usual: dict[str, Value] = {
            "problem": self.whole_problem,
            "answer_format": self.answer_format,
        }
        return self.team.prompts(name, **usual | values)

    def shuffled(self, label: str, items: Iterable[T]) -> list[T]:
        """A random order that depends only on the seed, this position and the label."""
        return shuffled(
            self.team.seeds[self.stage], f"{self._shuffle_key}/{self.sample}/{label}", items
        )

    def together(self, work: Iterable[Awaitable[T]]) -> Awaitable[list[T]]:
        return self.team.steps.together(work)

    def asking(self, sample: str, place: Place, request: Request) -> Ask:
        """Build the effect for one call. `sample` and `place` are added to this position's own."""
        fingerprint = request_fingerprint(
            self.team.seeds[self.stage],
            self.team.identities[request.model.name],
            f"{self.sample}/{sample}",
            request.temperature,
            request.max_tokens,
            [message.fingerprint for message in request.messages],
            [*request.tools, *sorted(request.options.items())],
        )
        return Ask(fingerprint, self.place | place, self.stage, request)


def as_one_message(problem: Problem, statement: Text, prompts: Prompts) -> Parts:
    """The problem with its system text and earlier turns, for quoting to a judge or reflector."""
    said = [Message("system", (Text(problem.system),))] if problem.system else []
    said += problem.earlier
    last: Parts = (*problem.images, statement)
    if not said:
        return last
    turns = [("\n\n", prompts(f"from_{each.role}", text=each.parts)) for each in said]
    earlier = join([piece for turn in turns for piece in turn][1:])
    return prompts("conversation", earlier=earlier, last=prompts("from_user", text=last))
