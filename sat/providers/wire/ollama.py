"""Ollama's own chat. Unlike its OpenAI-compatible one, it can be told not to shorten a prompt."""

import json
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

from sat.core.messages import Finish, Image, Message, ToolCall, ToolResult
from sat.providers.exchange import Request
from sat.providers.wire.format import (
    Draft,
    DraftCall,
    Json,
    Usage,
    WireFormat,
    as_list,
    count,
    given,
)
from sat.providers.wire.parts import base64_of, declaration, object_arguments, parts_of, verbatim

_SAMPLING = {"top_p", "top_k", "min_p", "seed", "presence_penalty", "frequency_penalty"}
FINGERPRINT = "fp_ollama"  # on every reply from the compatible endpoint


class Ollama(WireFormat):
    name = "ollama"
    finishes: ClassVar[Mapping[str, Finish]] = {"stop": "stop", "length": "length"}

    def url(self, base_url: str, model: str, *, stream: bool) -> str:
        return f"{base_url.removesuffix('/v1')}/api/chat"

    def body(self, request: Request, *, stream: bool) -> Json:
        # It has no tool_choice, so the only way to forbid calls is to offer no tools.
        offered = () if request.options.get("tool_choice") == "none" else request.tools
        return given(
            model=request.model.model,
            messages=[each for message in request.messages for each in _messages(message)],
            tools=[{"type": "function", "function": declaration(tool)} for tool in offered] or None,
            options=given(
                temperature=request.temperature,
                num_predict=request.max_tokens,
                num_ctx=request.model.context_tokens,
            ),
            stream=False,
            truncate=False,
            shift=False,
        )

    def option(self, name: str, value: Any, request: Request) -> Json | None:
        match name, value:
            case "tool_choice", "none":
                return {}
            case _ if name in _SAMPLING:
                return {"options": {name: value}}
            case "stop", _:
                return {"options": {name: as_list(value)}}
            case "reasoning_effort", "none" | "low" | "medium" | "high":
                return {"think": False if value == "none" else value}
            case "response_format", {"type": "json_object"}:
                return {"format": "json"}
            case "response_format", {"json_schema": {"schema": schema}}:
                return {"format": schema}
        return None

    def read(self, data: Json, draft: Draft) -> None:
        if not data["done"]:
            raise ValueError("an unfinished reply")
        draft.model, draft.usage = data.get("model"), data
        draft.stop_reason = data.get("done_reason")
        draft.add(draft.text, data["message"].get("content"))
        draft.add(draft.reasoning, data["message"].get("thinking"))
        for call in data["message"].get("tool_calls") or ():
            arguments = json.dumps(call["function"].get("arguments") or {}, ensure_ascii=False)
            draft.add_call(DraftCall(call.get("id"), call["function"]["name"], [arguments]))

    def usage(self, usage: Json) -> Usage:
        return Usage(count(usage.get("prompt_eval_count")), count(usage.get("eval_count")))


def _messages(message: Message) -> Iterator[Json]:
    if message.role == "tool":
        for result in parts_of(message, ToolResult):
            yield {"role": "tool", "tool_name": result.name, "content": result.text}
        return
    calls = [
        {"function": {"name": call.name, "arguments": verbatim(object_arguments(call))}}
        for call in parts_of(message, ToolCall)
    ]
    yield given(
        role=message.role,
        content=message.text,
        images=[base64_of(picture) for picture in parts_of(message, Image)] or None,
        tool_calls=calls or None,
    )
