"""Gemini's generateContent. Each event of a stream has the shape of a whole reply."""

from collections import Counter
from collections.abc import Mapping
from typing import ClassVar
from urllib.parse import quote

import orjson

from sat.core.messages import Finish
from sat.providers.exchange import Request
from sat.providers.faults import Reason
from sat.providers.wire.format import Draft, Json, Usage, WireFormat, count, given, split_system

_ROLES = {"user": "user", "assistant": "model"}


class Gemini(WireFormat):
    finishes: ClassVar[Mapping[str, Finish]] = {
        "STOP": "stop",
        "MAX_TOKENS": "length",
        "CONTINUATION": "length",  # when it can no longer be continued
        **dict.fromkeys(["SAFETY", "RECITATION", "BLOCKLIST", "LANGUAGE"], "moderation"),
        **dict.fromkeys(["PROHIBITED_CONTENT", "SPII", "MODEL_ARMOR"], "moderation"),
    }
    faults: ClassVar[Mapping[str, Reason]] = {
        "MALFORMED_RESPONSE": "server_error",
        "MALFORMED_FUNCTION_CALL": "server_error",
        "PUP_LIMITED_DISABLED": "bad_key",  # the account, not this prompt
    }

    def url(self, base_url: str, model: str, *, stream: bool) -> str:
        method = "streamGenerateContent?alt=sse" if stream else "generateContent"
        return f"{base_url}/models/{quote(model.removeprefix('models/'), safe='')}:{method}"

    def body(self, request: Request, *, stream: bool) -> Json:
        system, turns = split_system(request)
        return given(
            systemInstruction=system and {"parts": [{"text": system}]},
            contents=[{"role": _ROLES[role], "parts": [{"text": text}]} for role, text in turns],
            generationConfig=given(
                temperature=request.temperature,
                maxOutputTokens=request.max_tokens,
                responseMimeType=request.schema and "application/json",
                responseJsonSchema=request.schema and request.schema.body,
            ),
        )

    def read(self, data: Json, draft: Draft) -> None:
        draft.model = data.get("modelVersion") or draft.model
        if usage := data.get("usageMetadata"):
            draft.usage = usage | {"earlier": draft.usage.get("earlier", {})}
        if blocked := (data.get("promptFeedback") or {}).get("blockReason"):
            draft.ending = "moderation", blocked
        candidate = (data.get("candidates") or [{}])[0]
        draft.stop_reason = candidate.get("finishReason") or draft.stop_reason
        draft.continuation = candidate.get("continuationToken") or draft.continuation
        for part in (candidate.get("content") or {}).get("parts") or ():
            draft.add(draft.reasoning if part.get("thought") else draft.text, part.get("text"))

    def continuation(self, body: bytes, draft: Draft) -> bytes | None:
        if draft.stop_reason != "CONTINUATION" or not draft.continuation:
            return None
        request = orjson.loads(body) | {"continuationToken": draft.continuation}
        if "maxOutputTokens" in (config := request["generationConfig"]):
            config["maxOutputTokens"] -= self.usage(draft.usage).output_tokens or 0
            if config["maxOutputTokens"] <= 0:
                return None
        draft.stop_reason = draft.continuation = None
        draft.usage = {"earlier": _totals(draft.usage)}
        return orjson.dumps(request)

    def usage(self, usage: Json) -> Usage:
        if count(usage.get("promptTokenCount")) is None:
            return Usage()
        total = _totals(usage)
        return Usage(
            total["promptTokenCount"],
            total["candidatesTokenCount"] + total["thoughtsTokenCount"],
            cached_tokens=total["cachedContentTokenCount"] or None,
            reasoning_tokens=total["thoughtsTokenCount"] or None,
        )


def _totals(usage: Json) -> Counter[str]:
    """Each part of a continued reply is billed. Gemini leaves out a count that is zero."""
    counts = Counter({name: count(tokens) or 0 for name, tokens in usage.items()})
    return counts + Counter(usage.get("earlier"))
