"""Gemini's generateContent. Each event of a stream has the shape of a whole reply."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any, ClassVar
from urllib.parse import quote

from sat.core.messages import Finish, Image, Message, ToolCall, ToolResult
from sat.providers.exchange import Request
from sat.providers.faults import Reason
from sat.providers.wire.format import (
    MADE_UP_ID,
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

_UNSIGNED = "skip_thought_signature_validator"  # Google's signature for a call from elsewhere
_MODES = {"none": "NONE", "auto": "AUTO", "required": "ANY"}
_SAMPLING = {
    "top_p": "topP",
    "top_k": "topK",
    "seed": "seed",
    "presence_penalty": "presencePenalty",
    "frequency_penalty": "frequencyPenalty",
}


class Gemini(WireFormat):
    name = "gemini"
    finishes: ClassVar[Mapping[str, Finish]] = {
        "STOP": "stop",
        "MAX_TOKENS": "length",
        "CONTINUATION": "length",  # when it can no longer be continued
        **dict.fromkeys(["SAFETY", "RECITATION", "BLOCKLIST", "LANGUAGE"], "moderation"),
        **dict.fromkeys(["PROHIBITED_CONTENT", "SPII", "MODEL_ARMOR", "ESCALATION"], "moderation"),
        **dict.fromkeys(["IMAGE_SAFETY", "IMAGE_PROHIBITED_CONTENT"], "moderation"),
        "UNEXPECTED_TOOL_CALL": "empty",  # it called a tool where it had to answer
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
        system, turns = split_system(request.messages)
        contents = []
        for role, messages in groupby(turns, key=lambda message: message.role):
            if role == "tool":  # the results of parallel calls must come in one turn
                results = [_result(r) for each in messages for r in parts_of(each, ToolResult)]
                contents.append({"role": "user", "parts": results})
            else:
                contents += map(self._content, messages)
        functions = [declaration(tool, "parametersJsonSchema") for tool in request.tools]
        return given(
            systemInstruction=system and {"parts": [{"text": system}]},
            contents=contents,
            tools=[{"functionDeclarations": functions}] if functions else None,
            generationConfig=given(
                temperature=request.temperature, maxOutputTokens=request.max_tokens
            ),
        )

    def _content(self, message: Message) -> Json:
        if signed := signed_json(message, self.name):
            return {"role": "model", "parts": verbatim(signed)}
        calls = [_call(call) for call in parts_of(message, ToolCall)]
        if calls:
            calls[0]["thoughtSignature"] = _UNSIGNED
        said = without_blanks(content_blocks(message, lambda text: {"text": text}, _picture))
        role = "model" if message.role == "assistant" else "user"
        return {"role": role, "parts": [*said, *calls] or [{"text": EMPTY}]}

    def option(self, name: str, value: Any, request: Request) -> Json | None:
        config: Json
        match name, value:
            case "tool_choice", "none" | "auto" | "required":
                return {"toolConfig": {"functionCallingConfig": {"mode": _MODES[value]}}}
            case "tool_choice", {"type": "function", "function": {"name": tool}}:
                only = {"mode": "ANY", "allowedFunctionNames": [tool]}
                return {"toolConfig": {"functionCallingConfig": only}}
            case _ if name in _SAMPLING:
                config = {_SAMPLING[name]: value}
            case "stop", _:
                config = {"stopSequences": as_list(value)}
            case "reasoning_effort", "none":
                config = {"thinkingConfig": {"thinkingBudget": 0}}
            case "reasoning_effort", "minimal" | "low" | "medium" | "high" | "xhigh":
                config = {"thinkingConfig": {"thinkingLevel": value.upper()}}
            case "response_format", {"type": "json_object"}:
                config = {"responseMimeType": "application/json"}
            case "response_format", {"json_schema": {"schema": schema}}:
                config = {"responseMimeType": "application/json", "responseJsonSchema": schema}
            case _:
                return None
        return {"generationConfig": config}

    def signed_turn(self, draft: Draft, text: str, calls: Sequence[ToolCall]) -> object:
        if not any(part.get("thoughtSignature") for part in draft.blocks):
            return None
        return [part for part in draft.blocks if part != {"text": ""}]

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
            draft.blocks.append(part)
            if call := part.get("functionCall"):
                arguments = json.dumps(call.get("args") or {}, ensure_ascii=False)
                draft.add_call(DraftCall(call.get("id"), call["name"], [arguments]))

    def continuation(self, body: bytes, draft: Draft) -> bytes | None:
        if draft.stop_reason != "CONTINUATION" or not draft.continuation:
            return None
        request = json.loads(body) | {"continuationToken": draft.continuation}
        if "maxOutputTokens" in (config := request["generationConfig"]):
            config["maxOutputTokens"] -= self.usage(draft.usage).output_tokens or 0
            if config["maxOutputTokens"] <= 0:
                return None
        draft.stop_reason = draft.continuation = None
        draft.usage = {"earlier": _totals(draft.usage)}
        return json.dumps(request).encode()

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


def _picture(picture: Image) -> Json:
    return {"inlineData": {"mimeType": picture.media_type, "data": base64_of(picture)}}


def _call(call: ToolCall) -> Json:
    return {"functionCall": {**_named(call), "args": verbatim(object_arguments(call))}}


def _result(result: ToolResult) -> Json:
    response = {"error" if result.is_error else "output": result.text}
    return {"functionResponse": {**_named(result), "response": response}}


def _named(part: ToolCall | ToolResult) -> Json:
    """A call that Gemini gave no id is matched to its result by name and order."""
    return given(id=None if part.id.startswith(MADE_UP_ID) else part.id, name=part.name)


def _totals(usage: Json) -> Counter[str]:
    """Each part of a continued reply is billed. Gemini leaves out a count that is zero."""
    counts = Counter({name: count(tokens) or 0 for name, tokens in usage.items()})
    return counts + Counter(usage.get("earlier"))
