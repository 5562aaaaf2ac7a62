"""`sat serve`: who may ask, and keeping a client waiting while the team confers."""

import asyncio
import os
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from aiohttp import web

from ledger.errors import BadInput
from replays.programs.chat import ChatCall, Rejection, Stamp
from replays.programs.routes import STREAM_HEADERS, OpenAIServer, bears_key, json_response
from replays.serve.answers import Answer
from replays.serve.chat import as_question, as_reply, particulars
from replays.serve.service import QuestionService
from sat.core.secrets import scrub
from sat.display import to_stderr
from sat.experiment.spec import Experiment
from sat.loopback import is_foreign, is_loopback, listening
from sat.questions import wants_open_responses

USUAL_PORT = 7287
MOST_UNDERWAY = 2000
HEARTBEAT_S = 1.0  # a stream's headers wait this long too, so that an early error has its status


def key_for(host: str) -> str | None:
    key = os.environ.get("SAT_SERVE_KEY", "").strip()
    if not key and not is_loopback(host):
        raise BadInput(
            f"Anyone who can reach {host!r} could spend your budget. Set SAT_SERVE_KEY to a long "
            "secret, which clients then give as their API key."
        )
    return key or None


@asynccontextmanager
async def serving(server: "ChatServer", host: str, port: int | None) -> AsyncIterator[str]:
    """Gives the base URL. On the way out, those who are waiting still get their replies."""
    port = USUAL_PORT if port is None else port
    async with listening(server.app, host, port, backlog=MOST_UNDERWAY) as origin:
        yield f"{origin}/v1"


class ChatServer(OpenAIServer):
    def __init__(self, service: QuestionService, experiment: Experiment, key: str | None) -> None:
        super().__init__(service.setups)
        self._service, self._key = service, key
        self._is_open = wants_open_responses(experiment)

    def admit(self, request: web.Request) -> None:
        if self._key and not bears_key(request, self._key):
            message = "Give the server's SAT_SERVE_KEY as the API key."
            raise Rejection(message, status=401, code="invalid_api_key")
        if not self._key and is_foreign(request):
            message = "Without SAT_SERVE_KEY, this server answers no web page and no other host."
            raise Rejection(message, status=403, code="forbidden")

    async def answer(self, request: web.Request, call: ChatCall) -> web.StreamResponse:
        problem = as_question(call, is_open=self._is_open)
        if len(self._service.underway) >= MOST_UNDERWAY:
            message = f"{MOST_UNDERWAY:,} questions are waiting. Try again shortly."
            raise Rejection(message, status=429, code="rate_limit_exceeded")
        try:
            work = self._service.ask(problem, call.body.model)
        except BadInput as error:
            raise Rejection(str(error)) from None
        stamp = Stamp(problem.id, int(time.time()))
        # Unlike awaiting the task, `wait` leaves it running if this handler is cancelled.
        await asyncio.wait([work], timeout=HEARTBEAT_S if call.body.stream else None)
        if work.done():
            answer = self._result(work)
            if not call.body.stream:
                return json_response(call.whole(stamp, as_reply(answer), sat=particulars(answer)))
        stream = web.StreamResponse(headers=STREAM_HEADERS)
        with suppress(ConnectionError):
            await stream.prepare(request)
            async for event in self._events(work, call, stamp):
                await stream.write(event)
        return stream

    async def _events(
        self, work: asyncio.Task[Answer], call: ChatCall, stamp: Stamp
    ) -> AsyncIterator[bytes]:
        yield call.stream_start(stamp)
        while not work.done():
            yield b": the team is conferring\n\n"
            await asyncio.wait([work], timeout=HEARTBEAT_S)
        try:
            answer = self._result(work)
            yield call.stream_end(stamp, as_reply(answer), sat=particulars(answer))
        except Rejection as rejection:
            yield call.stream_error(rejection)

    def _result(self, work: asyncio.Task[Answer]) -> Answer:
        """The cause of a failure goes to the log alone, since it may quote the user's code."""
        if error := work.exception():
            to_stderr(scrub(f"Error: {error}"))
            raise Rejection("The server's log has the cause.", status=500, code="internal_error")
        answer = work.result()
        if answer.over_budget:
            # Inspect AI goes by these words, and retries any other 429 for ever.
            cap_usd = self._service.dispatcher.budget.cap_usd
            message = f"You exceeded your current quota: budget_usd is ${cap_usd:g}."
            raise Rejection(message, status=429, code="insufficient_quota")
        if not answer.finished:
            to_stderr(scrub(f"Question {answer.id} is unanswered. {answer.stopped_because[0]}"))
            message = (
                "The team cannot answer now, and the server's log has the cause. "
                "Asking again pays only for what is missing."
            )
            raise Rejection(message, status=503, code="unavailable")
        if answer.finish == "context_overflow":
            message = "The conversation is too long for the team's models. Shorten it."
            raise Rejection(message, "messages", code="context_length_exceeded")
        return answer
