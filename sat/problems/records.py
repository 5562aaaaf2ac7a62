"""One row as one problem, checked."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property, lru_cache, partial
from hashlib import sha256
from pathlib import Path

from sat.grading.kinds import letters_of
from sat.problems.cells import (
    MAX_PROBLEM_BYTES,
    BadRow,
    Cells,
    Shape,
    as_json,
    as_text,
    cell_at,
    check_text,
    shape_of,
    unpacked,
)
from sat.problems.choices import Choices
from sat.problems.columns import ColumnRoles, find_roles
from sat.problems.conversations import Dialogue, read_dialogue
from sat.problems.golds import (
    point_in,
    read_golds,
    refuse_ambiguous_number,
    refuse_unless_final,
    typed_list,
)
from sat.problems.options import LETTER
from sat.problems.pictures import read_pictures
from sat.problems.problem import Problem
from sat.problems.rows import FileRow
from sat.problems.spec import Benchmark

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
_LONG_CELL = 10_000
_BITS = {"0": "no", "0.0": "no", "1": "yes", "1.0": "yes"}


class Records:
    """Reads one benchmark's rows. `reread` gives them all, for decisions about the whole file."""

    def __init__(
        self,
        benchmark: Benchmark,
        reread: Callable[[], Iterator[Cells]],
        roles_of: Callable[[Shape], ColumnRoles] | None = None,
    ) -> None:
        self._benchmark, self._reread = benchmark, reread
        self.roles = lru_cache(maxsize=256)(roles_of or partial(find_roles, benchmark=benchmark))
        self.findings: dict[str, None] = {}
        """What the whole file showed about its answers, for the user to check."""
        self._choices = Choices(benchmark, self._all_rows, self.findings)

    def problem(self, roles: ColumnRoles, row: FileRow, folder: Path | None) -> Problem:
        """Its grader is `auto` until the whole benchmark is known. Pictures are in `folder`."""
        cells, is_own = row.cells, self._benchmark.has_own_grader
        dialogue = _dialogue(roles, cells)
        pictures = [*dialogue.last.pictures, *(cell_at(cells, name) for name in roles.images)]
        text, images = dialogue.last.text, read_pictures(pictures, folder)
        if not text and not images:
            raise BadRow(f"{roles.problem[-1]!r} is empty. Fill it in, or remove the row.")
        if dialogue.reply:
            self.findings["where a conversation ends with a reply, models are not shown it."] = None
        check_text(whole := "\n\n".join(dialogue.texts))

        answer_type = as_text(cell_at(cells, roles.answer_type)) if roles.answer_type else ""
        options, golds = self._choices.read(roles, cells, whole)
        if not options and is_own:
            golds = _as_given(cell_at(cells, roles.answer) if roles.answer else None)
        elif not options:
            golds = self._golds(roles, cells, text, answer_type, row.separator)
        if not golds and not is_own:
            if not (roles.answer or roles.index):
                raise BadRow(
                    "there is no `answer` column, and no option is marked as right. "
                    'Add one, or name yours with columns = { answer = "…" }.'
                )
            raise BadRow(
                f"{roles.answer or roles.index!r} is empty. Fill in the right answer, or remove "
                "the row."
            )

        identifier = "/".join([as_text(cell_at(cells, name)) for name in roles.id])
        check_text("".join([whole, *options, *golds, identifier, answer_type]))
        earlier = tuple(turn.as_message(folder) for turn in dialogue.earlier)
        shown = [*(image for turn in earlier for image in turn.images), *images]
        content = [whole, *options, *(image.digest.hex() for image in shown)]
        return Problem(
            self._benchmark.name,
            identifier or sha256("\n".join(content).encode()).hexdigest()[:12],
            text,
            golds[0] if golds else None,
            "auto",
            tuple(options),
            answer_type or None,
            other_golds=tuple(golds[1:]),
            row=self._row(roles, cells),
            images=tuple(images),
            system=dialogue.system or None,
            earlier=earlier,
        )

    def _row(self, roles: ColumnRoles, cells: Cells) -> str:
        if self._benchmark.has_own_grader:
            check_text(row := as_json(cells))
            return row
        stored_apart = {*roles.problem, *roles.read["options"]}
        if len(row := as_json(cells, without=stored_apart)) <= MAX_PROBLEM_BYTES:
            return row
        # A huge column that nothing reads is no reason to refuse the problem.
        huge = {name for name, cell in cells.items() if len(str(cell)) > _LONG_CELL}
        return as_json(cells, without=stored_apart | huge)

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
        # A `label` column is not read in this way, since its 0 could stand for yes.
        if (
            not (named or roles.worked)
            and (bit := _BITS.get(str(cell)))
            and self._bits_mean_yes_or_no
        ):
            self.findings["the answers 1 and 0 are read as yes and no."] = None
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
        if isinstance(cell, dict):
            cell = json.dumps(json.loads(as_json(cell)), ensure_ascii=False)
        if roles.worked:
            refuse_unless_final(cell, roles.answer)
        golds = read_golds(cell, text, self._benchmark)
        if (
            self._benchmark.decimal == ","
            and point_in(cell) == "thousands"
            and self._has_decimal_points
        ):
            raise BadRow(
                f"the point in {cell} may mark thousands, but in other answers it marks decimals. "
                "Write every decimal with a comma."
            )
        if separator and golds and _TOTAL.fullmatch(text) and _NUMBER.fullmatch(golds[0]):
            raise BadRow(f"{text!r} may be a spreadsheet's total, and no problem. Remove the row.")
        if separator and golds and not (named or self._benchmark.decimal):
            refuse_ambiguous_number(golds[0], text, separator)
        if golds and roles.aliases:
            aliases = unpacked(cell_at(cells, roles.aliases))
            aliases = aliases if isinstance(aliases, list) else as_text(aliases).split("|")
            golds += (alias for alias in map(as_text, aliases) if any(map(str.isalnum, alias)))
        if named == "choice" or (not named and not roles.grader and not answer_type):
            golds = [_bare_letters(gold, is_choice=bool(named)) for gold in golds]
        return list(dict.fromkeys(golds))

    @cached_property
    def _bits_mean_yes_or_no(self) -> bool:
        """Whether every gold is 0 or 1, and most questions ask for a yes or a no."""
        lead = 0
        for roles, cells in self._all_rows():
            with suppress(BadRow):
                if str(cell_at(cells, roles.answer or "")) not in _BITS:
                    return False
                question = _words_in(cells, roles.problem[-1])[-_LAST_WORDS:]
                lead += 1 if _YES_OR_NO.search(question) and not asks_for_a_number(question) else -1
        return lead > 0

    @cached_property
    def _has_decimal_points(self) -> bool:
        for roles, cells in self._all_rows():
            with suppress(BadRow):
                if point_in(cell_at(cells, roles.answer or "")) == "decimal":
                    return True
        return False

    def _all_rows(self) -> Iterator[tuple[ColumnRoles, Cells]]:
        """Skips bad rows. They are reported later, with their line numbers."""
        for cells in self._reread():
            with suppress(BadRow):
                yield self.roles(shape_of(cells)), cells


def asks_for_a_number(question: str) -> bool:
    return bool(_ASKS_FOR_A_NUMBER.search(question))


def _words_in(cells: Cells, column: str) -> str:
    return "\n\n".join(read_dialogue([cell_at(cells, column)]).texts)


def _dialogue(roles: ColumnRoles, cells: Cells) -> Dialogue:
    """What the row asks. It is refused if another column might be part of that."""
    *context, question = roles.problem
    if context:  # Some files repeat the passage inside the question.
        asked = _words_in(cells, question)
        context = [n for n in context if len(told := _words_in(cells, n)) < 20 or told not in asked]
    dialogue = read_dialogue(cell_at(cells, name) for name in (*context, question))
    for role, *names in roles.rivals:
        one, other = ("".join(_words_in(cells, name).split()) for name in names)
        if one not in other and other not in one:
            raise BadRow(
                f"{names[0]!r} and {names[1]!r} differ, and either could be the {role}. "
                f'Name the right one with columns = {{ {role} = "…" }}'
                + (", or list both." if role == "problem" else ".")
            )
    text = "\n\n".join(dialogue.texts)
    if doubted := [name for name in roles.preceding if _may_be_needed(name, cells[name], text)]:
        raise BadRow(
            f"{doubted[0]!r} may be part of the problem. Name all that is, as in "
            f"columns = {{ problem = {[*roles.problem[:-1], *doubted, question]} }}."
        )
    unit = cell_at(cells, roles.unit) if roles.unit else None
    if dialogue.last.text and isinstance(unit, str) and _UNIT.fullmatch(unit := unit.strip()):
        last = dialogue.last._replace(text=f"{dialogue.last.text}\n\nUnit: {unit}")
        return dialogue._replace(last=last)
    return dialogue


def _may_be_needed(name: str, cell: str, text: str) -> bool:
    told = cell.strip()
    return told not in text and bool(_SENTENCE.search(told[-_LAST_WORDS:]) or _CODE.fullmatch(name))


def _are_paired(questions: object, answers: object) -> bool:
    if not (isinstance(answers, list) and isinstance(questions, list)):
        return False
    return len(questions) == len(answers) > 1 and isinstance(questions[0], str)


def _as_given(cell: object) -> list[str]:
    """For a user's grader, which may want a worked solution or a rubric whole."""
    items = cell if isinstance(cell, list) and all(type(c) is str for c in cell) else [cell]
    golds = (
        json.dumps(json.loads(as_json(item)), ensure_ascii=False)
        if isinstance(item, dict | list)
        else as_text(item)
        for item in items
    )
    return list(filter(None, golds))


def _bare_letters(gold: str, *, is_choice: bool) -> str:
    if is_choice and len(several := letters_of(gold)) > 1:
        return "".join(sorted(several))
    letter = LETTER.fullmatch(gold) if is_choice else re.fullmatch(r"\(([A-J])\)", gold)
    return letter[1].upper() if letter else gold
