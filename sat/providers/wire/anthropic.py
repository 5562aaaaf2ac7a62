"""Anthropic's messages."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar

from sat.core.messages import Finish, Image, Message, ToolCall, ToolResult
from sat.providers.exchange import Request, ToolDefinition
from sat.providers.wire.caching import Breakpoints, cached_ends, text_or_blocks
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
from sat.providers.wire.parts import (
    EMPTY,
    base64_of,
    content_blocks,
    declaration,
    object_arguments,
    parts_of,
    signed_json,
    split_system,
    verbatim,
    without_blanks,
)
from sat.providers.wire.schemas import restrict

_MAX_TOKENS = 16_000  # the field is required


class Anthropic(WireFormat):
    name = "anthropic"
    headers: ClassVar[Mapping[str, str]] = {"anthropic-version": "2026-10-21"}
    finishes: ClassVar[Mapping[str, Finish]] = {
        "end_turn": "stop",
        "stop_sequence": "stop",
        "tool_use": "stop",
        "max_tokens": "length",
        "model_context_window_exceeded": "length",
        "pause_turn": "length",
        "refusal": "refusal",
        "schema_enforcement_failed": "empty",  # its text is to be discarded
    }

    def url(self, base_url: str, model: str, *, stream: bool) -> str:
        return f"{base_url}/messages"

    def body(self, request: Request, *, stream: bool) -> Json:
        system, turns = split_system(request.messages)
        body = given(
            model=request.model.model,
            max_tokens=request.max_tokens or _MAX_TOKENS,
            system=system,
            messages=list(self._messages(turns, self._breakpoints(request, system or ""))),
            tools=[self._tool(tool) for tool in request.tools] or None,
            stream=stream or None,
        )
        # Writing to the cache costs extra, so it is done only if a later turn will read it.
        if not (self.batched or request.schema or request.caching.last):
            body["cache_control"] = {"type": "ephemeral"}
        return body

    def _breakpoints(self, request: Request, system: str) -> Breakpoints:
        """A batch needs cache entries that last an hour. Those pay only for shared text."""
        ends = {request.caching.shared_chars} if self.batched else cached_ends(request)
        mark = given(type="ephemeral", ttl="1h" if self.batched else None)
        return Breakpoints([end - len(system) for end in ends], {"cache_control": mark})

    def _messages(self, turns: Sequence[Message], breakpoints: Breakpoints) -> Iterator[Json]:
        for message in turns:
            said = breakpoints.add_to(message, content_blocks(message, _text_block, _picture))
            blocks = [
                *map(_result, parts_of(message, ToolResult)),
                *without_blanks(said),
                *map(_call, parts_of(message, ToolCall)),
            ]
            signed = signed_json(message, self.name)
            yield {
                "role": "user" if message.role == "tool" else message.role,
                "content": verbatim(signed) if signed else text_or_blocks(blocks) or EMPTY,
            }

    def _tool(self, tool: ToolDefinition) -> Json:
        declared = declaration(tool, "input_schema")
        if tool.strict:
            schema = restrict(declared["input_schema"], self.provider)
            declared |= {"input_schema": schema, "strict": True}
        return declared

    def option(self, name: str, value: Any, request: Request) -> Json | None:
        match name, value:
            case "tool_choice" | "parallel_tool_calls", _:
                return _tool_choice(request.options)
            case "stop", _:
                return {"stop_sequences": as_list(value)}
            case "reasoning_effort", "none":
                return {"thinking": {"type": "disabled"}}
            case "reasoning_effort", "low" | "medium" | "high" | "xhigh" | "max":
                return {"output_config": {"effort": value}}
            case "response_format", {"json_schema": {"schema": schema}}:
                format = {"type": "json_schema", "schema": restrict(schema, self.provider)}
                return {"output_config": {"format": format}}
        return None

    def signed_turn(self, draft: Draft, text: str, calls: Sequence[ToolCall]) -> object:
        if not any(block["type"] in ("thinking", "redacted_thinking") for block in draft.blocks):
            return None
        uses = [block for block in draft.blocks if block["type"] == "tool_use"]
        for block, call in zip(uses, calls, strict=True):
            block |= {"id": call.id, "input": json.loads(object_arguments(call))}
        return without_blanks(draft.blocks)

    def read(self, data: Json, draft: Draft) -> None:
        match data.get("type", "message"):
            case "message":
                draft.model = data.get("model")
                draft.stop_reason, draft.usage = data.get("stop_reason"), data.get("usage") or {}
                for block in data["content"]:
                    _read_block(block, draft)
            case "message_start":
                self.read(data["message"], draft)
            case "content_block_start":
                _read_block(data["content_block"], draft)
            case "content_block_delta":
                _read_delta(data["delta"], draft)
            case "message_delta":
                draft.stop_reason = data["delta"].get("stop_reason")
                draft.usage |= given(**(data.get("usage") or {}))  # running totals

    def usage(self, usage: Json) -> Usage:
        fresh = count(usage.get("input_tokens"))
        cached = count(usage.get("cache_read_input_tokens"))
        written = count(usage.get("cache_creation_input_tokens"))
        return Usage(
            None if fresh is None else fresh + (cached or 0) + (written or 0),
            count(usage.get("output_tokens")),
            cached_tokens=cached,
            cache_write_tokens=written,
            reasoning_tokens=count(
                (usage.get("output_tokens_details") or {}).get("thinking_tokens")
            ),
        )


def _text_block(text: str) -> Json:
    return {"type": "text", "text": text}


def _picture(picture: Image) -> Json:
    source = {"type": "base64", "media_type": picture.media_type, "data": base64_of(picture)}
    return {"type": "image", "source": source}


def _call(call: ToolCall) -> Json:
    arguments = verbatim(object_arguments(call))
    return {"type": "tool_use", "id": _allowed(call.id), "name": call.name, "input": arguments}


def _result(result: ToolResult) -> Json:
    return {
        "type": "tool_result",
        "tool_use_id": _allowed(result.id),
        "content": result.text if result.text.strip() else EMPTY,
        "is_error": result.is_error,
    }


def _allowed(id: str) -> str:
    """Other providers' ids, such as `functions.add:0`, have characters that Anthropic rejects."""
    return re.sub(r"[^\w-]", "_", id, flags=re.ASCII)


def _tool_choice(options: Mapping[str, Any]) -> Json | None:
    serial = {} if options.get("parallel_tool_calls", True) else {"disable_parallel_tool_use": True}
    match options.get("tool_choice", "auto"):
        case "none":
            return {"tool_choice": {"type": "none"}}
        case "auto":
            return {"tool_choice": {"type": "auto", **serial}}
        case "required":
            return {"tool_choice": {"type": "any", **serial}}
        case {"type": "function", "function": {"name": tool}}:
            return {"tool_choice": {"type": "tool", "name": tool, **serial}}
    return None


def _read_block(block: Json, draft: Draft) -> None:
    draft.blocks.append(block)
    match block["type"]:
        case "text":
            draft.add(draft.text, block["text"])
        case "thinking" | "redacted_thinking":
            draft.add(draft.reasoning, block.get("thinking"))
        case "tool_use":  # in a stream, the input is empty here, and follows in pieces
            arguments = [json.dumps(block["input"], ensure_ascii=False)] if block["input"] else []
            draft.add_call(DraftCall(block["id"], block["name"], arguments))
        case unknown:
            draft.skip(unknown)


def _read_delta(delta: Json, draft: Draft) -> None:
    """A stream sends one block at a time, so each delta belongs to the latest."""
    draft.add(draft.text, delta.get("text"))
    draft.add(draft.reasoning, delta.get("thinking"))
    block = draft.blocks[-1] if draft.blocks else {}
    if block.get("type") == "tool_use":
        draft.add(draft.calls[-1].arguments, delta.get("partial_json"))
    for field in delta.keys() & {"text", "thinking", "signature"}:
        block[field] = block.get(field, "") + delta[field]
