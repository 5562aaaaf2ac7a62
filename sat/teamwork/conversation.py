"""Following a strategy, from the openings to the certificate."""

from collections.abc import Sequence
from typing import Self

from sat.core.messages import Parts
from sat.teamwork.strategy import Phase, Strategy
from sat.teamwork.task import Task
from sat.teamwork.team import Agent
from sat.teamwork.turn import Turn, quote


class Conversation:
    """One strategy on one problem. Each agent has its own chat, which starts with its opening."""

    def __init__(self, task: Task, strategy: Strategy, openings: Sequence[Turn]) -> None:
        self.task = task
        # Fresh openings lie under this conversation's own path.
        self._openings_are_shared = not openings[0].path.startswith(f"{task.path}/")
        self.strategy = strategy
        self.turns = list(openings)
        self.chats = [task.resume(opening) for opening in openings]
        self._seen_openings = [{number} for number in range(len(openings))]
        self._briefed: set[int] = set()

    @classmethod
    async def begin(cls, task: Task, strategy: Strategy, agents: Sequence[Agent] = ()) -> Self:
        """Use the task's openings, unless `agents` are given or openings are set to "fresh"."""
        fresh = agents or task.team.experiment.evaluate.openings == "fresh"
        openings = await cls.open(task, agents or task.agents) if fresh else task.openings
        return cls(task, strategy, openings)

    @staticmethod
    async def open(task: Task, agents: Sequence[Agent]) -> list[Turn]:
        return await task.open(agents)

    async def run_phases(self, writer: int | None = None) -> None:
        """`writer` is the agent who will speak again afterwards, if any."""
        phases, writers_chat = self.strategy.phases, None if writer is None else self.chats[writer]
        for number, phase in enumerate(phases, 1):
            for agent in phase.participants:
                self._show_openings(agent, phase.participants)
                self._brief(agent)
            for round in range(1, phase.rounds + 1):
                is_end = number == len(phases) and round == phase.rounds and phase.flow == "local"
                for agent in phase.participants:
                    prompt = self._turn_prompt(phase, agent)
                    last = is_end and self.chats[agent] is not writers_chat
                    turn = await self._say(agent, f"phase{number}/round{round}", prompt, last=last)
                    self._tell(phase.participants, agent, quote([turn]))
            if phase.flow == "summary":
                step = f"phase{number}/summary"
                agent = self.task.shuffled(step, phase.participants)[0]
                prompt = self.task.prompt("summary", agent=self.task.agents[agent].name)
                summary = await self._say(agent, step, prompt)
                heard = self.task.prompt("summary_heard", answers=quote([summary]))
                self._tell(range(len(self.chats)), agent, heard)

    async def certify(self) -> Turn:
        """Run the phases, then have the writer set out the team's whole solution."""
        writer = self._writer()
        await self.run_phases(writer)
        self._brief(writer)
        prompt = self.task.prompt("certificate", agent=self.task.agents[writer].name)
        certificate = await self._say(writer, "certificate", prompt, last=True)
        return certificate._replace(strategy=self.strategy.name)

    def last_answers(self) -> list[Turn]:
        """Each agent's latest turn that states an answer, or else its opening."""
        latest = self.turns[: len(self.chats)]
        for turn in self.turns:
            if turn.answer is not None:
                latest[turn.agent.number] = turn
        return latest

    def _writer(self) -> int:
        if self.strategy.writer is not None:
            return self.strategy.writer
        speakers, lead = self.strategy.phases[-1].participants, self.task.lead.number
        return lead if lead in speakers else speakers[-1]

    async def _say(self, agent: int, step: str, prompt: Parts, *, last: bool = False) -> Turn:
        self.turns.append(turn := await self.chats[agent].say(step, prompt, last=last))
        return turn

    def _tell(self, listeners: Sequence[int], speaker: int, words: Parts) -> None:
        for listener in listeners:
            if listener != speaker:
                self.chats[listener].hear(words)

    def _show_openings(self, agent: int, participants: Sequence[int]) -> None:
        # Always in roster order, so that strategies share this prefix in a provider's cache.
        if unseen := sorted(set(participants) - self._seen_openings[agent]):
            self._seen_openings[agent].update(unseen)
            chat, answers = self.chats[agent], quote(self.turns[number] for number in unseen)
            follows_opening = agent not in self._briefed and not chat.unread
            chat.hear(self.task.prompt("openings", answers=answers))
            if follows_opening and self._openings_are_shared:
                chat.mark_shared_prefix()

    def _brief(self, agent: int) -> None:
        if agent not in self._briefed:
            self._briefed.add(agent)
            norms, role = self.strategy.norms, self.strategy.roles.get(agent)
            phrase = self.task.team.prompts.text
            briefing = self.task.prompt(
                "briefing",
                agent=self.task.agents[agent].name,
                norms="\n" + phrase("norms", norms=norms) if norms else "",
                role="\n" + phrase("role", role=role) if role else "",
            )
            self.chats[agent].hear(briefing)

    def _turn_prompt(self, phase: Phase, agent: int) -> Parts:
        instruction = phase.instruction
        if own := phase.member_instructions.get(agent):
            instruction += "\n" + self.task.team.prompts.text("own_instruction", instruction=own)
        return self.task.prompt("turn", agent=self.task.agents[agent].name, instruction=instruction)


class Monologue(Conversation):
    """The same strategy with the lead playing every agent, in one context."""

    def __init__(self, task: Task, strategy: Strategy, openings: Sequence[Turn]) -> None:
        super().__init__(task, strategy, openings)
        self.chats = [chat := self.chats[0]] * len(openings)
        for opening in openings[1:]:
            chat.add_exchange(task.prompt("linearized_opening", agent=opening.agent.name), opening)
        chat.mark_shared_prefix()

    @staticmethod
    async def open(task: Task, agents: Sequence[Agent]) -> list[Turn]:
        first, *others = agents
        openings = [await task.solve(first, "opening")]
        chat = task.resume(openings[0])
        for agent in others:
            chat.agent = agent
            prompt = task.prompt("linearized_opening", agent=agent.name)
            openings.append(await chat.say("opening", prompt))
        return openings

    async def _say(self, agent: int, step: str, prompt: Parts, *, last: bool = False) -> Turn:
        self.chats[agent].agent = self.turns[agent].agent
        return await super()._say(agent, step, prompt, last=last)

    def _tell(self, listeners: Sequence[int], speaker: int, words: Parts) -> None:
        """Nothing to pass on, since every turn is already in the one chat."""

    def _show_openings(self, agent: int, participants: Sequence[int]) -> None:
        """Nothing to show, since every opening is already in the one chat."""
