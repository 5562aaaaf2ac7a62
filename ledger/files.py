"""Where files go, and writing them whole or not at all, with no work overwritten."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from platformdirs import user_cache_path

from ledger.errors import BadInput


def cache_folder(name: str) -> Path:
    """A home for files that can be made again."""
    return Path(os.environ.get("SAT_CACHE") or user_cache_path("sat-ledger")) / name


@contextmanager
def replacing(file: Path) -> Iterator[Path]:
    """A draft to write, which takes the place of `file` if all goes well."""
    file.parent.mkdir(parents=True, exist_ok=True)
    draft = file.with_name(f".{file.name}.{os.urandom(4).hex()}.draft")
    try:
        yield draft
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)


def write_new(folder: Path, files: Mapping[str, str]) -> None:
    """Write text files under a folder, unless that would overwrite anything different."""
    contents = {folder / name: text.encode() for name, text in files.items()}
    for file, content in contents.items():
        if file.exists() and file.read_bytes() != content:
            raise BadInput(
                f"{file} exists, and would be overwritten. Move it, or use another folder."
            )
    for file, content in contents.items():
        with replacing(file) as draft:
            draft.write_bytes(content)
