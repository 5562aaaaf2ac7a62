"""The HTTP boundary. Every string that leaves this module has been scrubbed."""

import asyncio
import contextlib
import re
import time
from dataclasses import replace

import httpx
import orjson

from sat.core.secrets import Scrubber
from sat.providers.catalog import ignores_temperature
from sat.providers.exchange import Reply, Request
from sat.providers.faults import TRANSIENT, Fault
from sat.providers.model import Model, Price
from sat.providers.preflight import base_urls, headers_of
from sat.providers.traffic.replicas import Replicas
from sat.providers.wire.errors import fault_of, outcome_of
from sat.providers.wire.format import Draft, Json
from sat.providers.wire.network import (
    MAX_REPLY_BYTES,
    NETWORK_ERRORS,
    Oversized,
    bounded_events,
    bounded_text,
    network_fault,
    transport_to,
)
from sat.providers.wire.ollama import FINGERPRINT, Ollama
from sat.providers.wire.replies import MALFORMED, Decoder, error_in, parse
from sat.providers.wire.requests import Encoded, Encoder

HEADERS = {
    "content-type": "application/json",
    "accept-encoding": "identity",  # so that the limit on a reply's size also bounds memory
    "user-agent": "sat-ledger",
}
_DEADLINE_S = 1800.0
_FLEX_WAIT_S = 900.0  # for capacity, as OpenAI asks
_CONNECT_S = 10.0
_LONGEST_UNSTREAMED_TOKENS = 4096
_SMALLEST_OLLAMA_WINDOW = 2048
_WORTH_ANOTHER_REPLICA = TRANSIENT - {"throttled"} | {"unknown_model"}
_THIS_MACHINE = re.compile(r"localhost|127\.[\d.]+|::1")


class Client:
    """Makes single attempts at one model."""

    def __init__(self, model: Model, price: Price | None, scrub: Scrubber, *, capped: bool) -> None:
        self._model, self._scrub = model, scrub
        self.encoder = Encoder(model, price if capped else None)
        self._format = self.encoder.format
        self._decoder = Decoder(model, price, self._format, scrub)
        self._deadline_s = (model.timeout_s or _DEADLINE_S) + (_FLEX_WAIT_S if model.flex else 0)
        self._timeout = {"timeout": {"connect": min(_CONNECT_S, self._deadline_s / 2)}}
        self._replicas = Replicas(bases := base_urls(model))
        self._urls = {
            (base, stream): self._url(self._format.url(base, model.model, stream=stream))
            for base in bases
            for stream in (False, True)
        }
        # An httpx client would add only cookies and redirects. They cost CPU, and are unwanted.
        self._transports = {base: transport_to(base) for base in bases}
        self._headers = httpx.Headers({**HEADERS, **self._format.headers, **headers_of(model)})
        # Routers drop a silent connection, and streaming prevents that, at a cost in CPU.
        # No router stands before a server on this machine.
        local = all(_THIS_MACHINE.fullmatch(url.host) for url in self._urls.values())
        self._drops_silent_calls = bool(model.provider) or not local

    async def aclose(self) -> None:
        for transport in self._transports.values():
            await transport.aclose()

    def encode(self, request: Request) -> Encoded:
        limit = request.max_tokens
        long = limit > _LONGEST_UNSTREAMED_TOKENS if limit else self._drops_silent_calls
        return self.encoder.encode(request, stream=long)

    async def send(self, encoded: Encoded) -> Reply:
        """Make one attempt. Raises `Fault` if it brings no outcome."""
        *others, last = self._replicas.in_order(encoded.request)
        for base in others:
            try:
                return await self._send_to(base, encoded, Draft())
            except Fault as fault:
                if fault.billable or fault.reason not in _WORTH_ANOTHER_REPLICA:
                    raise
        return await self._send_to(last, encoded, Draft())

    async def send_rest(self, encoded: Encoded, first_part: Json) -> Reply:
        """Finish a reply that began in a batch. Its cost is that of the later parts alone."""
        self._decoder.take(first_part, draft := Draft())
        first_usd = self._decoder.reply(draft, encoded.request).cost_usd
        whole = await self._send_to(base_urls(self._model)[0], encoded, draft)
        if first_usd is None or whole.cost_usd is None:
            return whole
        return whole._replace(cost_usd=whole.cost_usd - first_usd)

    async def _send_to(self, base: str, encoded: Encoded, draft: Draft) -> Reply:
        try:
            async with asyncio.timeout(self._deadline_s):
                return await self._exchange(base, encoded, draft)
        except Fault as raised:
            fault = raised
        except NETWORK_ERRORS as error:
            fault = network_fault(error)
        except TimeoutError:
            fault = Fault("timeout", f"no reply within {self._deadline_s:g} s", billable=True)
        except (*MALFORMED, Oversized) as error:
            fault = Fault("garbled", str(error), billable=True)
        fault.billable |= bool(draft.chars)
        self._drops_silent_calls |= fault.billable  # localhost may be a tunnel
        if fault.reason in _WORTH_ANOTHER_REPLICA:
            self._replicas.rest(base)
        # Raised out here so that no unscrubbed exception is chained to it.
        raise replace(fault, detail=self._scrub.brief(fault.detail) or "")

    async def _exchange(self, base: str, encoded: Encoded, draft: Draft) -> Reply:
        started, request = time.perf_counter(), encoded.request
        body = self._format.continuation(encoded.body, draft) if draft.stop_reason else encoded.body
        while body:
            await self._read(await self._post(base, self._urls[base, encoded.stream], body), draft)
            body = None if draft.ending else self._format.continuation(encoded.body, draft)
        if draft.fingerprint == FINGERPRINT and await self._overflows_ollama(base, encoded):
            draft.ending = "context_overflow", "Ollama shortened the prompt"
        draft.latency_ms = round((time.perf_counter() - started) * 1000)
        draft.temperature_dropped = encoded.temperature_dropped or (
            request.temperature is not None and ignores_temperature(str(draft.model))
        )
        return self._decoder.reply(draft, request)

    def _url(self, address: str) -> httpx.URL:
        return httpx.URL(address).copy_merge_params(self._model.query)

    async def _post(self, base: str, url: httpx.URL, body: bytes) -> httpx.Response:
        request = httpx.Request(
            "POST", url, content=body, headers=self._headers, extensions=self._timeout
        )
        return await self._transports[base].handle_async_request(request)

    async def _read(self, response: httpx.Response, draft: Draft) -> None:
        status, headers, data = response.status_code, response.headers, ""
        draft.request_id = headers.get("x-request-id") or headers.get("request-id")
        try:
            if not response.is_success:
                error = error_in(await bounded_text(response))
                self._decoder.take_error(status, headers, error, draft)
            elif headers.get("content-type", "").startswith("text/event-stream"):
                async for data in bounded_events(response):
                    if data and data != "[DONE]":
                        self._decoder.take(parse(data), draft)
                whole = data == "[DONE]" and draft.usage  # some servers give no finish reason
                if not (draft.stop_reason or draft.ending or whole):
                    raise Fault("disconnected", "the stream ended early", billable=True)
            else:
                self._decoder.take(parse(data := await bounded_text(response)), draft)
                if not (draft.chars or draft.stop_reason or draft.ending):
                    raise ValueError
        except Oversized:
            if not response.is_success:
                raise fault_of(status, headers, "") from None
            draft.ending, draft.usage = ("oversized", f"over {MAX_REPLY_BYTES >> 20} MB"), {}
        except MALFORMED:
            raise Fault("garbled", data.strip() or "an empty body", billable=True) from None
        finally:
            await response.aclose()

    async def _overflows_ollama(self, base: str, encoded: Encoded) -> bool:
        """Ollama's compatible endpoint hides a shortened prompt, so ask its own for one token."""
        if len(encoded.body) < _SMALLEST_OLLAMA_WINDOW:
            return False
        native = Ollama(self._format.provider)
        url = native.url(base, self._model.model, stream=False)
        # Without context_tokens, so that it is the server's own window that is tried.
        model = self._model.model_copy(update={"context_tokens": None})
        probe = encoded.request._replace(model=model, temperature=None, max_tokens=1)
        body = native.body(probe, stream=False)
        response = await self._post(base, self._url(url), orjson.dumps(body))
        async with contextlib.aclosing(response):
            error = error_in(await bounded_text(response))
        return outcome_of(response.status_code, error) == "context_overflow"
