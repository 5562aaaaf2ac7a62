"""Reads which option a reply chose."""

import re
from collections.abc import Sequence
from functools import lru_cache

from sat.grading.cues import MAX_STATEMENT_CHARS
from sat.grading.final import DECLINED, Statement, first_sentence
from sat.grading.kinds import letters_of
from sat.grading.notation import number, tidy
from sat.grading.rules.grader import BuiltInGrader
from sat.grading.values import read_gold, simplest
from sat.problems.problem import LETTERS, Problem

_LETTER = r"""(?:(?i:option|choice|letter)\ )?(?:
      [(\["'] \ ?([A-Za-z])\ ? [)\]"']
    | ([A-Za-z]) (?= \) | [.:,]?$ | [.:]\  )
    | ([A-Z]) (?= \ [^\x00-\u03ff] )
    | ([B-HJ-Z]) (?= [,;/] | \ (?![=+*/<>^\\]) )
    | ([AI]) (?= [,;/] | \ (?:[-—(&]|(?:is|or|and|because|since|as)\b) )
)"""
_BARE = re.compile(r"\(?([A-Z])\)?\.?")
_LEADING = re.compile(_LETTER, re.X)
_RIVAL = re.compile(
    rf"""(?: [)\ ]*[,/&]\ ? (?=\(?[A-Z]\)?(?:$|[,./]|\ or|\ and))
           | [)\ ,]*(?:and\ (?=\(?[A-Z]\)?(?:$|[,.]|\ are)))
           | [^.;]*?\bor\ (?:maybe\ |possibly\ |perhaps\ )? ) {_LETTER}""",
    re.X,
)
_MENTION = re.compile(
    r"(?<!\w)\(([A-Z])\)|\b(?i:option|choice|choose|pick|select|go with) ([A-Z])\b"
    r"|\b([A-Z])(?= is (?:the )?(?:correct|right|best))"
    r"|(?:\bis|\bbe|:|^(?:So|Thus|Hence|Therefore),?) ([A-Z])(?=$|[.)])"
)
_LISTED = re.compile(r"(?:(?<!\S)\(?|\\text\{\(?)([A-Ja-j])(?:\)\}?|\.(?<=\n[A-J]\.))(?:\\ | )")
_LONGEST_LISTING = 20_000
_NEGATION = re.compile(
    r"\b(?:not|cannot|neither|none|unable|incorrect|wrong|rule[sd]? out)\b|n't\b", re.I
)
_EXPLANATION = re.compile(r",? (?:because|since|as|which|while|whereas)\b|, (?:not|rather than)\b")


class Choice(BuiltInGrader):
    def read(self, problem: Problem, statement: Statement) -> str | None:
        options = problem.options or listed_options(problem.text)
        if problem.answer_format == "choices" and (several := _read_several(statement, options)):
            return several
        return read_choice(statement, options)

    async def same(self, problem: Problem, one: str, other: str) -> bool:
        return sorted(one) == sorted(other)

    @staticmethod
    def objection(gold: str, answer_type: str | None) -> str | None:
        if (len(gold) == 1 and gold in LETTERS) or "".join(letters_of(gold)) == gold:
            return None
        return "it is not a letter, and the problem has no options. Give either"


def _read_several(statement: Statement, options: Sequence[str]) -> str | None:
    """The letters, in order, of a list of options such as "D and A" or "(A) 2, (D) 7"."""
    claim = _EXPLANATION.split(tidy(statement.text), maxsplit=1)[0]
    if _named_exactly(claim, options):
        return None
    for letter, option in zip(LETTERS, map(tidy, options), strict=False):
        claim = re.sub(rf"\(?\b{letter}[).:]? \(?{re.escape(option)}\)?(?!\w)", letter, claim)
    claim = re.sub(r"""['"]|(?i:options?|choices?) | (?:are|is) .*""", "", first_sentence(claim))
    claim = claim.replace(" & ", " and ")
    letters = set(letters_of(re.sub(r"\b[a-j]\b|^[a-j]{2}$", lambda m: m[0].upper(), claim)))
    fits = not options or letters <= set(LETTERS[: len(options)])
    return "".join(sorted(letters)) if len(letters) > 1 and fits else None


def read_choice(statement: Statement, options: Sequence[str]) -> str | None:
    """The capital letter of the option chosen, by its letter or by its text."""
    letters = LETTERS[: len(options)] or LETTERS
    if (bare := _BARE.fullmatch(statement.text)) and bare[1] in letters:
        return bare[1]
    text = tidy(statement.text)
    options = [option[:MAX_STATEMENT_CHARS] for option in options]
    if len(text.strip("()")) > 1 and (named := _named_exactly(text, options)):
        return named
    if (leading := _LEADING.match(text)) and (letter := _letter(leading)) in letters:
        rest = text[leading.end() :]
        if options:  # The option's own text may hold "or" and letters.
            rest = rest.replace(tidy(options[letters.index(letter)]), "", 1)
        if (rival := _RIVAL.match(rest)) and _letter(rival) in letters.replace(letter, ""):
            return DECLINED
        if options and _named_exactly(rest.strip(" .:)"), options) not in (None, letter):
            return DECLINED  # one option's letter, and another's text
        dismissed = statement.form == "closing" and _NEGATION.search(_EXPLANATION.split(rest)[0])
        return None if dismissed else letter
    claim = _EXPLANATION.split(first_sentence(text), maxsplit=1)[0]
    if named := _named_exactly(claim, options):
        return named
    if claim.lower().startswith("either "):
        return DECLINED
    if not statement.loose:
        return None
    if _NEGATION.search(claim):
        return None if statement.form == "closing" else DECLINED
    chosen = {_letter(mention) for mention in _MENTION.finditer(claim)} & set(letters)
    chosen = chosen or _named_within(claim, options)
    if len(chosen) > 1 or re.search(r"\b[A-Z]\)? or \(?[A-Z]\b", claim):
        return DECLINED
    return chosen.pop() if chosen else None


def named_letter(statement: Statement, options: Sequence[str]) -> str | None:
    """The option chosen, if the statement names it by its capital letter."""
    letter = read_choice(statement, options)
    return letter if letter and re.search(rf"\b{letter}\b", statement.text) else None


@lru_cache(maxsize=256)
def listed_options(question: str) -> tuple[str, ...]:
    """The options that a question spells out itself, as in "(A) red (B) blue"."""
    _, *pieces = _LISTED.split(question[-_LONGEST_LISTING:])
    options: list[str] = []
    for letter, text in zip(pieces[::2], pieces[1::2], strict=True):
        if letter in "Aa":
            options.clear()
        if LETTERS.find(letter.upper()) == len(options):
            options.append(text.strip(" &\n").partition("\n")[0].rstrip(" \\&,;"))
    return tuple(options) if len(options) > 1 else ()


def _letter(match: re.Match[str]) -> str:
    return match[match.lastindex or 0].upper()


def _named_exactly(text: str, options: Sequence[str]) -> str | None:
    # Letter case may be all that tells two options apart, so it is set aside only second.
    for normal in (tidy, _canonical):
        wanted = normal(text)
        named = [LETTERS[i] for i, option in enumerate(options) if normal(option) == wanted]
        if named:
            return named[0]
    if number(wanted) is not None:  # "40" names "40 cm", unless "40 m" is an option too.
        named = [LETTERS[i] for i, option in enumerate(options) if read_gold(option) == wanted]
        return named[0] if len(named) == 1 else None
    return None


def _canonical(text: str) -> str:
    text = tidy(text).strip('"')
    return (simplest(text) if text.count("=") < 2 else text).casefold().replace(" ", "")


def _named_within(text: str, options: Sequence[str]) -> set[str]:
    """The options quoted in the text. "Dark red" does not also quote "red"."""
    text, named = text.casefold(), set()
    spelled = [(tidy(option).casefold(), LETTERS[i]) for i, option in enumerate(options)]
    for option, letter in sorted(spelled, key=lambda pair: -len(pair[0])):
        if option and option in text and option not in ("a", "i"):
            text, count = re.subn(rf"(?<![\w./-]){re.escape(option)}(?!\w|[./]\d)", "", text)
            if count:
                named.add(letter)
    return named
