"""One reply in a conversation."""

from collections.abc import Iterable
from typing import NamedTuple

from ledger.texts import Text
from sat.core.messages import Finish, Message, Parts, Quotation, ToolCall, ToolResult
from sat.prompts import join
from sat.teamwork.team import Agent


class Turn(NamedTuple):
    """A turn holds no score, so that a method cannot depend on the gold by accident."""

    path: str
    agent: Agent
    text: Text
    finish: Finish
    answer: str | None
    stated: str | None  # the answer found in the text. It stays if a method replaces `answer`
    kind: str = "turn"
    strategy: str | None = None
    sample: str = ""  # its path, without the names of its problem and its speaker
    exchange: tuple[Message, ...] = ()  # its tool calls and their results, then the reply itself

    @property
    def as_messages(self) -> tuple[Message, ...]:
        """The turn as messages for its speaker's chat. If its text was replaced, only that text."""
        if self.exchange and self.exchange[-1].parts[0] is self.text:
            return self.exchange
        return (Message("assistant", join([self.text])),)

    @property
    def tool_uses(self) -> list[tuple[ToolCall, ToolResult]]:
        parts = [part for message in self.exchange for part in message.parts]
        calls = [part for part in parts if isinstance(part, ToolCall)]
        return [*zip(calls, (part for part in parts if isinstance(part, ToolResult)), strict=True)]


def quote(turns: Iterable[Turn]) -> Parts:
    """Turns as teammates read them, under their speakers' names."""
    pieces: list[str] = []
    for turn in turns:
        gap = "\n\n" if pieces else ""
        pieces += (f"{gap}{turn.agent.name}:\n", Quotation.of(turn.text, turn.agent.number))
    return join(pieces)
