"""The report: a run's pages in one file, with as many transcripts as its size limit allows.

Each part is gzipped JSON, or a picture, in base 64. It therefore cannot be taken for markup, and
the browser does not unpack it until a script asks for it.
"""

import base64
import math
import zlib
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path
from shutil import copyfileobj
from tempfile import TemporaryFile
from typing import IO

import orjson

from ledger.errors import BadInput
from ledger.files import SIGNATURE, replacing
from queries.explain.problems import find_problem
from queries.store.reader import Reader, Record
from queries.web.report import listing, problems
from queries.web.report.overview import overview
from queries.web.report.problems import Key
from queries.web.report.strategies import StrategyPages
from queries.web.report.templating import FOLDER, SCRIPTS, STYLES, joined, templates
from sat.display import command_line, counted

BATCH_SIZE = 10_000
BATCH_PROBLEMS = 500
GIVE_UP_AFTER = 3  # transcripts in a row that did not fit
NOTES_BYTES = 1000

# Benchmarks take turns, so that each has some transcripts in a file that cannot hold them all.
QUEUE = f"""
    with sizes as (
        -- A tool's result is held in memory with its batch, so it counts for more than a reply.
        select benchmark, problem, count(*) + 5 * coalesce(sum(tool_calls), 0) as size
        from (from received union all by name from replies where kind = 'output')
        group by benchmark, problem
    ),
    disputes as (
        select benchmark, problem, min(score) < max(score) as disputed
        from scores group by benchmark, problem
    ),
    pooled as (
        select distinct benchmark, problem, true as has_pool from pools
    )
    select benchmark, problem, coalesce(size, 0) as size, has_pool,
           row_number() over (order by {listing.ORDER}) as place
    from problems
    left join sizes using (benchmark, problem)
    left join disputes using (benchmark, problem)
    left join pooled using (benchmark, problem)
    order by
        row_number() over (
            partition by split, benchmark order by disputed desc nulls last, md5(problem)
        ),
        split, benchmark"""


def write_report(reader: Reader, out: Path, max_mb: float, wanted: Sequence[str]) -> list[str]:
    """Write the reader's one run to `out`, whole or not at all. Returns what was left out.

    Certificates, and the transcripts of the `wanted` problems, are held whatever the limit.
    """
    if not 0 < max_mb < math.inf:
        raise BadInput(f"--max-mb is {max_mb:g}. Give a size in megabytes above 0, such as 50.")
    named = {_key(find_problem(reader, name, None)) for name in wanted}
    with replacing(out) as draft, TemporaryFile(dir=draft.parent) as parts:
        context = overview(reader) | {
            "addresses": {},
            "style": joined(*STYLES),
            "script": joined(*SCRIPTS, FOLDER / "assets" / "packed.js"),
        }
        page = templates().get_template("report.html")
        fixed = len(page.render(context, notes=[]).encode()) + NOTES_BYTES
        packer = Packer(reader, parts, int(max_mb * 1e6) - fixed)
        notes = packer.fill(named, max_mb)
        before, _, after = page.render(context, notes=notes).rpartition("<!--parts-->")
        with draft.open("wb") as file:
            file.write(before.encode())
            parts.seek(0)
            copyfileobj(parts, file)
            file.write(f"{after}\n<!-- {SIGNATURE} -->\n".encode())
    return notes


class Packer:
    """Writes parts, the most needed first, and takes back any that would pass `room` bytes."""

    def __init__(self, reader: Reader, file: IO[bytes], room: int) -> None:
        self._reader = reader
        self._file = file
        self._room = room
        self._pictures: set[int] = set()  # those already written, which problems may share
        self._queue = reader.rows(QUEUE, order=listing.benchmark_order(reader))

    def fill(self, named: set[Key], max_mb: float) -> list[str]:
        """Returns what was left out, and how to see it."""
        self._write("about", [listing.about(self._reader) | {"total": len(self._queue)}])
        strategies = StrategyPages(self._reader)
        for number, name in enumerate(strategies.names):
            self._write(f"strategy-{number}", [strategies.page(name)])

        def is_needed(row: Record) -> bool:
            return row["has_pool"] or _key(row) in named

        listed = self._outlines([row for row in self._queue if is_needed(row)], forced=True)
        whole = self._transcripts([row for row in listed if _key(row) in named], forced=True)
        needed_mb = max_mb + (self._file.tell() - self._room) / 1e6
        listed += self._outlines([row for row in self._queue if not is_needed(row)])
        places = {row["place"] for row in listed if _key(row) not in named}
        whole += self._transcripts([row for row in self._queue if row["place"] in places])
        return list(self._notes(len(listed), whole, max_mb, needed_mb))

    def _outlines(self, rows: list[Record], *, forced: bool = False) -> list[Record]:
        """Writes each batch's rows of the list, then its outlines. Returns those that fit."""
        held: list[Record] = []
        for batch in _batches(rows):
            keys, entries = [_key(row) for row in batch], []
            pairs = zip(
                listing.entries(self._reader, keys),
                problems.outlines(self._reader, keys),
                strict=True,
            )
            for row, (entry, outline) in zip(batch, pairs, strict=True):
                start = self._file.tell()
                self._write(f"problem-{row['place']}", [outline])
                entries.append(entry | {"place": row["place"], "size": row["size"]})
                row["pictures"] = {id for said in outline["context"] for id in said["pictures"]}
                spare = len(orjson.dumps(entry)) * len(entries)  # more than they take, packed
                if not forced and not self._keep(start, spare):
                    entries.pop()
                    break
                held.append(row)
            if entries:
                self._write(f"entries-{entries[0]['place']}", entries)
            if len(entries) < len(batch):
                break
        return held

    def _transcripts(self, rows: list[Record], *, forced: bool = False) -> int:
        """A problem's pictures and turns go in whole or not at all. Returns how many did."""
        held = misses = 0
        for batch in _batches(rows):
            found = problems.turns(self._reader, [_key(row) for row in batch])
            for row in batch:
                start = self._file.tell()
                for id in sorted(row["pictures"] - self._pictures):
                    picture = problems.picture(self._reader.runs[0], id)
                    self._embed(f"picture-{id}", picture.media_type, picture)
                for repeat, turns in groupby(found[_key(row)], lambda turn: turn["repeat"]):
                    self._write(f"turns-{row['place']}-{repeat}", map(self._spoken, turns))
                    if not forced and self._file.tell() > self._room:
                        break
                if forced or start == self._file.tell() or self._keep(start):
                    held, misses = held + 1, 0
                    self._pictures |= row["pictures"]
                elif (misses := misses + 1) == GIVE_UP_AFTER:
                    return held
        return held

    def _spoken(self, turn: Record) -> Record:
        run = self._reader.runs[0]
        return problems.heading(turn) | problems.words(run, *problems.source_of(turn))

    def _write(self, id: str, items: Iterable[object]) -> None:
        """As JSON lines, so that no more than one item is ever unpacked in memory here."""
        gzip = zlib.compressobj(wbits=31)
        lines = (orjson.dumps(item, option=orjson.OPT_APPEND_NEWLINE) for item in items)
        self._embed(id, "application/gzip", b"".join([*map(gzip.compress, lines), gzip.flush()]))

    def _embed(self, id: str, media_type: str, content: bytes) -> None:
        self._file.write(f'<script type="{media_type}" id="{id}">'.encode())
        self._file.writelines([base64.b64encode(content), b"</script>\n"])

    def _keep(self, start: int, spare: int = 0) -> bool:
        """Whether what was written since `start` fits. If not, it is taken back."""
        if fits := self._file.tell() + spare <= self._room:
            return fits
        self._file.seek(start)
        self._file.truncate()
        return False

    def _notes(self, listed: int, whole: int, max_mb: float, needed_mb: float) -> Iterator[str]:
        run, total = command_line(self._reader.runs[0].name), len(self._queue)
        if needed_mb > max_mb:
            yield (
                "Figures, certificates and any problems asked for are always held. They take "
                f"{needed_mb:,.1f} MB here, which is over the limit of {max_mb:g} MB."
            )
        if whole < total:
            yield (
                f"To stay small, the report holds the transcripts of {whole:,} of "
                f"{counted(total, 'problem')}, taking benchmarks in turn and disputed problems "
                "first. It holds every certificate. Add others with `--problem ID` or `--max-mb`, "
                f"or read them all with `sat view {run}`."
            )
        if listed < total:
            yield f"It lists only {counted(listed, 'problem')}, though its figures count them all."


def _key(row: Record) -> Key:
    return row["benchmark"], row["problem"]


def _batches(rows: list[Record]) -> Iterator[list[Record]]:
    batch: list[Record] = []
    size = 0
    for row in rows:
        batch.append(row)
        size += row["size"]
        if size >= BATCH_SIZE or len(batch) == BATCH_PROBLEMS or row is rows[-1]:
            yield batch
            batch, size = [], 0
