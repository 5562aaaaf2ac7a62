"""A program's request as a step of the run, and what to say when a replay has no record of it."""

import re
from collections.abc import Iterable, Mapping, Sequence, Sized
from dataclasses import dataclass, field
from difflib import SequenceMatcher

import orjson

from ledger.texts import Content, hash_of
from replays.programs.chat import ChatCall, Json, Rejection, unsupported
from sat.core.events import RequestSent
from sat.core.messages import Message, as_text
from sat.core.steps import Remark
from sat.effects.ask import Ask, compare, stored_request
from sat.providers.exchange import Request, ToolDefinition
from sat.providers.model import Model
from sat.providers.wire import requests

# Any other parameter is refused. Some would buy more than the budget has reserved.
PASSED_ON = {"tool_choice", "parallel_tool_calls", "response_format", "stop", "seed", "logit_bias"}
PASSED_ON |= {"top_p", "top_k", "min_p", "reasoning_effort", "verbosity", "chat_template_kwargs"}
PASSED_ON |= {"frequency_penalty", "presence_penalty", "repetition_penalty"}
_TIME_OR_ID = re.compile(r"[\da-f]*\d[\da-f]*|\b[a-f]{4}\b", re.IGNORECASE)


def as_request(call: ChatCall, model: Model, messages: Sequence[Message]) -> Request:
    """The model's own settings fill in for those that the program leaves out."""
    body = call.body
    if refused := min(call.parameters.keys() - PASSED_ON, default=None):
        raise unsupported(f"the parameter {refused!r:.80}", refused)
    request = Request(
        model,
        messages,
        model.temperature if body.temperature is None else body.temperature,
        body.max_completion_tokens or body.max_tokens or model.max_tokens,
        tools=[_read_tool(tool) for tool in body.tools or ()],
        options=call.parameters,
    )
    if reason := requests.unsupported(request):
        raise Rejection(reason, code="unsupported_parameter")
    return request


def content_hash(request: Request) -> str:
    """Of all that a request asks, apart from its model."""
    options = sorted(request.options.items())
    settings = request.temperature, request.max_tokens, request.tools, options
    messages = b"".join(message.fingerprint for message in request.messages)
    return hash_of(orjson.dumps(settings) + messages)[:8].hex()


def _read_tool(tool: Json) -> ToolDefinition:
    match tool:
        case {"type": "function", "function": {"name": str(name), **rest}}:
            parameters = rest.get("parameters") or {"type": "object", "properties": {}}
            description = rest.get("description") or ""
            if not isinstance(parameters, dict) or not isinstance(description, str):
                raise Rejection("A tool has a description in text, and a schema object.", "tools")
            strict = None if rest.get("strict") is None else bool(rest["strict"])
            return ToolDefinition(name, description, parameters, strict)
    raise unsupported(f"a tool of type {tool.get('type')!r:.40} that names no function", "tools")


@dataclass(slots=True)
class ProgramCall(Ask):
    """Its path holds a hash of its content, so a changed request has no record at its own path."""

    among: str | None = None
    sent_so_far: Mapping[tuple[str, str], Sized] = field(default_factory=dict)  # by model and hash

    def difference(self, remarks: Iterable[tuple[Remark, Sequence[Content]]]) -> str:
        now, words = self.request, _words(self.request)
        recorded = [
            stored_request(sent, texts, now.model.model_copy(update={"name": sent.member}))
            for sent, texts in remarks
            if isinstance(sent, RequestSent)
        ]
        recorded = [r for r in recorded if (r.model.name, content_hash(r)) not in self.sent_so_far]
        if not recorded:
            return "the program sent more requests than it did when it was recorded."
        old = max(recorded, key=lambda r: SequenceMatcher(None, _words(r), words).quick_ratio())
        before, after = _settings(old), _settings(now)
        changed = [key for key in before if before[key] != after[key]]
        changes = [f"{key}: {before[key]:.500} → {after[key]:.500}" for key in changed]
        lines = [
            "the program sent a request that was not recorded. This is how the nearest differs:",
            *filter(None, [compare(old.messages, now.messages), *changes]),
            f"Likely cause: {self._cause(_words(old), words)}.",
        ]
        return "\n".join(lines)

    def _cause(self, old: list[str], new: list[str]) -> str:
        causes = ["the program was edited, or a tool of its own gave another result"]
        if old != new and _TIME_OR_ID.sub("0", str(old)) == _TIME_OR_ID.sub("0", str(new)):
            causes = ["only numbers differ, so a prompt may hold the time or a random id"]
        elif old != new and sorted(old) == sorted(new):
            causes = ["only the order differs, so it may use results in the order that they finish"]
        if any(len(equal) > 1 for equal in self.sent_so_far.values()):
            causes.append("it sent equal requests at once, and got their replies in another order")
        return "; or ".join(causes)


def _words(request: Request) -> list[str]:
    parts = (part for message in request.messages for part in message.parts)
    return [word for part in parts for word in as_text(part).split()]


def _settings(request: Request) -> dict[str, str]:
    names = "temperature", "max_tokens", "tools", "options"
    settings = {name: orjson.dumps(getattr(request, name)).decode() for name in names}
    return {"model": request.model.name} | settings
