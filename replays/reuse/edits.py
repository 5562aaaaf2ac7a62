"""What if? A fork may put the user's text in place of a reply, or ask for a reply again.

Nothing else is needed to make the rest follow: a request that quotes another text is another
request, so no run can lend its reply.
"""

from bisect import bisect
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from ledger.errors import BadInput
from ledger.runs import Run
from replays.engine import Source
from replays.engine.journal import Journal
from sat.core.steps import Effect, Outcome, R
from sat.effects.ask import Ask
from sat.experiment.environment import refuse_keys
from sat.experiment.files import read_text

REDOABLE = ("ReplyReceived", "StepTaken", "ToolCalled")
NEIGHBOURS = 200
PATHS = '`sat show PROBLEM` and `sat sql "select path from messages"` give the paths.'


@dataclass(frozen=True)
class Edits:
    texts: Mapping[str, str] = field(default_factory=dict)  # by path
    redo: Sequence[str] = ()  # patterns of paths

    def __bool__(self) -> bool:
        return bool(self.texts or self.redo)

    def redoes(self, path: str) -> bool:
        return any(_matches(path, pattern) for pattern in self.redo)

    def check(self, parent: Run) -> None:
        """A slip in a path would otherwise give a fork that only seems to test something."""
        refuse_keys(self.texts, "--edit")
        paths = sorted(row.path for row in parent.rows(*REDOABLE)) if self else []
        for path in sorted(filter(lambda path: not _is_reply(parent, path), self.texts)):
            at = bisect(paths, path)  # comparing it with every path would take minutes
            near = get_close_matches(path, paths[max(0, at - NEIGHBOURS) : at + NEIGHBOURS], n=1)
            hint = f"Did you mean {near[0]}?" if near else PATHS
            raise BadInput(f"Run {parent.name!r} has no reply at {path}. {hint}")
        for pattern in self.redo:
            if not any(_matches(path, pattern) for path in paths):
                raise BadInput(f"No reply of run {parent.name!r} matches {pattern}. {PATHS}")


def _is_reply(run: Run, path: str) -> bool:
    return (row := run.outcome(path)) is not None and row.type == "ReplyReceived"


def _matches(path: str, pattern: str) -> bool:
    """A path matches itself, even where a problem's id has brackets."""
    return path == pattern or fnmatchcase(path, pattern)


def read_edits(assignments: Iterable[str]) -> dict[str, str]:
    """From `PATH=TEXTFILE`, where either side may hold an equals sign."""
    texts: dict[str, str] = {}
    for assignment in assignments:
        cuts = [at for at, sign in enumerate(assignment[:-1]) if at and sign == "="]
        if not cuts:
            raise BadInput(f"--edit takes PATH=TEXTFILE. {PATHS}")
        cut = next((at for at in cuts if Path(assignment[at + 1 :]).is_file()), cuts[-1])
        path, file = assignment[:cut], Path(assignment[cut + 1 :])
        if path in texts:
            raise BadInput(f"--edit names {path} twice. Keep one.")
        texts[path] = read_text(file).strip()
        if not texts[path] or "\0" in texts[path]:
            raise BadInput(f"{file} is empty or not text. Write the reply in it, as UTF-8.")
    return texts


class Editor(Source):
    """The source that is the user."""

    def __init__(self, texts: Mapping[str, str], journal: Journal) -> None:
        self._texts, self._journal = texts, journal

    def find(self, path: str, effect: Effect[R]) -> Outcome[Any] | None:
        if path not in self._texts or not isinstance(effect, Ask):
            return None
        self._journal.write(path, *effect.sent(None))
        self._journal.write(path, *(outcome := effect.edited(self._texts[path])))
        return outcome
