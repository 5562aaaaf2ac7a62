"""Writing the parts of messages, in the ways that several wire formats share."""

import base64
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby, takewhile
from typing import TypeVar

import orjson

from ledger.texts import Text
from sat.core.messages import Image, Message, Parts, ProviderTurn, ToolCall
from sat.providers.exchange import ToolDefinition
from sat.providers.wire.format import Json, given

PARAGRAPH = Text("\n\n")
EMPTY = "(empty)"  # Anthropic and Gemini reject a message with nothing in it
_Part = TypeVar("_Part")


def parts_of(message: Message, kind: type[_Part]) -> list[_Part]:
    return [part for part in message.parts if isinstance(part, kind)]


def content_blocks(
    message: Message, text: Callable[[str], Json], picture: Callable[[Image], Json]
) -> list[Json]:
    """A block for each picture, and one for each stretch of text between pictures."""
    blocks: list[Json] = []
    for is_text, parts in groupby(message.parts, key=lambda part: isinstance(part, str)):
        if not is_text:
            blocks += [picture(part) for part in parts if isinstance(part, Image)]
        elif stretch := "".join([part for part in parts if isinstance(part, str)]):
            blocks.append(text(stretch))
    return blocks


def without_blanks(blocks: list[Json]) -> list[Json]:
    return [block for block in blocks if "text" not in block or block["text"].strip()]


def signed_json(message: Message, format: str) -> str | None:
    """The message as its provider wrote it, if that was in this wire format."""
    turns = parts_of(message, ProviderTurn)
    return turns[0].content if turns and turns[0].format == format else None


def object_arguments(call: ToolCall) -> str:
    """The arguments as a JSON object. Most servers reject a history that has anything else."""
    try:
        if isinstance(orjson.loads(call.arguments), dict):
            return call.arguments
    except orjson.JSONDecodeError:
        pass
    return orjson.dumps({"malformed_arguments": call.arguments}).decode()


def verbatim(json_text: str) -> orjson.Fragment:
    """JSON to send without parsing it, which would round long numbers. Batches need one line."""
    return orjson.Fragment(json_text.replace("\n", " ").replace("\r", " "))


def base64_of(picture: Image) -> str:
    return base64.b64encode(picture).decode()


def data_url(picture: Image) -> str:
    return f"data:{picture.media_type};base64,{base64_of(picture)}"


def declaration(tool: ToolDefinition, schema_field: str = "parameters") -> Json:
    """Providers need a schema with a type and properties, even for a tool that takes nothing."""
    schema = {"type": "object", "properties": {}} | tool.parameters
    return given(name=tool.name, description=tool.description or None, **{schema_field: schema})


def split_system(messages: Sequence[Message]) -> tuple[str | None, list[Message]]:
    """The system prompt and the turns, for formats that keep them apart and need one turn."""
    leading = list(takewhile(lambda message: message.role == "system", messages[:-1]))
    prompt = PARAGRAPH.join(message.text for message in leading)
    return prompt if prompt.strip() else None, list(system_as_user(messages[len(leading) :]))


def system_as_user(messages: Sequence[Message]) -> Iterator[Message]:
    """The messages, with each system message moved to the start of the user message after it."""
    held: Parts = ()
    for message in messages:
        if held and message.role in ("system", "user"):
            message, held = Message(message.role, (*held, PARAGRAPH, *message.parts)), ()
        elif held:
            yield Message("user", held)
            held = ()
        if message.role == "system":
            held = message.parts
        else:
            yield message
    if held:
        yield Message("user", held)
