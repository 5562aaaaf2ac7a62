"""OpenAI's flex tier: what is asked for, and what it is taken to have cost."""

from typing import Any

import pytest
from pydantic import ValidationError

from ledger.errors import BadInput
from sat.providers.model import Model
from sat.providers.preflight import check_models
from tests.sat.providers.loopback import (
    Handler,
    completion,
    delta,
    error,
    events,
    one_call,
    respond,
)

# Listed at $1 for a million tokens in and $5 out, and at half of that by flex.
TERRA = {"provider": "openai", "model": "gpt-6.1-terra", "max_tokens": 100}
FLEX: dict[str, Any] = TERRA | {"flex": True}
STANDARD_USD = (10 * 1 + 5 * 5) / 1e6


@pytest.fixture(autouse=True)
def key(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("OPENAI_API_KEY", "key-0123456789")


def served_by(tier: str | None, api: str, *, streamed: bool) -> Handler:
    if api == "chat":
        whole = completion(service_tier=tier)
        chunks = delta("stop", content="4") | {"service_tier": tier}, {"usage": whole["usage"]}
        return events(*chunks) if streamed else respond(whole)
    whole = {
        "status": "completed",
        "service_tier": tier,
        "output": [{"type": "message", "content": [{"text": "4"}]}],
        "usage": {"input_tokens": 10, "output_tokens": 5},
    }
    return events({"type": "response.completed", "response": whole}) if streamed else respond(whole)


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("api", ["chat", "responses"])
@pytest.mark.parametrize(("tier", "share"), [("flex", 0.5), ("default", 1), (None, 1)])
def test_a_reply_is_priced_by_the_tier_that_it_names(
    tier: str | None, share: float, api: str, streamed: bool
) -> None:
    story = one_call(served_by(tier, api, streamed=streamed), api=api, **FLEX)

    assert story.seen[0].body["service_tier"] == "flex"
    assert story.reply.cost_usd == pytest.approx(share * STANDARD_USD)


def test_a_call_reserves_the_standard_price_and_a_price_of_ones_own_is_halved() -> None:
    story = one_call(
        served_by("flex", "chat", streamed=False), price={"input": 0, "output": 1000}, **FLEX
    )

    assert story.journal.reservations == [pytest.approx(100 * 1000 / 1e6)]
    assert story.spent_usd == pytest.approx(5 * 500 / 1e6)


@pytest.mark.parametrize(
    "refusal",
    [
        error(429, "Resource Unavailable"),
        events({"error": {"message": "No capacity.", "code": "resource_unavailable"}}),
    ],
)
def test_a_lack_of_capacity_is_tried_again_and_costs_nothing(refusal: Handler) -> None:
    story = one_call(refusal, served_by("flex", "chat", streamed=False), **FLEX)

    assert story.journal.failures == [("throttled", False)]
    assert story.spent_usd == pytest.approx(STANDARD_USD / 2)


@pytest.mark.parametrize(("flex", "failures"), [(True, []), (False, [("timeout", True)])])
def test_flex_may_take_longer_than_the_deadline(flex: bool, failures: list[Any]) -> None:
    slow = respond(completion(), after_s=0.3)

    story = one_call(slow, retries=0, timeout_s=0.15, **FLEX | {"flex": flex})

    assert story.journal.failures == failures


@pytest.mark.parametrize(
    ("keys", "advice"),
    [
        ({"provider": "anthropic"}, 'needs provider = "openai"'),
        ({"extra": {"service_tier": "priority"}}, "Remove extra.service_tier"),
    ],
)
def test_flex_is_openais_and_chooses_the_tier(keys: dict[str, Any], advice: str) -> None:
    with pytest.raises(ValidationError, match=advice):
        Model.model_validate({"name": "a"} | FLEX | keys)


def test_only_a_model_that_is_listed_without_flex_is_refused() -> None:
    names = "gpt-6.1-terra", "gpt-6.2-sol", "not-listed"
    models = [Model.model_validate(FLEX | {"name": name, "model": name}) for name in names]

    with pytest.raises(BadInput) as raised:
        check_models(models, {}, capped=False)

    [_, problem] = str(raised.value).splitlines()
    assert "gpt-6.2-sol has no flex tier" in problem
