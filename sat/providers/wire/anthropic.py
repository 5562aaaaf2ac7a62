"""Anthropic's messages."""

from collections.abc import Mapping
from typing import ClassVar

from sat.core.messages import Finish
from sat.providers.exchange import Request
from sat.providers.wire.format import (
    Draft,
    Json,
    Usage,
    WireFormat,
    cached_ends,
    count,
    given,
    marked,
    split_system,
)

_MAX_TOKENS = 16_000  # the field is required


class Anthropic(WireFormat):
    headers: ClassVar[Mapping[str, str]] = {"anthropic-version": "2026-10-21"}
    finishes: ClassVar[Mapping[str, Finish]] = {
        "end_turn": "stop",
        "stop_sequence": "stop",
        "max_tokens": "length",
        "model_context_window_exceeded": "length",
        "pause_turn": "length",
        "refusal": "refusal",
        "schema_enforcement_failed": "empty",  # its text is to be discarded
    }

    def url(self, base_url: str, model: str, *, stream: bool) -> str:
        return f"{base_url}/messages"

    def body(self, request: Request, *, stream: bool) -> Json:
        system, turns = split_system(request)
        body = given(
            model=request.model.model,
            max_tokens=request.max_tokens or _MAX_TOKENS,
            system=system,
            messages=self._marked(request)[-len(turns) :],
            stream=stream or None,
        )
        if request.schema:
            body["output_config"] = {
                "format": {"type": "json_schema", "schema": request.schema.body}
            }
        elif not (
            self.batched or request.caching.last
        ):  # a write costs extra, so someone must read it
            body["cache_control"] = {"type": "ephemeral"}
        return body

    def _marked(self, request: Request) -> list[Json]:
        """A batch needs entries that last an hour, and those cost so much to write that only what
        conversations share is read often enough to pay.
        """
        ends = [request.caching.shared_chars] if self.batched else cached_ends(request)
        mark = given(type="ephemeral", ttl="1h" if self.batched else None)
        return marked(request, ends, "text", {"cache_control": mark})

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
                draft.add(draft.text, data["delta"].get("text"))
                draft.add(draft.reasoning, data["delta"].get("thinking"))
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


def _read_block(block: Json, draft: Draft) -> None:
    match block["type"]:
        case "text":
            draft.add(draft.text, block["text"])
        case "thinking" | "redacted_thinking":
            draft.add(draft.reasoning, block.get("thinking"))
        case unknown:
            draft.skip(unknown)
