"""Gemini's batches, with their requests inline."""

from collections.abc import AsyncIterator, Container
from functools import cached_property
from typing import IO
from urllib.parse import quote

import orjson

from sat.providers.batch.service import BatchResult, BatchService, EndedBatch, Ending
from sat.providers.exchange import Reply
from sat.providers.wire.errors import message_of
from sat.providers.wire.format import Json

_ENDINGS: dict[str, Ending] = {
    "SUCCEEDED": "completed",
    "FAILED": "failed",
    "CANCELLED": "cancelled",
    "EXPIRED": "expired",
}
_STATUSES = {3: 400, 5: 404, 7: 403, 8: 429, 9: 400, 11: 400, 16: 401}  # by gRPC code


class GeminiBatches(BatchService):
    most_lines = 1000  # their replies come in one document, which has to fit in memory
    most_bytes = 19_000_000

    @cached_property
    def _name(self) -> str:
        return f"models/{self.model.model.removeprefix('models/')}"

    def line(self, id: str, body: bytes) -> bytes:
        return orjson.dumps({"request": orjson.Fragment(body), "metadata": {"key": id}})

    def is_first_part(self, reply: Reply) -> bool:
        return reply.detail == "CONTINUATION"

    async def submit(self, label: str, lines: IO[bytes]) -> str:
        before = b'{"batch":{"displayName":%b,"inputConfig":{"requests":{"requests":['
        path = f"{quote(self._name)}:batchGenerateContent"
        created = await self._post_list(path, before % orjson.dumps(label), lines, b"]}}}}")
        return str(created["name"])

    async def find(self, label: str, size: int, since: int, known: Container[str]) -> str | None:
        query: dict[str, str] = {}
        while True:
            page = await self._json("GET", "batches", params=query)
            for batch in page.get("operations", ()):
                if batch["metadata"].get("displayName") == label:
                    return str(batch["name"])
            if not (token := page.get("nextPageToken")):
                return None
            query = {"pageToken": token}

    async def ended(self, id: str) -> EndedBatch | None:
        batch = await self._json("GET", quote(id))
        ending = _ENDINGS.get(batch["metadata"].get("state", "").rpartition("_")[2])
        return self._ended(ending, message_of(batch.get("error")), batch) if ending else None

    async def results(self, batch: EndedBatch) -> AsyncIterator[BatchResult]:
        output = batch.listing["metadata"].get("output") or batch.listing.get("response") or {}
        for line in output.get("inlinedResponses", {}).get("inlinedResponses", ()):
            yield _result(line["metadata"]["key"], line)
        if file := output.get("responsesFile"):
            origin, _, version = self.base_url.rpartition("/")
            url = f"{origin}/download/{version}/{quote(file)}:download"
            async for line in self._download(url, params={"alt": "media"}):
                yield _result(line.get("key") or line["metadata"]["key"], line)


def _result(id: str, line: Json) -> BatchResult:
    if error := line.get("error"):
        code = error.get("code", 500)
        return BatchResult(id, _STATUSES.get(code, code if code >= 400 else 500), {"error": error})
    return BatchResult(id, 200, line.get("response"))
