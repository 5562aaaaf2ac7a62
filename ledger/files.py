"""Touching files without harm: to an open ledger, or to the user's own work."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path, PurePath

from ledger.errors import BadInput

SIGNATURE = "Written by sat-ledger, which may replace it."  # near the end of what `sat` exports


def sqlite_uri(file: PurePath) -> str:
    """SQLite takes no host in a URI, so that of a Windows share becomes part of the path."""
    uri = file.as_uri()
    return uri if uri.startswith("file:///") else f"file://{uri.removeprefix('file:')}"


def is_database(file: Path) -> bool:
    """Ask this before opening any file that a user named.

    Closing a file drops every POSIX lock that the process holds on it, so a mere look at an open
    ledger lets other processes corrupt it. Only SQLite knows how to look safely.
    """
    if not file.is_file():
        return False
    file = file.resolve()
    if file.name.endswith(("-wal", "-shm")) and is_database(file.with_name(file.name[:-4])):
        return True
    try:
        with closing(sqlite3.connect(f"{sqlite_uri(file)}?immutable=1", uri=True)) as db:
            return bool(db.execute("pragma page_count").fetchone()[0])
    except sqlite3.DatabaseError as error:
        return error.sqlite_errorcode == sqlite3.SQLITE_CORRUPT


def refuse_database(file: Path) -> None:
    if is_database(file):
        raise BadInput(f"{file} is a SQLite database, such as a ledger. Name another file.")


def ending(file: Path, size: int) -> bytes:
    with file.open("rb") as stream:
        stream.seek(max(0, file.stat().st_size - size))
        return stream.read()


def refuse_unsigned(*files: Path) -> None:
    """Allow only these to be written: new files, empty ones, and those that `sat` signed."""
    for file in filter(Path.exists, files):
        refuse_database(file)
        if not file.is_file() or ((end := ending(file, 4096)) and SIGNATURE.encode() not in end):
            raise BadInput(f"{file} exists, and is not sat's to replace. Move it, or name another.")


@contextmanager
def replacing(file: Path) -> Iterator[Path]:
    """A draft to write, which takes the place of `file` if all goes well and it is still there."""
    file.parent.mkdir(parents=True, exist_ok=True)
    draft = file.with_name(f".{file.name}.{os.urandom(4).hex()}.draft")
    try:
        yield draft
        if draft.exists():
            draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)
