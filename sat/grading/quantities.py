"""Amounts with units. Pint converts the units that it knows; any other must be the same word."""

import math
import re
from functools import cache, lru_cache
from typing import Any, NamedTuple

from sat.grading.cues import RESERVATION
from sat.grading.notation import number, tidy
from sat.grading.prose import UNIT, is_qualified, with_digits
from sat.grading.values import scaled

_CURRENCIES = {"$": "dollars", "€": "euros", "£": "pounds", "¥": "yen", "₹": "rupees"}
_DEFINITIONS = ("dollar = [dollars] = USD", "cent = dollar / 100", "euro = [euros] = EUR")
_SIGN = r"(\\\$|[€£¥₹]|\$(?=[^$]*$)(?<!\d\$))"
_DEGREE = r" ?(?:\^ ?(?:\{ ?\\circ ?\}|\\circ)|°|\\degree| degrees?\b)"
_PRICE = re.compile(rf"{_SIGN} ?(-?[\d,.]*\d(?: (?:thousand|[mb]illion))?)|(?<=\d) ?([€£¥₹])")
_TEMPERATURE = re.compile(
    rf"(?:{_DEGREE}|(?= [CF][a-z]{{6}}))(?:\\text|\\mathrm|\\,|[ {{$])*"
    r"(?:([CF])\b|(?i:(c)elsius|(c)entigrade|(f)ahrenheit))(?:(?<=[{ ].)\})?"
)
_SPELLINGS = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        (r"\\Omega\b|Ω", "ohm"),
        (r"\\mu ?|μ", "µ"),
        (r"(?<=[a-zA-Z]) ?\\cdot ?(?=[a-zA-Z])", " "),
        (r"(?<=[a-zA-Z]) ?/ ?| (?:an?|each) (?=second|minute|hour|day|week|month|year)", " per "),
        (r"(?<=[a-zA-Z]) \^", "^"),
        (r"(?<=\bsq)\.", ""),
        (r'(?<=\d)["”″]$', " inches"),
        (r"\b(USD|EUR|GBP|CHF|JPY|INR|CNY|CAD|AUD) ?(\d[\d.]*)", r"\2 \1"),
        (r"\b(?:kgs|kilos)\b", "kg"),
        (r"(?<=\d),(?=\d\d? [^\W\d])", "."),
    ]
]
_WORD = r"[^\W\d_]++(?:\^\{-?\d\})?"
_VALUE = (
    r"-?(?:(?:\d+ ?)?\\frac\{\d+\}\{\d+\}|(?:\d+ )?\d+/\d+"
    r"|\d*\.?\d+(?:e-?\d+| ?\\(?:times|cdot) ?10\^\{-?\d+\})?)"
)
_AMOUNT = re.compile(rf"(?<![\w.])({_VALUE})(?:( ?)\(?({_WORD}(?: {_WORD}){{0,4}})\)?)?")
_ENDS_IN_UNIT = re.compile(
    r"(.*(?:[\d})]|\\pi)) ((?:[a-zA-Z]{2}|[mgs]\b)[a-zA-Z ]{0,30}(?:\^\{\d\})?)"
)
_BEYOND_THE_UNIT = re.compile(
    r"(?:^in | in(?= \w)|(?:^| )(?:an?|at|as|and|are|is|of|on|or|to|for|from|each|total)\b).*"
)
_NOT_A_NOUN = re.compile(r"sin|cos|tan|log|exp|mod|abc|xyz|hundred|dozen|north|south|east|west")
_ARITHMETIC = re.compile(r"[\d%+*/^<>\\]|-\s*$")


class Magnitude(NamedTuple):
    value: float
    unit: str


def is_quantity(text: str) -> bool:
    """Whether the text is amounts and their units, such as "5 ft 3 in", and nothing more."""
    text = _plain(text)
    found = list(_AMOUNT.finditer(text))
    if not found or _AMOUNT.sub("", text).strip(" ,"):
        return False
    if len(found) > 1:
        return _total(_amounts(text)) is not None
    _, space, unit = found[0].groups()
    if not unit or (not space and not re.match(rf"(?:{UNIT}|[mgshLVWJ])\b", unit)):
        return False  # 2xy is algebra
    if re.fullmatch(r"\d\d\d0s", text):
        return False  # a decade
    if len(unit) == 1:
        return unit in "mgshlLJNVWAKCFT"
    is_noun = len(unit) > 2 and unit.isascii() and unit.isalpha() and unit.islower()
    return not _NOT_A_NOUN.fullmatch(unit) and (is_noun or _unit(unit) is not None)


def same_quantity(gold: str, answer: str, question: str) -> bool:
    """A bare number is taken to be in the gold's unit."""
    text = _plain(with_digits(answer)).rpartition("=")[2].rpartition(r"\approx")[2]
    wanted, given = _amounts(_plain(gold)), _amounts(text)
    if not given or RESERVATION.search(text) or _ARITHMETIC.search(_AMOUNT.sub("", text)):
        return False
    if is_qualified(text, question):
        return False
    if len(wanted) == len(given) == 1:
        (value, unit), (other_value, words) = wanted[0], given[0]
        unstated = not words or (words == "degrees" and unit in ("degC", "degF"))
        unstated = unstated and not re.search(r"\d[mgsh]$", gold)  # 5m may be 5 times m
        if unstated or words == unit or (len(unit) > 2 and _is_same_noun(unit, words)):
            return value == other_value
    one, other = _total(wanted), _total(given)
    if one is None or other is None or one.to_base_units().u != other.to_base_units().u:
        return False
    if one.units != other.units and len(given) == 1 and given[0] in _amounts(_plain(question)):
        return False  # Asked to convert 5 km, it only said "5 km" again.
    return math.isclose(one.to_base_units().m, other.to_base_units().m, rel_tol=1e-13)


def split_unit(text: str) -> tuple[str, Any]:
    """An expression such as 5√2, and the unit after it if Pint knows one."""
    found = _ENDS_IN_UNIT.fullmatch(_plain(text))
    unit = _unit(found[2]) if found else None
    return (found[1], unit) if found and unit is not None else (tidy(text), None)


def unit_of(text: str, value: str) -> str:
    """The words for the unit that the text gives this value, if Pint knows it."""
    text, amount = _plain(with_digits(text.strip())), number(value)
    if amount is None:
        return _known_unit(found[2]) if (found := _ENDS_IN_UNIT.fullmatch(text)) else ""
    units = [
        words for size, words in _amounts(text) if abs(amount) < 10**100 and size == float(amount)
    ]
    return _known_unit(units[-1]) if units else ""


def same_unit(one: str, other: str) -> bool:
    return bool(_unit(one) == _unit(other))


def _known_unit(words: str) -> str:
    """The "km" of "km away"."""
    while words and _unit(words) is None:
        words = "" if " per " in words else words.rpartition(" ")[0]
    return words


def _plain(text: str) -> str:
    """Tidy, with the signs of money and degrees turned into words after the number."""
    if text.replace("\\$", "").count("$") % 2 == 0:
        text = re.sub(r"(?<!\\)\$", "", text)
    text = _PRICE.sub(lambda m: f"{m[2] or ''} {_CURRENCIES[(m[1] or m[3])[-1]]}", text)
    text = _TEMPERATURE.sub(lambda m: f" deg{m[m.lastindex or 0].upper()}", text)
    text = scaled(tidy(re.sub(_DEGREE, " degrees", text)), "")
    for pattern, replacement in _SPELLINGS:
        text = pattern.sub(replacement, text)
    return text


def _amounts(text: str) -> list[Magnitude]:
    return [
        Magnitude(float(value), _BEYOND_THE_UNIT.sub("", words))
        for digits, _, words in _AMOUNT.findall(text)
        if (value := number(digits)) is not None and abs(value) < 10**100
    ]


def _is_same_noun(unit: str, words: str) -> bool:
    """Red apples are apples, but apple pies are not, and square feet are not feet."""
    noun, *nouns = (
        re.sub("e?s?$", "", word, count=1) for word in f"{unit} {words}".lower().split()
    )
    is_head = unit in words.lower().split() or [noun] == nouns[-1:]
    return is_head and not {"per", "dozen"} & {*nouns} and _unit(unit) is None


def _total(amounts: list[Magnitude]) -> Any:
    """One Pint quantity, or None unless the units are known and each is smaller than the last."""
    parts = []
    for value, words in amounts:
        if not (unit := _known_unit(words)):
            return None
        parts.append(_registry().Quantity(value, _unit(unit)))
    try:
        sizes = [part.units.from_(1 * parts[0].units).m for part in parts[1:]]
        if all(a < b for a, b in zip([1, *sizes], sizes, strict=False)):
            return sum(parts[1:], parts[0]).to_base_units().to(parts[0].units)
    except (TypeError, ValueError, ArithmeticError, IndexError):  # They measure different things.
        pass
    return None


@lru_cache(maxsize=4096)
def _unit(words: str) -> Any:
    for spelling in (words, words.lower()):
        try:
            return _registry().parse_units(spelling.replace("{", "(").replace("}", ")"))
        except Exception:  # Pint's parser has no one kind of error for what is not a unit.
            continue
    return None


@cache
def _registry() -> Any:
    import pint  # Half a second, so only a gold with a unit pays for it.

    registry: Any = pint.UnitRegistry(on_redefinition="ignore")
    for definition in _DEFINITIONS:
        registry.define(definition)
    return registry
