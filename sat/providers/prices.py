"""What each model costs, and what a call comes to."""

from collections.abc import Callable, Sequence

from sat.providers.catalog import provider_of
from sat.providers.model import Model, Price, Rates

# With one of these in `extra`, the standard price may not be the one charged.
REPRICING = frozenset({"service_tier", "serviceTier", "speed", "inference_geo", "cache_control"})
_BATCH, _FLEX = {"processing": "batch"}, {"service_tier": "flex"}  # variants in genai-prices


def find_prices(models: Sequence[Model]) -> dict[str, Price | None]:
    """Each model's standard price by its name in the experiment; None where it is unknown."""
    return {model.name: model.price or _listed(model) for model in models}


def batch_price(model: Model) -> Price | None:
    price = _discounted(model, _BATCH)
    # Anthropic's batches are given cache entries that last an hour.
    return _with_writes_at(2, price) if price and model.provider == "anthropic" else price


def direct_price(model: Model) -> Price | None:
    """What a call outside a batch costs, if it is served by the tier that was asked for."""
    return _discounted(model, _FLEX) if model.flex else model.price or _listed(model)


def has_flex(model: Model) -> bool | None:
    """Whether the price list has a flex rate for the model. None if it lacks the model."""
    if model.provider != "openai":
        return False
    bare = model.model_copy(update={"extra": {}})
    return None if (usual := _listed(bare)) is None else _listed(bare, _FLEX) != usual


def cost_usd(
    price: Price,
    *,
    input_tokens: float,
    output_tokens: float,
    cached_tokens: float = 0,
    cache_write_tokens: float = 0,
) -> float:
    """The cost of one call. `input_tokens` includes those read from and written to the cache."""
    rates = _rates_up_to(price, input_tokens)[-1]
    cached = min(cached_tokens, input_tokens)
    written = min(cache_write_tokens, input_tokens - cached)
    return (
        (input_tokens - cached - written) * rates.input
        + cached * (rates.input if rates.cached_input is None else rates.cached_input)
        + written * (rates.input if rates.cache_write is None else rates.cache_write)
        + output_tokens * rates.output
    ) / 1e6


def worst_case_usd(price: Price, *, input_tokens: int, max_tokens: int) -> float:
    """The most that a call with at most these many tokens can cost."""
    return (
        max(
            input_tokens * max(rates.input, rates.cached_input or 0, rates.cache_write or 0)
            + max_tokens * rates.output
            for rates in _rates_up_to(price, input_tokens)
        )
        / 1e6
    )


def reservation_usd(price: Price | None, input_tokens: int, max_tokens: int | None) -> float | None:
    """A call's worst case, if anything bounds it."""
    if price is None or not (max_tokens or price.free):
        return None
    return worst_case_usd(price, input_tokens=input_tokens, max_tokens=max_tokens or 0)


def _rates_up_to(price: Price, input_tokens: float) -> list[Rates]:
    """The base rates, then each tier that an input of this length reaches."""
    reached = [tier for tier in price.tiers if input_tokens > tier.above_tokens]
    return [price, *sorted(reached, key=lambda tier: tier.above_tokens)]


def _discounted(model: Model, variant: dict[str, str]) -> Price | None:
    """The variant's listed rates, or else half of the standard ones."""
    if (price := model.price or _listed(model)) is None:
        return None
    listed = None if model.price else _listed(model, variant)
    return listed if listed and listed != price else _adjusted(price, _halves)


def _listed(model: Model, variant: dict[str, str] | None = None) -> Price | None:
    if model.provider == "ollama":
        return Price(input=0, output=0, source="ollama runs locally")
    price_list = provider_of(model).price_list
    if price_list is None or not REPRICING.isdisjoint(model.extra):
        return None
    from sat.providers.price_list import listed_price

    price = listed_price(price_list, model.model, variant)
    match model.extra:
        case {"prompt_cache_options": {"ttl": "12h"}} if price:
            return _with_writes_at(2.5, price)
    return price


def _with_writes_at(times_input: float, price: Price) -> Price:
    """The price list has the rate only for cache entries of the default lifetime."""
    return _adjusted(price, lambda rates: {"cache_write": times_input * rates.input})


def _adjusted(price: Price, changes: Callable[[Rates], dict[str, float | None]]) -> Price:
    tiers = tuple(tier.model_copy(update=changes(tier)) for tier in price.tiers)
    return price.model_copy(update={**changes(price), "tiers": tiers})


def _halves(rates: Rates) -> dict[str, float | None]:
    return {name: (rate := getattr(rates, name)) and rate / 2 for name in Rates.model_fields}


def is_deprecated(model: Model) -> bool:
    if (price_list := provider_of(model).price_list) is None:
        return False
    from sat.providers.price_list import listing

    return bool((entry := listing(price_list, model.model)) and entry.deprecated)
