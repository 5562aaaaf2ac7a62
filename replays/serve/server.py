"""The endpoint: who may ask, and keeping a client waiting while the team confers."""

import asyncio
import hmac
import ipaddress
import os
import sqlite3
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import orjson
from aiohttp import web
from aiohttp.typedefs import Handler

from ledger.errors import BadInput, SatError, suggest
from replays.serve.answers import Answer
from replays.serve.chat import ChatRequest, Completion, Json, Rejection
from replays.serve.desk import Desk
from sat.display import to_stderr
from sat.experiment.spec import Experiment
from sat.problems.records import MAX_PROBLEM_BYTES
from sat.prompts import Prompts
from sat.questions import wants_open_responses

USUAL_PORT = 7287
MAX_BODY_BYTES = 7 * MAX_PROBLEM_BYTES  # JSON may take six bytes to spell one
MOST_UNDERWAY = 2000
HEARTBEAT_S = 1.0  # a stream's headers wait this long too, so that an early error has its status
SERVED = "This server has only GET /v1/models and POST /v1/chat/completions. Use those."


def key_for(host: str) -> str | None:
    key = os.environ.get("SAT_SERVE_KEY", "").strip()
    if not key and not _is_loopback(host):
        raise BadInput(
            f"Anyone who can reach {host!r} could spend your budget. Set SAT_SERVE_KEY to a long "
            "secret, which clients then give as their API key."
        )
    return key or None


@asynccontextmanager
async def serving(server: "ChatServer", host: str, port: int | None) -> AsyncIterator[str]:
    """Gives the base URL. On the way out, those who are waiting still get their replies."""
    runner = web.AppRunner(server.app, access_log=None, auto_decompress=False)
    await runner.setup()
    try:
        try:
            port = USUAL_PORT if port is None else port
            await web.TCPSite(runner, host, port, backlog=MOST_UNDERWAY).start()
        except OSError as error:
            cause = str(error.strerror).rpartition(": ")[2]
            raise BadInput(
                f"Cannot listen on port {port} of {host}: {cause}. "
                "Choose another with --port, where 0 takes a free one."
            ) from None
        address, port, *_ = runner.addresses[0]
        yield f"http://{f'[{address}]' if ':' in address else address}:{port}/v1"
    finally:
        await runner.cleanup()


class ChatServer:
    def __init__(self, desk: Desk, experiment: Experiment, key: str | None) -> None:
        self._is_open = wants_open_responses(experiment)
        self._desk, self._key = desk, key
        self._prompts = Prompts(next(iter(desk.setups.values())).prompts)
        began = {"object": "model", "created": int(time.time()), "owned_by": "sat-ledger"}
        self._models = {method: {"id": method, **began} for method in desk.setups}
        self.app = web.Application(middlewares=[self._guarded], client_max_size=MAX_BODY_BYTES)
        self.app.router.add_get("/v1/models", self._list_models)
        self.app.router.add_get("/v1/models/{model}", self._get_model)
        self.app.router.add_post("/v1/chat/completions", self._complete)

    @web.middleware
    async def _guarded(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            self._admit(request)
            return await handler(request)
        except (web.HTTPNotFound, web.HTTPMethodNotAllowed) as error:
            return _refusal(Rejection(error.status, "unknown_url", SERVED))
        except web.HTTPRequestEntityTooLarge:
            message = "The request is too large. A conversation may take 1 MB."
            return _refusal(Rejection(413, "request_too_large", message))
        except (web.RequestPayloadError, ConnectionError):
            return _refusal(Rejection(400, "invalid_request", "The body could not be read."))
        except Rejection as rejection:
            return _refusal(rejection)

    def _admit(self, request: web.Request) -> None:
        if self._key:
            given = request.headers.get("authorization", "").partition(" ")[2].strip()
            if not hmac.compare_digest(os.fsencode(given), os.fsencode(self._key)):
                message = "Give the server's SAT_SERVE_KEY as the API key."
                raise Rejection(401, "invalid_api_key", message)
        # Any page in the user's browser can send a request to loopback.
        elif "origin" in request.headers or not _is_loopback(_without_port(request.host)):
            message = "Without SAT_SERVE_KEY, this server answers no web page and no other host."
            raise Rejection(403, "forbidden", message)
        if (request.content_length or 0) > MAX_BODY_BYTES:
            raise web.HTTPRequestEntityTooLarge(MAX_BODY_BYTES)

    async def _list_models(self, request: web.Request) -> web.Response:
        return _json({"object": "list", "data": [*self._models.values()]})

    async def _get_model(self, request: web.Request) -> web.Response:
        return _json(self._model(request.match_info["model"]))

    def _model(self, name: str) -> Json:
        if name not in self._models:
            message = f"The model is one of the experiment's methods. {suggest(name, self._models)}"
            raise Rejection(404, "model_not_found", message, "model")
        return self._models[name]

    async def _complete(self, request: web.Request) -> web.StreamResponse:
        chat = ChatRequest.read(await request.read())
        self._model(chat.model)
        problem = chat.problem(self._prompts, is_open=self._is_open)
        if len(self._desk.underway) >= MOST_UNDERWAY:
            message = f"{MOST_UNDERWAY:,} questions are waiting. Try again shortly."
            raise Rejection(429, "rate_limit_exceeded", message)
        work, reply = self._desk.ask(problem, chat.model), Completion(chat, problem)
        # Unlike awaiting the task, `wait` leaves it running if this handler is cancelled.
        await asyncio.wait([work], timeout=HEARTBEAT_S if chat.stream else None)
        if not chat.stream:
            return _json(reply.whole(self._answer(work)))
        if work.done():
            self._answer(work)
        headers = {"cache-control": "no-cache", "x-accel-buffering": "no"}
        stream = web.StreamResponse(headers={"content-type": "text/event-stream", **headers})
        with suppress(ConnectionError):
            await stream.prepare(request)
            async for event in self._events(work, reply):
                await stream.write(event)
        return stream

    async def _events(self, work: asyncio.Task[Answer], reply: Completion) -> AsyncIterator[bytes]:
        yield _data(reply.opening())
        while not work.done():
            yield b": the team is conferring\n\n"
            await asyncio.wait([work], timeout=HEARTBEAT_S)
        try:
            yield b"".join(map(_data, reply.chunks(self._answer(work)))) + b"data: [DONE]\n\n"
        except Rejection as rejection:
            yield _data(rejection.body)

    def _answer(self, work: asyncio.Task[Answer]) -> Answer:
        try:
            answer = work.result()
        except (SatError, sqlite3.Error) as error:
            to_stderr(f"Error: {error}")
            raise Rejection(500, "internal_error", "The server's log has the cause.") from None
        budget = self._desk.dispatcher.budget
        if answer.over_budget:
            # Inspect AI goes by these words, and retries any other 429 for ever.
            message = f"You exceeded your current quota: budget_usd is ${budget.cap_usd:g}."
            raise Rejection(429, "insufficient_quota", message)
        if not answer.finished:
            message = f"{answer.stopped_because[0]} Asking again pays only for what is missing."
            raise Rejection(503, "unavailable", message)
        if answer.finish == "context_overflow":
            message = "The conversation is too long for the team's models. Shorten it."
            raise Rejection(400, "context_length_exceeded", message, "messages")
        return answer


def _is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host.lower() == "localhost"


def _without_port(host: str) -> str:
    return host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]


def _json(body: Json, status: int = 200) -> web.Response:
    return web.Response(body=orjson.dumps(body), status=status, content_type="application/json")


def _data(body: Json) -> bytes:
    return b"data: " + orjson.dumps(body) + b"\n\n"


def _refusal(rejection: Rejection) -> web.Response:
    response = _json(rejection.body, rejection.status)
    if rejection.code == "insufficient_quota":
        response.headers["x-should-retry"] = "false"  # OpenAI's clients retry any other 429
    return response
