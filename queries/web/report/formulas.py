"""Telling TeX from prices and shell variables, and typesetting it as MathML."""

import re
from collections.abc import Iterator
from functools import lru_cache
from html import escape
from typing import NamedTuple

from math_core import LatexError, LatexToMathML

LONGEST = 4000
MOST_GROUPS = 500  # the converter recurses once for each, on a stack that it does not check

_BRACED = r"\{(?:[^{}]|\{(?:[^{}]|\{(?:[^{}]|\{[^{}]*\})*\})*\})*\}"
# No body may hold its own opener, so a text full of unclosed ones is still read in linear time.
SPANS = re.compile(
    rf"""(?=[`\\$]) (?: ```.*?``` | `[^`\n]+` | \\[\\$]
    | \$\$ (?P<dollars> (?:\\.|[^$\\])+ ) \$\$
    | \\\[ (?P<brackets> (?:\\[^][]|[^\\])+ ) \\\]
    | \\\( (?P<parentheses> (?:\\[^()]|[^\\])+ ) \\\)
    | (?P<environment> \\begin\{{(?P<name>(?:align|equation|gather|multline)\*?)\}}
        (?:(?!\\begin\{{(?P=name)).)+? \\end\{{(?P=name)\}} )
    | (?P<boxed> \\boxed{_BRACED} )
    | (?<![0-9A-Za-z]) \$ (?P<dollar> (?:\\.|(?!\n\n)[^$\\])+ ) \$ (?![0-9A-Z_{{]) )""",
    re.DOTALL | re.VERBOSE,
)
BLOCKS = ("dollars", "brackets", "environment")
# Macros can nest past any limit, and a colour can hide a term.
REFUSED = re.compile(r"\\([gex]?def|let|(re)?newcommand|providecommand|(text)?color)(?![a-zA-Z])")
DOUBLED = re.compile(
    r"(?<!\\)\\\\([a-zA-Z]{2}|[,;!%{}])"
)  # TeX that was escaped once more, for JSON
NUMBERED = re.compile(r"(\\(?:begin|end)\{(?:align|equation|gather|multline))\}")
# Browsers draw these marks over one digit, or not at all, which turns 0.(142857) into 0.142857.
RULED = re.compile(r'<mo stretchy="true">[\u0332\u0305\u203e]</mo>')

_converter = LatexToMathML(fancy_error=False, allow_unreliable_rendering=True)


class Formula(NamedTuple):
    source: str
    tex: str
    block: bool = False

    def html(self) -> str:
        """Typeset, with its source beside it; or its source alone, where it cannot be read."""
        source = f"<code>{escape(self.source, quote=False)}</code>"
        math = _mathml(self.tex, self.block)
        kind = "formula" if math else "unread"
        return f'<span class="{kind}{" block" if self.block else ""}">{math}{source}</span>'


def formulas_in(text: str) -> Iterator[tuple[int, Formula]]:
    """Each formula outside code, with where it starts."""
    position = 0
    while found := SPANS.search(text, position):
        position, kind = found.end(), found.lastgroup
        if kind == "dollar" and _is_plain(found[kind]):
            position = found.start() + 1  # the second sign may yet open a formula
        elif kind:
            yield found.start(), Formula(found[0], found[kind], kind in BLOCKS)


@lru_cache(maxsize=4096)
def _mathml(tex: str, block: bool) -> str:
    if len(tex) > LONGEST or tex.count("{") + tex.count("\\") > MOST_GROUPS:
        return ""
    if REFUSED.search(tex) or DOUBLED.search(tex):
        return ""
    tex = re.sub(r"(?<!\\)%", r"\\%", tex)  # a model means a percentage, not a comment
    if r"\tag" not in tex:
        tex = NUMBERED.sub(r"\1*}", tex)  # or every equation would be called (1)
    if re.search(r"\\\\|\\newline", re.sub(r"(?s)\\begin\{.*\\end\{|\\substack.*", "", tex)):
        tex = rf"\begin{{gathered}}{tex}\end{{gathered}}"  # or its lines would run together
    try:
        math = _converter.convert_with_local_state(tex, displaystyle=block)
    except LatexError:
        return ""
    return RULED.sub('<mspace class="rule"/>', math)


def _is_plain(between: str) -> bool:
    """Whether two dollar signs around this belong to prices or variables, not to a formula."""
    body = between.strip()
    outside_commands = re.sub(r"\\[a-zA-Z]+(\{[^{}]*\})*", "", body)
    has_words = re.search(r"\b[a-zA-Z]{2,} +[a-zA-Z]{2,}\b|\b[a-z]{4,}\b", outside_commands)
    has_tex = re.search(r"\\[a-zA-Z]|[_^]", body)
    lopsided = between[-1].isspace() and not between[0].isspace()
    unfinished = body[-1:] in "+-–*×/=(,.:;"
    if re.match(r"\.?\d", body):
        return bool(has_words or ((lopsided or unfinished) and not has_tex))
    if re.fullmatch(r"\w+[/:.-]", between):  # as in $dir/$name
        return True
    is_equation = body == between and "=" in body and not unfinished
    return not body or bool((has_words or lopsided) and not has_tex and not is_equation)
