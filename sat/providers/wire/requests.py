"""Writing a request in the terms that one model accepts."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import orjson

from sat.core.messages import Image
from sat.providers.catalog import provider_of
from sat.providers.exchange import Request
from sat.providers.faults import Fault, Reason
from sat.providers.model import Model, Price, why_reserved
from sat.providers.prices import REPRICING
from sat.providers.wire.anthropic import Anthropic
from sat.providers.wire.chat import ChatCompletions
from sat.providers.wire.format import Json
from sat.providers.wire.gemini import Gemini
from sat.providers.wire.ollama import Ollama
from sat.providers.wire.parts import PARAGRAPH, system_as_user
from sat.providers.wire.responses import Responses
from sat.providers.wire.schemas import restrict

_FORMATS = {each.name: each for each in (ChatCompletions, Responses, Anthropic, Gemini, Ollama)}
# These ask for what happens anyway, so a format that has no such parameter loses nothing.
_NEUTRAL_OPTIONS: Json = {
    "tool_choice": "auto",
    "parallel_tool_calls": True,
    "top_p": 1,
    "presence_penalty": 0,
    "frequency_penalty": 0,
    "logit_bias": {},
    "stop": [],
    "response_format": {"type": "text"},
}
# OpenAI rejects these where no tools are offered.
_MOOT_WITHOUT_TOOLS = [
    ("tool_choice", "auto"),
    ("tool_choice", "none"),
    ("parallel_tool_calls", True),
    ("parallel_tool_calls", False),
]
_TEMPLATE_TOKENS = 256  # role markers, and whatever else a chat template adds
_TOOL_PROMPT_TOKENS = 1024  # the instructions that a provider adds when it is given tools
# OpenAI's are the dearest: 30,000 patches at 1.62 tokens each, or 48,169 tokens on GPT-4o mini.
_PICTURE_TOKENS = 50_000


class Encoded(NamedTuple):
    """A request as it goes out."""

    request: Request
    body: bytes
    stream: bool
    temperature_dropped: bool

    @property
    def most_input_tokens(self) -> int:
        """No tokenizer makes more than one token of a byte. Pictures are not billed by bytes."""
        tokens = len(self.body) + _TEMPLATE_TOKENS
        for message in self.request.messages:
            for part in message.parts:
                if isinstance(part, Image):
                    tokens += _PICTURE_TOKENS - len(part) * 4 // 3  # in place of its base64
        return tokens + (_TOOL_PROMPT_TOKENS if self.request.tools else 0)


def unsupported(request: Request) -> str | None:
    """Says what in a request its model cannot be sent, if anything. It needs no key or network."""
    model, provider = request.model, provider_of(request.model)
    if request.temperature is not None and not provider.takes_temperature(model):
        return f"{model.model} accepts no temperature. Leave that parameter out."
    if request.schema and (provider.json_mode_only or not provider.takes_schema(model)):
        return f"{model.model} accepts no JSON schema. Ask for a json_object instead."
    for name in request.options:
        if name != "response_format" and (why := why_reserved(name)):
            return f"The parameter {name} cannot be set: {why}."
        if name in REPRICING:
            return f"The parameter {name} cannot be set: it changes the price."
    try:
        Encoder(model, None).option_fields(request)
    except Fault as fault:
        return f"{model.model} cannot be sent this request: {fault.detail}."
    return None


class Encoder:
    def __init__(self, model: Model, highest_price: Price | None, *, batched: bool = False) -> None:
        self._model, self._provider = model, provider_of(model)
        wire = model.api if self._provider.wire == "chat" else self._provider.wire
        self.format = _FORMATS[wire](self._provider, batched=batched)
        self._takes_temperature = self._provider.takes_temperature(model)
        self._ignores_temperature = self._provider.ignores_temperature(model)
        self._extra = _overlay(self._provider.defaults, model.extra)
        if model.flex and not batched:
            self._extra["service_tier"] = "flex"
        if highest_price and self._provider.routes:
            limit = {"prompt": str(highest_price.input), "completion": str(highest_price.output)}
            self._extra = _overlay({"provider": {"max_price": limit}}, self._extra)

    def adapt(self, reason: Reason, request: Request) -> bool:
        """Stop sending what the server has refused. False if the user asked for it."""
        if reason == "streaming":
            self.format.provider = replace(self.format.provider, streams=False)
        elif reason == "max_tokens":
            field = "max_completion_tokens"
            self.format.provider = replace(self.format.provider, max_tokens_field=field)
        elif request.temperature is not None and self._model.temperature is None:
            self._takes_temperature = False
        else:
            return False
        return True

    def encode(self, request: Request, *, stream: bool) -> Encoded:
        sent = request if self._model.system_role else _without_system_role(request)
        if request.temperature is not None and self._ignores_temperature:
            sent = sent._replace(temperature=None)
        elif request.temperature is not None and not self._takes_temperature:
            sent = sent._replace(temperature=self._model.temperature)
        stream = stream and self.format.provider.streams
        body = _overlay(self.format.body(sent, stream=stream), self._extra)
        body = _overlay(body, self.option_fields(sent))
        return Encoded(request, orjson.dumps(body), stream, sent.temperature != request.temperature)

    def option_fields(self, request: Request) -> Json:
        """The body's fields for the schema and the options. Raises `Fault` if one has none."""
        provider, options = self.format.provider, dict(request.options)
        if (schema := request.schema) and provider.takes_schema(self._model):
            named = {"name": schema.name, "schema": restrict(schema.body, provider), "strict": True}
            options["response_format"] = {"type": "json_schema", "json_schema": named}
        fields: Json = {}
        for name, value in options.items():
            if value is None or (not request.tools and (name, value) in _MOOT_WITHOUT_TOOLS):
                continue
            translated = self.format.option(name, value, request)
            if translated is None and value != _NEUTRAL_OPTIONS.get(name):
                raise Fault("rejected", f"its API has no equivalent of {name} = {value!r:.60}")
            fields = _overlay(fields, translated or {})
        return fields


def _without_system_role(request: Request) -> Request:
    caching = request.caching
    if caching.shared_chars and request.messages[0].role == "system":
        caching = caching._replace(shared_chars=caching.shared_chars + len(PARAGRAPH))
    return request._replace(messages=list(system_as_user(request.messages)), caching=caching)


def _overlay(base: Mapping[str, Any], extra: Mapping[str, Any]) -> Json:
    """`extra` laid over `base`, table by table."""
    merged = dict(base)
    for field, value in extra.items():
        both_tables = isinstance(value, dict) and isinstance(merged.get(field), dict)
        merged[field] = _overlay(merged[field], value) if both_tables else value
    return merged
