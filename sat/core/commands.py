"""The revision of a command: its words, the files that they name, and what those import."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from hashlib import file_digest
from itertools import pairwise
from pathlib import Path

from ledger.files import is_database
from sat.core.code import own_sources, revision


def command_revision(words: Sequence[str], folder: Path) -> str:
    return revision("\0".join(words), command_files(words, folder).values())


def command_files(words: Sequence[str], folder: Path) -> dict[Path, str]:
    """The user's code, by file. An interpreter outside `folder` differs between machines."""
    is_own = (folder / words[0]).resolve().is_relative_to(folder.resolve())
    files = _named_files(words if is_own else words[1:], folder)
    return {path: text for file in files for path, text in _contents(file).items()}


def _named_files(words: Sequence[str], folder: Path) -> Iterator[Path]:
    """A file may be named alone, as in `--config=FILE`, or as in `python -m MODULE`."""
    for before, word in pairwise(["", *words]):
        stem = word.replace(".", "/")
        modules = [f"{stem}.py", f"{stem}/__main__.py"] if before == "-m" else []
        for file in (folder / name for name in [word.rpartition("=")[2], *modules]):
            with suppress(OSError):  # the word may be too long for a file's name
                if file.is_file() and file.suffix != ".log" and not is_database(file):
                    yield file.resolve()


def _contents(file: Path) -> dict[Path, str]:
    if file.suffix == ".py":
        return own_sources(file)
    with file.open("rb") as stream:
        return {file: file_digest(stream, "sha256").hexdigest()}
