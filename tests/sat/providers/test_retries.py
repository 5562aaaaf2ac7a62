"""What is tried again, after how long, and what is left pending."""

import asyncio
import time
from dataclasses import replace
from email.utils import formatdate

import pytest
from aiohttp import web

from sat.core.pending import Pending
from sat.providers.exchange import Reply
from sat.providers.wire.errors import fault_of
from tests.sat.providers.loopback import (
    BRISK,
    OK,
    Handler,
    Server,
    completion,
    error,
    hang_up,
    model_at,
    one_call,
    respond,
    rigged,
)


@pytest.mark.parametrize(
    ("handler", "reason", "billable"),
    [
        (respond("<h1>Bad gateway</h1>", 502), "server_error", True),
        (respond("", 503), "server_error", False),
        (respond([{"error": {"code": 429, "message": "slow"}}], 429), "throttled", False),
        (error(429, code="rate_limit_exceeded"), "throttled", False),
        (error(500, code=None), "server_error", False),
        (error(529, type="overloaded_error"), "throttled", False),
        (respond("", 402, {"retry-after": "0"}), "throttled", False),
    ],
)
def test_a_transient_error_is_tried_again(handler: Handler, reason: str, billable: bool) -> None:
    story = one_call(handler, OK)

    assert story.reply.text == "4"
    assert story.journal.failures == [(reason, billable)]
    assert "Trying again" in story.notices[0]


@pytest.mark.parametrize(
    ("handler", "advice"),
    [
        (error(401), "Check OPENAI_API_KEY"),
        (error(400, "API key not valid"), "Check OPENAI_API_KEY"),
        (error(402), "Top up"),
        (error(429, code="insufficient_quota"), "Top up"),
        (error(429, details={"error_code": "org_spend_limit_reached"}), "Top up"),
        (error(429, details=[{"violations": [{"quotaId": "RequestsPerDayPerModel"}]}]), "Top up"),
        (error(404), "Check model"),
        (respond("", 429, {"retry-after": "86400"}), "wait of 86400 s"),
    ],
)
def test_a_fatal_error_ends_that_models_calls_and_no_others(handler: Handler, advice: str) -> None:
    async def scenario() -> None:
        async with Server(handler) as bad, Server(OK) as good:
            other = model_at(good, name="b")
            async with rigged(model_at(bad, provider="openai"), other) as rig:
                results = await asyncio.gather(*(rig.call() for _ in range(50)))
                assert isinstance(await rig.call(to=other), Reply)
        (cause,) = set(map(str, results))
        assert advice in cause
        assert len(bad.seen) <= 4
        assert rig.notices == [cause]

    asyncio.run(scenario())


@pytest.mark.parametrize(
    ("headers", "body", "wait_s"),
    [
        ({}, "", None),
        ({"retry-after": "soon"}, "", None),
        ({"retry-after": "nan"}, "", None),
        ({"retry-after": "1.5"}, "", 1.5),
        ({"retry-after": "9", "retry-after-ms": "250"}, "", 0.25),
        ({"retry-after": "Mon, 01 Jan 2001 00:00:00 GMT"}, "", 0),
        ({}, {"error": {"details": [{"retryDelay": "45.8s"}]}}, 45.8),
    ],
)
def test_wait_hints(headers: dict[str, str], body: object, wait_s: float | None) -> None:
    assert fault_of(429, headers, body).wait_s == wait_s


def test_a_wait_may_be_given_as_a_date() -> None:
    headers = {"retry-after": formatdate(time.time() + 60, usegmt=True)}

    assert fault_of(429, headers, "").wait_s == pytest.approx(60, abs=5)


def test_a_call_waits_as_asked_and_holds_no_slot_meanwhile() -> None:
    async def scenario() -> None:
        async with (
            Server(respond("", 429, {"retry-after": "0.3"}), OK) as server,
            rigged(model_at(server), concurrency=1) as rig,
        ):
            await asyncio.gather(rig.call("first"), rig.call("second"))
        asked = [seen.body["messages"][0]["content"] for seen in server.seen]
        assert asked == ["first", "second", "first"]
        assert server.seen[2].at - server.seen[0].at >= 0.29

    asyncio.run(scenario())


def test_throttling_narrows_the_window_and_replies_widen_it_again() -> None:
    slow = respond(completion(), after_s=0.01)

    async def four_at_a_time(request: web.BaseRequest) -> web.StreamResponse:
        return await (error(429) if server.in_flight > 4 else slow)(request)

    async def scenario() -> None:
        async with server, rigged(model_at(server), concurrency=16, retries=6) as rig:
            await asyncio.gather(*(rig.call() for _ in range(100)))
            assert len(rig.journal.replies) == 100
            assert len(rig.journal.failures) < 50
            assert len(rig.notices) == 1
            server.script, server.peak = [respond(completion(), after_s=0.04)], 0
            await asyncio.gather(*(rig.call() for _ in range(120)))
            assert server.peak > 12

    server = Server(four_at_a_time)
    asyncio.run(scenario())


@pytest.mark.parametrize("retries", [0, 3])
def test_a_request_that_always_fails_is_pending_and_the_rest_go_on(retries: int) -> None:
    async def picky(request: web.BaseRequest) -> web.StreamResponse:
        cursed = "cursed" in await request.text()
        return await (error(500, f"at {time.time()}") if cursed else OK)(request)

    async def scenario() -> None:
        async with Server(picky) as server, rigged(model_at(server), retries=retries) as rig:
            first, second = await asyncio.gather(rig.call("cursed"), rig.call("cursed"))
            assert isinstance(await rig.call(), Reply)
        assert isinstance(first, Pending)
        assert str(first) == str(second)
        assert len(rig.journal.failures) == 2 * (1 + retries)

    asyncio.run(scenario())


def test_a_rejected_request_is_pending_at_once() -> None:
    story = one_call(error(400, "unknown field top_q"))

    assert "unknown field top_q" in story.pending
    assert len(story.seen) == 1


def test_an_endpoint_that_only_fails_is_given_up() -> None:
    async def scenario() -> None:
        async with (
            Server(error(500)) as server,
            rigged(model_at(server), policy=replace(BRISK, abandoned_calls=2)) as rig,
        ):
            for _ in range(10):
                await rig.call()
        assert len(server.seen) == 6

    asyncio.run(scenario())


def test_a_server_that_never_answered_is_reported_at_once() -> None:
    async def scenario() -> None:
        async with Server(OK) as gone:
            pass
        async with rigged(model_at(gone), retries=6) as rig:
            results = await asyncio.gather(*(rig.call() for _ in range(50)))
        assert all("cannot be reached" in str(result) for result in results)
        assert set(rig.journal.failures) == {("unreachable", False)}
        assert len(rig.journal.failures) <= 4  # those that had a slot by then

    asyncio.run(scenario())


def test_a_server_that_only_hangs_up_gets_few_retries() -> None:
    assert len(one_call(hang_up, retries=6).seen) == 3


@pytest.mark.parametrize(("longest_outage_s", "outcome"), [(60, Reply), (0.05, Pending)])
def test_a_gap_is_ridden_out_for_a_bounded_time(longest_outage_s: float, outcome: type) -> None:
    async def scenario() -> None:
        server = await Server(OK).__aenter__()
        patience = replace(BRISK, longest_outage_s=longest_outage_s)
        async with rigged(model_at(server), retries=1, policy=patience) as rig:
            await rig.call()
            await server.__aexit__()
            calls = asyncio.gather(*(rig.call() for _ in range(30)))
            await asyncio.sleep(0.4)
            async with server:
                assert all(isinstance(result, outcome) for result in await calls)
        assert 2 < len(rig.journal.failures) < 60

    asyncio.run(scenario())


def test_the_methods_temperature_is_dropped_once_a_model_refuses_it() -> None:
    refusal = error(400, "Unsupported value: 'temperature' does not support 0.5")

    story = one_call(refusal, OK, request={"temperature": 0.5}, retries=0)

    assert story.reply.temperature_dropped
    assert [seen.body.get("temperature") for seen in story.seen] == [0.5, None]
    assert "Remove that key" in one_call(refusal, OK, temperature=0.5).pending
