"""Where a step stands in an experiment: as a path that names it, and as data that views read."""

import re
from functools import lru_cache
from typing import Literal

from typing_extensions import TypedDict  # pydantic needs this one before Python 3.12

Split = Literal["train", "test"]
Stage = Literal[
    "opening",
    "learning",
    "selection",
    "deployment",
    "judging",
    "grading",
    "demonstrability",
    "labelling",
]
LEARNING: tuple[Stage, ...] = ("learning", "selection")  # these end once the bank is frozen
QUESTIONS = "question"  # the benchmark that questions are filed under

_SPECIAL = re.compile(r"[%/\x00-\x1f]")
_NUMBERED = re.compile(r"(phase|round)([0-9]{1,9})")
_KINDS = ("opening", "summary", "certificate")


class Place(TypedDict, total=False):
    """A missing key has its usual value: the test split, the first repeat, an ordinary turn."""

    split: Split
    benchmark: str
    problem: str
    repeat: int
    method: str  # or opening, trial, reflection, grading or panel
    strategy: str
    pool: str  # the pool's name, if a method judges more than one
    phase: int
    round: int
    seat: int
    kind: str  # opening, summary or certificate, or the name of the schema asked for
    repair: bool


def segment(name: str) -> str:
    """A name as one segment of a path."""
    return _SPECIAL.sub(lambda found: f"%{ord(found[0]):02X}", name)


def problem_path(split: Split, benchmark: str, problem: str) -> str:
    return f"{split}/{segment(benchmark)}/{segment(problem)}"


@lru_cache(maxsize=1024)
def numbered(step: str) -> Place:
    """The phase and round that a step's name gives, as in `phase2/round1`."""
    found = filter(None, map(_NUMBERED.fullmatch, step.split("/")))
    return {match[1]: int(match[2]) for match in found}  # type: ignore[return-value]


@lru_cache(maxsize=1024)
def spoken(step: str) -> Place:
    """Like `numbered`, with the kind of turn if its name gives one, as in `phase2/summary`."""
    kind = step.rpartition("/")[2]
    return {**numbered(step), "kind": kind} if kind in _KINDS else numbered(step)
