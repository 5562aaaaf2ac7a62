"""Looking a model up in genai-prices, which is slow to import and generous in matching names."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import genai_prices
from genai_prices import types
from genai_prices.data_snapshot import get_snapshot

from sat.providers.model import Price, Tier

_RELEASE = re.compile(r"-(latest|\d{8}|\d{4}-\d\d-\d\d|\d{3})$")


def listing(provider_id: str, name: str) -> types.ModelInfo | None:
    name = name.lower().removeprefix("models/")
    try:
        _, entry = get_snapshot().find_provider_model(name, None, provider_id, None)
    except LookupError:
        return None
    # The list matches by prefix, which would give a new model the price of an older relative.
    known = {spelling.lower() for spelling in (entry.id, *_spellings(entry.match))}
    return None if known.isdisjoint({name, _RELEASE.sub("", name)}) else entry


def listed_price(provider_id: str, name: str, variant: dict[str, str] | None) -> Price | None:
    """The model's price per token at the dearest hour of the day, if it has one."""
    if (entry := listing(provider_id, name)) is None:
        return None
    source = f"{provider_id}/{entry.id} in genai-prices {genai_prices.__version__}"
    if name.endswith(":free"):
        return Price(input=0, output=0, source=source)
    now = datetime.now(UTC)
    listed = max(
        (entry.get_prices(now + timedelta(hours=hours), variant) for hours in range(24)),
        key=lambda prices: _rate(prices.output_mtok, 0) or 0,
    )
    other_charges = listed.requests_kcount or listed.output_reasoning_mtok
    if listed.input_mtok is None or listed.output_mtok is None or other_charges:
        return None
    tiered = [rate for rate in _columns(listed).values() if isinstance(rate, types.TieredPrices)]
    starts = sorted({tier.start for rate in tiered for tier in rate.tiers})
    tiers = [Tier.model_validate({**_rates(listed, at + 1), "above_tokens": at}) for at in starts]
    return Price.model_validate({**_rates(listed, 0), "tiers": tiers, "source": source})


def _spellings(clause: types.MatchLogic) -> Iterator[str]:
    match clause:
        case types.ClauseOr(or_=clauses) | types.ClauseAnd(and_=clauses):
            for inner in clauses:
                yield from _spellings(inner)
        case (
            types.ClauseEquals(equals=text)
            | types.ClauseStartsWith(starts_with=text)
            | types.ClauseContains(contains=text)
        ):
            yield text


def _columns(listed: types.ModelPrice) -> dict[str, Decimal | types.TieredPrices | None]:
    return {
        "input": listed.input_mtok,
        "output": listed.output_mtok,
        "cached_input": listed.cache_read_mtok,
        "cache_write": listed.cache_write_mtok,
    }


def _rates(listed: types.ModelPrice, input_tokens: int) -> dict[str, float | None]:
    return {name: _rate(rate, input_tokens) for name, rate in _columns(listed).items()}


def _rate(rate: Decimal | types.TieredPrices | None, input_tokens: int) -> float | None:
    if isinstance(rate, types.TieredPrices):
        rate = [rate.base, *(tier.price for tier in rate.tiers if input_tokens > tier.start)][-1]
    return None if rate is None else float(rate)
