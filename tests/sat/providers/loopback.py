"""A scripted model server on loopback, and a real dispatcher pointed at it."""

import asyncio
import contextlib
import json
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any

from aiohttp import web

from ledger.texts import Text
from sat.core.messages import Message
from sat.core.pending import Pending
from sat.providers.dispatcher import Dispatcher
from sat.providers.exchange import Caching, Reply, Request
from sat.providers.model import Model
from sat.providers.prices import find_prices
from sat.providers.traffic.retry_policy import RetryPolicy

Handler = Callable[[web.BaseRequest], Awaitable[web.StreamResponse]]

BRISK = RetryPolicy(first_wait_s=0.004, longest_wait_s=0.04)


def completion(text: str | None = "4", finish: str = "stop", **fields: Any) -> dict[str, Any]:
    choice = {"message": {"role": "assistant", "content": text}, "finish_reason": finish}
    return {"choices": [choice], "usage": {"prompt_tokens": 10, "completion_tokens": 5}} | fields


def delta(finish: str | None = None, **fields: str) -> dict[str, Any]:
    return {"choices": [{"delta": fields, "finish_reason": finish}]}


def respond(
    body: Any, status: int = 200, headers: dict[str, str] | None = None, after_s: float = 0
) -> Handler:
    async def handle(_: web.BaseRequest) -> web.StreamResponse:
        await asyncio.sleep(after_s)
        text = body if isinstance(body, str) else json.dumps(body)
        return web.Response(text=text, status=status, headers=headers)

    return handle


def error(status: int, message: str = "no", **fields: Any) -> Handler:
    return respond({"error": {"message": message, **fields}}, status)


def trickle(*pieces: bytes, kind: str = "text/event-stream", forever: bool = False) -> Handler:
    async def handle(request: web.BaseRequest) -> web.StreamResponse:
        response = web.StreamResponse(headers={"content-type": kind})
        await response.prepare(request)
        while True:
            for piece in pieces:
                await response.write(piece)
                await asyncio.sleep(0.001)
            if not forever:
                return response

    return handle


def events(*data: Any) -> Handler:
    return trickle(*(f"data: {json.dumps(item)}\n\n".encode() for item in data))


async def hang_up(request: web.BaseRequest) -> web.StreamResponse:
    response = web.StreamResponse(headers={"content-length": "999"})
    await response.prepare(request)
    await response.write(b'{"choices": [{"message": {"content": "The answer is')
    assert request.transport
    request.transport.close()
    return response


OK = respond(completion())


@dataclass
class Seen:
    target: str
    headers: dict[str, str]
    body: Any
    at: float


class Server:
    """Answers with each handler in turn, and with the last from then on."""

    def __init__(self, *script: Handler) -> None:
        self.script = list(script)
        self.seen: list[Seen] = []
        self.port = self.in_flight = self.peak = 0

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}/v1"

    async def __aenter__(self) -> "Server":
        server = web.Server(self._handle, handler_cancellation=True, access_log=None)
        self._runner = web.ServerRunner(server, shutdown_timeout=0.01)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", self.port).start()
        self.port = self._runner.addresses[0][1]
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._runner.cleanup()

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        headers = {name.lower(): value for name, value in request.headers.items()}
        self.seen.append(Seen(request.raw_path, headers, await request.json(), time.monotonic()))
        handler = self.script.pop(0) if len(self.script) > 1 else self.script[0]
        self.in_flight += 1
        self.peak = max(self.peak, self.in_flight)
        try:
            return await handler(request)
        finally:
            self.in_flight -= 1


@dataclass
class Notebook:
    """A journal kept in lists."""

    reservations: list[float | None] = field(default_factory=list)
    failures: list[tuple[str, bool]] = field(default_factory=list)
    details: list[str] = field(default_factory=list)
    replies: list[Reply] = field(default_factory=list)

    async def sent(self, reserved_usd: float | None) -> None:
        self.reservations.append(reserved_usd)

    async def failed(self, reason: str, detail: str, *, billable: bool) -> None:
        self.failures.append((reason, billable))
        self.details.append(detail)


class Rig:
    def __init__(self, *models: Model, **settings: Any) -> None:
        self.model = models[0]
        self.journal = Notebook()
        self.notices: list[str] = []
        defaults: dict[str, Any] = {
            "concurrency": 4,
            "retries": 2,
            "budget_usd": None,
            "spent_usd": 0,
            "notify": self.notices.append,
            "policy": BRISK,
        }
        self.dispatcher = Dispatcher(models, find_prices(models), **(defaults | settings))

    async def call(
        self, text: str = "2 + 2?", *, to: Model | None = None, priority: int = 0, **fields: Any
    ) -> Reply | Pending:
        model = to or self.model
        defaults: dict[str, Any] = {
            "messages": [("user", text)],
            "temperature": model.temperature,
            "max_tokens": model.max_tokens,
        }
        request = request_of(model, **(defaults | fields))
        try:
            reply = await self.dispatcher.call(request, self.journal, priority)
        except Pending as pending:
            return pending
        self.journal.replies.append(reply)
        return reply


def request_of(model, messages, shared_chars=0, last=False, **fields):
    """A message may be given as its role and its text."""
    whole = [Message(m[0], (Text(m[1]),)) if isinstance(m, tuple) else m for m in messages]
    return Request(model, whole, caching=Caching(shared_chars, last), **fields)


def model_at(server: Server, **keys: Any) -> Model:
    return Model.model_validate({"name": "a", "model": "m", "base_url": server.url} | keys)


@contextlib.asynccontextmanager
async def rigged(*models: Model, **settings: Any) -> AsyncIterator[Rig]:
    rig = Rig(*models, **settings)
    async with asyncio.timeout(20), rig.dispatcher:
        yield rig


@dataclass
class Story:
    """All that happened in one call."""

    result: Reply | Pending
    journal: Notebook
    seen: list[Seen]
    notices: list[str]
    spent_usd: float

    @property
    def reply(self) -> Reply:
        assert isinstance(self.result, Reply), self.result
        return self.result

    @property
    def pending(self) -> str:
        assert isinstance(self.result, Pending), self.result
        return str(self.result)


def one_call(
    *script: Handler, request: dict[str, Any] | None = None, retries: int = 2, **model: Any
) -> Story:
    async def scenario() -> Story:
        async with (
            Server(*script) as server,
            rigged(model_at(server, **model), retries=retries) as rig,
        ):
            result = await rig.call(**(request or {}))
            return Story(result, rig.journal, server.seen, rig.notices, rig.dispatcher.spent_usd)

    return asyncio.run(scenario())
