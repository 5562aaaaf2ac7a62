"""What a model wrote, as HTML: its Markdown and mathematics set, and all else left as text."""

import re
from functools import lru_cache
from html import escape

import pyromark

from queries.web.report.formulas import SPANS, Formula, formulas_in
from sat.display import printable

# Unicode reserves these for a program's own use. While the Markdown is parsed, they stand in for
# formulas, and for the signs that open HTML, entities, links and images, so none of those is made.
RESERVED = re.compile("[\ufdd0-\ufdef]")
STAND_INS = {"<": "\ufdd0", "&": "\ufdd1", "[": "\ufdd2"}
STAR = "\ufdd3"
FORMULA = re.compile("\ufdd4([0-9]+)\ufdd5")
TIMES = re.compile(r"\*(?<=[\w)\]]\*)\*?(?=[\w(\[])")  # 2*3 and x**2 are not emphasis
ESCAPE = re.compile(r"\\(?=[][(){}\\])")  # what is left of TeX outside a formula
BACKSLASH = "\ufdd6"
CODE = re.compile(r"<code.*?</code>", re.DOTALL)
# Every other line break is the writer's own, and the style sheet keeps it.
LAYOUT = re.compile(r"\n(?=</?(?:p|[ou]l|li|h\d|hr|pre|blockquote|t[a-z]+)\b|\Z)")

_markdown = pyromark.Markdown(options=pyromark.Options.ENABLE_TABLES)


def prose(text: str | None) -> str | None:
    if text is None:
        return None
    masked, formulas = _masked(_visible(text))
    html = LAYOUT.sub("", _markdown.html(masked))
    html = CODE.sub(lambda code: FORMULA.sub(lambda n: _source(formulas[int(n[1])]), code[0]), html)
    for sign, stand_in in (*STAND_INS.items(), ("*", STAR), ("\\", BACKSLASH)):
        html = html.replace(stand_in, escape(sign))
    return FORMULA.sub(lambda number: formulas[int(number[1])].html(), html)


@lru_cache(maxsize=1024)  # a team gives the same few answers over and over
def phrase(text: str | None) -> str | None:
    """A final answer. It is never Markdown. If it looks like TeX, it needs no dollar signs."""
    if text is None:
        return None
    text = _visible(text)
    has_words = re.search(r"(?<![\\a-zA-Z])[a-zA-Z]{2,} +[a-zA-Z]{2,}", re.sub(r"\{.*\}", "", text))
    if re.search(r"\\[a-zA-Z]|\^", text) and not has_words and not SPANS.search(text):
        return Formula(text, text).html()
    pieces, done = [], 0
    for start, formula in formulas_in(text):
        pieces += [escape(text[done:start]), formula._replace(block=False).html()]
        done = start + len(formula.source)
    return "".join([*pieces, escape(text[done:])])


def verbatim(text: str) -> str:
    return f"<pre>{escape(printable(text), quote=False)}</pre>"


def _visible(text: str) -> str:
    return RESERVED.sub(lambda found: f"\\u{ord(found[0]):04x}", printable(text))


def _masked(text: str) -> tuple[str, list[Formula]]:
    pieces: list[str] = []
    formulas: list[Formula] = []
    done = 0
    for start, formula in formulas_in(text):
        pieces += [text[done:start], f"\ufdd4{len(formulas)}\ufdd5"]
        formulas.append(formula)
        done = start + len(formula.source)
    masked = TIMES.sub(lambda stars: STAR * len(stars[0]), "".join([*pieces, text[done:]]))
    masked = ESCAPE.sub(BACKSLASH, masked)
    for sign, stand_in in STAND_INS.items():
        masked = masked.replace(sign, stand_in)
    return masked, formulas


def _source(formula: Formula) -> str:
    return escape(formula.source, quote=False)
