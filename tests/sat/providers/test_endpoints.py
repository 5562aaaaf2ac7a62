"""Clouds, gateways, replicas and the Responses API."""

import asyncio
import re
import tomllib
from collections import Counter
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from pydantic import ValidationError

from sat.providers.model import Model
from tests.sat.providers.loopback import (
    OK,
    Server,
    error,
    events,
    hang_up,
    model_at,
    one_call,
    respond,
    rigged,
)
from tests.sat.providers.test_formats import STRUCTURED, assert_conforms, counts, sdk, sent

MANUAL = (Path(__file__).parents[3] / "docs/providers.md").read_text(encoding="utf-8")
CLOUDS = tomllib.loads(re.search(r"## Clouds.*?```toml(.*?)```", MANUAL, re.DOTALL)[1])["models"]
BEDROCK = {"authorization": "Bearer <AWS_BEARER_TOKEN_BEDROCK>"}
EXPECTED = {
    "azure": ("/openai/v1/chat/completions", {"api-key": "<AZURE_OPENAI_API_KEY>"}),
    "foundry": ("/anthropic/v1/messages", {"x-api-key": "<FOUNDRY_API_KEY>"}),
    "bedrock": ("/openai/v1/responses", BEDROCK),
    "bedrock-claude": ("/anthropic/v1/messages", BEDROCK),
    "vertex": (
        "/v1/publishers/google/models/gemini-3.8-flash:streamGenerateContent?alt=sse",
        {"x-goog-api-key": "<VERTEX_API_KEY>"},
    ),
    "gateway": (
        "/v1/chat/completions?api-version=2026-10-01",
        {"x-team": "evals", "x-gateway-token": "<GATEWAY_TOKEN>"},
    ),
}
RESPONSE = {
    **{"id": "r", "object": "response", "created_at": 1, "model": "m", "status": "completed"},
    **{"parallel_tool_calls": True, "tool_choice": "auto", "tools": []},
    "output": [
        {"type": "reasoning", "id": "t", "summary": [{"type": "summary_text", "text": "Hm"}]},
        {
            **{"type": "message", "id": "m", "role": "assistant", "status": "completed"},
            "content": [{"type": "output_text", "text": "4", "annotations": []}],
        },
    ],
    "usage": {
        **{"input_tokens": 100, "output_tokens": 50, "total_tokens": 150},
        "input_tokens_details": {"cached_tokens": 80, "cache_write_tokens": 0},
        "output_tokens_details": {"reasoning_tokens": 40},
    },
}


@pytest.mark.parametrize("keys", CLOUDS, ids=lambda keys: keys["name"])
def test_each_documented_cloud_gets_its_path_and_its_key_alone(keys, monkeypatch):
    target, headers = EXPECTED[keys["name"]]
    for variable in re.findall(r"<(\w+)>", str(EXPECTED)):
        monkeypatch.setenv(variable, f"<{variable}>")

    async def scenario():
        async with Server(OK) as server:
            url = server.url.removesuffix("/v1") + urlsplit(keys["base_url"]).path
            async with rigged(Model(**keys | {"base_url": url}), retries=0) as rig:
                await rig.call()
        return server.seen[0]

    seen = asyncio.run(scenario())

    usual = re.compile(r"host|content-|accept|user-agent|anthropic-version")
    assert seen.target == target
    assert {name: value for name, value in seen.headers.items() if not usual.match(name)} == headers


def test_azure_is_sent_the_limit_that_its_reasoning_models_take():
    assert sent("azure").body["max_completion_tokens"] == 100


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"headers": {"Helicone-Auth": "hunter2"}}, "headers_env"),
        ({"headers": {"x-note": "Bearer hunter2hunter2"}}, "headers_env"),
        ({"query": {"key": "hunter2"}}, "headers_env"),
        ({"headers_env": {"x-api-key": "Bearer hunter2"}}, "variable's name"),
        ({"headers": {"x-note": "a\r\nx-other: hunter2"}}, "one line"),
        ({"headers": {"x note": "a"}}, "letters, digits and hyphens"),
        ({"headers": {"Content-Length": "1"}}, "belongs to the connection"),
        ({"base_url": []}, "http or https"),
        ({"base_url": ["http://localhost/v1", "http://me:hunter2@localhost"]}, "no credentials"),
        ({"provider": "azure"}, "needs base_url"),
        ({"provider": "gemini", "api": "responses"}, "no Responses API"),
        ({"api": "responses", "extra": {"truncation": "auto"}}, "never be shortened"),
    ],
)
def test_unusable_settings_are_refused_unechoed(keys, message):
    with pytest.raises(ValidationError, match=message) as raised:
        Model.model_validate({"name": "a", "model": "m", "provider": "openai"} | keys)

    assert "hunter2" not in str(raised.value)


def test_a_secret_header_is_redacted_with_or_without_its_scheme(monkeypatch):
    monkeypatch.setenv("GATE", "Token gate-0123456789")

    story = one_call(error(401, "gate-0123456789 is wrong"), headers_env={"Authorization": "GATE"})

    assert story.seen[0].headers["authorization"] == "Token gate-0123456789"
    assert "[redacted] is wrong). Check GATE" in story.pending


def test_responses_request():
    body = sent("openai", api="responses").body

    params = "openai.types.responses.response_create_params.ResponseCreateParamsNonStreaming"
    assert_conforms(params, body)
    assert (body["max_output_tokens"], body["store"]) == (100, False)
    assert body["text"]["format"]["name"] == STRUCTURED["schema"].name


@pytest.mark.parametrize(
    ("changes", "finish"),
    [
        ({}, "stop"),
        ({"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}, "length"),
    ],
)
def test_responses_replies(changes, finish):
    body = RESPONSE | changes
    sdk("openai.types.responses.Response").model_validate(body)
    piece = {"type": "response.output_text.delta", "delta": "4"}
    last = {"type": f"response.{body['status']}", "response": body}

    for handler in respond(body), events(piece, last):
        reply = one_call(handler, api="responses").reply
        assert (reply.text, reply.reasoning, reply.finish) == ("4", "Hm", finish)
        assert counts(reply) == (100, 80, 50, 40)


@pytest.mark.parametrize(
    ("event", "reason"),
    [
        ({"type": "error", "code": "rate_limit_exceeded", "message": "Slow"}, "throttled"),
        ({"type": "response.failed", "response": {"error": {"code": "x"}}}, "server_error"),
        ({"type": "response.output_text.delta", "delta": "4"}, "disconnected"),
    ],
)
def test_a_response_that_fails_is_pending(event, reason):
    assert one_call(events(event), api="responses", retries=0).journal.failures[0][0] == reason


def test_conversations_spread_over_replicas_and_each_keeps_to_one():
    async def scenario():
        async with Server(OK) as a, Server(OK) as b, Server(OK) as c:
            async with rigged(model_at(a, base_url=[a.url, b.url, c.url])) as rig:
                for n in range(30):
                    await rig.call(str(n))
                    await rig.call(messages=[("user", str(n)), ("assistant", "4"), ("user", "?")])
            return [Counter(s.body["messages"][0]["content"] for s in x.seen) for x in (a, b, c)]

    assert [set(openings.values()) for openings in asyncio.run(scenario())] == [{2}, {2}, {2}]


@pytest.mark.parametrize("broken", [None, error(503), hang_up], ids=["gone", "503", "hangs up"])
def test_with_one_of_three_replicas_down_every_call_is_answered(broken):
    async def scenario():
        async with Server(OK) as a, Server(OK) as b, Server(broken) as c:
            async with Server(OK) as gone:
                pass
            urls = [a.url, b.url, c.url if broken else gone.url]
            async with rigged(model_at(a, base_url=urls)) as rig:
                await asyncio.gather(*(rig.call(str(n)) for n in range(30)))
        assert len(rig.journal.replies) == 30
        assert len(c.seen) <= 4  # those in flight when it first failed

    asyncio.run(scenario())


def test_azure_is_not_paid_to_cache_a_last_turn():
    body = sent("azure", model="gpt-5.6-terra").body

    assert body["prompt_cache_options"] == {"mode": "explicit"}
