"""Gives each value one spelling, however it was typeset, and reads plain numbers exactly."""

import re
from fractions import Fraction
from functools import lru_cache
from itertools import accumulate

_SYMBOLS = str.maketrans(
    {
        **dict.fromkeys("−–‐‑", "-"),
        **dict.fromkeys("\u00a0\u2009\u202f\n\t~", " "),
        **dict.fromkeys("$€£¥₹`", ""),
        **{chr(wide): chr(wide - 0xFEE0) for wide in range(0xFF01, 0xFF5F)},  # Full-width ASCII.
        **dict.fromkeys("✅✔✓🎉\ufe0f。", ""),
        "∅": r"\emptyset",
        "×": r"\times ",
        "·": r"\cdot ",
        "⋅": r"\cdot ",
        "÷": "/",
        "⁄": "/",
        "π": r"\pi ",
        "∞": r"\infty ",
        "√": r"\sqrt ",
        "±": r"\pm ",
        "≠": r"\ne ",
        "≤": r"\le ",
        "≥": r"\ge ",
        "∪": r"\cup ",
        "≈": r"\approx ",
        "½": " 1/2",
        "⅓": " 1/3",
        "⅔": " 2/3",
        "¼": " 1/4",
        "¾": " 3/4",
    }
)
_SUPERSCRIPTS = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻", "0123456789-")
_GROUP = r"((?:[^{}]|\{[^{}]*+\})*+)"
_BRACKETED = r"((?:[^()]|\([^()]*+\))*+)"
_FUNCTION = "ln|log|exp|(?:arc)?(?:sin|cos|tan)"
_ORDINAL = "(?:st|nd|rd|th)"
_OPERATORS = {"times": " * ", "multiplied by": " * ", "divided by": "/", "over": "/"}
_OPERATORS |= {"plus": " + ", "minus": " - ", ":": ":"}
# Applied in order. For speed, a rule is tried only if the text contains its first item.
_REWRITES = [
    (sign, re.compile(pattern), replacement)
    for sign, pattern, replacement in [
        ("**", r"(?<=[\d)])\*\*(?=-?\d)", "^"),
        ("", r"\*\*|__|^[*_# ]+|[*_]+(?=\W*$)", ""),
        ("\\", r"\\(?:noindent|(?:display|text)style)", ""),
        ("\\", r"\\(?:left|right|[bB]igg?[lr]?)(?![a-z])\.?", ""),
        ("\\", r"\\(?:begin|end)\{(?:equation|align|aligned|gather)\*?\}", ""),
        ("&", r"&(?= ?(?:=|\\approx))", ""),
        ("!", r",\\! ?(?=\d{3})", ","),
        ("\\", r"(?<!\\)\\[()\[\]!]", ""),
        ("\\", r"(?<!\\)\\[,;: ]|\\q?quad", " "),
        ("{", r"\\(?:mathrm|mathbf|mathit|boldsymbol|boxed|fbox) ?\{" + _GROUP + r"\}", r"\1"),
        ("{", r"\\(?:text(?:bf|it|rm|tt|normal)?|mbox) ?\{" + _GROUP + r"\}", r" \1 "),
        ("\\", r"\\[dtc](frac|binom)", r"\\\1"),
        ("frac", r"\\frac ?(\d) ?(\d)", r"\\frac{\1}{\2}"),
        ("%", r" ?\\?%", "%"),
        ("cent", r" per ?cent\b", "%"),
        ("\\", r"\^ ?(?:\{ ?\\circ ?\}|\\circ)|\\degree", "°"),
        ("°", r" ?°(?: *[CF]\b)?", ""),
        ("{,}", r"\{,\}", ","),
        ("sqrt", r"(?<![\\A-Za-z])sqrt(?![a-z])", r"\\sqrt"),
        ("pi", r"(?<![\\A-Za-z])pi(?![a-z])", r"\\pi"),
        ("", rf"(?<![\\A-Za-z])({_FUNCTION})(?= ?[(\d_^\\]| [a-z]\b)", r"\\\1"),
        ("sqrt", rf"\\sqrt ?(?:\({_BRACKETED}\)|(?<= )([\d.]*\d)|(\w))", r"\\sqrt{\1\2\3}"),
        ("^", r"\^(?:\(([^()]*+)\)|(-?\d++(?:\.\d+)?))", r"^{\1\2}"),
        ("10^", r"(?<=\d) ?[xX] ?(?=10\^)", r" \\times "),
        (" x ", r"(?<=\d) x (?=\d)", r" \\times "),
        ("10-", r"(?<=\d) ?(?:x|\\times) +10-(\d+)(?![\d.])", r" \\times 10^{-\1}"),
        ("", rf"(\d)(?:{_ORDINAL}\b|\^\{{ ?{_ORDINAL} ?\}}|\^ {_ORDINAL}\b)", r"\1"),
        (">=", ">=", r"\\ge "),
        ("<=", "<=", r"\\le "),
        ("eq", r"\\([gl]e)q(?:slant)?(?![a-z])", r"\\\1 "),
        *((words, rf"(?<=\d) {words} (?=\d)", sign) for words, sign in _OPERATORS.items()),
        (" ", r"\A(?:-|minus|negative) (?=\d)", "-"),
        ("/", r"(?<=\d) and (?=\d+/\d)", " "),
        (".", r"\b([apAP])\.([mM])\b\.?", r"\1\2"),
        ("Rs", r"\bRs\.? ?(?=\d)", ""),
        (" ", r"\A([<>]) ", r"\1"),
        ("nfinity", r"\A(-?)[Ii]nfinity(?=\.?$)", r"\1\\infty"),
        ("varnothing", r"\\varnothing", r"\\emptyset"),
        ("  ", r" {2,}", " "),
    ]
]
_THOUSANDS = re.compile(
    r"(?:[(\[]|\\\{)[-\d,. ]*+(?:[)\]]|\\\})"  # (1,250) is a pair
    r"|(?<![\d.,])([1-9]\d{0,2}(?:(?:,\d{3})++|(?: \d{3})++))(?!,?\d)"
)
_REPEATING = re.compile(r"(?<![\d.])(\d{0,20})\.(\d{0,20})\\(?:overline|bar|dot)\{(\d{1,20})\}")
OTHER_SCRIPTS = "\u0400-\u1fff\u3040-\ud7af"
"""Neither Latin nor Greek, so never a variable. Some of them put no space around a number."""

_DIGITS = r"(?:\d{1,400}(?:\.\d{0,400})?|\.\d{1,400})"
_DECIMAL = re.compile(
    rf"([-+]?{_DIGITS})"
    rf"(?:[eE]([-+]?\d{{1,3}})| ?(?:\\times|\\cdot|\*) ?10\^\{{([-+]?\d{{1,3}})\}})?"
)
_FRACTION = re.compile(
    rf"""([-+]?)\ ?(?:(\d{{1,400}})(?:\ |(?=\\)))?
    (?: (-?{_DIGITS})\ ?/\ ?(-?{_DIGITS}) | \\frac\{{(-?{_DIGITS})\}}\{{(-?{_DIGITS})\}} )""",
    re.X,
)


@lru_cache(maxsize=1024)
def tidy(text: str) -> str:
    """The text without Markdown, currency, degrees, spacing commands or digit grouping."""
    if text.isascii() and text.isdigit():
        return text
    text = text.replace("\\$", "").translate(_SYMBOLS)
    if not text.isascii():
        text = re.sub(r"\d", lambda digit: str(int(digit[0])), text)
        text = re.sub(f"[{OTHER_SCRIPTS}]+", r" \g<0> ", text)
        text = re.sub(
            "[⁰¹²³⁴-⁹⁻]+", lambda power: f"^{{{power[0].translate(_SUPERSCRIPTS)}}}", text
        )
    for sign, pattern, replacement in _REWRITES:
        if sign in text and pattern.search(text):  # `sub` is slow to start where it has groups
            text = pattern.sub(replacement, text)
    text = _REPEATING.sub(_as_fraction, text.strip().rstrip(" .\\"))
    return _THOUSANDS.sub(lambda found: re.sub("[, ]", "", found[1] or "") or found[0], text)


def _as_fraction(decimal: re.Match[str]) -> str:
    whole, fixed, cycle = decimal.groups()
    top = int(whole + fixed + cycle) - int(whole + fixed or 0)
    return rf"\frac{{{top}}}{{{'9' * len(cycle)}{'0' * len(fixed)}}}"


def number(text: str) -> Fraction | None:
    """The exact value of a tidy integer, decimal, fraction or mixed number."""
    if decimal := _DECIMAL.fullmatch(text):
        return Fraction(f"{decimal[1]}e{decimal[2] or decimal[3] or 0}")
    if not (parts := _FRACTION.fullmatch(text)):
        return None
    if not (denominator := Fraction(parts[4] or parts[6])):
        return None
    value = int(parts[2] or 0) + Fraction(parts[3] or parts[5]) / denominator
    return -value if parts[1] == "-" else value


def spell(value: Fraction, *, as_decimal: bool) -> str:
    """`17/5`, or `3.4` if asked and the digits end."""
    places = value.denominator.bit_length()
    scaled = abs(value) * 10**places
    if value.denominator == 1 or not as_decimal or scaled.denominator != 1 or places > 2000:
        return str(value)
    digits = str(scaled).zfill(places + 1)
    return f"{'-' * (value < 0)}{digits[:-places]}.{digits[-places:].rstrip('0')}"


def bracketed(text: str) -> tuple[str, list[str]]:
    """The brackets around the whole of a collection, if it has any, and its items."""
    if outer := re.fullmatch(r"\\?([(\[{])(.*?)\\?([)\]}])", text):
        steps = (1 if mark in "([{" else -1 for mark in re.findall(r"[()\[\]{}]", outer[2]))
        if min(accumulate(steps), default=0) >= 0:
            return outer[1] + outer[3], items(outer[2])
    return "", items(text)


def items(text: str) -> list[str]:
    """The text split at the commas and semicolons that are outside every bracket."""
    parts, depth, start = [], 0, 0
    for mark in re.finditer(r"[,;()\[\]{}]", text):
        depth += (mark[0] in "([{") - (mark[0] in ")]}")
        if mark[0] in ",;" and depth == 0:
            parts.append(text[start : mark.start()])
            start = mark.end()
    return [part.strip() for part in (*parts, text[start:]) if part.strip()]
