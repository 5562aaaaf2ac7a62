"""The golds that a cell gives, where a problem has no options."""

import re
from typing import Literal

from sat.grading.boxes import last_box
from sat.grading.kinds import kind_of, letters_of
from sat.grading.literals import is_literal
from sat.problems.cells import BadRow, as_text, unpacked
from sat.problems.spec import Benchmark

_SWALLOWED_BACKSLASH = re.compile(r"\x0crac|\x08(?:oxed|inom|egin)|\t(?:imes|ext|heta|frac)")
_FORMULA_ERROR = re.compile(r"#(?:DIV/0!|N/A|NAME\?|NULL!|NUM!|REF!|VALUE!|SPILL!)")
_DECIMAL_COMMA = re.compile(r"-?[\d.]+,\d+(?: ?[%€]| [^\W\d]\S*)?")
_THOUSANDS_COMMA = re.compile(r"-?[1-9]\d{0,2},\d{3}(?!\d)")
_THOUSANDS_POINT = re.compile(r"-?[1-9]\d{0,2}(?:\.\d{3})+")
_CONTINENTAL = re.compile(r"(?<![\d.,])([1-9]\d{0,2}(?:\.\d{3})+|\d+)(?:,(\d+))?(?![\d.,]?\d)")
_POINTED = re.compile(r"-?\d+\.\d+")
_PAIR_OR_DECIMAL = re.compile(r"\\?[][({] ?-?[\d.]+,[\d.]+ ?\\?[][)}]")
_BARRED = re.compile(r"[\w .,'-]{2,}(?:\|[\w .,'-]{2,})+")  # not |x|, P(A|B) or 2|n
_SEVERAL = "two|three|four|five|six|seven|eight|nine|ten"
_ASKS_FOR_SEVERAL = re.compile(
    rf"""\b(?:name|list|give|find|select|choose|identify|state|enter|which|(?:what|who)\ [aw]e?re)
    \ (?:the\ )?(?:all|both|every|{_SEVERAL})\b(?!-) | (?:^|[.?]\ )list\b | all\ that\ apply
    | \bseparated\ by | comma-separated | \b(?:roots|solutions)\b
    | \b(?:what|which)\ (?!does|happens|causes|makes)[a-z]{{2,}}[^s\W]s
      \ (?!an?\ |the\ |is\ |was\ )""",
    re.I | re.X,
)
_DECIDE = 'Set answer_list = "any" if each is right alone, or "all" if a reply must give them all.'


def read_golds(cell: object, text: str, benchmark: Benchmark) -> list[str]:
    """Answers that are each right. A list that must be given whole becomes one, in braces."""
    meaning = benchmark.answer_list
    listed = cell if isinstance(cell, list) else [cell]
    items = list(map(_without_place, listed))
    finals = list(map(_final, items))
    if benchmark.decimal == ",":  # a cell that is a number has no marks to misread
        pairs = zip(items, finals, strict=True)
        finals = [
            _with_points(gold) if type(item) is str and not is_literal(gold) else gold
            for item, gold in pairs
        ]
    golds = list(dict.fromkeys(filter(None, finals)))
    if len(golds) < 2 or meaning == "any":
        return golds
    joined = ", ".join(golds)
    if meaning == "all":
        return [", ".join(sorted(golds)) if letters_of(joined) else f"{{{joined}}}"]
    are_texts = any(type(item) is str for item in items)
    asked = _ASKS_FOR_SEVERAL.search(text.rpartition("\n\n")[2])
    if not are_texts or _are_options(golds) or (asked and not _are_one_phrase(golds)):
        raise BadRow(
            f"the answer [{joined[:60]}] may be one list, or a choice of answers. {_DECIDE} "
            'Write a list whose order counts as one text, "[1, 2]".'
        )
    return golds


def refuse_unless_final(cell: object, column: str) -> None:
    """For a column such as `solution` or `label`, which need not hold an answer."""
    gold = as_text(cell[0] if isinstance(cell, list) and cell else cell)
    is_working = kind_of(gold) == "text" and column.strip().lower() != "label"
    if gold and gold == _final(gold) and (is_working or gold in ("0", "1")):
        raise BadRow(
            f"no column is plainly the answer, and {gold[:60]!r} may be a worked solution or a "
            f'class number. If it is the answer, set columns = {{ answer = "{column}" }}. If it '
            'numbers a class, name those in order, as in classes = ["negative", "positive"].'
        )


def typed_list(cell: object, benchmark: Benchmark) -> object:
    """The list that a cell spells out, with brackets or bars, where cells can only be text."""
    if not isinstance(cell, str):
        return cell
    if barred := _BARRED.fullmatch(cell):
        items: object = cell.split("|")
    elif cell.startswith("["):
        items = unpacked(cell)
    else:
        return cell
    if benchmark.answer_list:
        return items
    if not benchmark.grader and (barred or cell[1:2] in ("'", '"')) and isinstance(items, list):
        raise BadRow(
            f"the answer {cell[:60]} may be one list, or a choice of answers. {_DECIDE} "
            'To keep it as it is written, set grader = "auto".'
        )
    return cell


def refuse_ambiguous_number(gold: str, text: str, separator: str) -> None:
    """A spreadsheet may write 3.5 as 3,5, and a data frame writes an empty cell as NaN."""
    if gold in ("NaN", "nan"):
        raise BadRow(
            f'the answer {gold} may stand for an empty cell. Fill it in, or set grader = "auto".'
        )
    if _may_be_continental(gold, text, separator):
        raise BadRow(
            f'the answer {gold!r} depends on which mark is the decimal one. Set decimal = "," '
            'if 3,5 is three and a half, or decimal = "." if commas mark thousands and lists.'
        )


def _may_be_continental(gold: str, text: str, separator: str) -> bool:
    if separator == ";":  # which spreadsheets use where the comma is the decimal mark
        return bool(_DECIMAL_COMMA.fullmatch(gold) or _THOUSANDS_POINT.fullmatch(gold))
    return bool(_DECIMAL_COMMA.fullmatch(gold)) and not (
        _THOUSANDS_COMMA.match(gold) or _ASKS_FOR_SEVERAL.search(text)
    )


def point_in(cell: object) -> Literal["thousands", "decimal"] | None:
    """What the point means in a number written as text, in a file with decimal commas."""
    if type(cell) is not str or not _POINTED.fullmatch(number := cell.strip()):
        return None
    return "thousands" if _THOUSANDS_POINT.fullmatch(number) else "decimal"


def _with_points(gold: str) -> str:
    def with_point(number: re.Match[str]) -> str:
        return ".".join(filter(None, [number[1].replace(".", ""), number[2]]))

    if _PAIR_OR_DECIMAL.fullmatch(gold):
        raise BadRow(
            f"the answer {gold} may be two numbers, or one with a decimal comma. "
            "Put a space after the comma if it is two, or drop the brackets if it is one."
        )
    return _CONTINENTAL.sub(with_point, gold)


def _without_place(item: object) -> object:
    """SQuAD gives each answer with its place in the passage."""
    return item.get("text") if isinstance(item, dict) and "answer_start" in item else item


def _are_options(golds: list[str]) -> bool:
    return all(len(gold) == 1 and gold.isupper() for gold in golds)


def _are_one_phrase(golds: list[str]) -> bool:
    """Whether they all contain the shortest, as "Rome" and "in Rome" do."""
    shortest = min(golds, key=len).casefold()
    return all(shortest in gold.casefold() for gold in golds)


def _final(cell: object) -> str:
    """The answer that a worked solution ends in."""
    if isinstance(cell, str) and is_literal(cell.strip()):
        return cell.strip()
    if isinstance(cell, str) and _SWALLOWED_BACKSLASH.search(cell):
        raise BadRow(
            f"JSON read a LaTeX command in the answer {cell[:60]!r} as a control character. "
            "Write each backslash twice."
        )
    gold = as_text(cell)
    if _FORMULA_ERROR.fullmatch(gold):
        raise BadRow(f"the answer {gold} is a spreadsheet's error. Correct its formula.")
    if "####" in gold:  # GSM8K
        return re.sub(r"(?<=\d),(?=\d{3}\b)", "", gold.rpartition("####")[2].strip())
    if "\\" in gold and (boxed := last_box(gold)):
        return boxed.strip()
    return gold
