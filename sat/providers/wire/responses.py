"""OpenAI's Responses API. The last event of a stream holds the whole reply, so only it is read."""

from collections.abc import Mapping
from typing import ClassVar

from sat.core.messages import Finish
from sat.providers.exchange import Request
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


class Responses(WireFormat):
    finishes: ClassVar[Mapping[str, Finish]] = {
        "completed": "stop",
        "max_output_tokens": "length",
        "content_filter": "moderation",
    }
    faults: ClassVar[Mapping[str, Reason]] = {"failed": "server_error"}

    def url(self, base_url: str, model: str, *, stream: bool) -> str:
        return f"{base_url}/responses"

    def body(self, request: Request, *, stream: bool) -> Json:
        body = given(
            model=request.model.model,
            input=openai_messages(self.provider, request, "input_text"),
            temperature=request.temperature,
            max_output_tokens=request.max_tokens,
            store=False,
            truncation="disabled",
            stream=stream or None,
        )
        if schema := request.schema:
            named = {"name": schema.name, "schema": schema.body, "strict": True}
            body["text"] = {"format": {"type": "json_schema", **named}}
        return body | cache_hints(self.provider, request)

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


def _read_response(response: Json, draft: Draft) -> None:
    if response.get("error"):
        raise ErrorInReply(response)
    draft.model, draft.usage = response.get("model"), response.get("usage") or {}
    draft.service_tier = response.get("service_tier")
    cut_short = (response.get("incomplete_details") or {}).get("reason")
    draft.stop_reason = cut_short or response.get("status")
    for item in response["output"]:
        if item["type"] == "message":
            for part in item["content"]:
                draft.add(draft.text, part.get("text"))
                draft.add(draft.refusal, part.get("refusal"))
        elif item["type"] == "reasoning":
            for part in item.get("content") or item.get("summary") or ():
                draft.add(draft.reasoning, part["text"])
        else:
            draft.skip(item["type"])
