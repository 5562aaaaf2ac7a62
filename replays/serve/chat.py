"""OpenAI's chat completions: what a request asks, and how an answer or an error is written."""

import time
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, StrictBool, ValidationError

from ledger.errors import BadInput
from replays.serve.answers import Answer
from sat.problems.problem import Problem
from sat.prompts import Prompts
from sat.questions import as_one_text, question

Json = dict[str, Any]

# Each would change the shape of the reply, so only the values that ask for nothing are taken.
UNSUPPORTED: dict[str, tuple[str, list[object]]] = {
    "tools": ("tools", [[]]),
    "functions": ("tools", [[]]),
    "web_search_options": ("tools", []),
    "n": ("several choices", [1]),
    "response_format": ("structured output", [{"type": "text"}]),
    "logprobs": ("log probabilities", [False]),
    "modalities": ("any output but text", [["text"]]),
}
FINISH_REASONS = {
    "length": "length",
    "oversized": "length",
    "refusal": "content_filter",
    "moderation": "content_filter",
}


@dataclass
class Rejection(Exception):
    status: int
    code: str
    message: str
    param: str | None = None

    @property
    def body(self) -> Json:
        usual = "server_error" if self.status >= 500 else "invalid_request_error"
        type = self.code if self.code == "insufficient_quota" else usual
        error = {"message": self.message, "type": type, "param": self.param, "code": self.code}
        return {"error": error}


class ChatPart(BaseModel):
    type: str
    text: str = ""


class ChatMessage(BaseModel):
    role: Literal["system", "developer", "user", "assistant", "tool", "function"]
    content: Annotated[list[ChatPart], Field(fail_fast=True)] | str | None = None
    tool_calls: list[Any] | None = None

    def said(self) -> tuple[str, str]:
        """Its role and its text."""
        if self.tool_calls or self.role in ("tool", "function"):
            raise _unsupported("tools", "messages")
        role = "system" if self.role == "developer" else self.role
        if not isinstance(self.content, list):
            return role, self.content or ""
        if other := next((part.type for part in self.content if part.type != "text"), None):
            raise _unsupported(f"content of type {other[:40]!r}, only text", "messages")
        return role, "\n".join(part.text for part in self.content)


class StreamOptions(BaseModel):
    include_usage: StrictBool | None = None


class ChatRequest(BaseModel):
    """Its other fields, such as `temperature`, are ignored: the experiment sets each member's."""

    model_config = ConfigDict(extra="allow")

    model: Annotated[str, Field(max_length=200)]
    messages: Annotated[list[ChatMessage], Field(min_length=1, max_length=10_000, fail_fast=True)]
    stream: StrictBool | None = None
    stream_options: StreamOptions | None = None

    @classmethod
    def read(cls, body: bytes) -> "ChatRequest":
        try:
            request = cls.model_validate_json(body)
        except ValidationError as error:
            first = error.errors()[0]
            param = ".".join(map(str, first["loc"][:3])) or None
            message = f"{param or 'The body'}: {first['msg']}."
            raise Rejection(400, "invalid_request", message, param) from None
        for field, (feature, harmless) in UNSUPPORTED.items():
            if (request.model_extra or {}).get(field) not in (None, *harmless):
                raise _unsupported(feature, field)
        return request

    def problem(self, prompts: Prompts, *, is_open: bool) -> Problem:
        said = [message.said() for message in self.messages]
        # Instructions hold for the whole conversation, wherever they stand in it.
        said.sort(key=lambda message: message[0] != "system")
        if said[-1][0] != "user" or not said[-1][1].strip():
            message = "The conversation must end with a message from the user that has some text."
            raise Rejection(400, "invalid_request", message, "messages")
        try:
            text = as_one_text([message for message in said if message[1].strip()], prompts)
            return question(text, is_open=is_open)
        except BadInput as error:
            raise Rejection(400, "invalid_request", str(error), "messages") from None


def _unsupported(feature: str, param: str) -> Rejection:
    message = f"A team does not support {feature}. Send the request without."
    return Rejection(400, "unsupported_parameter", message, param)


class Completion:
    """The reply to one request, whole or in chunks. Its id is that of the problem on the record."""

    def __init__(self, request: ChatRequest, problem: Problem) -> None:
        self._head = {"id": problem.id, "created": int(time.time()), "model": request.model}
        self._reports_usage = bool(request.stream_options and request.stream_options.include_usage)

    def whole(self, answer: Answer) -> Json:
        message = {"role": "assistant", "content": answer.text, "refusal": None}
        choice = {"index": 0, "message": message, "finish_reason": _finish_reason(answer)}
        ending = {"usage": _usage(answer), "sat": _particulars(answer)}
        return self._head | {"object": "chat.completion", "choices": [choice]} | ending

    def opening(self) -> Json:
        return self._chunk({"role": "assistant", "content": ""})

    def chunks(self, answer: Answer) -> list[Json]:
        """Nothing can be sent early: which text is the answer is the last thing to be decided."""
        last = self._chunk({}, _finish_reason(answer)) | {"sat": _particulars(answer)}
        usage = self._chunk({}) | {"choices": [], "usage": _usage(answer)}
        chunks = [self._chunk({"content": answer.text}), last]
        return [*chunks, usage] if self._reports_usage else chunks

    def _chunk(self, delta: Json, finish_reason: str | None = None) -> Json:
        choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
        return self._head | {"object": "chat.completion.chunk", "choices": [choice]}


def _finish_reason(answer: Answer) -> str:
    return FINISH_REASONS.get(answer.finish or "", "stop")


def _usage(answer: Answer) -> Json:
    return {
        "prompt_tokens": answer.input_tokens,
        "completion_tokens": answer.output_tokens,
        "total_tokens": answer.input_tokens + answer.output_tokens,
        "prompt_tokens_details": {"cached_tokens": answer.cached_tokens},
        "completion_tokens_details": {"reasoning_tokens": answer.reasoning_tokens},
    }


def _particulars(answer: Answer) -> Json:
    row = {column: value for column, value in answer.row.items() if column != "text"}
    return row | {"run": answer.name, "calls": answer.calls}
