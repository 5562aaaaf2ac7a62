"""What kind of thing a gold is, which decides how answers are compared with it."""

import re
from functools import lru_cache
from typing import Literal

from sat.grading.dates import is_moment
from sat.grading.literals import is_literal
from sat.grading.notation import number, tidy
from sat.grading.quantities import is_quantity, split_unit
from sat.grading.rules.truth import TRUTH
from sat.grading.values import scaled

GoldKind = Literal[
    "mathematics", "quantity", "date or time", "yes or no", "letters", "literal", "text"
]

_LONGEST_VALUE = 500
_LETTERS = re.compile(r"\(?[A-J]\)?(?:(?:[,;&/] ?|,? and | )?\(?[A-J]\)?){0,9}")
_COMMAND = re.compile(r"\\(?:begin|end)\{\w+\}|\\[a-zA-Z]+|\b(?:or|and)\b")
_NOT_MATHEMATICS = re.compile(
    r"""[^-+*/^_=<>!|.,;:()\[\]{}\\&%'\ \da-zA-Zα-ω] | [a-zA-Z]{4} | \b[A-Z][a-z]{2}   # words
    | [a-zA-Z]{2}\ [a-zA-Z\d] | \d\ [A-Z][A-Za-z] | \d0s$          # 500 BC, 1990s
    | [a-zA-Z]\d | [A-Z][a-z]?_\{?\d+\}?[A-Z] | [A-Z][A-Za-z]_     # H2O
    | [A-Z]-\d | [a-zA-Z]{3}- | ^\d+[A-Z]$                         # B-52, seat 12A
    | ^[-+(]?[\d\ ()]*\d\)?\ ?-\ ?[\d(][-\d\ ()]*$                 # a score, a telephone number
    | (?:^|[,;]\ ?)\d+-\d+(?:$|[,;]) | ^[^a-zA-Z(]*=[^a-zA-Z(]*$   # scores, a sum to be quoted
    | \d\.\d+\.\d | \d:\d | \d\ \d+(?![\d/]) | \d/\d+/\d           # a version, a ratio, a sequence
    | [-+*/=<>]$ | '.*'
    """,
    re.X,
)
_SIGN_OF_MATHEMATICS = re.compile(r"\d|\\[a-zA-Z]|[\w)] ?[+^=<>] ?[\w({-]|\b[a-zA-Z] - [a-zA-Z]\b")
_DIMENSIONS = re.compile(r"\d+(?: ?[x×] ?\d+)+")


@lru_cache(maxsize=4096)
def kind_of(gold: str) -> GoldKind:
    """Whatever is not surely of another kind is text, which only the same text matches."""
    if gold.isascii() and gold.isdigit():
        return "mathematics"
    if is_literal(gold):
        return "literal"
    if len(gold) > _LONGEST_VALUE:
        return "text"
    text = tidy(gold)
    if TRUTH.fullmatch(text):
        return "yes or no"
    if _LETTERS.fullmatch(text):
        return "letters"
    if is_moment(gold):
        return "date or time"
    if is_quantity(gold):
        return "quantity"
    text = scaled(split_unit(gold)[0], "")
    if number(text.removesuffix("%")) is not None:
        return "mathematics"
    doubtful = _NOT_MATHEMATICS.search(_COMMAND.sub("()", text)) or _DIMENSIONS.fullmatch(gold)
    return "mathematics" if _SIGN_OF_MATHEMATICS.search(text) and not doubtful else "text"


def letters_of(text: str) -> list[str]:
    """The options that "A and (C)" names, or none if the text is anything else."""
    text = re.sub(r"(?i)^(?:options?|choices?|both) ", "", tidy(text)).strip("[]")
    return re.findall("[A-J]", text) if _LETTERS.fullmatch(text) else []
