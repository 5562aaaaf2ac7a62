"""Sweeps: runs that one file described, each called a cell and named for its settings."""

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from ledger.errors import CheckFailed
from ledger.runs import Run
from ledger.texts import hash_of

LONGEST_VALUE = 32

SEEDS = ("seed", "learn.seed")  # the settings that runs may differ in and still be pooled


class Cell(NamedTuple):
    run: Run
    settings: dict[str, Any]


class Sweep(NamedTuple):
    name: str
    cells: list[Cell]

    @property
    def runs(self) -> list[Run]:
        return [cell.run for cell in self.cells]

    @property
    def digest(self) -> str:
        return sweep_digest((cell.run.digest, cell.settings) for cell in self.cells)

    def check_digest(self, published: str | None) -> None:
        """This takes the cells' digests on trust, so verify them too."""
        if published is not None and published.strip().lower() != self.digest:
            raise CheckFailed(
                f"Sweep {self.name!r} has digest {self.digest}, not {published}. It is another "
                "sweep, or a run was added, left out or changed since that digest was taken."
            )


def sweep_digest(cells: Iterable[tuple[str, Mapping[str, Any]]]) -> str:
    """Of each cell's digest and settings, in any order."""
    lines = sorted(f"{digest} {canonical(settings)}\n" for digest, settings in cells)
    return hash_of("".join(lines).encode()).hex()


def canonical(settings: object) -> str:
    return json.dumps(settings, sort_keys=True, separators=(",", ":"))


def cell_name(sweep: str, settings: Mapping[str, Any]) -> str:
    """Such as `math@seed=1,team=a+b+c`. It stays the same when the sweep gains other values."""
    return f"{sweep}@{','.join(assignments(settings))}" if settings else sweep


def assignments(settings: Mapping[str, Any]) -> list[str]:
    return [f"{key}={spelled(settings[key])}" for key in sorted(settings)]


def spelled(value: Any) -> str:
    """A value that needs no quotes in a shell. If anything is lost, a hash tells it apart."""
    items = value if isinstance(value, list) else [value]
    words = [item if isinstance(item, str) else canonical(item) for item in items]
    text = "+".join(re.sub(r"[^\w.-]+", "-", word).strip("-") for word in words)
    if text.split("+") == words and 0 < len(text) <= LONGEST_VALUE:
        return text
    return f"{text[: LONGEST_VALUE - 7]}~{hash_of(canonical(value).encode()).hex()[:6]}"
