"""OpenAI's chat completions, which most providers and local servers also speak."""

import math
from collections.abc import Mapping
from typing import Any, ClassVar

from sat.core.messages import Finish
from sat.providers.exchange import Request, Schema
from sat.providers.faults import Reason
from sat.providers.wire.errors import ErrorInReply
from sat.providers.wire.format import (
    Draft,
    Json,
    Usage,
    WireFormat,
    cache_hints,
    count,
    given,
    openai_messages,
)


class ChatCompletions(WireFormat):
    finishes: ClassVar[Mapping[str, Finish]] = {
        **dict.fromkeys(["stop", "eos", "eos_token", "end_turn", "stop_sequence"], "stop"),
        **dict.fromkeys(["length", "max_tokens", "model_length", "repetition"], "length"),
        "tool_calls": "stop",  # none were offered, so the text is all there is
        "content_filter": "moderation",
    }
    faults: ClassVar[Mapping[str, Reason]] = dict.fromkeys(
        ["error", "abort", "aborted", "insufficient_system_resource"], "server_error"
    )

    def url(self, base_url: str, model: str, *, stream: bool) -> str:
        return f"{base_url}/chat/completions"

    def body(self, request: Request, *, stream: bool) -> Json:
        body = given(
            model=request.model.model,
            messages=openai_messages(self.provider, request, "text"),
            temperature=request.temperature,
            response_format=request.schema and self._response_format(request.schema),
            **{self.provider.max_tokens_field: request.max_tokens},
        )
        body |= cache_hints(self.provider, request)
        if self.provider.routes and (request.schema or request.temperature is not None):
            body["provider"] = {"require_parameters": True}  # or an upstream may ignore them
        if stream:
            body |= {"stream": True, "stream_options": {"include_usage": True}}
        return body

    def _response_format(self, schema: Schema) -> Json:
        if self.provider.structured == "json_object":
            return {"type": "json_object"}
        return {
            "type": "json_schema",
            "json_schema": {"name": schema.name, "schema": schema.body, "strict": True},
        }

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


def _stated_cost_usd(usage: Json) -> float | None:
    # With the user's own upstream key, the figure is only the router's fee.
    cost = None if usage.get("is_byok") else usage.get("cost")
    return float(cost) if isinstance(cost, int | float) and 0 <= cost < math.inf else None


def _text(content: Any) -> Any:
    if isinstance(content, list):
        return "".join(part["text"] for part in content if part.get("type") == "text")
    return content
