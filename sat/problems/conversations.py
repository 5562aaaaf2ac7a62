"""A problem's cells as the turns of a conversation. Plain text is one turn, by the user."""

import re
from collections.abc import Iterable
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

from ledger.texts import Text
from sat.core.messages import Message, Role
from sat.problems.cells import BadRow, as_text, unpacked
from sat.problems.pictures import read_pictures

_ROLES: dict[str, Role] = {"system": "system", "user": "user", "assistant": "assistant"}
_ROLES |= {"developer": "system", "human": "user", "model": "assistant"}
# A list of messages that is written into one cell of a CSV file.
_SPELLED_MESSAGES = re.compile(r"""\s*\[\s*\{\s*["'](?:role|content)["']""", re.I)


class Utterance(NamedTuple):
    role: Role
    text: str
    pictures: tuple[object, ...] = ()  # as the file gives them

    def as_message(self, folder: Path | None) -> Message:
        pictures = read_pictures(list(self.pictures), folder)
        return Message(self.role, (*pictures, Text(self.text)) if self.text else tuple(pictures))


class Dialogue(NamedTuple):
    system: str
    earlier: list[Utterance]
    last: Utterance
    """What the user said last, which is the question."""
    reply: str
    """Any reply to that question which the file gives. Models are not shown it."""

    @property
    def texts(self) -> list[str]:
        return list(filter(None, [self.system, *(u.text for u in (*self.earlier, self.last))]))


def read_dialogue(cells: Iterable[object]) -> Dialogue:
    """The cells in order, with neighbouring turns by one speaker joined."""
    said = [each for cell in cells for each in _utterances(cell) if each.text or each.pictures]
    if len(said) == 1 and said[0].role == "user":  # as most problems are
        return Dialogue("", [], said[0], "")
    system = _joined("system", [each for each in said if each.role == "system"])
    spoken = (each for each in said if each.role != "system")
    turns = [_joined(role, list(own)) for role, own in groupby(spoken, lambda each: each.role)]
    if system.pictures or any(turn.pictures for turn in turns if turn.role == "assistant"):
        raise BadRow("only a user's message can hold a picture. Move it to one.")
    reply = turns.pop().text if turns and turns[-1].role == "assistant" else ""
    last = turns.pop() if turns else Utterance("user", "")
    return Dialogue(system.text, turns, last, reply)


def _joined(role: Role, said: list[Utterance]) -> Utterance:
    text = "\n\n".join(each.text for each in said if each.text)
    return Utterance(role, text, tuple(picture for each in said for picture in each.pictures))


def _utterances(cell: object, role: Role = "user") -> list[Utterance]:
    """A cell holds text, paragraphs, a table, messages, or the parts of one message."""
    if isinstance(cell, str) and role == "user" and _SPELLED_MESSAGES.match(cell):
        cell = unpacked(cell)
        if isinstance(cell, str):
            raise BadRow("the conversation is not valid JSON. Write it as a list of messages.")
    if not isinstance(cell, list):
        return [Utterance(role, as_text(cell))]
    return [each for item in cell for each in _item(item, role)]


def _item(item: Any, role: Role) -> list[Utterance]:
    if isinstance(item, list) and not (item and isinstance(item[0], dict)):
        return [Utterance(role, " | ".join(map(as_text, item)))]  # a row of a table
    if not isinstance(item, dict):
        return _utterances(item, role)
    item = {key.lower(): value for key, value in item.items()}
    if "role" in item:
        speaker = _ROLES.get(as_text(item["role"]).lower())
        if not speaker or item.get("tool_calls") or "content" not in item:
            raise BadRow(
                "a conversation can hold only system, user and assistant messages, each with a "
                "`content` and no tool calls. Remove the others, or write them as text."
            )
        content = item["content"]
        if isinstance(content, list):
            return _utterances(content, speaker)
        return [Utterance(speaker, as_text(content))]
    kind = str(item.get("type")).lower()
    if "image" in kind:
        # A part with only a type marks the place of a picture from the row's own column.
        is_marker = not any(value for key, value in item.items() if key not in ("type", "index"))
        return [] if is_marker else [Utterance(role, "", (item,))]
    return [Utterance(role, as_text(item.get("text") if kind.endswith("text") else item))]
