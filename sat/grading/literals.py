"""JSON and Python literals, which are compared as values. None is ever run as code."""

import ast
import json
import re
import warnings

Parsed = tuple[object]
"""A value in a tuple of one, since the value itself may be None."""

_DELIMITED = re.compile(r"""[bru]?(['"]).*\1|[\[({].*[\])}]|set\(\)""", re.S)
# These are pairs, intervals, sets and matrices, for which mathematics has more spellings.
_NUMBERS = re.compile(r"(?=\{|.*\d[\])]*, *[-(\[]*\d)[-+\d.,e\s()\[\]{}]{3,}|\([-+\d. ]+\)", re.S)
_MARKUP = re.compile(
    r"""(?: `{1,3}+(.+?)`{1,3} | \*\*(.+)\*\* | \$(.+)\$ | \\(?:boxed|text|texttt)\{(.+)\} )\.?
    | (.+)\.""",
    re.S | re.X,
)


def parse_literal(text: str) -> Parsed | None:
    with warnings.catch_warnings(action="ignore"):  # about unknown escapes, as in '\d'
        for parse in (json.loads, ast.literal_eval):
            try:
                return (parse(text),)
            except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError, OverflowError):
                continue
    return None


def is_literal(text: str) -> bool:
    """Whether the text is a quoted string or a collection, other than one of several numbers."""
    if not _DELIMITED.fullmatch(text) or _NUMBERS.fullmatch(text):
        return False
    parsed = parse_literal(text)
    # Python takes "Help", "Yesterday" for a tuple.
    return parsed is not None and (text[0] == "(" or not isinstance(parsed[0], tuple))


def literal_in(text: str) -> str | None:
    """The literal that the text is, character for character, without any markup around it."""
    while not is_literal(text := text.strip()):
        if not (marked := _MARKUP.fullmatch(text)):
            return None
        text = marked[marked.lastindex or 0]
    return text


def same_value(one: str, other: str) -> bool:
    """Text that is no literal stands for itself, so OAK is 'OAK', but 12 is not '12'."""
    [a], [b] = (parse_literal(text) or (text,) for text in (one, other))
    return a == b and _same_booleans(a, b)


def _same_booleans(a: object, b: object) -> bool:
    """Python takes True for 1."""
    if isinstance(a, dict) and isinstance(b, dict):
        return all(_same_booleans(value, b[key]) for key, value in a.items())
    if isinstance(a, list | tuple) and isinstance(b, list | tuple):
        return all(map(_same_booleans, a, b))
    return isinstance(a, bool) == isinstance(b, bool)
