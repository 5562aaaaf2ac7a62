"""OpenAI's Responses API. The last event of a stream holds the whole reply, so only it is read."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar

from sat.core.messages import Finish, Image, ToolCall, ToolResult
from sat.providers.exchange import Request
from sat.providers.faults import Reason
from sat.providers.wire.caching import openai_breakpoints, openai_cache_fields, text_or_blocks
from sat.providers.wire.errors import ErrorInReply
from sat.providers.wire.format import Draft, DraftCall, Json, Usage, WireFormat, count, given
from sat.providers.wire.parts import (
    content_blocks,
    data_url,
    declaration,
    object_arguments,
    parts_of,
    signed_json,
)


class Responses(WireFormat):
    name = "responses"
    finishes: ClassVar[Mapping[str, Finish]] = {
        "completed": "stop",
        "max_output_tokens": "length",
        "max_messages": "length",
        "reasoning_deadline_exceeded": "length",
        "content_filter": "moderation",
    }
    faults: ClassVar[Mapping[str, Reason]] = {"failed": "server_error"}

    def url(self, base_url: str, model: str, *, stream: bool) -> str:
        return f"{base_url}/responses"

    def body(self, request: Request, *, stream: bool) -> Json:
        # Left unsaid, `strict` would be true here, and false in Chat Completions.
        tools = [
            {"type": "function", **declaration(tool), "strict": bool(tool.strict)}
            for tool in request.tools
        ]
        return given(
            model=request.model.model,
            input=list(self._items(request)),
            tools=tools or None,
            temperature=request.temperature,
            max_output_tokens=request.max_tokens,
            store=False,
            truncation="disabled",
            stream=stream or None,
            **openai_cache_fields(self.provider, request),
        )

    def _items(self, request: Request) -> Iterator[Json]:
        breakpoints = openai_breakpoints(self.provider, request)
        for message in request.messages:
            blocks = breakpoints.add_to(message, content_blocks(message, _text_block, _picture))
            if signed := signed_json(message, self.name):
                yield from json.loads(signed)
                continue
            calls, results = parts_of(message, ToolCall), parts_of(message, ToolResult)
            if blocks or not (calls or results):
                yield {"role": message.role, "content": text_or_blocks(blocks)}
            for call in calls:
                named = {"call_id": call.id, "name": call.name}
                yield {"type": "function_call", **named, "arguments": object_arguments(call)}
            for result in results:
                yield {"type": "function_call_output", "call_id": result.id, "output": result.text}

    def option(self, name: str, value: Any, request: Request) -> Json | None:
        match name, value:
            case "tool_choice", {"type": "function", "function": {"name": tool}}:
                return {name: {"type": "function", "name": tool}}
            case ("tool_choice", str()) | ("parallel_tool_calls" | "top_p", _):
                return {name: value}
            case "reasoning_effort", _:
                return {"reasoning": {"effort": value}}
            case "verbosity", _:
                return {"text": {name: value}}
            case "response_format", {"type": "json_schema", "json_schema": dict(named)}:
                return {"text": {"format": {"type": "json_schema", "strict": False, **named}}}
            case "response_format", {"type": "json_object"}:
                return {"text": {"format": value}}
        return None

    def signed_turn(self, draft: Draft, text: str, calls: Sequence[ToolCall]) -> object:
        reasoning = [item for item in draft.blocks if item["type"] == "reasoning"]
        # Nothing is stored at the provider, so reasoning that is not encrypted cannot go back.
        if not all(item.get("encrypted_content") for item in reasoning):
            return None
        return draft.blocks if reasoning or any(i.get("phase") for i in draft.blocks) else None

    def read(self, data: Json, draft: Draft) -> None:
        match data.get("type"):
            case None:
                _read_response(data, draft)
            case "response.completed" | "response.incomplete" | "response.failed":
                _read_response(data["response"], draft)
            case "error":
                raise ErrorInReply({"error": data})

    def usage(self, usage: Json) -> Usage:
        prompt = usage.get("input_tokens_details") or {}
        output = usage.get("output_tokens_details") or {}
        return Usage(
            count(usage.get("input_tokens")),
            count(usage.get("output_tokens")),
            cached_tokens=count(prompt.get("cached_tokens")),
            cache_write_tokens=count(prompt.get("cache_write_tokens")),
            reasoning_tokens=count(output.get("reasoning_tokens")),
        )


def _text_block(text: str) -> Json:
    return {"type": "input_text", "text": text}


def _picture(picture: Image) -> Json:
    return {"type": "input_image", "image_url": data_url(picture), "detail": "auto"}


def _read_response(response: Json, draft: Draft) -> None:
    if response.get("error"):
        raise ErrorInReply(response)
    draft.model, draft.usage = response.get("model"), response.get("usage") or {}
    draft.service_tier = response.get("service_tier")
    cut_short = (response.get("incomplete_details") or {}).get("reason")
    draft.stop_reason = cut_short or response.get("status")
    draft.blocks = response["output"]
    for item in draft.blocks:
        if item["type"] == "message":
            for part in item["content"]:
                draft.add(draft.text, part.get("text"))
                draft.add(draft.refusal, part.get("refusal"))
        elif item["type"] == "reasoning":
            for part in item.get("content") or item.get("summary") or ():
                draft.add(draft.reasoning, part["text"])
        elif item["type"] == "function_call":
            draft.add_call(DraftCall(item.get("call_id"), item["name"], [item["arguments"]]))
        else:
            draft.skip(item["type"])
