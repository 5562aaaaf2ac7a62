"""A model as the experiment file describes it."""

import re
from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import ConfigDict, Field, JsonValue, field_validator, model_validator

from sat.core.settings import ADDRESS, NOTHING, OPERATION, REPLIES, Settings

ProviderName = Literal[
    "openai", "azure", "anthropic", "gemini", "deepseek", "openrouter", "together", "ollama"
]
BATCH_PROVIDERS: tuple[ProviderName, ...] = ("openai", "anthropic", "gemini")

_KEY = re.compile(r"\b(?:(?:sk-|gsk_|hf_|xai-|tgp_|AIza)[\w-]{16,}|Bearer \S{8,})")
_KEY_FIELD = re.compile(
    r"(?:api|access|secret|private)key$|(?:auth|access|api|bearer|hf|session)token$"
    r"|secret$|password$|authorization$|credentials?$|^(?:key|token|auth)$"
)
_KEY_ADVICE = "Put the key in an environment variable, and that variable's name in api_key_env"
_KEY_NAME = re.compile(r"(key|token|auth|authorization|secret|password|cookie|credentials?|sig)$")
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_OWN_HEADERS = re.compile(r"host|connection|content-.*|(transfer|accept)-encoding|proxy-.*")

# Fields of a request body that `extra` may not set, spelt as `_plain` spells them.
_RESERVED = {
    field: advice
    for fields, advice in {
        "model models": "the model is chosen by `model`",
        "messages contents prompt system systeminstruction": "the method writes the messages",
        "stream streamoptions": "streaming is chosen for each call",
        "responseformat responseschema responsejsonschema format": "the method sets the format",
        "temperature": "set `temperature` beside `model`",
        "maxtokens maxcompletiontokens maxoutputtokens maxnewtokens numpredict npredict": (
            "set `max_tokens` beside `model`"
        ),
        "n ncmpl bestof candidatecount": "each call buys one reply",
        "tools plugins websearchoptions": "tools are billed outside the budget",
        "truncate shift transforms truncateprompttokens contextlengthexceededbehavior": (
            "a prompt must never be shortened silently"
        ),
    }.items()
    for field in fields.split()
}
_RESERVED_IN_RESPONSES = {
    "input": "the method writes the messages",
    "instructions": "the method writes the messages",
    "previous_response_id": "the method writes the messages",
    "conversation": "the method writes the messages",
    "truncation": "a prompt must never be shortened silently",
    "background": "set `batch` for cheaper, slower calls",
    "reasoning_effort": 'write reasoning = { effort = "..." } for this API',
}
# Where Gemini, Ollama and Anthropic keep what other providers have at the top level.
_SETTINGS_TABLES = {"generationconfig", "options", "outputconfig"}


class Rates(Settings):
    """Dollars per million tokens."""

    input: float = Field(ge=0)
    """Dollars per million input tokens."""
    output: float = Field(ge=0)
    """Dollars per million output tokens, with any reasoning."""
    cached_input: float | None = Field(default=None, ge=0)
    """The rate for input that is read from the prompt cache. The default is `input`."""
    cache_write: float | None = Field(default=None, ge=0)
    """The rate for input that is written to the prompt cache. The default is `input`."""


class Tier(Rates):
    """Rates for the whole of a call whose input is longer than `above_tokens`."""

    above_tokens: int = Field(ge=0)
    """These rates apply to the whole of a call whose input is longer than this."""


class Price(Rates):
    """What a model costs, and where that figure came from."""

    tiers: tuple[Tier, ...] = ()
    """Other rates for calls with long inputs."""
    source: str | None = None
    """A note of where the figures came from."""

    @property
    def free(self) -> bool:
        return not any(
            rates.input or rates.output or rates.cached_input or rates.cache_write
            for rates in (self, *self.tiers)
        )


class Model(Settings):
    """One entry of `[[team]]` or `[[models]]`. It is recorded, so it may hold no secret."""

    model_config = ConfigDict(hide_input_in_errors=True)

    name: Annotated[str, NOTHING] = Field(min_length=1)
    """What the experiment calls it."""
    model: Annotated[str, REPLIES] = Field(min_length=1)
    """What its provider calls it."""
    provider: Annotated[ProviderName | None, REPLIES] = None
    """A known provider. Leave it out for any server that speaks OpenAI's protocol."""
    base_url: Annotated[str | tuple[str, ...] | None, ADDRESS] = None
    """The server's address. Several addresses are replicas of one model."""
    identity: Annotated[str | None, ADDRESS] = Field(default=None, min_length=1)
    """Any text. It stands for the address, so the same weights on two hosts are one model."""
    api: Annotated[Literal["chat", "responses"], OPERATION] = "chat"
    """Which of OpenAI's protocols to use."""
    api_key_env: Annotated[str | None, OPERATION] = None
    """The variable that holds the key."""
    headers: Annotated[dict[str, str], ADDRESS] = Field(default_factory=dict)
    """Headers to send. They are recorded, so they may hold no key."""
    headers_env: Annotated[dict[str, str], ADDRESS] = Field(default_factory=dict)
    """For each secret header, the variable that holds its value."""
    query: Annotated[dict[str, str], ADDRESS] = Field(default_factory=dict)
    """Parameters to add to the address."""
    temperature: Annotated[float | None, REPLIES] = Field(default=None, ge=0)
    """The default is the provider's."""
    max_tokens: Annotated[int | None, REPLIES] = Field(default=None, ge=1)
    """The longest reply, with any reasoning."""
    context_tokens: Annotated[int | None, REPLIES] = Field(default=None, ge=1)
    """The size of its context window."""
    system_role: Annotated[bool, REPLIES] = True
    """If false, the system prompt goes into the first user message."""
    tools: Annotated[tuple[str, ...], REPLIES] = ()
    """The tools that it may call as a member: `python`, or names from `[tools]`."""
    max_tool_calls: Annotated[int, REPLIES] = Field(default=10, ge=1, le=1000)
    """The most tool calls in one turn. After that, it must answer."""
    concurrency: Annotated[int | None, OPERATION] = Field(default=None, ge=1)
    """The most calls to it at once."""
    timeout_s: Annotated[float | None, OPERATION] = Field(default=None, gt=0)
    """How long to wait for one reply."""
    batch: Annotated[bool, OPERATION] = False
    """Send its calls through the provider's batch service."""
    flex: Annotated[bool, OPERATION] = False
    """Use OpenAI's flex tier."""
    price: Annotated[Price | None, OPERATION] = None
    """Dollars per million tokens, where the price list lacks it."""
    extra: Annotated[dict[str, JsonValue], REPLIES] = Field(default_factory=dict)
    """Further fields of the request's body."""

    @field_validator("base_url", mode="before")
    @classmethod
    def _check_base_url(cls, given: Any) -> Any:
        if given is None:
            return None
        urls = given if isinstance(given, list | tuple) and given else [given]
        for url in urls:
            _check_url(url)
        return urls[0] if len(urls) == 1 else tuple(urls)

    @field_validator("headers", "headers_env")
    @classmethod
    def _check_header_names(cls, headers: dict[str, str]) -> dict[str, str]:
        for name in headers:
            if not _HEADER_NAME.fullmatch(name) or _KEY.search(name):
                raise ValueError("a header's name has only letters, digits and hyphens")
            if _OWN_HEADERS.fullmatch(name.lower()):
                raise ValueError(f"cannot set {name}, which belongs to the connection")
        return headers

    @field_validator("headers", "query")
    @classmethod
    def _check_recorded_values(cls, values: dict[str, str]) -> dict[str, str]:
        for name, value in values.items():
            if _KEY_NAME.search(_plain(name)) or _KEY.search(f"{name} {value}"):
                raise ValueError(
                    "is recorded, so it must hold no credentials. Put the key in an environment "
                    'variable, and name that as in headers_env = { x-api-key = "MY_KEY" }'
                )
            if not (value.isascii() and value.isprintable()):
                raise ValueError(f"{name} must be one line of plain ASCII")
        return values

    @field_validator("headers_env")
    @classmethod
    def _check_header_variables(cls, headers: dict[str, str]) -> dict[str, str]:
        if not all(map(_is_variable_name, headers.values())):
            raise ValueError("must give each header an environment variable's name, such as MY_KEY")
        return headers

    @field_validator("api_key_env")
    @classmethod
    def _check_key_variable(cls, name: str | None) -> str | None:
        if name is not None and not _is_variable_name(name):
            raise ValueError(f"must be a variable's name, such as MY_API_KEY. {_KEY_ADVICE}")
        return name

    @field_validator("extra")
    @classmethod
    def _check_extra(cls, extra: dict[str, JsonValue]) -> dict[str, JsonValue]:
        if any(_credentials(extra)):
            raise ValueError(f"must hold no credentials. {_KEY_ADVICE}")
        for field, value in extra.items():
            nested = value if _plain(field) in _SETTINGS_TABLES and isinstance(value, dict) else ()
            for name in (field, *nested):
                if advice := why_reserved(name):
                    raise ValueError(f"cannot set {name}: {advice}")
            if _plain(field) in _SETTINGS_TABLES and not isinstance(value, dict):
                raise ValueError(f"{field} must be a table")
        return extra

    @model_validator(mode="after")
    def _check_destination(self) -> Self:
        if self.provider is None and self.base_url is None:
            raise ValueError(
                'needs a provider, such as provider = "openai", '
                'or a server, such as base_url = "http://localhost:8000/v1"'
            )
        if self.provider == "azure" and self.base_url is None:
            raise ValueError('needs base_url = "https://RESOURCE.openai.azure.com/openai/v1"')
        if self.batch and self.provider not in BATCH_PROVIDERS:
            raise ValueError('batch needs provider = "openai", "anthropic" or "gemini"')
        if self.batch and isinstance(self.base_url, tuple):
            raise ValueError("batch needs a single base_url")
        if self.flex and self.provider != "openai":
            raise ValueError('flex needs provider = "openai"')
        if self.flex and "service_tier" in self.extra:
            raise ValueError("flex chooses the service tier. Remove extra.service_tier")
        if self.api == "responses":
            if self.provider in ("anthropic", "gemini", "ollama"):
                raise ValueError(f"{self.provider} has no Responses API here. Remove api")
            for field in _RESERVED_IN_RESPONSES.keys() & self.extra.keys():
                raise ValueError(f"extra cannot set {field}: {_RESERVED_IN_RESPONSES[field]}")
        return self


def why_reserved(field: str) -> str | None:
    """Why users may not set this field of a request's body, if they may not."""
    return _RESERVED.get(_plain(field))


def _check_url(url: object) -> None:
    if isinstance(url, str) and (re.search("[@?#]", url) or _KEY.search(url)):
        raise ValueError(
            f"must hold no credentials, query or fragment. Parameters go in `query`. {_KEY_ADVICE}"
        )
    if not (isinstance(url, str) and _is_http_url(url)):
        raise ValueError("must be an http or https address, such as http://localhost:8000/v1")
    if path := re.search(r"/(chat/completions|v1/responses)/*$", url):
        raise ValueError(f"must stop before /{path[1].removeprefix('v1/')}, which is added to it")


def _plain(field: str) -> str:
    """One spelling for max_tokens, maxTokens and max-tokens."""
    return re.sub(r"[-_]", "", field).lower()


def _is_http_url(url: str) -> bool:
    try:
        parts = urlsplit(url)
        addressed = bool(parts.hostname and parts.hostname.encode("idna")) and parts.port != 0
    except ValueError:
        return False
    return addressed and parts.scheme in ("http", "https") and url.isprintable() and " " not in url


def _is_variable_name(name: str) -> bool:
    """Many keys are valid identifiers too; a long unbroken run with digits gives them away."""
    random_run = any(len(word) >= 20 and not word.isalpha() for word in name.split("_"))
    return name.isascii() and name.isidentifier() and not random_run and not _KEY.search(name)


def _credentials(value: JsonValue) -> Iterator[bool]:
    """For each field name and string at any depth, whether it marks or is a credential."""
    if isinstance(value, dict):
        for field, inner in value.items():
            yield bool(_KEY_FIELD.search(_plain(field)) or _KEY.search(field))
            yield from _credentials(inner)
    elif isinstance(value, list):
        for inner in value:
            yield from _credentials(inner)
    elif isinstance(value, str):
        yield bool(_KEY.search(value))
