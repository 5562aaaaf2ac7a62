"""One member's chat. In a turn the model replies, any tools run, and it replies again."""

from dataclasses import dataclass
from itertools import count, starmap
from typing import Any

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
    """Messages are only ever appended, so that providers' prompt caches stay valid."""

    task: Position
    sheet: Scoresheet
    agent: Agent
    messages: list[Message]
    unread: Parts = ()  # what `hear` has gathered for the next message
    shared_chars: int = 0  # set by `mark_shared_prefix`

    def mark_shared_prefix(self) -> None:
        """Tell providers' caches that other chats begin with what this one holds so far."""
        chars = 0
        for message in self.messages:
            chars += len(message.text)
            if message.role == "user":  # providers allow no breakpoint on an assistant message
                self.shared_chars = chars
        if self.unread:
            self.shared_chars = chars + sum(len(p) for p in self.unread if isinstance(p, str))

    def hear(self, *pieces: Value) -> None:
        """Add a paragraph to the next message that the agent is sent.

        If a piece is `task.statement`, the problem's pictures and earlier turns are added with it.
        """
        task = self.task
        if parts := join(task.whole_problem if p is task.statement else p for p in pieces):
            self.unread += (BREAK, *parts) if self.unread else parts

    def add_exchange(self, prompt: Parts, reply: Turn) -> None:
        """Copy in a prompt and its reply from another chat.

        The reply's tool calls are left out, since a provider may have signed them for that chat.
        """
        self.messages += Message("user", prompt), Message("assistant", (reply.text,))

    async def say(
        self, step: str, *pieces: Value, temperature: float | None = None, last: bool = False
    ) -> Turn:
        """Send what the agent has heard, then `pieces`, and find the answer in its reply.

        Pass `last` if the chat ends here, so that the provider is not paid to cache it.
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
        # The request holds this chat's own list, so it sees the tool calls that are added later.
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
        # A reply that ended for an unknown reason ("other") is treated as complete.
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
        """Ask until a reply calls no tool, and return that reply with its path.

        The replies before it, and their tools' results, are added to the chat.
        """
        task, agent = self.task, self.agent
        first = task.claim(f"{step}/{agent.key}")
        calls: list[ToolCall] = []  # all of this turn's, so far
        for number in count(1):
            if len(calls) >= agent.model.max_tool_calls:
                request = request._replace(options={"tool_choice": "none"})
            path, ask = first, task.asking(f"{step}/{agent.twin}", place, request)
            if number > 1:
                path, ask.follows = f"{first}/reply{number}", first
            reply = await task.team.steps.perform(path, ask)
            if not reply.event.tool_calls:
                break
            parts, jobs = reply_parts(reply), []
            caller = {
                "place": ask.place,
                "member": agent.model.name,
                "follows": first,
                "reply": path,
            }
            for call in (part for part in parts if isinstance(part, ToolCall)):
                calls.append(call)
                jobs.append((f"{first}/call{len(calls)}", self._tool_effect(step, calls, caller)))
            results = await task.together(starmap(self._run_tool, jobs))
            self.messages.append(Message("assistant", (reply.texts[0], *parts)))
            self.messages.append(Message("tool", tuple(results)))
        return path, reply

    def _tool_effect(self, step: str, calls: list[ToolCall], caller: dict[str, Any]) -> CallTool:
        """The effect for the last of `calls`. A call that is not allowed gets a refusal."""
        task, team, agent, call = self.task, self.task.team, self.agent, calls[-1]
        refusal = None
        if call.name not in (names := [tool.name for tool in agent.tools]):
            refusal = team.prompts.text("unknown_tool", tool=call.name, tools=", ".join(names))
        elif len(calls) > agent.model.max_tool_calls:
            refusal = team.prompts.text("too_many_calls", most=agent.model.max_tool_calls)
        # Equal calls in one turn are numbered, so that each gets a result of its own.
        nth = sum((each.name, each.arguments) == (call.name, call.arguments) for each in calls)
        turn = f"{task.problem.asked}/{task.sample}/{step}/{agent.number}"
        sample, where = f"{team.seeds[task.stage]}/{turn}/{nth}", caller | {"position": len(calls)}
        return CallTool(call, team.tool_code.get(call.name), refusal, sample, where)

    async def _run_tool(self, path: str, effect: CallTool) -> ToolResult:
        called, (_, result) = await self.task.team.steps.perform(path, effect)
        return ToolResult(effect.call.id, effect.call.name, str(result), called.is_error)
