"""Which of a problem's options are right, and whether the options need shuffling."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from ledger.errors import BadInput
from sat.core.draws import draw
from sat.grading.kinds import letters_of
from sat.grading.rules.choice import listed_options
from sat.problems.cells import ODD_SHARE, BadRow, Cells, as_text, cell_at, unpacked
from sat.problems.columns import ColumnRoles
from sat.problems.options import Notation, Options, Positions, is_marked_list, read_options
from sat.problems.problem import LETTERS
from sat.problems.spec import Benchmark

_NAMES_A_LETTER = re.compile(r"^\(?[A-Z]\)?$|\b[A-E]\)?,? (?:and|or|&) \(?[B-F]\b")
_NAMES_THE_REST = re.compile(r"\b(?:all|none|both|neither) of (?:the above|these)\b", re.I)
_UNEVEN_SHARE = 0.15  # of the rows, beyond the share that chance gives one position
_UNEVEN_SIGMAS = 3


class Choices:
    """Reads one benchmark's options. How it names the right one may show only in the whole file."""

    def __init__(
        self,
        benchmark: Benchmark,
        all_rows: Callable[[], Iterator[tuple[ColumnRoles, Cells]]],
        findings: dict[str, None],
    ) -> None:
        self._benchmark, self._all_rows, self._findings = benchmark, all_rows, findings

    def read(self, roles: ColumnRoles, cells: Cells, text: str) -> tuple[list[str], list[str]]:
        """The options, if there are any, and the golds as letters."""
        options = self._options(roles, cells)
        if not (texts := options.texts):
            return [], []
        right = {self._place(*each, len(texts)) for each in _answers(options, roles, cells)}
        meaning = self._benchmark.answer_list
        if len(options.marked) > 1 and not meaning:
            raise BadRow(
                'several options are marked as right. Set answer_list = "any" if each is right '
                'alone, or "all" if a reply must give them all.'
            )
        order = list(range(len(texts)))
        if roles.distractors:
            order = _shuffled(text, texts, pinned=())
        elif self._is_shuffled and not _relies_on_order(text, texts):
            pinned = [at for at in order if _NAMES_THE_REST.search(texts[at])]
            order = _shuffled(text, texts, pinned)
        letters = [letter for letter, at in zip(LETTERS, order, strict=False) if at in right]
        golds = letters if meaning == "any" or not letters else ["".join(letters)]
        return [texts[at] for at in order], golds

    def _options(self, roles: ColumnRoles, cells: Cells) -> Options:
        if classes := self._benchmark.classes:
            return Options(list(classes), [])
        if roles.options or roles.distractors:
            return read_options(roles, cells)
        if roles.answer and is_marked_list(cell_at(cells, roles.answer)):
            return read_options(replace(roles, options=roles.answer), cells)
        return Options([], [])

    def _place(self, answer: str, found: Positions, size: int) -> int:
        at = min(found.values(), default=None)
        if len(set(found.values())) > 1 or found.keys() - {"label", "text"}:
            notation = self._notation or ("label" if "label" in found else "text")
            at = found.get(notation)
            if notation.startswith("from"):
                self._findings[f"the answers are positions, counted {notation}."] = None
        if at is None:
            raise BadRow(
                f"the answer {answer[:60]!r} is not one of the {size} options. Give a letter from "
                f"A to {LETTERS[size - 1]}, or the option's text, or count positions the same way "
                "in every row, with index_from = 1 if they start at 1. If they are no options, "
                "set columns = { options = [] }."
            )
        return at

    @cached_property
    def _tally(self) -> list[tuple[Positions, int, int]]:
        """Where the file's answers point, among how many options, and in how many rows."""
        counts: Counter[tuple[tuple[tuple[Notation, int], ...], int]] = Counter()
        for roles, cells in self._all_rows():
            with suppress(BadRow):
                if size := len((options := self._options(roles, cells)).texts):
                    answers = _answers(options, roles, cells)
                    counts.update((tuple(found.items()), size) for _, found in answers if found)
        return [(dict(found), size, rows) for (found, size), rows in counts.items()]

    @cached_property
    def _notation(self) -> Notation | None:
        """How the file names the right option, where a row alone leaves that open."""
        columns, first = self._benchmark.columns, self._benchmark.index_from
        if first is not None or self._benchmark.classes:
            return "from 1" if first else "from 0"
        if columns and columns.answer_index:
            return self._fitting(["from 0"]) or self._fitting(["from 1"])
        if columns and columns.answer and (plain := self._fitting(["label", "text"])):
            return plain
        return self._fitting(["label", "text", "from 0", "from 1"])

    def _fitting(self, allowed: Sequence[Notation]) -> Notation | None:
        """The notation that fits the most rows, if it fits all but a few."""
        fits = {n: sum(rows for found, _, rows in self._tally if n in found) for n in allowed}
        enough = max(*fits.values(), (1 - ODD_SHARE) * sum(rows for *_, rows in self._tally))
        best = [notation for notation in allowed if fits[notation] >= enough]
        readings = ({found[n] for n in best if n in found} for found, _, _ in self._tally)
        if "label" in best or all(len(places) < 2 for places in readings):
            return next(iter(best), None)
        raise BadInput(
            f"{self._benchmark.name}: the answer may be an option's text or its position. Name its "
            'column in columns = { answer_index = "…" } for a position (counted from 0, unless '
            'index_from = 1), or in columns = { answer = "…" } for the text.'
            if "text" in best
            else f"{self._benchmark.name}: the answer is an option's position, but no row shows "
            "whether counting starts at 0 or 1. Set index_from = 0 or index_from = 1."
        )

    @cached_property
    def _is_shuffled(self) -> bool:
        """Whether a model that always gave one letter would score well above chance."""
        if self._benchmark.shuffle is not None or self._benchmark.classes:
            return bool(self._benchmark.shuffle)
        places: Counter[int] = Counter()
        for found, size, rows in self._tally:
            with suppress(BadRow):
                places[self._place("", found, size)] += rows
        for at, count in places.most_common(1):
            chances = [(1 / size, rows) for _, size, rows in self._tally if at < size]
            excess = count - sum(p * rows for p, rows in chances)
            sigma = sum(p * (1 - p) * rows for p, rows in chances) ** 0.5
            total = places.total()
            if total >= 10 and excess > max(_UNEVEN_SHARE * total, _UNEVEN_SIGMAS * sigma):
                self._findings[
                    f"the right option is {LETTERS[at]} in {count:,} of {total:,} rows, so the "
                    "options are shuffled, except where one refers to another. To keep their "
                    "order, set shuffle = false."
                ] = None
                return True
        return False


def _answers(options: Options, roles: ColumnRoles, cells: Cells) -> list[tuple[str, Positions]]:
    """Each right option as the row names it, and where that may point."""
    if options.marked:
        return [(LETTERS[at], {"label": at}) for at in options.marked]
    answers, indexes = (
        _items(cell_at(cells, n), options) if n else [] for n in (roles.answer, roles.index)
    )
    if len(answers) == len(indexes) == 1:  # Each may settle what the other means.
        said, numbered = options.positions(answers[0]), _numbered(options, indexes[0])
        if "label" in numbered:
            return [(indexes[0], numbered)]
        agreed = {notation for notation, at in said.items() if at in numbered.values()}
        is_text = "text" in agreed and "label" not in agreed
        return [(answers[0], {"text": said["text"]} if is_text else said)]
    if answers:
        return [(answer, options.positions(answer)) for answer in answers]
    return [(index, _numbered(options, index)) for index in indexes]


def _items(cell: object, options: Options) -> list[str]:
    """The options that a cell names: one, a list of them, or letters such as "AD"."""
    if isinstance(cell, list):
        if len(cell) == 1:
            return _items(cell[0], options)
        return list(filter(None, map(as_text, cell)))
    if not (text := as_text(cell)) or len(text) == 1 or options.positions(text):
        return [text] if text else []
    if isinstance(listed := unpacked(text), list):
        return _items(listed, options)
    letters = letters_of(text)
    is_an_ordering = len(letters) == len(options.texts) and letters != sorted(letters)
    return letters if len(set(letters)) == len(letters) > 1 and not is_an_ordering else [text]


def _numbered(options: Options, index: str) -> Positions:
    """In a column of positions, a number is a position even if an option has it as its text."""
    found = options.positions(index)
    if not any(map(str.isalpha, index)):
        found.pop("text", None)
    return found


def _relies_on_order(text: str, options: Iterable[str]) -> bool:
    """Whether the question lists the options itself, or an option is such as "Both A and B"."""
    return bool(listed_options(text)) or any(map(_NAMES_A_LETTER.search, options))


def _shuffled(text: str, options: Sequence[str], pinned: Sequence[int]) -> list[int]:
    """The seed is fixed, so that a question keeps its letters in every experiment."""
    free = (at for at in range(len(options)) if at not in pinned)
    order = sorted(free, key=lambda at: draw(0, f"{text}\n{options[at]}"))
    for at in pinned:
        order.insert(at, at)
    return order
