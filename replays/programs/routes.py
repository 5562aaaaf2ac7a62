"""The addresses of OpenAI's API, for a program's endpoint and for `sat serve`."""

import hmac
import os
from abc import ABC, abstractmethod
from collections.abc import Collection

import orjson
from aiohttp import web
from pydantic_core import from_json

from ledger.errors import suggest
from replays.programs.chat import ChatCall, Json, Rejection
from replays.programs.responses import ResponsesCall, StoredItems

MAX_BODY_BYTES = 50 * 2**20
STREAM_HEADERS = {
    "content-type": "text/event-stream",
    "cache-control": "no-cache",
    "x-accel-buffering": "no",
}


class OpenAIServer(ABC):
    def __init__(self, models: Collection[str]) -> None:
        self._models = models
        self.app = web.Application(client_max_size=MAX_BODY_BYTES)
        self.app.router.add_route("*", "/{address:.*}", self._handle)

    @abstractmethod
    def admit(self, request: web.Request) -> None:
        """Raise a `Rejection` unless this client may ask."""

    @abstractmethod
    async def answer(self, request: web.Request, call: ChatCall) -> web.StreamResponse: ...

    async def read_body(self, request: web.Request) -> Json:
        try:
            body = from_json(await request.read(), allow_inf_nan=False)
        except web.HTTPRequestEntityTooLarge:
            message = "The request is too large. The limit is 50 MB."
            raise Rejection(message, status=413, code="request_too_large") from None
        except (web.RequestPayloadError, ConnectionError):
            raise Rejection("The body could not be read.") from None
        except ValueError as error:
            raise Rejection(f"Invalid JSON: {error}.") from None
        if not isinstance(body, dict):
            raise Rejection("The body must be a JSON object.")
        return body

    def stored_items(self) -> StoredItems:
        """Where responses are kept for `previous_response_id`. By default, none is kept."""
        return {}

    def refuse(self, rejection: Rejection) -> web.Response:
        response = json_response({"error": rejection.error}, rejection.status)
        if rejection.code == "insufficient_quota" or rejection.status < 429:
            response.headers["x-should-retry"] = "false"
        return response

    async def _handle(self, request: web.Request) -> web.StreamResponse:
        try:
            self.admit(request)
            return await self._route(request)
        except Rejection as rejection:
            return self.refuse(rejection)

    async def _route(self, request: web.Request) -> web.StreamResponse:
        match request.method, [name for name in request.match_info["address"].split("/") if name]:
            case "GET", ["v1", "models"]:
                return json_response({"object": "list", "data": [*map(self._model, self._models)]})
            case "GET", ["v1", "models", *name]:
                return json_response(self._model("/".join(name)))
            case "POST", ["v1", "chat", "completions"]:
                call = ChatCall(await self.read_body(request))
            case "POST", ["v1", "responses"]:
                call = ResponsesCall(await self.read_body(request), self.stored_items())
            case _:
                served = "GET /v1/models, POST /v1/chat/completions and POST /v1/responses"
                message = f"This server has no {request.method} {request.path:.80}, only {served}."
                raise Rejection(message, status=404, code="unknown_url")
        self._model(call.body.model)
        return await self.answer(request, call)

    def _model(self, name: str) -> Json:
        if name not in self._models:
            message = f"This server has no model {name!r}. {suggest(name, self._models)}"
            raise Rejection(message, "model", 404, "model_not_found")
        return {"id": name, "object": "model", "created": 0, "owned_by": "sat-ledger"}


def bears_key(request: web.Request, key: str) -> bool:
    given = request.headers.get("authorization", "").partition(" ")[2].strip()
    return hmac.compare_digest(os.fsencode(given), os.fsencode(key))


def json_response(body: Json, status: int = 200) -> web.Response:
    return web.Response(body=orjson.dumps(body), status=status, content_type="application/json")
