"""How providers differ, as data. The wire formats themselves are in `wire`."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from sat.providers.model import Model, ProviderName

_LENGTHS = frozenset({"maxLength"})
_COUNTS = frozenset({"minItems", "maxItems"})


@dataclass(frozen=True, slots=True)
class Provider:
    """The defaults describe any OpenAI-compatible server."""

    base_url: str = ""
    key_variable: str | None = None
    wire: Literal["chat", "anthropic", "gemini", "ollama"] = "chat"
    price_list: str | None = None  # the provider's id in genai-prices
    states_cost: bool = False  # whether `usage.cost` is the charge in dollars
    max_tokens_field: str = "max_tokens"
    streams: bool = False  # whether a reply that may be long is streamed
    structured: Literal["json_schema", "json_object"] = "json_schema"
    unsupported_keywords: frozenset[str] = frozenset()  # of JSON Schema
    defaults: Mapping[str, Any] = field(default_factory=dict)  # body fields sent with every call
    # Patterns for the models that lack something, matched at the start of the name.
    without_temperature: str | None = None
    without_schema: str | None = None

    def takes_temperature(self, model: Model) -> bool:
        # OpenAI's reasoning models take one again once their reasoning is turned off.
        reasoning_off = model.extra.get("reasoning_effort") == "none"
        return reasoning_off or not _matches(self.without_temperature, model)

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
        without_temperature=r"o\d|gpt-5(-mini|-nano)?(-\d{4}-\d\d-\d\d)?$",
        without_schema=r"gpt-3\.5|gpt-4($|-)|gpt-4o-2024-05-13|chatgpt-",
    ),
    "anthropic": Provider(
        "https://api.anthropic.com/v1",
        "ANTHROPIC_API_KEY",
        wire="anthropic",
        price_list="anthropic",
        streams=True,
        unsupported_keywords=_LENGTHS | _COUNTS,
        without_temperature=r".",
        without_schema=r"claude-3|claude-(sonnet|opus)-4(-0|-1)?(-\d{8})?$",
    ),
    "gemini": Provider(
        "https://generativelanguage.googleapis.com/v1beta",
        "GEMINI_API_KEY",
        wire="gemini",
        price_list="google",
        streams=True,
        unsupported_keywords=_LENGTHS,
        without_schema=r"gemma",
    ),
    "deepseek": Provider(
        "https://api.deepseek.com",
        "DEEPSEEK_API_KEY",
        price_list="deepseek",
        streams=True,
        structured="json_object",
    ),
    "openrouter": Provider(
        "https://openrouter.ai/api/v1",
        "OPENROUTER_API_KEY",
        price_list="openrouter",
        states_cost=True,
        max_tokens_field="max_completion_tokens",
        streams=True,
        unsupported_keywords=_LENGTHS | _COUNTS,  # the strictest upstream's subset
        defaults={"plugins": [{"id": "context-compression", "enabled": False}]},
    ),
    "together": Provider(
        "https://api-inference.together.ai/v1",
        "TOGETHER_API_KEY",
        price_list="together",
        streams=True,
        defaults={"context_length_exceeded_behavior": "error"},
    ),
    "ollama": Provider("http://localhost:11434", wire="ollama"),
}


def provider_of(model: Model) -> Provider:
    return PROVIDERS[model.provider] if model.provider else COMPATIBLE


def _matches(pattern: str | None, model: Model) -> bool:
    return pattern is not None and re.match(pattern, model.model) is not None
