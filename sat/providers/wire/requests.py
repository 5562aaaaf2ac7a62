"""Writing a request in the terms that one model accepts."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import orjson

from sat.providers.catalog import provider_of
from sat.providers.exchange import Request, Schema
from sat.providers.faults import Reason
from sat.providers.model import Model, Price
from sat.providers.wire.anthropic import Anthropic
from sat.providers.wire.chat import ChatCompletions
from sat.providers.wire.format import Json, WireFormat
from sat.providers.wire.gemini import Gemini
from sat.providers.wire.ollama import Ollama
from sat.providers.wire.responses import Responses
from sat.providers.wire.schemas import restrict

_FORMATS: dict[str, type[WireFormat]] = {
    "chat": ChatCompletions,
    "responses": Responses,
    "anthropic": Anthropic,
    "gemini": Gemini,
    "ollama": Ollama,
}


class Encoded(NamedTuple):
    """A request as it goes out."""

    request: Request
    body: bytes
    stream: bool
    temperature_dropped: bool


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
        """Do without what the server has refused. False if that is not ours to decide."""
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
        provider, sent = self.format.provider, request
        if request.temperature is not None and self._ignores_temperature:
            sent = sent._replace(temperature=None)
        elif request.temperature is not None and not self._takes_temperature:
            sent = sent._replace(temperature=self._model.temperature)
        if request.schema and not provider.takes_schema(self._model):
            sent = sent._replace(schema=None)
        elif request.schema:
            fitted = restrict(request.schema.body, provider.unsupported_keywords)
            sent = sent._replace(schema=Schema(request.schema.name, fitted))
        stream = stream and provider.streams
        body = _overlay(self.format.body(sent, stream=stream), self._extra)
        return Encoded(request, orjson.dumps(body), stream, sent.temperature != request.temperature)


def _overlay(base: Mapping[str, Any], extra: Mapping[str, Any]) -> Json:
    """`extra` laid over `base`, table by table."""
    merged = dict(base)
    for field, value in extra.items():
        both_tables = isinstance(value, dict) and isinstance(merged.get(field), dict)
        merged[field] = _overlay(merged[field], value) if both_tables else value
    return merged
