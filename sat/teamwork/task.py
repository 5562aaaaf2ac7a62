"""The interface that every method is written against, built-in or not."""

import json
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, Self, TypeVar

from ledger.errors import BadInput
from ledger.texts import Text
from sat.core.draws import shuffled
from sat.core.events import Graded
from sat.core.fingerprints import request_fingerprint
from sat.core.places import Place, Split, Stage, numbered, problem_path, segment, spoken
from sat.effects.ask import Ask, Message
from sat.effects.grading import Extract
from sat.effects.own_step import OwnStep
from sat.problems.problem import Problem
from sat.prompts import Parts, Value, join, wording
from sat.providers.exchange import Schema
from sat.providers.model import Model
from sat.teamwork.scoring import Scoresheet
from sat.teamwork.team import Agent, Team
from sat.teamwork.turn import Turn

T = TypeVar("T")
BREAK = wording("\n\n")


class Task:
    """One repeat of one problem, in the hands of one method. Steps are named relative to `path`."""

    def __init__(self, team: Team, split: Split, problem: Problem, repeat: int) -> None:
        self.team = team
        self.problem = problem
        self.repeat = repeat
        self.statement = Text(problem.statement)
        self.answer_format = team.prompts.text(f"format_{problem.answer_format}")
        self.opening_prompt = Message("user", self.prompt("opening"))
        self.openings: Sequence[Turn] = ()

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
        self._draws = team.prompts.text("draws", path=root, text=self.statement.digest.hex())
        self._taken: set[str] = set()
        self.sheet = Scoresheet(self)

    @property
    def agents(self) -> Sequence[Agent]:
        return self.team.agents

    @property
    def lead(self) -> Agent:
        return self.team.lead

    @property
    def best_member(self) -> Agent:
        return self.team.best_member(self.problem.benchmark)

    async def draw_openings(self) -> Self:
        """Each member's answer on its own, scored, which every method and trial then shares."""
        alone = self.at({"method": "opening"}, "opening")
        async with self.sheet:
            self.openings = await alone.open(self.agents)
        return self

    @property
    def gold_in_words(self) -> str:
        return self.problem.gold or self.team.prompts.text("no_gold")

    def right_members(self) -> list[str]:
        return [turn.agent.model.name for turn in self.openings if self.sheet.correct(turn)]

    def at(self, place: Place, stage: Stage | None = None) -> Self:
        """The same task at the same path, with more said about its place."""
        task = object.__new__(type(self))
        task.__dict__.update(self.__dict__)  # several times as quick as `copy`
        task.place, task.stage = self.place | place, stage or self.stage
        return task

    def within(self, step: str, stage: Stage | None = None) -> Self:
        """The same task, with its steps named one level deeper."""
        task = self._below(step, numbered(segment(step)), stage)
        task.within_method = (*self.within_method, step)
        return task

    def for_method(self, method: str, stage: Stage | None = None) -> Self:
        """It gets a scoresheet of its own."""
        task = self._below(method, {"method": method}, stage)
        task.sheet = Scoresheet(task, self.sheet)
        return task

    def for_strategy(self, strategy: str, stage: Stage | None = None) -> Self:
        return self._below(strategy, {"strategy": strategy}, stage)

    def for_model(self, name: str) -> Self:
        """One of several models that are asked the same. Its name is in the path alone."""
        task = self._below(name, {}, None)
        task.sample = f"{self.sample}/{self.team.twins[name]}"
        return task

    def for_grading(self, turn: Turn, path: str) -> Self:
        """A model grader's calls on the turn that is scored at `path`."""
        task = self.at({"method": "grading"}, "grading")
        task.path, task._taken = f"{path}/grader", set()
        speaker = self.team.identities[turn.agent.model.name]
        task.sample = f"{turn.sample}/{speaker}/{turn.agent.twin}/grader"
        return task

    def _below(self, name: str, place: Place, stage: Stage | None) -> Self:
        task, step = self.at(place, stage), segment(name)
        task.path, task.sample = f"{self.path}/{step}", f"{self.sample}/{step}"
        return task

    def claim(self, step: str) -> str:
        """The path of a new step. Two steps under one name would share one reply."""
        path = f"{self.path}/{step}"
        if path in self._taken or not step.isprintable():
            raise BadInput(
                f"Step {path!r} needs a printable name that no other step has. Rename it, or for "
                "a second vote or judge, pass it task.within(NAME)."
            )
        self._taken.add(path)
        return path

    def prompt(self, name: str, /, **values: Value) -> Parts:
        if self.problem.is_open and f"{name}_open" in self.team.prompts:
            name = f"{name}_open"
        return self.team.prompts(
            name, problem=self.statement, answer_format=self.answer_format, **values
        )

    def shuffled(self, label: str, items: Iterable[T]) -> list[T]:
        """A random order that replays."""
        return shuffled(self.team.seeds[self.stage], f"{self._draws}/{self.sample}/{label}", items)

    def together(self, work: Iterable[Awaitable[T]]) -> Awaitable[list[T]]:
        return self.team.steps.together(work)

    def chat(self, agent: Agent) -> "Chat":
        """A context that holds the system prompt alone."""
        return Chat(self, agent, [self.team.system])

    def resume(self, opening: Turn) -> "Chat":
        """The context in which an opening was given, ready for what comes next."""
        answer = Message("assistant", (opening.text,))
        chat = Chat(self, opening.agent, [self.team.system, self.opening_prompt, answer])
        chat.share()
        return chat

    def solve(self, agent: Agent, step: str, temperature: float | None = None) -> Awaitable[Turn]:
        """An agent's answer on its own."""
        return self.chat(agent).send(step, self.opening_prompt, temperature)

    def open(self, agents: Iterable[Agent]) -> Awaitable[list[Turn]]:
        return self.together(self.solve(agent, "opening") for agent in agents)

    async def step(self, name: str, function: Callable[..., Any], *arguments: Any) -> Any:
        """Call a function once and record its JSON result, which replay and forks then reuse."""
        sample = f"{self.team.experiment.seed}/{self.statement.digest.hex()}/{self.sample}"
        effect = OwnStep(name, self.place, sample, function, arguments)
        _, (result,) = await self.team.steps.perform(self.claim(f"{segment(name)}/step"), effect)
        return json.loads(result)

    def score(self, turn: Turn) -> Awaitable[Graded]:
        """Look at the gold. A method whose answer depends on this is an oracle."""
        return self.sheet.score(turn._replace(answer=turn.stated), turn.path)

    def asking(
        self,
        sample: str,
        place: Place,
        model: Model,
        messages: Sequence[Message],
        temperature: float | None,
        max_tokens: int | None,
        schema: Schema | None = None,
    ) -> Ask:
        """One call, ready to be performed. `sample` and `place` add to this task's own."""
        fingerprint = request_fingerprint(
            self.team.seeds[self.stage],
            self.team.identities[model.name],
            f"{self.sample}/{sample}",
            temperature,
            max_tokens,
            [message.fingerprint for message in messages],
        )
        where = self.place | place
        return Ask(fingerprint, where, self.stage, model, messages, temperature, max_tokens, schema)


@dataclass(slots=True)
class Chat:
    """One agent's context. It only grows, so providers' prompt caches keep hitting."""

    task: Task
    agent: Agent
    messages: list[Message]
    unread: Parts = ()
    shared_chars: int = 0

    def share(self) -> None:
        """Other conversations begin with all that it has been told so far, so caches keep that."""
        told = self.messages if self.unread else self.messages[:-1]  # a reply can bear no mark
        parts = chain(*(message.parts for message in told), self.unread)
        self.shared_chars = sum(map(len, parts))

    def hear(self, *pieces: Value) -> None:
        """Add a paragraph to the next message that the agent is sent."""
        if parts := join(pieces):
            self.unread += (BREAK, *parts) if self.unread else parts

    def recall(self, prompt: Parts, reply: Turn) -> None:
        """Add an exchange that took place in another context."""
        self.messages += Message("user", prompt), Message("assistant", (reply.text,))

    async def say(
        self, step: str, *pieces: Value, temperature: float | None = None, last: bool = False
    ) -> Turn:
        """Send what the agent has heard, then `pieces`, and find the answer in its reply.

        If it is the `last` thing sent, nothing is paid to cache it.
        """
        self.hear(*pieces)
        unread, self.unread = self.unread, ()
        if not unread:
            raise BadInput(f"Step {step!r} of {self.task.path} has nothing to send. Give it text.")
        return await self.send(step, Message("user", unread), temperature, last=last)

    async def send(
        self, step: str, message: Message, temperature: float | None, *, last: bool = False
    ) -> Turn:
        task, agent, model = self.task, self.agent, self.agent.model
        path, place = task.claim(f"{step}/{agent.key}"), spoken(step) | {"seat": agent.number}
        self.messages.append(message)
        temperature = model.temperature if temperature is None else temperature
        ask = task.asking(
            f"{step}/{agent.twin}", place, model, self.messages, temperature, model.max_tokens
        )
        ask.shared_chars, ask.last = self.shared_chars, last
        reply, (text, *_) = await task.team.steps.perform(path, ask)
        # An unknown stop reason is given the benefit of the doubt.
        extract = Extract(task.problem, path, text, cut_off=reply.finish not in ("stop", "other"))
        answer = (await task.team.steps.perform(f"{path}/answer", extract)).event.answer
        if not text or text.isspace():
            text = task.team.prompts.no_reply
        self.messages.append(Message("assistant", (text,)))
        kind, sample = place.get("kind", "turn"), f"{task.sample}/{step}"
        turn = Turn(path, agent, text, reply.finish, answer, answer, kind, None, sample)
        task.sheet.add(turn)
        return turn
