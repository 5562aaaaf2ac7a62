"""A key goes to its own host and nowhere else."""

import asyncio
import traceback
from typing import Any

import pytest
from pydantic import ValidationError

from ledger.errors import BadInput
from sat.core.pending import Pending
from sat.providers.model import Model
from tests.sat.providers.loopback import (
    OK,
    Handler,
    Server,
    completion,
    error,
    model_at,
    one_call,
    respond,
    rigged,
)

KEY = "sk-test-4f9a8b7c6d5e4f3a2b1c"


@pytest.mark.parametrize(
    "echo",
    [
        error(401, f"Incorrect key {KEY}"),
        error(500, "x" * 375 + KEY),
        error(400, f"{KEY}: prompt is too long"),
        respond(f"<html>{KEY}</html>"),
        respond("", 307, {"location": f"/login?key={KEY}"}),
        respond(completion(f"<think>{KEY}</think>{KEY}", KEY, model=KEY, system_fingerprint=KEY)),
        respond(completion(), headers={"x-request-id": KEY}),
    ],
)
def test_an_echoed_key_is_redacted(echo: Handler, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("MY_KEY", f"{KEY}\n")

    story = one_call(echo, api_key_env="MY_KEY")

    assert story.seen[0].headers["authorization"] == f"Bearer {KEY}"
    told = repr((story.result, story.journal, story.notices))
    if isinstance(story.result, Pending):
        told += "".join(traceback.format_exception(story.result))
    assert KEY[:10] not in told
    assert "[redacted]" in told


@pytest.mark.parametrize("dummy", ["x", "mock", "anything", "1234"])
def test_a_dummy_key_leaves_replies_alone(dummy: str, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("MY_KEY", dummy)
    text = "x = 1234, or anything in a hammock"

    assert one_call(respond(completion(text)), api_key_env="MY_KEY").reply.text == text


def test_a_bare_url_gets_no_key() -> None:
    assert "authorization" not in one_call(OK).seen[0].headers


@pytest.mark.parametrize("status", [301, 302, 307, 308])
def test_a_redirect_is_not_followed(status: int) -> None:
    async def scenario() -> None:
        async with (
            Server(OK) as elsewhere,
            Server(respond("", status, {"location": elsewhere.url})) as server,
            rigged(model_at(server, provider="openai")) as rig,
        ):
            assert "Set base_url" in str(await rig.call())
        assert (len(server.seen), elsewhere.seen) == (1, [])

    asyncio.run(scenario())


@pytest.mark.parametrize("exempt", [False, True])
def test_proxy_variables_are_honoured(exempt: bool, monkeypatch: pytest.MonkeyPatch) -> None:
    async def scenario() -> None:
        async with Server(OK) as proxy, Server(OK) as server:
            monkeypatch.setenv("HTTP_PROXY", f"http://me:pw@127.0.0.1:{proxy.port}")
            monkeypatch.setenv("NO_PROXY", "127.0.0.1" if exempt else "")
            async with rigged(model_at(server)) as rig:
                await rig.call()
        assert len(server.seen) == exempt
        assert [(seen.target, seen.headers["proxy-authorization"]) for seen in proxy.seen] == (
            [] if exempt else [(f"{server.url}/chat/completions", "Basic bWU6cHc=")]
        )

    asyncio.run(scenario())


@pytest.mark.parametrize(
    ("variable", "value"),
    [("ALL_PROXY", f"socks5://me:{KEY}@127.0.0.1:1"), ("SSL_CERT_FILE", "missing.pem")],
)
def test_an_unusable_network_variable_is_named(
    variable: str, value: str, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setenv(variable, value)

    with pytest.raises(BadInput, match=variable) as raised:
        one_call(OK, base_url="https://127.0.0.1:1/v1")

    assert KEY not in str(raised.value)


@pytest.mark.parametrize(
    "keys",
    [
        {"base_url": f"https://me:{KEY}@example.com/v1"},
        {"base_url": f"https://example.com/v1?key={KEY}"},
        {"base_url": f"https://example.com/{KEY}/v1"},
        {"api_key_env": KEY},
        {"api_key_env": "f4" * 16},
        {"extra": {"api_key": "hunter2"}},
        {"extra": {"headers": {"Authorization": "hunter2"}}},
        {"extra": {"notes": [KEY]}},
    ],
)
def test_a_key_in_the_experiment_is_refused_unechoed(keys: dict[str, Any]) -> None:
    with pytest.raises(ValidationError, match="environment variable") as raised:
        Model.model_validate({"name": "a", "model": "m", "provider": "openai"} | keys)

    assert not any(secret in str(raised.value) for secret in (KEY, "hunter2", "f4f4"))
