"""OpenAI's chat completions, which most providers and local servers also speak."""

import json
import math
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


class ChatCompletions(WireFormat):
    name = "chat"
    finishes: ClassVar[Mapping[str, Finish]] = {
        **dict.fromkeys(["stop", "eos", "eos_token", "end_turn", "stop_sequence"], "stop"),
        **dict.fromkeys(["length", "max_tokens", "model_length", "repetition"], "length"),
        "tool_calls": "stop",
        "content_filter": "moderation",
    }
    faults: ClassVar[Mapping[str, Reason]] = dict.fromkeys(
        ["error", "abort", "aborted", "insufficient_system_resource"], "server_error"
    )

    def url(self, base_url: str, model: str, *, stream: bool) -> str:
        return f"{base_url}/chat/completions"

    def body(self, request: Request, *, stream: bool) -> Json:
        tools = [
            {"type": "function", "function": declaration(tool) | given(strict=tool.strict)}
            for tool in request.tools
        ]
        body = given(
            model=request.model.model,
            messages=list(self._messages(request)),
            tools=tools or None,
            temperature=request.temperature,
            **{self.provider.max_tokens_field: request.max_tokens},
        )
        body |= openai_cache_fields(self.provider, request)
        asks_more = request.schema or tools or request.options or request.temperature is not None
        if self.provider.routes and asks_more:
            body["provider"] = {"require_parameters": True}  # or an upstream may ignore them
        if stream:
            body |= {"stream": True, "stream_options": {"include_usage": True}}
        return body

    def _messages(self, request: Request) -> Iterator[Json]:
        breakpoints = openai_breakpoints(self.provider, request)
        for message in request.messages:
            blocks = breakpoints.add_to(message, content_blocks(message, _text_block, _picture))
            if message.role == "tool":
                for result in parts_of(message, ToolResult):
                    yield {"role": "tool", "tool_call_id": result.id, "content": result.text}
            elif message.role != "assistant":
                yield {"role": message.role, "content": text_or_blocks(blocks)}
            elif signed := signed_json(message, self.name):
                yield json.loads(signed)
            elif request.tools and request.model.provider == "deepseek":
                # It rejects a history with tools in which a reply lacks this field.
                yield _reply(message.text, parts_of(message, ToolCall)) | {"reasoning_content": ""}
            else:
                yield _reply(message.text, parts_of(message, ToolCall))

    def option(self, name: str, value: Any, request: Request) -> Json | None:
        match name, value:
            case "response_format", {"type": "json_schema"} if self.provider.json_mode_only:
                # Our own prompts spell their schema out. Another program's may not.
                return {name: {"type": "json_object"}} if request.schema else None
        return {name: value}

    def read(self, data: Json, draft: Draft) -> None:
        draft.model = data.get("model") or draft.model
        draft.fingerprint = data.get("system_fingerprint") or draft.fingerprint
        draft.service_tier = data.get("service_tier") or draft.service_tier
        draft.usage = data.get("usage") or draft.usage
        if not data.get("choices"):
            return
        choice = data["choices"][0]
        if choice.get("error"):
            raise ErrorInReply(choice)
        draft.stop_reason = choice.get("finish_reason") or draft.stop_reason
        message = choice.get("message") or choice.get("delta") or {}
        draft.add(draft.text, _text(message.get("content")))
        draft.add(draft.reasoning, message.get("reasoning_content") or message.get("reasoning"))
        draft.add(draft.refusal, message.get("refusal"))
        for piece in message.get("tool_calls") or ():
            _read_call(piece, draft)
        if message.get("reasoning_content"):
            draft.reasoning_field = "reasoning_content"
        for detail in message.get("reasoning_details") or ():
            _read_reasoning_detail(detail, draft.blocks)

    def signed_turn(self, draft: Draft, text: str, calls: Sequence[ToolCall]) -> object:
        """DeepSeek needs its reasoning back, OpenRouter its details, and Gemini its signatures."""
        signed = given(reasoning_details=draft.blocks or None)
        if draft.reasoning_field:
            signed[draft.reasoning_field] = "".join(draft.reasoning)
        if not signed and not any(call.signed for call in draft.calls):
            return None
        turn = _reply(text, calls) | signed
        for written, call in zip(turn.get("tool_calls", ()), draft.calls, strict=True):
            written |= call.signed
        return turn

    def usage(self, usage: Json) -> Usage:
        prompt = usage.get("prompt_tokens_details") or {}
        completion = usage.get("completion_tokens_details") or {}
        input_tokens = count(usage.get("prompt_tokens"))
        output_tokens = count(usage.get("completion_tokens"))
        if input_tokens is not None and output_tokens is not None:
            # Some servers bill reasoning, yet count it only in the total.
            total = count(usage.get("total_tokens")) or 0
            output_tokens = max(output_tokens, total - input_tokens)
        cached = prompt.get("cached_tokens", usage.get("prompt_cache_hit_tokens"))
        return Usage(
            input_tokens,
            output_tokens,
            cached_tokens=count(cached),
            cache_write_tokens=count(prompt.get("cache_write_tokens")),
            reasoning_tokens=count(completion.get("reasoning_tokens")),
            cost_usd=_stated_cost_usd(usage) if self.provider.routes else None,
        )


def _text_block(text: str) -> Json:
    return {"type": "text", "text": text}


def _picture(picture: Image) -> Json:
    return {"type": "image_url", "image_url": {"url": data_url(picture)}}


def _reply(text: str, calls: Sequence[ToolCall]) -> Json:
    if not calls:
        return {"role": "assistant", "content": text}
    written = [
        {
            "id": call.id,
            "type": "function",
            "function": {"name": call.name, "arguments": object_arguments(call)},
        }
        for call in calls
    ]
    return {"role": "assistant", "content": text or None, "tool_calls": written}


def _read_call(piece: Json, draft: Draft) -> None:
    """A whole call, or a piece of a streamed one. Its index may be missing, or the same for all."""
    function, id, index = piece.get("function") or {}, piece.get("id"), piece.get("index")
    name, arguments = function.get("name"), function.get("arguments")
    call = next((call for call in reversed(draft.calls) if call.index == index), None)
    repeats_header = call and index is not None and id and id == call.id
    if call is None or (name and call.name and not repeats_header):
        draft.add_call(call := DraftCall(id, name or "", index=index))
    call.id, call.name = call.id or id, call.name or name or ""
    is_text = arguments is None or isinstance(arguments, str)
    draft.add(call.arguments, arguments if is_text else json.dumps(arguments))
    call.signed |= given(extra_content=piece.get("extra_content"))


def _read_reasoning_detail(detail: Json, details: list[Json]) -> None:
    """A stream sends the text of one detail in pieces, and its signature last."""
    field = {"reasoning.text": "text", "reasoning.summary": "summary"}.get(detail["type"])
    if field and details and all(details[-1].get(k) == detail.get(k) for k in ("type", "index")):
        text = (details[-1].get(field) or "") + (detail.get(field) or "")
        details[-1] |= {key: value for key, value in detail.items() if value} | {field: text}
    else:
        details.append(detail)


def _stated_cost_usd(usage: Json) -> float | None:
    # With the user's own upstream key, the figure is only the router's fee.
    cost = None if usage.get("is_byok") else usage.get("cost")
    return float(cost) if isinstance(cost, int | float) and 0 <= cost < math.inf else None


def _text(content: Any) -> Any:
    if isinstance(content, list):
        return "".join(part["text"] for part in content if part.get("type") == "text")
    return content
