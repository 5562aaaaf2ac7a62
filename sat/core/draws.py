"""Random draws as hashes of a seed and a label.

Python's `shuffle` and `sample` may change between versions; SHA-256 does not.
"""

from collections.abc import Iterable
from hashlib import sha256
from typing import TypeVar

T = TypeVar("T")


def draw(seed: int, label: str) -> int:
    """A uniform 63-bit number, which also fits a SQLite integer."""
    return int.from_bytes(sha256(f"{seed}:{label}".encode()).digest()[:8]) >> 1


def shuffled(seed: int, label: str, items: Iterable[T]) -> list[T]:
    """The items in an order that depends on the seed, the label and their positions alone."""
    ranked = sorted(enumerate(items), key=lambda pair: draw(seed, f"{label}#{pair[0]}"))
    return [item for _, item in ranked]
