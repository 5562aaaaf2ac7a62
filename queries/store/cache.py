"""The query cache's files. Any of them may be deleted or damaged, and is then made again.

A file's name holds its checksum. A folder's `lease` file is dated to when it may be removed.
"""

import os
import shutil
import time
import zlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import orjson

from ledger.files import replacing
from ledger.texts import hash_of
from sat.files import cache_folder


def cache_root() -> Path:
    root = cache_folder("queries")
    root.mkdir(mode=0o700, parents=True, exist_ok=True)  # transcripts may be private
    return root


def find(wanted: Path) -> Path | None:
    """The file that `keep` made under this name, if it is still intact."""
    for file in sorted(wanted.parent.glob(f"{wanted.stem}.*{wanted.suffix}")):
        if file == _with_checksum(wanted, file):
            return file
    return None


def keep(wanted: Path, write: Callable[[Path], object]) -> Path:
    """Have a file written, and return where it is kept."""
    wanted.parent.mkdir(parents=True, exist_ok=True)
    draft = wanted.with_name(f".{os.urandom(8).hex()}.draft")
    try:
        write(draft)
        file = _with_checksum(wanted, draft)
        # Windows refuses if another reader has just made the same file, and has it open.
        with suppress(PermissionError):
            draft.replace(file)
        return file
    finally:
        draft.unlink(missing_ok=True)


def remembered(key: str, compute: Callable[[], Any]) -> Any:
    """A small JSON value that is slow to compute, and that `key` wholly determines."""
    wanted = cache_root() / "values" / f"{hash_of(key.encode()).hex()}.json"
    file = find(wanted) or keep(wanted, lambda draft: draft.write_bytes(orjson.dumps(compute())))
    return orjson.loads(file.read_bytes())


def lease(folder: Path, seconds: float) -> None:
    """Keep a folder for at least this long."""
    file, until = folder / "lease", time.time() + seconds
    if not file.exists() or file.stat().st_mtime < until:
        # It is dated before it is in place, or another reader would see it as expired.
        with suppress(PermissionError), replacing(file) as draft:  # Windows: another has it open
            draft.touch()
            os.utime(draft, (until, until))


def prune(folders: Iterable[Path], before: float) -> None:
    """Remove the folders whose leases ended before this time."""
    for folder in folders:
        with suppress(OSError):  # another process may be pruning too
            if (folder / "lease").stat().st_mtime < before:
                shutil.rmtree(folder)


def _with_checksum(wanted: Path, file: Path) -> Path:
    checksum = 0
    with file.open("rb") as stream:
        while block := stream.read(2**20):
            checksum = zlib.crc32(block, checksum)
    return wanted.with_stem(f"{wanted.stem}.{checksum:08x}")
