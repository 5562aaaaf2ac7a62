"""A member's context, and a turn in it: the model replies, its tools run, and it replies again."""

from collections import Counter
from dataclasses import dataclass
from itertools import count

from ledger.errors import BadInput
from sat.core.events import ReplyReceived
from sat.core.messages import Message, Parts, Quotation, ToolCall, ToolResult
from sat.core.places import Place, spoken
from sat.core.steps import Outcome
from sat.effects.ask import reply_parts
from sat.effects.grading import Extract
from sat.effects.own_code import CallTool
from sat.prompts import Value, join, wording
from sat.providers.exchange import Caching, Request
from sat.teamwork.position import Position
from sat.teamwork.scoring import Scoresheet
from sat.teamwork.team import Agent
from sat.teamwork.turn import Turn

BREAK = wording("\n\n")


@dataclass(slots=True)
class Chat:
    """The context only grows, so providers' prompt caches keep hitting."""

    task: Position
    sheet: Scoresheet
    agent: Agent
    messages: list[Message]
    unread: Parts = ()
    shared_chars: int = 0

    def share(self) -> None:
        """Other conversations begin with all that it has been told so far, so caches keep that."""
        # Providers allow no cache breakpoint on an assistant message.
        told = [*self.messages, Message("user", self.unread)] if self.unread else self.messages[:-1]
        self.shared_chars = sum(len(message.text) for message in told)

    def hear(self, *pieces: Value) -> None:
        """Add a paragraph to the next message that the agent is sent.

        The task's `statement` brings with it the problem's pictures and earlier turns.
        """
        task = self.task
        if parts := join(task.whole_problem if p is task.statement else p for p in pieces):
            self.unread += (BREAK, *parts) if self.unread else parts

    def recall(self, prompt: Parts, reply: Turn) -> None:
        """Add an exchange from another context. Its tool calls stay there: they may be signed."""
        self.messages += Message("user", prompt), Message("assistant", (reply.text,))

    async def say(
        self, step: str, *pieces: Value, temperature: float | None = None, last: bool = False
    ) -> Turn:
        """Send what the agent has heard, then `pieces`, and find the answer in its reply.

        If this is the `last` thing sent, nothing is paid to cache it.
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
        self.messages.append(message)
        start, place = len(self.messages), spoken(step) | {"seat": agent.number}
        request = Request(
            model,
            self.messages,
            model.temperature if temperature is None else temperature,
            model.max_tokens,
            tools=agent.tools,
            caching=Caching(self.shared_chars, last and not agent.tools),
        )
        path, reply = await self._reply_after_tools(step, place, request)

        text, finish = reply.texts[0], reply.event.finish
        # An unknown stop reason is given the benefit of the doubt.
        extract = Extract(task.problem, path, text, cut_off=finish not in ("stop", "other"))
        answer = (await task.team.steps.perform(f"{path}/answer", extract)).event.answer
        text = Quotation.of(text, agent.number) if text.strip() else task.team.prompts.no_reply
        self.messages.append(Message("assistant", (text, *reply_parts(reply))))

        kind, sample = place.get("kind", "turn"), f"{task.sample}/{step}"
        exchange = tuple(self.messages[start:])
        turn = Turn(path, agent, text, finish, answer, answer, kind, None, sample, exchange)
        self.sheet.add(turn)
        return turn

    async def _reply_after_tools(
        self, step: str, place: Place, request: Request
    ) -> tuple[str, Outcome[ReplyReceived]]:
        """The first reply that calls no tool, and its path. The others join the context."""
        task, agent = self.task, self.agent
        first = task.claim(f"{step}/{agent.key}")
        made: list[ToolCall] = []
        for number in count(1):
            if len(made) >= agent.model.max_tool_calls:
                request = request._replace(options={"tool_choice": "none"})
            path, ask = first, task.asking(f"{step}/{agent.twin}", place, request)
            if number > 1:
                path, ask.follows = f"{first}/reply{number}", first
            reply = await task.team.steps.perform(path, ask)
            if not reply.event.tool_calls:
                break
            parts = reply_parts(reply)
            calls = [part for part in parts if isinstance(part, ToolCall)]
            made += calls
            where = {"place": ask.place, "member": agent.model.name, "follows": first}
            results = await task.together(
                self._call(step, made[:position], where | {"reply": path})
                for position in range(len(made) - len(calls) + 1, len(made) + 1)
            )
            self.messages.append(Message("assistant", (reply.texts[0], *parts)))
            self.messages.append(Message("tool", tuple(results)))
        return path, reply

    async def _call(self, step: str, made: list[ToolCall], where: dict[str, object]) -> ToolResult:
        """Run the last of the calls that this turn has `made`."""
        task, agent, call, refusal = self.task, self.agent, made[-1], None
        if call.name not in (names := [tool.name for tool in agent.tools]):
            refusal = task.team.prompts.text("unknown_tool", tool=call.name, tools=", ".join(names))
        elif len(made) > agent.model.max_tool_calls:
            refusal = task.team.prompts.text("too_many_calls", most=agent.model.max_tool_calls)
        repeats = Counter((each.name, each.arguments) for each in made)[call.name, call.arguments]
        seed, turn = task.team.seeds[task.stage], f"{task.sample}/{step}/{agent.number}"
        sample = f"{seed}/{task.problem.asked}/{turn}/{repeats}"
        tool = task.team.tool_code.get(call.name)
        effect = CallTool(call, tool, refusal, sample, where | {"position": len(made)})
        called = await task.team.steps.perform(f"{where['follows']}/call{len(made)}", effect)
        return ToolResult(call.id, call.name, str(called.texts[1]), called.event.is_error)
