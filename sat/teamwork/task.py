"""The interface that every method is written against, built-in or not."""

from collections.abc import Awaitable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, TypeVar

from ledger.errors import BadInput
from ledger.texts import Text
from sat.benchmarks.problem import Problem
from sat.draws import shuffled
from sat.events import Stage
from sat.prompts import Parts, Prompts, Value, join, wording
from sat.providers.exchange import Finish
from sat.steps import Message, Question, segment
from sat.strategy import agent_name
from sat.teamwork.team import Agent, Team

T = TypeVar("T")
NO_REPLY = wording("[no reply]")
BREAK = wording("\n\n")
ANSWER_FORMATS = {"choice": "format_choice", "bbeh": "format_text", "exact": "format_text"}


class Turn(NamedTuple):
    """One reply. `correct` is for the record: a method that reads it is looking at the gold."""

    path: str
    agent: Agent
    text: Text
    finish: Finish
    answer: str | None
    correct: bool | None
    strategy: str | None = None


def answer_format(problem: Problem, prompts: Prompts) -> str:
    return prompts.text(ANSWER_FORMATS.get(problem.rule, "format_math"))


def quote(turns: Iterable[Turn]) -> Parts:
    """Turns as teammates read them, under their speakers' numbers."""
    pieces: list[str] = []
    for turn in turns:
        gap = "\n\n" if pieces else ""
        pieces += (f"{gap}{agent_name(turn.agent.number)}:\n", turn.text)
    return join(pieces)


@dataclass(slots=True)
class Task:
    """One problem, in the hands of one method. Steps are named relative to `path`."""

    team: Team
    problem: Problem
    path: str
    stage: Stage
    statement: Text
    answer_format: str
    opening_prompt: Message
    openings: Sequence[Turn] = ()
    taken: set[str] = field(default_factory=set)

    @classmethod
    def on(cls, team: Team, problem: Problem, path: str, stage: Stage) -> "Task":
        statement, ending = Text(problem.statement), answer_format(problem, team.prompts)
        opening = team.prompts("opening", problem=statement, answer_format=ending)
        return cls(team, problem, path, stage, statement, ending, Message("user", opening))

    @property
    def agents(self) -> Sequence[Agent]:
        return self.team.agents

    @property
    def lead(self) -> Agent:
        return self.team.lead

    @property
    def best_member(self) -> Agent:
        return self.team.best_member(self.problem.benchmark)

    def within(self, step: str, stage: Stage | None = None) -> "Task":
        """The same task, with its steps named one level deeper."""
        return replace(self, path=f"{self.path}/{segment(step)}", stage=stage or self.stage)

    def claim(self, step: str) -> str:
        """The path of a new step. Two steps under one name would share one reply."""
        path = f"{self.path}/{step}"
        if path in self.taken or not step.isprintable():
            raise BadInput(
                f"Step {path!r} needs a printable name that no other step has. Rename it."
            )
        self.taken.add(path)
        return path

    def prompt(self, name: str, /, **values: Value) -> Parts:
        return self.team.prompts(
            name, problem=self.statement, answer_format=self.answer_format, **values
        )

    def shuffled(self, label: str, items: Iterable[T]) -> list[T]:
        """A random order that replays."""
        return shuffled(self.team.experiment.seed, f"{self.path}/{label}", items)

    def together(self, work: Iterable[Awaitable[T]]) -> Awaitable[list[T]]:
        return self.team.steps.together(work)

    def chat(self, agent: Agent) -> "Chat":
        """A context that holds the system prompt alone."""
        return Chat(self, agent, [self.team.system])

    def resume(self, opening: Turn) -> "Chat":
        """The context in which an opening was given, ready for what comes next."""
        answer = Message("assistant", (opening.text,))
        return Chat(self, opening.agent, [self.team.system, self.opening_prompt, answer])

    def solve(self, agent: Agent, step: str, temperature: float | None = None) -> Awaitable[Turn]:
        """An agent's answer on its own."""
        return self.chat(agent).say(step, self.opening_prompt.parts, temperature=temperature)

    def open(self, agents: Iterable[Agent]) -> Awaitable[list[Turn]]:
        return self.together(self.solve(agent, "opening") for agent in agents)


@dataclass(slots=True)
class Chat:
    """One agent's context. It only grows, so providers' prompt caches keep hitting."""

    task: Task
    agent: Agent
    messages: list[Message]
    unread: Parts = ()

    def hear(self, *pieces: Value) -> None:
        """Add a paragraph to the next message that the agent is sent."""
        if parts := join(pieces):
            self.unread += (BREAK, *parts) if self.unread else parts

    async def say(self, step: str, *pieces: Value, temperature: float | None = None) -> Turn:
        """Send what the agent has heard, then `pieces`, and grade its reply."""
        task, model, steps = self.task, self.agent.model, self.task.team.steps
        path = task.claim(f"{step}/{self.agent.key}")
        self.hear(*pieces)
        if not self.unread:
            raise BadInput(f"Step {path!r} has nothing to send. Give `say` some text.")
        self.messages.append(Message("user", self.unread))
        self.unread = ()
        temperature = model.temperature if temperature is None else temperature
        question = Question(model, self.messages, temperature, model.max_tokens)
        said = await steps.ask(path, task.stage, question)
        grade = await steps.grade(f"{path}/grade", task.problem, said)
        text = NO_REPLY if not said.text or said.text.isspace() else said.text
        self.messages.append(Message("assistant", (text,)))
        return Turn(path, self.agent, text, said.finish, grade.answer, grade.correct)
