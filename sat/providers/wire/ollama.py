"""Ollama's own chat. Unlike its OpenAI-compatible one, it can be told not to shorten a prompt."""

from collections.abc import Mapping
from typing import ClassVar

from sat.core.messages import Finish
from sat.providers.exchange import Request
from sat.providers.wire.format import Draft, Json, Usage, WireFormat, count, given

FINGERPRINT = "fp_ollama"  # on every reply from the compatible endpoint


class Ollama(WireFormat):
    finishes: ClassVar[Mapping[str, Finish]] = {"stop": "stop", "length": "length"}

    def url(self, base_url: str, model: str, *, stream: bool) -> str:
        return f"{base_url.removesuffix('/v1')}/api/chat"

    def body(self, request: Request, *, stream: bool) -> Json:
        return given(
            model=request.model.model,
            messages=[{"role": m.role, "content": m.text} for m in request.messages],
            format=request.schema and request.schema.body,
            options=given(
                temperature=request.temperature,
                num_predict=request.max_tokens,
                num_ctx=request.model.context_tokens,
            ),
            stream=False,
            truncate=False,
            shift=False,
        )

    def read(self, data: Json, draft: Draft) -> None:
        if not data["done"]:
            raise ValueError("an unfinished reply")
        draft.model, draft.usage = data.get("model"), data
        draft.stop_reason = data.get("done_reason")
        draft.add(draft.text, data["message"].get("content"))
        draft.add(draft.reasoning, data["message"].get("thinking"))

    def usage(self, usage: Json) -> Usage:
        return Usage(count(usage.get("prompt_eval_count")), count(usage.get("eval_count")))
