"""The interface that every method is written against, built-in or not."""

import json
from collections.abc import Awaitable, Iterable, Sequence
from contextlib import AbstractAsyncContextManager
from typing import Any, Self

from sat.core.code import Function
from sat.core.events import Graded, OutputReturned
from sat.core.messages import Message
from sat.core.places import Split, Stage, segment
from sat.core.steps import Effect
from sat.effects.grading import Extract
from sat.effects.own_code import OwnStep
from sat.problems.problem import Problem
from sat.teamwork.chat import Chat
from sat.teamwork.position import Position
from sat.teamwork.scoring import Scoresheet
from sat.teamwork.team import Agent, ModelEndpoint, Team
from sat.teamwork.turn import Turn


class Task(Position):
    """What a method is given: one repeat of one problem, the team, and its members' openings."""

    def __init__(self, team: Team, split: Split, problem: Problem, repeat: int) -> None:
        super().__init__(team, split, problem, repeat)
        # This leaves out a conversation's earlier turns, which members get as separate messages.
        asked = self.prompt("opening", problem=(*problem.images, self.statement))
        self.opening_prompt = Message("user", asked)
        self.openings: Sequence[Turn] = ()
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

    @property
    def gold_in_words(self) -> str:
        return self.problem.gold or self.team.prompts.text("no_gold")

    async def draw_openings(self) -> Self:
        """Have each member answer alone, and score them. Every method and trial shares these."""
        alone = self.at({"method": "opening"}, "opening")
        async with self.sheet:
            self.openings = await alone.open(self.agents)
        return self

    def right_members(self) -> list[str]:
        return [turn.agent.model.name for turn in self.openings if self.sheet.correct(turn)]

    def for_method(self, method: str, stage: Stage | None = None) -> Self:
        """A copy for one method, with its own scoresheet."""
        task = self._below(method, {"method": method}, stage)
        task.sheet = Scoresheet(task, self.sheet)
        return task

    def chat(self, agent: Agent) -> Chat:
        """A new chat that holds only the system prompt."""
        return Chat(self, self.sheet, agent, [self.team.system(agent, self.problem.system)])

    def resume(self, opening: Turn) -> Chat:
        """A chat that holds the problem and this opening, ready for the agent's next turn."""
        chat = self._chat_with_context(opening.agent)
        chat.messages += self.opening_prompt, *opening.as_messages
        chat.mark_shared_prefix()
        return chat

    def solve(self, agent: Agent, step: str, temperature: float | None = None) -> Awaitable[Turn]:
        """Have an agent answer the problem alone, in a new chat."""
        return self._chat_with_context(agent).send(step, self.opening_prompt, temperature)

    def open(self, agents: Iterable[Agent]) -> Awaitable[list[Turn]]:
        return self.together(self.solve(agent, "opening") for agent in agents)

    async def step(self, name: str, function: Function, *arguments: Any) -> Any:
        """Call a function once and record its JSON result, which replay and forks then reuse."""
        sample = f"{self.team.experiment.seed}/{self.problem.asked}/{self.sample}"
        effect = OwnStep(name, self.place, sample, function, arguments)
        _, (result,) = await self.team.steps.perform(self.claim(f"{segment(name)}/step"), effect)
        return json.loads(result)

    def endpoint(self) -> AbstractAsyncContextManager[ModelEndpoint]:
        """A loopback server that speaks OpenAI's protocol, and records each request as a call."""
        return self.team.open_endpoint(self)

    async def output(self, effect: Effect[OutputReturned]) -> Turn:
        """Make a turn from text that no member wrote, such as what a user's agent printed."""
        path, steps = self.claim("output"), self.team.steps
        _, (text,) = await steps.perform(path, effect)
        extract = Extract(self.problem, path, text, cut_off=False)
        answer = (await steps.perform(f"{path}/answer", extract)).event.answer
        sample = f"{self.sample}/output"
        return Turn(path, self.agents[0], text, "stop", answer, answer, "output", None, sample)

    def score(self, turn: Turn) -> Awaitable[Graded]:
        """Grade a turn against the gold. A method that acts on the grade has seen the answer."""
        return self.sheet.score(turn._replace(answer=turn.stated), turn.path)

    def _chat_with_context(self, agent: Agent) -> Chat:
        chat = self.chat(agent)
        chat.messages += *self.problem.examples, *self.problem.earlier
        return chat
