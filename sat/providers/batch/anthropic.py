"""Anthropic's message batches. They carry no label, so a lost one is known by its results."""

from collections.abc import AsyncGenerator, AsyncIterator, Container
from contextlib import aclosing
from datetime import datetime
from typing import IO
from urllib.parse import quote

import orjson

from sat.providers.batch.service import (
    CLOCK_SKEW_S,
    BatchResult,
    BatchService,
    EndedBatch,
    Undecided,
)
from sat.providers.wire.format import Json

_PATH = "messages/batches"
_STATUSES = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "request_too_large": 413,
    "rate_limit_error": 429,
    "overloaded_error": 529,
}


class AnthropicBatches(BatchService):
    most_lines = 100_000
    most_bytes = 250_000_000

    def line(self, id: str, body: bytes) -> bytes:
        return orjson.dumps({"custom_id": id, "params": orjson.Fragment(body)})

    async def submit(self, label: str, lines: IO[bytes]) -> str:
        return str((await self._post_list(_PATH, b'{"requests":[', lines, b"]}"))["id"])

    async def find(self, label: str, size: int, since: int, known: Container[str]) -> str | None:
        undecided = False
        async for batch in self._created_after(since - CLOCK_SKEW_S):
            if batch["id"] in known or sum(batch["request_counts"].values()) != size:
                continue
            if batch["processing_status"] != "ended":
                undecided = True
                continue
            async with aclosing(self._lines(batch["id"])) as lines:
                if (first := await anext(lines, None)) and first["custom_id"].startswith(label):
                    return str(batch["id"])
        if undecided:
            raise Undecided  # one that has not ended may turn out to be ours
        return None

    async def ended(self, id: str) -> EndedBatch | None:
        batch = await self._json("GET", f"{_PATH}/{quote(id)}")
        return (
            self._ended("completed", None, batch) if batch["processing_status"] == "ended" else None
        )

    async def results(self, batch: EndedBatch) -> AsyncIterator[BatchResult]:
        async for line in self._lines(batch.listing["id"]):
            match line["result"]:
                case {"type": "succeeded", "message": message}:
                    yield BatchResult(line["custom_id"], 200, message)
                case {"type": "errored", "error": error}:
                    kind = error.get("error", error).get("type")
                    yield BatchResult(line["custom_id"], _STATUSES.get(kind, 500), error)
                case result:
                    yield BatchResult(line["custom_id"], None, result["type"])

    def _lines(self, id: str) -> AsyncGenerator[Json, None]:
        """Not from `results_url`: the key goes to the address that the user gave, and no other."""
        return self._download(f"{self.base_url}/{_PATH}/{quote(id)}/results")

    async def _created_after(self, earliest: float) -> AsyncIterator[Json]:
        query: dict[str, object] = {"limit": 1000}
        while True:  # newest first
            page = await self._json("GET", _PATH, params=query)
            for batch in page["data"]:
                if datetime.fromisoformat(batch["created_at"]).timestamp() < earliest:
                    return
                yield batch
            if not page.get("has_more"):
                return
            query["after_id"] = batch["id"]
