"""What a batch service must supply, and the HTTP that all of them share."""

import tempfile
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, AsyncIterator, Container, Iterable, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import replace
from typing import IO, Any, ClassVar, Literal, NamedTuple

import httpx

from sat.core.secrets import Scrubber
from sat.providers.exchange import Reply, Request
from sat.providers.faults import Fault
from sat.providers.model import Model
from sat.providers.preflight import base_urls, headers_of
from sat.providers.prices import batch_price
from sat.providers.wire.errors import fault_of
from sat.providers.wire.format import Draft, Json
from sat.providers.wire.network import (
    NETWORK_ERRORS,
    Oversized,
    bounded_text,
    network_fault,
    transport_to,
)
from sat.providers.wire.replies import MALFORMED, Decoder, error_in, parse
from sat.providers.wire.requests import Encoded, Encoder

# `crowded`: turned away whole, for its size or a full queue. `unsent`: it never arrived.
Ending = Literal["completed", "failed", "expired", "cancelled", "crowded", "unsent"]
CLOCK_SKEW_S = 3600
_TIMEOUT = httpx.Timeout(600, connect=10)
_CHUNK_BYTES = 2**20


class EndedBatch(NamedTuple):
    ending: Ending
    detail: str | None
    listing: Json  # as the provider describes it


class BatchResult(NamedTuple):
    """One line's reply or error, with the status that it would have had as a call of its own."""

    id: str
    status: int | None  # None if it was never run
    body: Any


class Undecided(Exception):
    """Nothing more can be done about a batch yet, so it stays outstanding."""


class BatchService(ABC):
    """One model's batches. Nothing is retried here, since to submit twice is to pay twice."""

    most_lines: ClassVar[int]
    most_bytes: ClassVar[int]  # a little under the provider's limit, for what surrounds the lines

    def __init__(self, model: Model, scrub: Scrubber) -> None:
        self.model, self._scrub = model, scrub
        self.price = batch_price(model)
        self.encoder = Encoder(model, None, batched=True)
        self._decoder = Decoder(model, self.price, self.encoder.format, scrub)
        self.base_url = base_urls(model)[0]
        headers = {"user-agent": "sat-ledger", **self.encoder.format.headers, **headers_of(model)}
        self._http = httpx.AsyncClient(
            transport=transport_to(self.base_url),
            headers=headers,
            params=model.query,
            timeout=_TIMEOUT,
        )

    @abstractmethod
    def line(self, id: str, body: bytes) -> bytes:
        """One request of a batch, as JSON on a line of its own."""

    @abstractmethod
    async def submit(self, label: str, lines: IO[bytes]) -> str:
        """Create a batch of these lines, whose ids start with the label, and give its id."""

    @abstractmethod
    async def find(self, label: str, size: int, since: int, known: Container[str]) -> str | None:
        """The id of a batch whose submission got no answer, if it arrived."""

    @abstractmethod
    async def ended(self, id: str) -> EndedBatch | None: ...

    @abstractmethod
    def results(self, batch: EndedBatch) -> AsyncIterator[BatchResult]: ...

    async def aclose(self) -> None:
        await self._http.aclose()

    def encode(self, request: Request) -> Encoded:
        return self.encoder.encode(request, stream=False)

    def reply(self, result: BatchResult, request: Request, *, temperature_dropped: bool) -> Reply:
        """Raises `Fault` if the line brought no outcome."""
        draft = Draft(temperature_dropped=temperature_dropped)
        with self.faults():
            if result.status is None:
                raise Fault("not_run", str(result.body))
            if result.status == 200:
                self._decoder.take(result.body, draft)
            else:
                self._decoder.take_error(result.status, {}, result.body, draft)
            return self._decoder.reply(draft, request)

    def is_first_part(self, reply: Reply) -> bool:
        """Whether a direct call would have gone on to ask for the rest of this reply."""
        return False

    @contextmanager
    def faults(self) -> Iterator[None]:
        """Whatever goes wrong within leaves as a scrubbed `Fault`."""
        try:
            yield
        except Fault as raised:
            fault = raised
        except NETWORK_ERRORS as error:
            fault = network_fault(error)
        except (*MALFORMED, Oversized) as error:
            fault = Fault("garbled", f"{type(error).__name__}: {error}", billable=True)
        else:
            return
        raise replace(fault, detail=self._scrub.brief(fault.detail) or "") from None

    def _ended(self, ending: Ending, detail: object, listing: Json) -> EndedBatch:
        return EndedBatch(ending, self._scrub.brief(detail), listing)

    async def _json(self, method: str, path: str, **arguments: Any) -> Json:
        async with self._open(method, f"{self.base_url}/{path}", **arguments) as response:
            return parse((await response.aread()).decode(errors="replace"))

    async def _post_list(self, path: str, before: bytes, lines: IO[bytes], after: bytes) -> Json:
        """Send the lines as a JSON array, with no more than a chunk of them in memory."""
        size = lines.seek(0, 2) - 1  # without the last newline
        lines.seek(0)

        async def body() -> AsyncIterator[bytes]:
            yield before
            while chunk := lines.read(min(_CHUNK_BYTES, size - lines.tell())):
                yield chunk.replace(b"\n", b",")
            yield after

        length = str(len(before) + size + len(after))
        headers = {"content-type": "application/json", "content-length": length}
        return await self._json("POST", path, content=body(), headers=headers)

    async def _download(self, url: str, **arguments: Any) -> AsyncGenerator[Json, None]:
        """The lines of a file. One that cannot be read is left out, and so counts as missing."""
        with tempfile.TemporaryFile() as file:
            async with self._open("GET", url, **arguments) as response:
                async for chunk in response.aiter_bytes():
                    file.write(chunk)
            file.seek(0)
            for line in _readable(file):
                yield line

    @asynccontextmanager
    async def _open(self, method: str, url: str, **arguments: Any) -> AsyncIterator[httpx.Response]:
        async with self._http.stream(method, url, **arguments) as response:
            if not response.is_success:
                error = error_in(await bounded_text(response))
                fault = fault_of(response.status_code, response.headers, error)
                raise replace(fault, reason="throttled") if response.status_code == 413 else fault
            yield response


def _readable(lines: Iterable[bytes]) -> Iterator[Json]:
    for line in lines:
        try:
            yield parse(line.decode(errors="replace"))
        except MALFORMED:
            continue
