"""Markdown and mathematics: set where that is sure, left as source where not, and never markup."""

import json
import re
from html import unescape
from html.parser import HTMLParser

import pytest
from hypothesis import given
from hypothesis import strategies as st

from queries.web.report.formulas import formulas_in
from queries.web.report.prose import phrase, prose

MARKDOWN = "p h1 h2 h3 h4 h5 h6 ul ol li pre code em strong blockquote hr br table thead tbody tr"
SAFE_TAGS = {*MARKDOWN.split(), "th", "td", "span", "b", "i"}
PIECES = [
    *"<>&\"'`*_#|[]()!\\${}^%\n \x1b\u202e\ufdd4\ufdd50x",
    *["<img src=x>", "</script>", "![a](b)", "[a]: b", "&lt;", "```", "$$", r"\text{", r"\href{"],
]


def words(html):
    """What a reader who asked to see the TeX would read."""
    return unescape(re.sub(r"(?s)<math.*?</math>|<[^>]*>", "", html))


def typeset(tex):
    return re.search(r"(?s)<math.*</math>", prose(f"${tex}$"))[0]


def elements(html):
    found, parser = [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: found.append((tag, dict(attributes)))
    parser.feed(html)
    return found


@pytest.mark.parametrize(
    ("text", "formulas"),
    [
        ("From $5 to $10, or $5-$10.", []),
        ("He pays $5*3=$<<5*3=15>>15, so $ 5 + $ 3 = $ 8.", []),
        ("5$, 10$, and US$ 3", []),
        (r"\$4 and `$x$`", []),
        ("cd $HOME/$USER, or $dir/$name, or ${A}${B}", []),
        ("At $5 per hour ($x$ hours)", ["$x$"]),
        ("So $P(heads) = 0.5$ and $50% + 1$.", ["$P(heads) = 0.5$", "$50% + 1$"]),
        ("$2x$, $ y = 3 $ and $5$", ["$2x$", "$ y = 3 $", "$5$"]),
        (r"\(a\) \[b \\[2pt] c\] $$d$$", [r"\(a\)", r"\[b \\[2pt] c\]", "$$d$$"]),
        (r"So \boxed{\frac{1}{2}}.", [r"\boxed{\frac{1}{2}}"]),
        pytest.param(r"\( \[ \boxed{" * 20_000, [], id="never closed"),
    ],
)
def test_formulas_are_told_from_prices_and_variables(text, formulas):
    assert [formula.source for _, formula in formulas_in(text)] == formulas


@pytest.mark.parametrize(
    ("tex", "shows"),
    [
        (r"0.\overline{142857}", '<mn>142857</mn><mspace class="rule"/></mover>'),
        (r"a \not= b", "≠"),
        (r"\phantom{1}2", "<mphantom><mn>1</mn></mphantom>"),
        (r"\begin{gathered}1\\2\end{gathered}", "</mtr><mtr>"),
        (r"1 \\ 2", "</mtr><mtr>"),
        ("50% + 1", "<mi>%</mi><mo>+</mo><mn>1</mn>"),
        (r"\mathbb R", "ℝ"),
        (r"\text{\$5}", "<mtext>$5</mtext>"),
    ],
)
def test_a_formula_keeps_its_meaning(tex, shows):
    assert shows in typeset(tex)


@pytest.mark.parametrize(
    "tex",
    [
        "x^",
        r"\\frac{9}{4}",
        r"\nosuch{1}",
        r"\def\a{\a\a}\a",
        r"\color{white}1",
        r"\href{//x}{y}",
        "x^{" * 1200,
    ],
    ids=lambda tex: tex[:12],
)
def test_a_formula_that_cannot_be_set_shows_its_source(tex):
    assert prose(rf"\({tex}\)") == rf'<p><span class="unread"><code>\({tex}\)</code></span></p>'


@pytest.mark.parametrize(
    "text",
    [
        "2*3 + 4*5 = x**2 + y**2 = a*[1] + b*[2]",
        "[0, 1](x) ![alt](http://127.0.0.1/x.png) <http://127.0.0.1> <b>bold</b> &amp;",
        "[1]: a note",
        r"\{1, 2\} \\ \(",
    ],
)
def test_what_only_resembles_markdown_is_kept_to_the_letter(text):
    assert words(prose(text)) == text


def test_a_formula_in_code_stays_code():
    assert prose("    $x < 1$") == "<pre><code>$x &lt; 1$</code></pre>"


def test_an_answer_is_tex_or_plain_text_and_never_markdown():
    assert "<mfrac>" in phrase(r"\frac{1}{2}")
    assert [phrase(text) for text in ("- 5", "1.", "<b>", "x^2 is even")] == [
        *("- 5", "1.", "&lt;b&gt;", "x^2 is even")
    ]


@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join))
def test_no_text_makes_a_link_an_image_or_a_control_code(text):
    html = prose(text) + phrase(text)

    for tag, attributes in elements(html):
        assert tag in SAFE_TAGS or tag.startswith("m")
        assert not {"href", "src", "id"} & set(attributes)
    assert not re.search("[\x1b\u202e\ufdd0-\ufdef]", html)


def test_real_replies_lose_no_operator_and_nearly_all_their_formulas_are_set(shared):
    files = sorted((shared / "data" / "graded").glob("*.jsonl"))
    rows = [json.loads(line) for file in files for line in file.read_bytes().splitlines()]
    replies = [reply["text"] for row in rows for reply in row["responses"].values()]
    pages = [prose(reply) for reply in replies]

    for reply, page in zip(replies, pages, strict=True):
        shown = words(page)
        assert [shown.count(sign) for sign in "<^/%&["] == [reply.count(s) for s in "<^/%&["]
    whole = "".join(pages)
    assert whole.count('class="unread') < 0.02 * whole.count('class="formula')
