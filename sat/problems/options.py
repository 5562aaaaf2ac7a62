"""A row's options, in any of the layouts that files give them."""

import re
from typing import Any, Literal, NamedTuple

from sat.problems.cells import BadRow, Cells, as_text, cell_at, unpacked
from sat.problems.columns import ColumnRoles
from sat.problems.problem import LETTERS, squeezed

Notation = Literal["label", "text", "from 0", "from 1"]
"""The ways in which a file may name the right option."""
Positions = dict[Notation, int]

LETTER = re.compile(r"\(?([A-Za-z])[).]?")
_FLAGS = {"1": True, "1.0": True, "true": True, "0": False, "0.0": False, "false": False}
_MARKS = ("labels", "correct", "is_correct")
_SCORED = ("target_scores", "mc1_targets")  # objects whose keys are the options
_INTEGER = re.compile(r"(\d{1,3})(?:\.0)?")
_LABELLED = re.compile(r"(?:\(([A-Za-z])\)|([A-Z])\s?[).:．、]|([a-z])\))\s*(?=\S)")


class Options(NamedTuple):
    texts: list[str]
    labels: list[str]
    """The labels that the file gives the options, if any."""
    marked: tuple[int, ...] = ()
    """Those that the file marks as right, with a 1 or a `true` beside each."""

    def positions(self, answer: str) -> Positions:
        """The option that the answer would name under each notation that can read it."""
        texts, labels = self.texts, self.labels or list(LETTERS[: len(self.texts)])
        found: Positions = {}
        letter = LETTER.fullmatch(answer)
        if answer in labels:
            found["label"] = labels.index(answer)
        elif letter and answer not in texts and letter[1].upper() in LETTERS[: len(texts)]:
            found["label"] = LETTERS.index(letter[1].upper())
        elif integer := _INTEGER.fullmatch(answer):
            indexes: Positions = {"from 0": int(integer[1]), "from 1": int(integer[1]) - 1}
            found |= {notation: at for notation, at in indexes.items() if 0 <= at < len(texts)}
        if answer in texts:
            found["text"] = texts.index(answer)
        elif "label" not in found:
            for at, (name, text) in enumerate(zip(LETTERS, texts, strict=False)):
                spellings = (text, *(f"{n} {text}" for n in (f"({name})", f"{name})", f"{name}.")))
                if squeezed(answer) in map(squeezed, spellings):
                    found.setdefault("text", at)
        return found


def read_options(roles: ColumnRoles, cells: Cells) -> Options:
    if roles.distractors:
        return _with_distractors(roles, cells)
    if isinstance(columns := roles.options, str):
        labels, listed, marks = _labelled(
            unpacked(cell_at(cells, columns)), scored=columns in _SCORED
        )
    else:
        labels, listed, marks = [], [cell_at(cells, name) for name in columns], None
    marks = cell_at(cells, roles.marks) if roles.marks else marks
    texts = list(map(as_text, listed))
    while texts and not texts[-1]:
        texts.pop()
    if "" in texts and isinstance(columns, tuple):
        raise BadRow(f"option {texts.index('') + 1} is empty. Fill it in, or move the rest up.")
    _check_count(texts)
    prefixes = [found for text in texts if (found := _LABELLED.match(text))]
    if "".join(m[m.lastindex or 0] for m in prefixes).upper() == LETTERS[: len(texts)]:
        texts = [prefix.string[prefix.end() :] for prefix in prefixes]  # or "(A) A) Argon"
    marked = _marked(marks) if isinstance(marks, list) and len(marks) == len(texts) else ()
    return Options(texts, list(map(as_text, labels))[: len(texts)], marked)


def _with_distractors(roles: ColumnRoles, cells: Cells) -> Options:
    """The right option, then the wrong ones, which have columns of their own."""
    right, *wrong = (cell_at(cells, name) for name in (roles.answer or "", *roles.distractors))
    rights, wrongs = (
        [text for c in own for o in (c if isinstance(c, list) else [c]) if (text := as_text(o))]
        for own in ([right], wrong)
    )
    _check_count(rights + wrongs)
    return Options(rights + wrongs, [], tuple(range(len(rights))))


def _check_count(texts: list[str]) -> None:
    if len(texts) == 1 or len(texts) > len(LETTERS):
        raise BadRow(f"a problem takes 2 to 26 options, and this has {len(texts)}. Correct it.")


def is_marked_list(cell: object) -> bool:
    """Whether it lists texts, each with whether it is right."""
    first = cell[0] if isinstance(cell, list) and len(cell) > 1 else None
    return isinstance(first, dict) and "text" in first and not first.keys().isdisjoint(_MARKS)


def _marked(marks: list[Any]) -> tuple[int, ...]:
    flags = [_FLAGS.get(str(mark).lower()) for mark in marks]
    return () if None in flags else tuple(at for at, flag in enumerate(flags) if flag)


def _labelled(cell: Any, *, scored: bool) -> tuple[list[Any], list[Any], object]:
    """The labels, if any, the texts, and whatever may mark the right one."""
    if cell is None or (isinstance(cell, str) and not cell.strip()):
        return [], [], None
    if isinstance(cell, str) and (first := _LABELLED.match(cell.strip())):
        cell = _split_at_labels(first) or cell
    if isinstance(cell, list) and cell and all(isinstance(o, dict) and "text" in o for o in cell):
        cell = {key: [option.get(key) for option in cell] for key in cell[0]}
    if isinstance(cell, list | tuple):
        return [], list(cell), None
    if isinstance(cell, dict):
        if isinstance(texts := cell.get("text", cell.get("choices")), list):
            labels, marks = cell.get("label"), next(filter(None, map(cell.get, _MARKS)), None)
            return labels if isinstance(labels, list) else [], texts, marks
        if all(len(str(label)) == 1 for label in cell) and not scored:
            return sorted(cell), [cell[label] for label in sorted(cell)], None
        if scored or _marked([*cell.values()]):
            return [], [*cell], [*cell.values()]
    raise BadRow(
        f'the options {str(cell)[:60]!r} are not a list. Write ["first", "second"], '
        'or give each a column and name those with columns = { options = ["…", "…"] }.'
    )


def _split_at_labels(first: re.Match[str]) -> list[str]:
    """Cuts "A. red B. blue" at each next letter that is written as the first one is."""
    letter, label = first[first.lastindex or 0], first[0].strip()
    texts = [first.string[first.end() :]]
    for following in LETTERS[1:] if letter in "Aa" else "":
        next_label = re.escape(
            label.replace(letter, following if letter == "A" else following.lower())
        )
        # A label that starts a line is surer than one inside a line.
        before = "\n\\s*" if re.search(rf"\n\s*{next_label}", texts[-1]) else r"\s"
        if len(pieces := re.split(before + next_label, texts[-1], maxsplit=1)) == 1:
            break
        texts[-1:] = pieces
    return [text.strip().rstrip(" \\&,;") for text in texts] if len(texts) > 1 else []
