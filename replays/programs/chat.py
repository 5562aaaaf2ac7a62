"""OpenAI's Chat Completions, as a server speaks it: reading a request, and writing its reply."""

import base64
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Any, Literal, NamedTuple

import orjson
from pydantic import BaseModel, Field, StrictBool, ValidationError

from ledger.texts import Text
from sat.core.messages import Image, Message, Part, Role, ToolCall, ToolResult
from sat.providers.exchange import Reply

Json = dict[str, Any]

MAX_IMAGE_BYTES = 20 * 2**20
_IMAGE_START = re.compile(rb"\x89PNG|\xff\xd8\xff|GIF8|RIFF....WEBP", re.DOTALL)
# These say how a reply is billed, stored or cached, and leave the reply itself as it is.
_BOOKKEEPING = {"metadata", "safety_identifier", "service_tier", "store", "user"}
_BOOKKEEPING |= {"prompt_cache_key", "prompt_cache_options", "prompt_cache_retention"}
_DEFAULTS: Json = {
    "n": 1,
    "logprobs": False,
    "top_logprobs": 0,
    "frequency_penalty": 0,
    "presence_penalty": 0,
    "modalities": ["text"],
    "response_format": {"type": "text"},
}
_FINISH_REASONS = {
    "length": "length",
    "oversized": "length",
    "refusal": "content_filter",
    "moderation": "content_filter",
}


@dataclass
class Rejection(Exception):
    """An error for the client, in OpenAI's format."""

    message: str
    param: str | None = None
    status: int = 400
    code: str = "invalid_request"

    @property
    def error(self) -> Json:
        usual = "server_error" if self.status >= 500 else "invalid_request_error"
        type = self.code if self.code == "insufficient_quota" else usual
        return {"message": self.message, "type": type, "param": self.param, "code": self.code}


def unsupported(feature: str, param: str) -> Rejection:
    message = f"This server does not support {feature}. Send the request without it."
    return Rejection(message, param, code="unsupported_parameter")


class Stamp(NamedTuple):
    """A reply's id, and the time at which it was made."""

    id: str
    created: int


class ChatMessage(BaseModel):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: Annotated[list[Json], Field(fail_fast=True)] | str | None = None
    name: str | None = None
    tool_calls: list[Json] | None = None
    tool_call_id: str = ""


class ChatBody(BaseModel, extra="allow"):
    model: Annotated[str, Field(max_length=200)]
    messages: Annotated[list[ChatMessage], Field(min_length=1, max_length=10_000, fail_fast=True)]
    stream: StrictBool | None = None
    stream_options: Json | None = None
    temperature: Annotated[float, Field(ge=0)] | None = None
    max_tokens: Annotated[int, Field(ge=1, lt=2**31)] | None = None
    max_completion_tokens: Annotated[int, Field(ge=1, lt=2**31)] | None = None
    tools: list[Json] | None = None


class ChatCall:
    """One request from a client. `parameters` holds any others that could change its reply."""

    id_prefix = "chatcmpl-"

    def __init__(self, body: Json) -> None:
        try:
            self.body = ChatBody.model_validate(body)
        except ValidationError as error:
            first = error.errors()[0]
            param = ".".join(map(str, first["loc"][:3]))
            raise Rejection(f"{param}: {first['msg']}.", param) from None
        self.messages = _read_messages(self.body.messages)
        self.parameters = {
            name: value
            for name, value in (self.body.model_extra or {}).items()
            if name not in _BOOKKEEPING and value not in (None, [], {}, _DEFAULTS.get(name))
        }

    def whole(self, stamp: Stamp, reply: Reply, **further: Any) -> Json:
        choice = {"index": 0, "message": _message(reply), "finish_reason": finish_reason(reply)}
        ending = {"choices": [choice], "usage": _usage(reply), **further}
        return self._head(stamp, "chat.completion") | ending

    def stream_start(self, stamp: Stamp) -> bytes:
        return _data(self._chunk(stamp, {"role": "assistant", "content": ""}))

    def stream_end(self, stamp: Stamp, reply: Reply, **further: Any) -> bytes:
        """The reply is complete before any of it is sent, so its text goes in one chunk."""
        delta = _message(reply)
        del delta["role"]  # clients join the strings of successive chunks
        for index, call in enumerate(delta.get("tool_calls", ())):
            call["index"] = index
        chunks = [self._chunk(stamp, delta), self._chunk(stamp, {}, finish_reason(reply)) | further]
        if (self.body.stream_options or {}).get("include_usage"):
            chunks.append(self._chunk(stamp, {}) | {"choices": [], "usage": _usage(reply)})
        return b"".join(map(_data, chunks)) + b"data: [DONE]\n\n"

    def stream_error(self, rejection: Rejection) -> bytes:
        return _data({"error": rejection.error})

    def _chunk(self, stamp: Stamp, delta: Json, finish_reason: str | None = None) -> Json:
        choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
        return self._head(stamp, "chat.completion.chunk") | {"choices": [choice]}

    def _head(self, stamp: Stamp, kind: str) -> Json:
        return {"id": stamp.id, "object": kind, "created": stamp.created, "model": self.body.model}


def finish_reason(reply: Reply) -> str:
    return _FINISH_REASONS.get(reply.finish, "tool_calls" if reply.tool_calls else "stop")


def _read_messages(given: Sequence[ChatMessage]) -> list[Message]:
    """The results of one reply's tool calls become one message."""
    messages: list[Message] = []
    tool_names: dict[str, str] = {}
    for each in given:
        role: Role = "system" if each.role == "developer" else each.role
        parts = list(_read_content(each.content))
        if role != "tool":
            calls = [_read_tool_call(call) for call in each.tool_calls or ()]
            tool_names |= {call.id: call.name for call in calls}
            speaker = [Text(f"{each.name}: ")] if each.name and parts else []
            messages.append(Message(role, (*speaker, *parts, *calls) or (Text(""),)))
            continue
        if (id := each.tool_call_id) not in tool_names:
            raise Rejection("A tool's result must follow the call that has its id.", "messages")
        if any(isinstance(part, Image) for part in parts):
            raise unsupported("a picture in a tool's result", "messages")
        earlier = messages.pop().parts if messages[-1].role == "tool" else ()
        result = ToolResult(id, tool_names[id], "".join(map(str, parts)))
        messages.append(Message(role, (*earlier, result)))
    return messages


def _read_content(content: list[Json] | str | None) -> Iterator[Part]:
    if not isinstance(content, list):
        yield from [Text(content)] if content else ()
        return
    separator = ""
    for part in content:
        match part:
            case {"type": "text", "text": str(text)} | {"type": "refusal", "refusal": str(text)}:
                yield from [Text(separator + text)] if text else ()
                separator = "\n"
            case {"type": "image_url", "image_url": {"url": str(url), **rest}}:
                if rest.get("detail") not in (None, "auto"):
                    raise unsupported("a picture's detail other than auto", "messages")
                yield _read_image(url)
                separator = ""
            case _:
                raise unsupported(f"content of type {part.get('type')!r:.40}", "messages")


def _read_image(url: str) -> Image:
    """A web address is refused, since a replay could not hold what it named."""
    head, _, encoded = url.partition(";base64,")
    with suppress(ValueError):
        data = base64.b64decode(encoded)
        if head.startswith("data:") and _IMAGE_START.match(data) and len(data) <= MAX_IMAGE_BYTES:
            return Image(data)
    message = "An image_url must be a base64 data URL of a PNG, JPEG, WebP or GIF, of up to 20 MB."
    raise Rejection(message, "messages")


def _read_tool_call(call: Json) -> ToolCall:
    match call:
        case {"id": str(id), "function": {"name": str(name), "arguments": str(arguments)}}:
            return ToolCall(id, name, arguments)
    raise Rejection("A tool call needs an id, and a function with name and arguments.", "messages")


def _message(reply: Reply) -> Json:
    message: Json = {"role": "assistant", "content": reply.text, "refusal": None}
    if reply.reasoning:
        message["reasoning_content"] = reply.reasoning
    if reply.tool_calls:
        message["content"] = reply.text or None
        message["tool_calls"] = [
            {"id": c.id, "type": "function", "function": {"name": c.name, "arguments": c.arguments}}
            for c in reply.tool_calls
        ]
    return message


def _usage(reply: Reply) -> Json:
    read, written = reply.input_tokens or 0, reply.output_tokens or 0
    return {
        "prompt_tokens": read,
        "completion_tokens": written,
        "total_tokens": read + written,
        "prompt_tokens_details": {"cached_tokens": reply.cached_tokens or 0},
        "completion_tokens_details": {"reasoning_tokens": reply.reasoning_tokens or 0},
    }


def _data(body: Json) -> bytes:
    return b"data: " + orjson.dumps(body) + b"\n\n"
