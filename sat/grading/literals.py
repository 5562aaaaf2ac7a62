"""JSON and Python literals, which are compared as values. None is ever run as code."""

import ast
import json
import warnings

Parsed = tuple[object]
"""A value in a tuple of one, since the value itself may be None."""


def parse_literal(text: str) -> Parsed | None:
    with warnings.catch_warnings(action="ignore"):  # about unknown escapes, as in '\d'
        for parse in (json.loads, ast.literal_eval):
            try:
                return (parse(text),)
            except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError, OverflowError):
                continue
    return None
