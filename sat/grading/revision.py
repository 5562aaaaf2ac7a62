"""A hash of the built-in graders, which changes whenever their opinions could."""

from functools import cache
from importlib.metadata import version
from pathlib import Path

from ledger.texts import hash_of


@cache
def built_in_revision() -> str:
    sources = (file.read_bytes() for file in sorted(Path(__file__).parent.rglob("*.py")))
    libraries = " ".join(map(version, ("math-verify", "pint", "python-dateutil")))
    return hash_of(b"".join(sources) + libraries.encode()).hex()[:12]
