"""How providers differ, as data. The wire formats themselves are in `wire`."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from sat.providers.model import Model, ProviderName

_LENGTHS = frozenset({"maxLength"})
_COUNTS = frozenset({"minItems", "maxItems"})
_RANGES = frozenset(
    {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "minLength"}
)


@dataclass(frozen=True, slots=True)
class Provider:
    """The defaults describe any OpenAI-compatible server."""

    base_url: str = ""
    key_variable: str | None = None
    key_header: str = "authorization"  # which takes the key as a bearer token; others take it bare
    wire: Literal["chat", "anthropic", "gemini", "ollama"] = "chat"
    price_list: str | None = None  # the provider's id in genai-prices
    routes: bool = False  # whether it chooses among upstreams, and states what each call cost
    max_tokens_field: str = "max_tokens"
    with_cache_key: bool = False
    streams: bool = True  # whether a reply that may be long is streamed
    json_mode_only: bool = False  # it can be asked for JSON, but not for a schema
    unsupported_keywords: frozenset[str] = frozenset()  # of JSON Schema
    closes_objects: bool = False  # whether a schema must forbid further properties
    defaults: Mapping[str, Any] = field(default_factory=dict)  # body fields sent with every call
    # Patterns for the models that differ, matched at the start of the name.
    without_temperature: str | None = None
    without_schema: str | None = None
    with_paid_cache_writes: str | None = None
    retired: str | None = None  # gone, about to go, or answered by another model

    def takes_temperature(self, model: Model) -> bool:
        # OpenAI's reasoning models take one again once their reasoning is turned off.
        return _reasoning_off(model) or not _matches(self.without_temperature, model)

    def ignores_temperature(self, model: Model) -> bool:
        thinks = model.provider == "deepseek" and not _reasoning_off(model)
        return thinks or ignores_temperature(model.model)

    def bills_cache_writes(self, model: Model) -> bool:
        return _matches(self.with_paid_cache_writes, model)

    def has_retired(self, model: Model) -> bool:
        return _matches(self.retired, model)

    def takes_schema(self, model: Model) -> bool:
        return not _matches(self.without_schema, model)


COMPATIBLE = Provider()

PROVIDERS: dict[ProviderName, Provider] = {
    "openai": Provider(
        "https://api.openai.com/v1",
        "OPENAI_API_KEY",
        price_list="openai",
        max_tokens_field="max_completion_tokens",
        unsupported_keywords=_LENGTHS,
        without_temperature=r"o\d|gpt-5(-mini|-nano|-pro)?(-[\d-]{10})?$|gpt-(5\.[5-9]|[6-9])",
        with_cache_key=True,
        with_paid_cache_writes=r"gpt-(5\.[6-9]|[6-9])",
        retired=r"o[134]|chatgpt-|gpt-([34]|5(\.1)?($|-)|5\.[23]-chat|5\.4-nano)",
        without_schema=r"gpt-3\.5|gpt-4($|-)|gpt-4o-2024-05-13|chatgpt-",
    ),
    "anthropic": Provider(
        "https://api.anthropic.com/v1",
        "ANTHROPIC_API_KEY",
        wire="anthropic",
        price_list="anthropic",
        unsupported_keywords=_LENGTHS | _COUNTS | _RANGES,
        closes_objects=True,
        without_temperature=r".",
        without_schema=r"claude-3|claude-(sonnet|opus)-4(-0|-1)?(-\d{8})?$",
        retired=r"claude-[23]|claude-(sonnet|opus)-4(-0|-1|-5)?(-\d{8})?$",
    ),
    "gemini": Provider(
        "https://generativelanguage.googleapis.com/v1beta",
        "GEMINI_API_KEY",
        "x-goog-api-key",
        wire="gemini",
        price_list="google",
        unsupported_keywords=_LENGTHS,
        without_schema=r"gemma",
        retired=r"gemini-(1|2\.5-(flash|pro)$)",
    ),
    "deepseek": Provider(
        "https://api.deepseek.com",
        "DEEPSEEK_API_KEY",
        price_list="deepseek",
        json_mode_only=True,
        retired=r"deepseek-(chat|reasoner|v4-flash)$",
    ),
    "openrouter": Provider(
        "https://openrouter.ai/api/v1",
        "OPENROUTER_API_KEY",
        price_list="openrouter",
        routes=True,  # with max_tokens: few upstreams declare max_completion_tokens
        unsupported_keywords=_LENGTHS | _COUNTS,  # the strictest upstream's subset
        defaults={"plugins": [{"id": "context-compression", "enabled": False}]},
    ),
    "together": Provider(
        "https://api-inference.together.ai/v1",
        "TOGETHER_API_KEY",
        price_list="together",
        defaults={"context_length_exceeded_behavior": "error"},
    ),
    "ollama": Provider("http://localhost:11434", wire="ollama", streams=False),
}
PROVIDERS["azure"] = replace(
    PROVIDERS["openai"],
    key_variable="AZURE_OPENAI_API_KEY",
    key_header="api-key",
    price_list="azure",
    retired=None,  # its models go at other dates, and under names that the user chose
)


def provider_of(model: Model) -> Provider:
    return PROVIDERS[model.provider] if model.provider else COMPATIBLE


def ignores_temperature(name: str) -> bool:
    """Whether a model of this name takes a temperature and then disregards it, on any server."""
    return bool(re.search(r"gemini-(3\.5-flash-lite|3\.[6-9]|[4-9]|helium|.*latest)", name))


def _reasoning_off(model: Model) -> bool:
    match model.extra:
        case {"reasoning_effort": "none"} | {"reasoning": {"effort": "none"}}:
            return True
        case {"thinking": {"type": "disabled"}}:
            return True
    return False


def _matches(pattern: str | None, model: Model) -> bool:
    return pattern is not None and re.match(pattern, model.model) is not None
