"""What can be found wrong with the models before the first call is paid for."""

import os
from collections.abc import Iterator, Mapping, Sequence
from urllib.parse import urlencode, urlsplit

from ledger.errors import BadInput
from sat.providers.catalog import provider_of
from sat.providers.model import Model, Price
from sat.providers.prices import has_flex, is_deprecated

_KEY_HEADERS = frozenset({"authorization", "api-key", "x-api-key", "x-goog-api-key"})
# Arguments of the providers' SDKs, which look like fields of a request.
_SDK_ARGUMENTS = {
    "extra_headers": "Use `headers` or `headers_env`",
    "extra_query": "Use `query`",
    "extra_body": "Put its fields in `extra` itself",
}


def base_urls(model: Model) -> list[str]:
    """Where a model's requests go: one address, or its replicas'."""
    given = model.base_url or provider_of(model).base_url
    urls = {url.rstrip("/") for url in ([given] if isinstance(given, str) else given)}
    if model.provider == "azure":  # its portal shows a resource's address without the path
        urls = {url if urlsplit(url).path else f"{url}/openai/v1" for url in urls}
    return sorted(urls)


def destination(model: Model) -> tuple[str, str | None]:
    """In words, where a model's requests go, and the variables whose values go with them."""
    address = " or ".join(base_urls(model))
    # A gateway may choose the model by these, so they are part of where a reply came from.
    if routing := sorted([*model.query.items(), *model.headers.items()]):
        address += f" ({urlencode(routing)})"
    return address, " and ".join(dict.fromkeys(secret_headers(model).values())) or None


def secret_headers(model: Model) -> dict[str, str]:
    """Each header that carries a secret, and the variable that holds it."""
    provider = provider_of(model)
    own = {name.lower(): variable for name, variable in model.headers_env.items()}
    # If headers_env gives a key, the address is a gateway that must not get the provider's key.
    usual = provider.key_variable if _KEY_HEADERS.isdisjoint(own) else None
    variable = model.api_key_env or usual
    return ({provider.key_header: variable} if variable else {}) | own


def read_secret(variable: str) -> str:
    """A key pasted from a file often ends in a newline."""
    return os.environ.get(variable, "").strip()


def headers_of(model: Model) -> dict[str, str]:
    secrets = {name: read_secret(variable) for name, variable in secret_headers(model).items()}
    if "authorization" in secrets and "authorization" not in map(str.lower, model.headers_env):
        secrets["authorization"] = f"Bearer {secrets['authorization']}"
    return {name.lower(): value for name, value in model.headers.items()} | secrets


def secrets_of(models: Sequence[Model]) -> Iterator[str]:
    """Each secret, and also without a scheme such as `Bearer`, since servers echo it either way."""
    for model in models:
        for secret in map(read_secret, secret_headers(model).values()):
            yield from (secret, secret.rpartition(" ")[2])


def check_models(
    models: Sequence[Model], prices: Mapping[str, Price | None], *, capped: bool
) -> None:
    """Raise one `BadInput` that lists everything in the way of calling these models."""
    problems = [
        f"  {model.name}: {problem}"
        for model in models
        for problem in _problems(model, prices.get(model.name), capped)
    ]
    if problems:
        raise BadInput("\n".join(["Some models cannot be called yet:", *problems]))


def cautions(models: Sequence[Model]) -> Iterator[str]:
    """What to know about the models before planning on them."""
    for model in models:
        provider = provider_of(model)
        if provider.has_retired(model) or is_deprecated(model):
            yield (
                f"{model.name}: {model.model} is retired, deprecated or rerouted to another model. "
                "Name its successor."
            )
        if model.temperature is not None and provider.ignores_temperature(model):
            yield f"{model.name}: {model.model} ignores temperature, so none is sent."
        yield from (f"{model.name}: {problem}" for problem in _wrong_settings(model))


def _problems(model: Model, price: Price | None, capped: bool) -> Iterator[str]:
    for variable in secret_headers(model).values():
        if not (secret := read_secret(variable)):
            yield (
                f"{variable} is not set. Export it, put it in a .env beside the experiment file, "
                "or name another variable."
            )
        elif not (secret.isascii() and secret.isprintable()):
            yield f"{variable} holds characters that no key has. Copy the key again."
    if capped and price is None:
        yield (
            f"budget_usd needs a price for {model.model}, and none is known. Add "
            "price = { input = 1.0, output = 4.0 } with its dollars per million tokens, "
            "or price = { input = 0, output = 0 } for a free server."
        )
    if capped and model.max_tokens is None and not (price and price.free):
        yield "budget_usd needs max_tokens, to bound what a call can cost. Add max_tokens = 4096."
    yield from _wrong_settings(model)


def _wrong_settings(model: Model) -> Iterator[str]:
    for field, advice in _SDK_ARGUMENTS.items():
        if field in model.extra:
            yield f"extra.{field} would be sent in the body, where it does nothing. {advice}."
    for address in map(urlsplit, base_urls(model)):
        # An unset variable in "http://$HOST:$PORT" leaves this, which would mean port 80.
        if address.netloc.endswith(":"):
            yield "base_url has a colon with no port after it. Add the port."
    match model.extra:
        case {"prompt_cache_options": {"ttl": "12h"}} if model.api != "responses":
            yield 'Only the Responses API caches for 12 hours. Set api = "responses".'
    if model.flex and has_flex(model) is False:
        yield f"{model.model} has no flex tier in the price list. Use batch = true instead."
    if model.temperature is not None and not provider_of(model).takes_temperature(model):
        yield f"{model.model} accepts no temperature. Remove that key."
