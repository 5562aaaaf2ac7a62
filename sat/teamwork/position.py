"""Where work on a problem stands in a run: the names of its steps, and the prompts that it uses."""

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
    """One repeat of one problem. Each step is named three times over, relative to this.

    Its `path` names it in the ledger, its `place` describes it to the views, and its `sample`
    tells its request from equal ones. The sample holds no names, so other runs can match it.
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
        self.whole_problem = _as_one_message(problem, self.statement, team.prompts)
        self._draws = root if team.switches.draws_by == "path" else problem.asked
        self._taken: set[str] = set()

    def at(self, place: Place, stage: Stage | None = None) -> Self:
        """The same position, with more said about its place."""
        other = copy(self)
        other.place, other.stage = self.place | place, stage or self.stage
        return other

    def within(self, step: str, stage: Stage | None = None) -> Self:
        """The same position, with its steps named one level deeper."""
        other = self._below(step, numbered(segment(step)), stage)
        other.within_method = (*self.within_method, step)
        return other

    def for_strategy(self, strategy: str, stage: Stage | None = None) -> Self:
        return self._below(strategy, {"strategy": strategy}, stage)

    def for_model(self, name: str) -> Self:
        """For one of several models that are asked the same. Its name is in the path alone."""
        other = self._below(name, {}, None)
        other.sample = f"{self.sample}/{self.team.twins[name]}"
        return other

    def for_grading(self, turn: Turn, path: str) -> Self:
        """For a model grader's calls on the turn that is scored at `path`."""
        other = self.at({"method": "grading"}, "grading")
        other.path, other._taken = f"{path}/grader", set()
        speaker = self.team.identities[turn.agent.model.name]
        other.sample = f"{turn.sample}/{speaker}/{turn.agent.twin}/grader"
        return other

    def _below(self, name: str, place: Place, stage: Stage | None) -> Self:
        other, step = self.at(place, stage), segment(name)
        other.path, other.sample = f"{self.path}/{step}", f"{self.sample}/{step}"
        return other

    def claim(self, step: str) -> str:
        """The path of a new step. Two steps under one name would share one reply."""
        path = f"{self.path}/{step}"
        if path in self._taken or not step.isprintable() or scrub.finds_key_in(path):
            raise BadInput(
                f"Step {scrub(path)!r} needs a printable name that no other step has, and that "
                "holds no key. Rename it, or for a second vote or judge, pass it task.within(NAME)."
            )
        self._taken.add(path)
        return path

    def claim_next(self, step: str) -> str:
        """Like `claim`, for a step that may recur: `step`, then `step2`, and so on."""
        names = (f"{step}{number}" if number > 1 else step for number in count(1))
        return self.claim(next(name for name in names if f"{self.path}/{name}" not in self._taken))

    def prompt(self, name: str, /, **values: Value) -> Parts:
        """A template, filled in. `$problem` is all that was asked, with any pictures."""
        if self.problem.is_open and f"{name}_open" in self.team.prompts:
            name = f"{name}_open"
        usual: dict[str, Value] = {
            "problem": self.whole_problem,
            "answer_format": self.answer_format,
        }
        return self.team.prompts(name, **usual | values)

    def shuffled(self, label: str, items: Iterable[T]) -> list[T]:
        """A random order that replays."""
        return shuffled(self.team.seeds[self.stage], f"{self._draws}/{self.sample}/{label}", items)

    def together(self, work: Iterable[Awaitable[T]]) -> Awaitable[list[T]]:
        return self.team.steps.together(work)

    def asking(self, sample: str, place: Place, request: Request) -> Ask:
        """One call, ready to be performed. `sample` and `place` add to this position's own."""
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


def _as_one_message(problem: Problem, statement: Text, prompts: Prompts) -> Parts:
    """For those who read a problem and do not answer it, such as the judge."""
    said = [Message("system", (Text(problem.system),))] if problem.system else []
    said += problem.earlier
    last: Parts = (*problem.images, statement)
    if not said:
        return last
    turns = [("\n\n", prompts(f"from_{each.role}", text=each.parts)) for each in said]
    earlier = join([piece for turn in turns for piece in turn][1:])
    return prompts("conversation", earlier=earlier, last=prompts("from_user", text=last))
