"""Order, concurrency, stopping and the cap."""

import asyncio
import random

import pytest
from aiohttp import web

from sat.core.pending import Pending
from sat.providers.exchange import Reply
from tests.sat.providers.loopback import OK, Notebook, Server, completion, model_at, respond, rigged

PAID = {"price": {"input": 1, "output": 10}, "max_tokens": 1000}


def test_lower_priorities_go_first_and_equals_in_turn() -> None:
    async def scenario() -> None:
        async with Server(OK) as server, rigged(model_at(server), concurrency=1) as rig:
            order = {"a": 2, "b": 1, "c": 2, "d": 0, "e": 1}
            await asyncio.gather(*(rig.call(text, priority=at) for text, at in order.items()))
        assert "".join(seen.body["messages"][0]["content"] for seen in server.seen) == "dbeac"

    asyncio.run(scenario())


def test_slots_that_one_model_may_not_use_go_to_another() -> None:
    async def scenario() -> None:
        slow = respond(completion(), after_s=0.15)
        async with Server(slow) as one, Server(slow) as two:
            models = model_at(one, concurrency=2), model_at(two, name="b")
            async with rigged(*models, concurrency=8) as rig:
                await asyncio.gather(*(rig.call(to=m) for m in [models[0]] * 6 + [models[1]] * 18))
        assert (one.peak, two.peak) == (2, 6)

    asyncio.run(scenario())


def test_a_stalled_endpoint_does_not_take_the_others_slots() -> None:
    async def scenario() -> None:
        async with Server(respond("", after_s=60)) as stalled, Server(OK) as quick:
            other = model_at(quick, name="b")
            async with rigged(model_at(stalled), other) as rig:
                stuck = [asyncio.create_task(rig.call(priority=0)) for _ in range(20)]
                await asyncio.gather(*(rig.call(to=other, priority=9) for _ in range(20)))
                for task in stuck:
                    task.cancel()
                await asyncio.wait(stuck)
                assert isinstance(await rig.call(to=other), Reply)
        assert len(quick.seen) == 21

    asyncio.run(scenario())


def test_stopping_keeps_replies_in_flight_and_wakes_everyone_else() -> None:
    async def scenario() -> None:
        script = respond("", 503, {"retry-after": "100"}), respond(completion(), after_s=0.3)
        async with Server(*script) as server, rigged(model_at(server), concurrency=1) as rig:
            backing_off, flying, waiting = (asyncio.create_task(rig.call()) for _ in range(3))
            while len(server.seen) < 2:
                await asyncio.sleep(0.001)
            rig.dispatcher.stop("Interrupted.")
            results = [await backing_off, await waiting, await rig.call()]
            assert [str(result) for result in results] == ["Interrupted."] * 3
            assert not flying.done()
            assert [await flying] == rig.journal.replies

    asyncio.run(scenario())


def test_a_journal_that_cannot_write_frees_its_slot_and_reservation() -> None:
    class FullDisk(Notebook):
        async def sent(self, reserved_usd: float | None) -> None:
            raise OSError("No space left on device")

    async def scenario() -> None:
        async with (
            Server(OK) as server,
            rigged(model_at(server, **PAID), concurrency=1, budget_usd=0.011) as rig,
        ):
            rig.journal = FullDisk()
            with pytest.raises(OSError, match="No space"):
                await rig.call()
            rig.journal = Notebook()
            assert isinstance(await rig.call(), Reply)
        assert len(server.seen) == 1

    asyncio.run(scenario())


def test_64_calls_in_flight_spend_most_of_the_cap_and_never_more() -> None:
    draws, billed = random.Random(1), [0.5]

    async def bill(request: web.BaseRequest) -> web.StreamResponse:
        # As dear as a tokenizer can be, and one reply in ten is paid for but lost.
        tokens_in, tokens_out = len(await request.read()), draws.randint(500, 1000)
        billed.append((tokens_in + 10 * tokens_out) / 1e6)
        body = completion(usage={"prompt_tokens": tokens_in, "completion_tokens": tokens_out})
        wait_s = 1.5 if len(billed) <= 65 else 0.002
        return await respond(body if draws.random() > 0.1 else "", after_s=wait_s)(request)

    async def scenario() -> None:
        async with (
            Server(bill) as server,
            rigged(model_at(server, **PAID), concurrency=64, budget_usd=2, spent_usd=0.5) as rig,
        ):
            results = await asyncio.gather(*(rig.call(priority=at) for at in range(400)))
        assert server.peak == 64
        assert 0.9 * 2 < sum(billed) <= rig.dispatcher.spent_usd <= 2
        assert isinstance(results[-1], Pending)
        assert str(results[-1]) == rig.dispatcher.stopped
        assert "Raise budget_usd" in str(results[-1])

    asyncio.run(scenario())
