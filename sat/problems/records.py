"""One row as one problem, checked."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, lru_cache, partial
from hashlib import sha256
from typing import Any

from sat.core.draws import draw
from sat.problems.cells import BadRow, as_json, as_prose, as_text, cell_at, shape_of
from sat.problems.columns import ColumnRoles, find_roles
from sat.problems.golds import point_in, read_golds, refuse_ambiguous_number, typed_list
from sat.problems.options import (
    LETTER,
    Notation,
    Options,
    Positions,
    is_marked_list,
    notation_of,
    read_options,
)
from sat.problems.problem import LETTERS, Problem
from sat.problems.spec import Benchmark

MAX_PROBLEM_BYTES = 1_000_000

Cells = dict[str, Any]

_YES_OR_NO = re.compile(
    r"(?:^|[.,:] |\n)(?:is|are|was|were|do|does|did|can|could|will|would|should|has|have)\b[^.\n]*$"
    r"|yes or no|true or false",
    re.I,
)
_ASKS_FOR_A_NUMBER = re.compile(r"\b[01] (?:if|for|or)\b|\bhow m|\bnumber\b|\bcount\b|多少", re.I)
_SENTENCE = re.compile(r"\w \w+ \S.*(?:[.!?:]['\"”)]?$|\n)|.{200}")
_CODE = re.compile("code|program|snippet", re.I)
_UNIT = re.compile(r"(?![A-Z][a-z]{3}|\d+$|none$|n/?a$).{1,40}", re.S)  # not "Algebra" or "Unit 3"
_TOTAL = re.compile(r"(?:grand |sub-?)?totals?:?|sum:?", re.I)
_NUMBER = re.compile(r"-?[\d.,]+")
_LAST_WORDS = 400
_NO_OPTIONS = Options([], [])
_BITS = {"0": "no", "0.0": "no", "1": "yes", "1.0": "yes"}
_ALWAYS = 10  # rows, beyond which it is no accident that the right option comes first


class Records:
    """Reads one benchmark's rows. `reread` gives them all again, for what no one row can show."""

    def __init__(self, benchmark: Benchmark, reread: Callable[[], Iterator[Cells]]) -> None:
        self._benchmark, self._reread = benchmark, reread
        self.roles = lru_cache(maxsize=256)(partial(find_roles, benchmark=benchmark))
        self.findings: dict[str, None] = {}
        """What the whole file showed about its answers, for the user to check."""

    def problem(self, roles: ColumnRoles, cells: Cells, separator: str | None) -> Problem:
        """Its grader is `auto` until the whole benchmark is known."""
        text = _text(roles, cells)
        answer_type = as_text(cell_at(cells, roles.answer_type)) if roles.answer_type else ""
        options: list[str] = []
        if roles.distractors:
            options, golds = _shuffled(text, roles, cells)
        elif (listed := self._options(roles, cells)).marked:
            options, golds = self._marked_option(text, listed)
        elif listed.texts:
            options, golds = listed.texts, self._right_option(listed, roles, cells)
        elif self._benchmark.has_own_grader:
            golds = _as_given(cell_at(cells, roles.answer) if roles.answer else None)
        else:
            golds = self._golds(roles, cells, text, answer_type, separator)
        if not golds and not self._benchmark.has_own_grader:
            if not (roles.answer or roles.index):
                raise BadRow(
                    "there is no `answer` column, and no option is marked as right. "
                    'Add one, or name yours with columns = { answer = "…" }.'
                )
            raise BadRow(
                f"{roles.answer or roles.index!r} is empty. Fill it in, or remove the row."
            )

        identifier = "/".join([as_text(cell_at(cells, name)) for name in roles.id])
        row = as_json(cells) if self._benchmark.has_own_grader else None
        rest = "".join([*golds, identifier, answer_type])
        content = _encoded("\n".join([text, *options]), rest, len(row or ""))
        return Problem(
            self._benchmark.name,
            identifier or sha256(content).hexdigest()[:12],
            text,
            golds[0] if golds else None,
            "auto",
            tuple(options),
            answer_type or None,
            other_golds=tuple(golds[1:]),
            row=row,
        )

    def _golds(
        self, roles: ColumnRoles, cells: Cells, text: str, answer_type: str, separator: str | None
    ) -> list[str]:
        if not roles.answer:
            raise BadRow(
                f"{roles.index!r} numbers options, but there are none. "
                'Name them with columns = { options = "…" }.'
            )
        cell, named = cell_at(cells, roles.answer), self._benchmark.grader
        if roles.verdict and str(cell_at(cells, roles.verdict)).lower() in ("0", "false"):
            raise BadRow(
                f"{roles.verdict!r} may mark {roles.answer!r} as wrong. Name the gold with "
                'columns = { answer = "…" }, and list any answer to be judged under `problem`.'
            )
        # In a column of class numbers, 0 may as well be the yes.
        if (
            not (named or roles.worked)
            and (bit := _BITS.get(str(cell)))
            and self._bits_are_verdicts
        ):
            self.findings["the answers 1 and 0 are read as yes and no"] = None
            return [bit]
        if isinstance(cell, list) and (answer_type.startswith("list") or named == "theoremqa"):
            cell = as_text(cell)  # TheoremQA's lists are single answers.
        if separator or roles.answer.endswith("s"):
            cell = typed_list(cell, self._benchmark)
        if not self._benchmark.answer_list and _are_paired(cell_at(cells, roles.problem[-1]), cell):
            raise BadRow(
                "the row may hold several questions, each with its answer. Give each a row. "
                'If it is one question, and any of the answers is right, set answer_list = "any".'
            )
        golds = read_golds(cell, text, self._benchmark, worked=roles.worked)
        if self._benchmark.decimal == "," and point_in(cell) == "thousands" and self._mixes_marks:
            raise BadRow(
                f"the point in {cell} may mark thousands, but in other answers it marks decimals. "
                "Write every decimal with a comma."
            )
        if separator and golds and _TOTAL.fullmatch(text) and _NUMBER.fullmatch(golds[0]):
            raise BadRow(f"{text!r} may be a spreadsheet's total, and no problem. Remove the row.")
        if separator and golds and not (named or self._benchmark.decimal):
            refuse_ambiguous_number(golds[0], text, separator)
        if roles.aliases and isinstance(aliases := cell_at(cells, roles.aliases), list):
            golds += (alias for alias in map(as_text, aliases) if any(map(str.isalnum, alias)))
        if named == "choice" or (not named and not roles.grader and not answer_type):
            golds = [_bare_letter(gold, any_case=bool(named)) for gold in golds]
        return list(dict.fromkeys(golds))

    @cached_property
    def _bits_are_verdicts(self) -> bool:
        """Whether every gold is 0 or 1, and most questions ask for a yes or a no."""
        lead = 0
        for roles, cells in self._all_rows():
            with suppress(BadRow):
                if str(cell_at(cells, roles.answer or "")) not in _BITS:
                    return False
                question = as_prose(cell_at(cells, roles.problem[-1]))[-_LAST_WORDS:]
                lead += 1 if _YES_OR_NO.search(question) and not asks_for_a_number(question) else -1
        return lead > 0

    @cached_property
    def _mixes_marks(self) -> bool:
        for roles, cells in self._all_rows():
            with suppress(BadRow):
                if point_in(cell_at(cells, roles.answer or "")) == "decimal":
                    return True
        return False

    def _options(self, roles: ColumnRoles, cells: Cells) -> Options:
        if classes := self._benchmark.classes:
            return Options(list(classes), [])
        if roles.options:
            return read_options(roles, cells)
        if roles.answer and is_marked_list(cell_at(cells, roles.answer)):
            return read_options(replace(roles, options=roles.answer), cells)
        return _NO_OPTIONS

    def _marked_option(self, text: str, options: Options) -> tuple[list[str], list[str]]:
        _single([options.texts[at] for at in options.marked])
        if self._right_comes_first:
            self.findings["the right option always comes first, so the options are shuffled"] = None
            return _shuffle(text, options.texts)
        return options.texts, [LETTERS[options.marked[0]]]

    @cached_property
    def _right_comes_first(self) -> bool:
        """As in TruthfulQA, whose options are meant to be shuffled."""
        rows = 0
        for roles, cells in self._all_rows():
            with suppress(BadRow):
                if self._options(roles, cells).marked != (0,):
                    return False
                rows += 1
        return rows >= _ALWAYS

    def _right_option(self, options: Options, roles: ColumnRoles, cells: Cells) -> list[str]:
        answer, found = self._positions(options, roles, cells)
        if not answer:
            return []
        places = set(found.values())
        if not places or (len(places) == 1 and found.keys() <= {"label", "text"}):
            at = min(places, default=None)
        else:
            notation = self._notation or ("label" if "label" in found else "text")
            at = found.get(notation)
            if notation.startswith("from"):
                self.findings[f"the answers are positions, counted {notation}"] = None
        if at is None:
            raise BadRow(
                f"the answer {answer[:60]!r} is not one of the {len(options.texts)} options. Give "
                f"a letter from A to {LETTERS[len(options.texts) - 1]}, or the option's text, or "
                "count positions the same way in every row, with index_from = 1 if they start "
                "at 1. If they are no options, set columns = { options = [] }."
            )
        return [LETTERS[at]]

    def _positions(
        self, options: Options, roles: ColumnRoles, cells: Cells
    ) -> tuple[str, Positions]:
        """Where a row has both an answer and an index, each may settle what the other means."""
        answer, index = (
            _single(cell_at(cells, n)) if n else "" for n in (roles.answer, roles.index)
        )
        said, numbered = options.positions(answer), options.positions(index)
        if not any(map(str.isalpha, index)):  # a number there is a position, whatever the options
            numbered.pop("text", None)
        if not answer or "label" in numbered:
            return index, numbered
        agreed = {notation: at for notation, at in said.items() if at in numbered.values()}
        if index and "text" in agreed and "label" not in agreed:
            return answer, {"text": agreed["text"]}
        return answer, said

    @cached_property
    def _notation(self) -> Notation | None:
        """How the file names the right option, where a row alone leaves that open."""
        columns, first = self._benchmark.columns, self._benchmark.index_from
        rows = self._all_positions
        if first is not None or self._benchmark.classes:
            return "from 1" if first else "from 0"
        if columns and columns.answer_index:
            return notation_of(rows(), ["from 0"]) or notation_of(rows(), ["from 1"])
        if columns and columns.answer and (plain := notation_of(rows(), ["label", "text"])):
            return plain
        return notation_of(rows(), ["label", "text", "from 0", "from 1"])

    def _all_positions(self) -> Iterator[Positions]:
        for roles, cells in self._all_rows():
            with suppress(BadRow):
                options = self._options(roles, cells)
                if options.texts and (found := self._positions(options, roles, cells)[1]):
                    yield found

    def _all_rows(self) -> Iterator[tuple[ColumnRoles, Cells]]:
        """A bad row is passed over here. It is refused in its turn, under its own line number."""
        for cells in self._reread():
            with suppress(BadRow):
                yield self.roles(shape_of(cells)), cells


def asks_for_a_number(question: str) -> bool:
    return bool(_ASKS_FOR_A_NUMBER.search(question))


def _text(roles: ColumnRoles, cells: Cells) -> str:
    *context, question = (as_prose(cell_at(cells, name)) for name in roles.problem)
    # Some files repeat the passage inside the question.
    parts = [part for part in context if part and (len(part) < 20 or part not in question)]
    if not (text := "\n\n".join([*parts, question]).strip()):
        raise BadRow(f"{roles.problem[-1]!r} is empty. Fill it in, or remove the row.")
    for role, *names in roles.rivals:
        one, other = ("".join(as_prose(cell_at(cells, name)).split()) for name in names)
        if one not in other and other not in one:
            raise BadRow(
                f"{names[0]!r} and {names[1]!r} differ, and either could be the {role}. "
                f'Name the right one with columns = {{ {role} = "…" }}'
                + (", or list both." if role == "problem" else ".")
            )
    if doubted := [name for name in roles.preceding if _may_be_needed(name, cells[name], text)]:
        *context, question = roles.problem
        raise BadRow(
            f"{doubted[0]!r} may be part of the problem. Name all that is, as in "
            f"columns = {{ problem = {[*context, *doubted, question]} }}."
        )
    unit = cell_at(cells, roles.unit) if roles.unit else None
    return (
        f"{text}\n\nUnit: {unit.strip()}"
        if isinstance(unit, str) and _UNIT.fullmatch(unit.strip())
        else text
    )


def _may_be_needed(name: str, cell: str, text: str) -> bool:
    told = cell.strip()
    return told not in text and bool(_SENTENCE.search(told[-_LAST_WORDS:]) or _CODE.fullmatch(name))


def _are_paired(questions: object, answers: object) -> bool:
    if not (isinstance(answers, list) and isinstance(questions, list)):
        return False
    return len(questions) == len(answers) > 1 and isinstance(questions[0], str)


def _shuffled(text: str, roles: ColumnRoles, cells: Cells) -> tuple[list[str], list[str]]:
    right = _single(cell_at(cells, roles.answer or ""))
    wrong = (cell_at(cells, name) for name in roles.distractors)
    options = [right, *(as_text(o) for c in wrong for o in (c if isinstance(c, list) else [c]))]
    return _shuffle(text, options)


def _shuffle(text: str, options: list[str]) -> tuple[list[str], list[str]]:
    """The options, of which the first was the right one, and its new letter."""
    right = options[0]
    # A fixed seed, so that a question keeps its letters in every experiment.
    options = sorted(filter(None, options), key=lambda option: draw(0, f"{text}\n{option}"))
    if len(options) > len(LETTERS):
        raise BadRow(f"a problem takes 2 to 26 options, and this has {len(options)}. Correct it.")
    return options, [LETTERS[options.index(right)]] if right else []


def _single(cell: object) -> str:
    if isinstance(cell, list) and len(cell) > 1:
        raise BadRow(
            f"the answer {as_text(cell)[:60]} names several options. To ask for all of them, list "
            'the options in the problem, write the answer as "AC", and set '
            "columns = { options = [] }."
        )
    return as_text(cell[0] if isinstance(cell, list) and cell else cell)


def _as_given(cell: object) -> list[str]:
    """For a user's grader, which may want a worked solution or a rubric whole."""
    items = cell if isinstance(cell, list) and all(type(c) is str for c in cell) else [cell]
    golds = (
        json.dumps(json.loads(as_json({"": item}))[""], ensure_ascii=False)
        if isinstance(item, dict | list)
        else as_text(item)
        for item in items
    )
    return list(filter(None, golds))


def _bare_letter(gold: str, *, any_case: bool) -> str:
    letter = LETTER.fullmatch(gold) if any_case else re.fullmatch(r"\(([A-J])\)", gold)
    return letter[1].upper() if letter else gold


def _encoded(content: str, rest: str, size: int) -> bytes:
    try:
        encoded = content.encode()
        size = max(size, len(encoded) + len(rest.encode()))
    except UnicodeEncodeError as error:
        half = error.object[error.start]
        raise BadRow(f"{half!a} is half of a surrogate pair. Remove or complete it.") from None
    if "\0" in content or "\0" in rest:
        raise BadRow("the text contains a NUL character. Remove it.")
    if size > MAX_PROBLEM_BYTES:
        raise BadRow(f"the problem takes {size:,} bytes, and the limit is 1 MB. Shorten it.")
    return encoded
