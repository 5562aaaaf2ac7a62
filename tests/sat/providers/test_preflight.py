"""Settings, prices, and what is checked before the first call."""

import subprocess
import sys
import tomllib
from importlib.resources import files
from typing import Any

import pytest
from pydantic import ValidationError

from ledger.errors import BadInput
from sat.providers import preflight
from sat.providers.model import Model, Price, Tier
from sat.providers.preflight import cautions, check_models, destination
from sat.providers.prices import cost_usd, find_prices, worst_case_usd


def model(**keys: Any) -> Model:
    return Model.model_validate({"name": "a", "model": "m", "provider": "openai"} | keys)


def price_of(**keys: Any) -> Price | None:
    return find_prices([model(**keys)])["a"]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"provider": None}, "needs a provider"),
        ({"base_url": "localhost:8000"}, "http or https"),
        ({"base_url": "http://localhost:port"}, "http or https"),
        ({"base_url": "http://localhost/v1/chat/completions"}, "must stop before"),
        ({"extra": {"stream": True}}, "cannot set stream"),
        ({"extra": {"n": 4}}, "one reply"),
        ({"extra": {"generationConfig": {"maxOutputTokens": 9}}}, "set `max_tokens`"),
    ],
)
def test_unusable_settings_are_refused(keys: dict[str, Any], message: str) -> None:
    with pytest.raises(ValidationError, match=message):
        model(**keys)


def test_destinations() -> None:
    assert destination(model()) == ("https://api.openai.com/v1", "OPENAI_API_KEY")
    assert destination(model(provider=None, base_url="http://h/v1/")) == ("http://h/v1", None)


def test_every_problem_is_reported_at_once(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.delenv("OPENAI_API_KEY")
    models = [
        model(name="a", model="o3-mini", temperature=0.5, max_tokens=9),
        model(name="b", provider=None, base_url="http://localhost:8000/v1"),
        model(name="c", provider="ollama"),
    ]

    with pytest.raises(BadInput) as raised:
        check_models(models, find_prices(models), capped=True)

    assert [line.split(".")[0].strip() for line in str(raised.value).splitlines()[1:]] == [
        "a: OPENAI_API_KEY is not set",
        "a: o3-mini accepts no temperature",
        "b: budget_usd needs a price for m, and none is known",
        "b: budget_usd needs max_tokens, to bound what a call can cost",
    ]
    check_models(models[1:], find_prices(models), capped=False)


def test_a_listed_price_names_its_source_and_survives_recording() -> None:
    price = price_of(provider="anthropic", model="claude-sonnet-4-5-20250929")

    assert price and price.source
    assert (price.input, price.output, price.cached_input, price.cache_write) == (3, 15, 0.3, 3.75)
    assert price.source.startswith("anthropic/claude-sonnet-4-5 in genai-prices ")
    assert Price.model_validate(price.model_dump(mode="json")) == price


@pytest.mark.parametrize(
    "keys",
    [
        {"model": "no-such-model"},
        {"provider": "anthropic", "model": "claude-sonnet-4-5-ultra"},
        {"provider": None, "base_url": "http://localhost/v1", "model": "gpt-4o"},
        {"model": "gpt-4o", "extra": {"service_tier": "priority"}},
    ],
)
def test_a_doubtful_price_is_unknown(keys: dict[str, Any]) -> None:
    assert price_of(**keys) is None


def test_listed_tiers_are_kept() -> None:
    price = price_of(provider="anthropic", model="claude-sonnet-4-5")

    assert price
    (tier,) = price.tiers
    assert tier.above_tokens == 200_000
    assert tier.input > price.input


def test_a_long_input_moves_the_whole_call_to_its_tier() -> None:
    price = Price(input=1.25, output=10, tiers=(Tier(above_tokens=200_000, input=2.5, output=15),))

    assert cost_usd(price, input_tokens=200_000, output_tokens=1000) == pytest.approx(0.26)
    assert cost_usd(price, input_tokens=400_000, output_tokens=1000) == pytest.approx(1.015)


def test_the_worst_case_writes_every_token_to_the_cache() -> None:
    price = Price(input=1, output=10, cache_write=2)

    assert worst_case_usd(price, input_tokens=1000, max_tokens=100) == pytest.approx(0.003)


def test_checking_local_models_imports_nothing_slow() -> None:
    script = """
import sys
from sat.providers import exchange, model, preflight, prices
prices.find_prices([model.Model(name="a", model="m", provider="ollama")])
assert not {"httpx", "aiohttp", "genai_prices"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_twelve_hour_cache_writes_cost_two_and_a_half_times_the_input() -> None:
    price = price_of(model="gpt-6-luna", extra={"prompt_cache_options": {"ttl": "12h"}})

    assert price and (price.input, price.cache_write) == (0.1, 0.25)


def test_an_sdk_argument_in_extra_is_refused_before_any_call() -> None:
    with pytest.raises(BadInput, match="Use `headers`"):
        check_models([model(extra={"extra_headers": {"x-team": "a"}})], {}, capped=False)


@pytest.mark.parametrize(
    ("provider", "name"),
    [
        ("gemini", "gemini-2.0-flash"),
        ("gemini", "gemini-2.5-flash"),
        ("openai", "o3-mini"),
        ("anthropic", "claude-sonnet-4-20250514"),
    ],
)
def test_a_retired_model_is_flagged(provider: str, name: str) -> None:
    (caution,) = preflight.cautions([model(provider=provider, model=name)])

    assert "Name its successor" in caution


@pytest.mark.parametrize("preset", ["math", "knowledge"])
def test_the_presets_name_models_that_are_served_and_priced(preset: str) -> None:
    table = tomllib.loads((files("sat.presets") / f"{preset}.toml").read_text())
    models = [Model.model_validate(keys) for keys in (*table["team"], *table["models"])]

    assert not list(preflight.cautions(models))
    assert all(find_prices(models).values())


@pytest.mark.parametrize(
    ("keys", "advice"),
    [
        ({"base_url": "http://127.0.0.1:/v1"}, "Add the port"),
        ({"base_url": ["http://127.0.0.1:1/v1", "http://[::1]:"]}, "Add the port"),
        ({"extra": {"prompt_cache_options": {"ttl": "12h"}}}, 'api = "responses"'),
    ],
)
def test_a_setting_that_cannot_work_is_refused_before_any_call(keys, advice):
    with pytest.raises(BadInput, match=advice):
        check_models([Model(name="a", model="m", provider="openai", **keys)], {}, capped=False)


@pytest.mark.parametrize("name", ["gpt-5.2-chat-latest", "gpt-5.3-chat-latest"])
def test_the_retired_chat_models_are_flagged(name):
    assert "retired" in next(cautions([Model(name="a", model=name, provider="openai")]))
