"""`task.endpoint()`: a loopback server that turns one conversation's requests into our calls."""

import asyncio
import secrets
import time
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from contextvars import copy_context
from functools import lru_cache
from typing import Any

from aiohttp import web

from replays.programs.calls import ProgramCall, as_request, content_hash
from replays.programs.chat import ChatCall, Json, Rejection, Stamp
from replays.programs.responses import StoredItems
from replays.programs.routes import STREAM_HEADERS, OpenAIServer, bears_key, json_response
from sat.core.events import ReplyReceived
from sat.core.messages import Message, Parts, ProviderTurn, ToolCall
from sat.core.pending import Faulted, gravest
from sat.core.places import segment
from sat.core.secrets import scrub
from sat.core.steps import Outcome
from sat.display import to_stderr
from sat.effects.ask import reply_parts
from sat.loopback import listening
from sat.providers.exchange import Reply, Request
from sat.teamwork.task import Task

# A failure is held back this long, so that requests sent together join the same batch.
GATHERING_S = 0.2
HELD_UP_S = 2.0  # a call that waits this long in a queue or for retries has been held up by us
_TOKEN_COUNTS = [name for name in Reply._fields if name.endswith("_tokens")]


class ProgramEndpoint(OpenAIServer):
    """One conversation's server. Once a call has failed, the conversation has no outcome."""

    def __init__(self, task: Task) -> None:
        by_name = task.team.experiment.all_models
        self._by_name = {model.model: model for model in reversed(by_name.values())} | by_name
        super().__init__(self._by_name)
        self.base_url, self.api_key = "", f"sat-{secrets.token_hex(24)}"
        self.is_open = True
        self.in_flight: set[asyncio.Task[Outcome[ReplyReceived] | None]] = set()
        self._failures: list[Exception] = []
        self._held_up: list[tuple[str, str, int]] = []  # each call's model, hash and index
        self._task, self._path = task, task.claim_next("calls")
        self._context = copy_context()  # it holds the problem's priority
        # For each set of equal requests, by number: the client that still awaits the reply.
        self._awaiting: dict[tuple[str, str], list[web.Request | None]] = defaultdict(list)
        self._provider_turns: dict[tuple[str, ...], ProviderTurn] = {}
        self._stored: StoredItems = {}

    def admit(self, request: web.Request) -> None:
        if not bears_key(request, self.api_key):
            message = "The API key must be the token of this conversation."
            raise Rejection(message, status=401, code="invalid_api_key")

    async def read_body(self, request: web.Request) -> Json:
        """One search of the whole body spares most requests a walk through their strings."""
        body, text = await super().read_body(request), (await request.read()).decode()
        if scrub.finds_key_in(text) or "\\u0000" in text:
            body = _scrubbed(body)
        return body

    def stored_items(self) -> StoredItems:
        return self._stored

    def refuse(self, rejection: Rejection) -> web.Response:
        """A program may swallow the error, and its user would see only wrong answers."""
        if rejection.code not in ("conversation_stopped", "context_length_exceeded"):
            _warn_once(self._task.team.experiment.name, rejection.message)
        return super().refuse(rejection)

    async def answer(self, request: web.Request, call: ChatCall) -> web.Response:
        if not self.is_open:  # what a program sends after a failure would be money wasted
            raise _stopped()
        model = self._by_name[call.body.model]
        asked = as_request(call, model, [self._signed(model.model, m) for m in call.messages])
        digest = content_hash(asked)
        awaiting = self._awaiting[model.name, digest]
        index = _take_place(awaiting, request)
        work = asyncio.create_task(self._ask(asked, digest, index), context=self._context.copy())
        self.in_flight.add(work)
        work.add_done_callback(self.in_flight.discard)
        if not (outcome := await asyncio.shield(work)):
            await asyncio.sleep(GATHERING_S)
            self.is_open = False
            raise _stopped()
        if awaiting[index] is request and request.transport:
            awaiting[index] = None
        return self._respond(call, model.model, outcome)

    async def close(self) -> None:
        """Calls in flight are paid for, so they land first. Then any failure is raised."""
        self.is_open = False
        await asyncio.gather(*self.in_flight)
        if self._failures:
            raise gravest(self._failures) from None
        if any(self._awaiting[name, digest][index] for name, digest, index in self._held_up):
            raise Faulted(
                "A program gave up on a call that had to wait for its turn, or for retries. "
                "The reply has been recorded since, so run again."
            ) from None

    async def _ask(
        self, request: Request, digest: str, index: int
    ) -> Outcome[ReplyReceived] | None:
        """A step is named by its content and its number among equal ones, never by its time."""
        task, name, step = self._task, request.model.name, f"{digest}-{index + 1}"
        within = self._path.removeprefix(task.path)
        sample = f"{task.problem.asked}{within}/{task.team.twins[name]}/{step}"
        ask = task.asking(sample, {"kind": "call"}, request)
        call = ProgramCall(ask.fingerprint, ask.place, ask.stage, request)
        call.among, call.sent_so_far = self._path, self._awaiting
        began = time.monotonic()
        try:
            outcome = await task.team.steps.perform(f"{self._path}/{segment(name)}/{step}", call)
        except Exception as failure:
            self._failures.append(failure)
            return None
        if time.monotonic() - began - outcome.event.latency_ms / 1000 > HELD_UP_S:
            self._held_up.append((name, digest, index))
        return outcome

    def _respond(self, call: ChatCall, model: str, outcome: Outcome[ReplyReceived]) -> web.Response:
        """All of it comes from the record, so a replay sends the same bytes."""
        (event, (text, *further)), parts = outcome, reply_parts(outcome)
        if event.finish == "context_overflow":
            message = "The request exceeds the model's maximum context length."
            raise Rejection(message, "messages", code="context_length_exceeded")
        if parts and isinstance(parts[-1], ProviderTurn) and event.tool_calls:
            self._provider_turns[model, *_call_ids(parts)] = parts[-1]
        reply = Reply(
            text,
            event.finish,
            further[0] if further else "",
            tool_calls=[part for part in parts if isinstance(part, ToolCall)],
            **{name: getattr(event, name) for name in _TOKEN_COUNTS},
        )
        stamp = Stamp(f"{call.id_prefix}{event.inputs}", event.at)
        if not call.body.stream:
            return json_response(call.whole(stamp, reply))
        body = call.stream_start(stamp) + call.stream_end(stamp, reply)
        return web.Response(body=body, headers=STREAM_HEADERS)

    def _signed(self, model: str, message: Message) -> Message:
        """OpenAI's protocol has no place for signed reasoning, which must go back to its model."""
        turn = self._provider_turns.get((model, *_call_ids(message.parts)))
        return Message(message.role, (*message.parts, turn)) if turn else message


@asynccontextmanager
async def open_endpoint(task: Task) -> AsyncIterator[ProgramEndpoint]:
    """A call's failure is raised on the way out, whatever the program made of it."""
    endpoint = ProgramEndpoint(task)
    async with listening(endpoint.app) as origin:
        endpoint.base_url = f"{origin}/v1"
        try:
            yield endpoint
        finally:
            await endpoint.close()


def _take_place(awaiting: list[web.Request | None], request: web.Request) -> int:
    """A request's index among equal ones. A retry takes the place of the one that it repeats."""
    places = [index for index, other in enumerate(awaiting) if other and not other.transport]
    # OpenAI's clients mark a retry, which covers a reply that was sent just as they gave up.
    if awaiting and request.headers.get("x-stainless-retry-count", "0") != "0":
        places.append(len(awaiting) - 1)
    if not places:
        places.append(len(awaiting))
        awaiting.append(None)
    awaiting[places[0]] = request
    return places[0]


def _scrubbed(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _scrubbed(inner) for name, inner in value.items()}
    if isinstance(value, list):
        return [_scrubbed(inner) for inner in value]
    return scrub(value) if isinstance(value, str) else value


def _call_ids(parts: Parts) -> list[str]:
    return [part.id for part in parts if isinstance(part, ToolCall)]


def _stopped() -> Rejection:
    """No client retries this status, as many would a 429 or a 503."""
    message = "sat has stopped this conversation, and its own output gives the cause."
    return Rejection(message, status=424, code="conversation_stopped")


@lru_cache(maxsize=64)
def _warn_once(run: str, refusal: str) -> None:
    to_stderr(f"Warning: a program in run {run!r} was refused a request. {refusal}")
