"""Bundles: a run or a sweep as a Zstandard-compressed file of JSON lines.

The first line is the header. Each later line is a text (a JSON string), a blob (an object that
holds `base64`) or an event (an array). Texts and blobs are numbered from 1 in order of appearance,
and events refer to them by those numbers. Hashes are left out, since they do not compress: the
reader recomputes them, and must arrive at the header's digest.
A sweep's runs follow one another and share their texts; the header says where each one ends.
"""

import io
import sqlite3
from array import array
from base64 import b64decode, b64encode
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any, NamedTuple

import orjson
import zstandard

from ledger.appending import Chain, Entry, transaction
from ledger.chain import verify
from ledger.errors import BadInput, CheckFailed
from ledger.files import is_database, replacing
from ledger.notes import note
from ledger.runs import Run
from ledger.store import FilePath, Ledger, ledger_file, reading, writing
from ledger.sweeps import Sweep, canonical, cell_name, sweep_digest
from ledger.texts import Blob, Content, Text

FORMAT = 3
MAX_BYTES = 20 * 10**9
MAX_LINE_BYTES = 64 * 2**20  # the largest reply, with every character escaped
THOROUGH_BYTES = 8 * 2**20  # beyond this, the slowest level's tenth is not worth the wait
ZSTANDARD_MAGIC = b"\x28\xb5\x2f\xfd"


class PackedCell(NamedTuple):
    digest: str
    events: int | None
    settings: dict[str, Any]


class Header(NamedTuple):
    sat_bundle: int
    name: str
    digest: str
    bytes: int
    cells: Sequence[PackedCell] = ()

    @property
    def subject(self) -> str:
        return f"{'sweep' if self.cells else 'run'} {self.name!r}"


def export(subject: Run | Sweep, file: Path) -> Header:
    """Verify a run or a sweep and write it to `file`, which appears whole or not at all."""
    runs = subject.runs if isinstance(subject, Sweep) else [subject]
    if file.exists() and not (is_bundle(file) and _is_outgrown(read_header(file), runs)):
        raise BadInput(f"{file} exists and is not a bundle of this run. Move it, or name another.")
    for run in runs:
        verify(run)
    header = Header(FORMAT, subject.name, subject.digest, sum(map(len, _lines(runs))))
    if isinstance(subject, Sweep):
        cells = [PackedCell(run.digest, run.head.seq, settings) for run, settings in subject.cells]
        header = header._replace(cells=cells)
    _check_size(header, f"The {header.subject}")
    fields = header._asdict() | {"cells": [*map(list, header.cells)]}
    level = 19 if header.bytes < THOROUGH_BYTES else 9
    compressor = zstandard.ZstdCompressor(level=level, write_checksum=True)
    with replacing(file) as draft, draft.open("wb") as raw, compressor.stream_writer(raw) as out:
        out.write(_line({key: value for key, value in fields.items() if value != []}))
        for line in _lines(runs):
            out.write(line)
    return header


def _is_outgrown(old: Header, runs: Sequence[Run]) -> bool:
    """Whether these runs hold all that an earlier bundle did."""
    digests = [cell.digest for cell in old.cells] or [old.digest]
    current = {run.digest for run in runs}
    return all(d in current or any(run.once_had(d) for run in runs) for d in digests)


def import_bundle(file: Path, ledger: FilePath | None, name: str | None = None) -> Header:
    """Add a bundle's runs to a ledger, whole or not at all. Importing it again changes nothing."""
    header = read_header(file)
    with _opened(file) as stream:  # finds a damaged download before any ledger is touched
        for _ in _body(stream):
            pass
    header = header._replace(name=name or header.name)
    with writing(ledger) as book, transaction(book.db):
        taken = book.find(header.name) or book.sweeps().get(header.name)
        if not taken and not any(
            book.find(cell_name(header.name, c.settings)) for c in header.cells
        ):
            _load(file, header, book)
        elif not taken or taken.digest != header.digest:
            raise BadInput(
                f"{book.file} already has a different run or sweep named {header.name!r}. "
                "Import this one under another name with --as NAME."
            )
    return header


@contextmanager
def ledger_or_bundle(source: FilePath | None) -> Iterator[Ledger]:
    """A ledger to read, or a bundle unpacked into a temporary one."""
    file = ledger_file(source)
    with ExitStack() as stack:
        if is_bundle(file):
            scratch = Path(stack.enter_context(TemporaryDirectory()), "bundle.db")
            with writing(scratch, private=True) as book, transaction(book.db):
                _load(file, read_header(file), book)
            unpacked = stack.enter_context(reading(scratch))
            unpacked.file = file
            yield unpacked
        else:
            yield stack.enter_context(reading(file))


def is_bundle(file: Path) -> bool:
    if not file.is_file() or is_database(file):
        return False
    with file.open("rb") as stream:
        return stream.read(4) == ZSTANDARD_MAGIC


def read_header(file: Path) -> Header:
    if not is_bundle(file):
        cause = "is not a bundle" if file.exists() else "does not exist"
        raise BadInput(f"{file} {cause}. Name a file that `sat export` wrote.")
    with _opened(file) as stream:
        return _header(stream)


def _line(value: object) -> bytes:
    return orjson.dumps(value, option=orjson.OPT_APPEND_NEWLINE)


def _content_line(content: Content) -> bytes:
    return _line({"base64": b64encode(content).decode()} if isinstance(content, Blob) else content)


def _lines(runs: Sequence[Run]) -> Iterator[bytes]:
    [(last_id,)] = runs[0].db.execute("select coalesce(max(id), 0) from texts")
    numbers, count = array("I", [0]) * (last_id + 1), 0
    for run in runs:
        for row in run.rows():
            ids = row.text_ids
            for id in ids:
                if not numbers[id]:
                    numbers[id] = count = count + 1
                    yield _content_line(run.content(id))
            texts = [numbers[id] for id in ids]
            yield _line([row.type, row.version, row.path, row.outcome, row.payload, texts])


def _check_size(header: Header, what: str) -> None:
    if header.bytes > MAX_BYTES:
        raise BadInput(
            f"{what} unpacks to {header.bytes / 1e9:.1f} GB, and a bundle may hold 20 GB. "
            "Share the ledger file instead."
        )


@contextmanager
def _opened(file: Path) -> Iterator[IO[bytes]]:
    try:
        with file.open("rb") as raw:
            yield io.BufferedReader(zstandard.ZstdDecompressor().stream_reader(raw))
    except (zstandard.ZstdError, ValueError, OverflowError, sqlite3.IntegrityError) as error:
        raise CheckFailed(
            f"{file} is damaged or incomplete: {error}. Download or export it again."
        ) from None


def _header(stream: IO[bytes]) -> Header:
    match orjson.loads(stream.readline(MAX_LINE_BYTES) or b"null"):
        case {"sat_bundle": int(format)} if format > FORMAT:
            raise BadInput(
                f"This bundle has format {format}, and this release reads up to {FORMAT}. "
                "Upgrade sat-ledger."
            )
        case {
            "sat_bundle": int(format),
            "name": str(name),
            "digest": str(digest),
            "bytes": int(size),
        } as fields if isinstance(fields.get("cells", []), list):
            cells = [*map(_packed_cell, fields.get("cells", []))]
            header = Header(format, name, digest, size, cells)
            if "cells" in fields and not (cells and digest == _digest(cells)):
                raise ValueError("its cells do not lead to the digest in its header")
        case _:
            raise ValueError("it does not start with a bundle's header")
    _check_size(header, "This bundle")
    return header


def _packed_cell(fields: object) -> PackedCell:
    match fields:
        case [str(digest), int(events), dict(settings)]:
            return PackedCell(digest, events, settings)
    raise ValueError("its header describes a cell wrongly")


def _digest(cells: Sequence[PackedCell]) -> str:
    return sweep_digest((cell.digest, cell.settings) for cell in cells)


def _body(stream: IO[bytes]) -> Iterator[bytes]:
    """The lines after the header, which must come to exactly the size that it states."""
    remaining = _header(stream).bytes
    while line := stream.readline(MAX_LINE_BYTES):
        remaining -= len(line)
        if remaining < 0:
            raise ValueError("it holds more than its header says")
        if not line.endswith(b"\n"):
            raise ValueError("a line is cut off or too long")
        yield line
    if remaining:
        raise ValueError("it ends early")


def _load(file: Path, header: Header, ledger: Ledger) -> None:
    ids = array("Q", [0])

    @lru_cache(maxsize=16384)
    def reference(number: int) -> Text:
        """Stands for a text that is already stored: the chain needs only its hash."""
        [(digest,)] = ledger.db.execute("select hash from texts where id = ?", (ids[number],))
        return Text("", digest)

    def entries(lines: Iterator[bytes]) -> Iterator[Entry]:
        for line_number, line in enumerate(lines, 2):
            match orjson.loads(line):
                case str(text):
                    ids.append(chain.store(Text(text)))
                case {"base64": str(encoded)}:
                    ids.append(chain.store(Blob(b64decode(encoded))))
                case [str(type), int(version), str(path), 0 | 1 as outcome, str(payload), [*texts]]:
                    if not all(isinstance(n, int) and 0 < n < len(ids) for n in texts):
                        raise ValueError(f"line {line_number} refers to a text that it lacks")
                    references = [reference(number) for number in texts]
                    yield Entry(type, int(version), path, bool(outcome), payload, references)
                case _:
                    raise ValueError(f"line {line_number} is neither a text nor an event")

    with _opened(file) as stream:
        unread = entries(_body(stream))
        for cell in header.cells or [PackedCell(header.digest, None, {})]:
            chain = Chain.begin(ledger, cell_name(header.name, cell.settings))
            chain.extend(islice(unread, cell.events))
            if not chain.seq or chain.hash.hex() != cell.digest:
                raise ValueError("its events do not lead to the digest in its header")
            note(chain.run, indexed_to=chain.seq)  # so that it lends only as a named parent
            if header.cells:
                note(chain.run, sweep=header.name, settings=canonical(cell.settings))
        if next(unread, None):
            raise ValueError("it holds events that belong to no run")
