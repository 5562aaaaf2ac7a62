"""The grader `auto`. It keeps an answer as it was written, and compares it by the gold's kind."""

import re
from collections.abc import Callable, Iterator
from functools import partial

from sat.grading import cues
from sat.grading.algebra import Algebra
from sat.grading.dates import same_moment
from sat.grading.final import DECLINED, Statement, first_sentence
from sat.grading.kinds import kind_of, letters_of
from sat.grading.literals import is_literal, literal_in, same_value
from sat.grading.notation import tidy
from sat.grading.prose import HAS_VALUE
from sat.grading.quantities import same_quantity, split_unit
from sat.grading.rules.choice import listed_options, read_choice
from sat.grading.rules.grader import BuiltInGrader
from sat.grading.rules.maths import ASKS_FOR_ORDER, Math, equation
from sat.grading.rules.text import sentence_of
from sat.grading.rules.truth import read_truth
from sat.grading.words import same_words, unwrapped
from sat.problems.problem import Problem

_LETTER = re.compile(r"\(?[A-Ja-j]\)?")
_BOLD = re.compile(r"\*\*([^*]+)\*\*")
_REMARK = re.compile(r",? (?:because|since|which|when|as it)\b| — | -- | \((?=[^()]*\)$)")
_REASON = re.compile(
    r"(?:,? (?:since|as)|[.!]| —| --) (?:it|its|this|that|the|they|he|she|I|we)\b", re.I
)
_SUBJECT = re.compile(r"(?:It['’]s|(?:The|It|That|This|So|Thus|Therefore)\b.*? (?:is|was|are)) ")
_OPENS_THE_WORKING = re.compile(r"[A-Z][a-z]*,? (?:\S+ ){3}.*[.:]$")


class Auto(BuiltInGrader):
    def __init__(self, algebra: Algebra) -> None:
        self._math = Math(algebra)

    def read(self, problem: Problem, statement: Statement) -> str | None:
        text, form, loose, after = statement
        if unit := first_sentence(after).strip("$*. "):
            whole = f"{text} {unit}"
            text = whole if kind_of(whole) in ("quantity", "date or time") else text
        if text.isalnum():
            return text
        if literal := literal_in(text):
            return literal
        if form == "label" and not loose and _OPENS_THE_WORKING.match(text):
            return None
        if form == "closing":
            if cues.REFUSAL.search(text):
                return DECLINED
            if len(bold := _BOLD.findall(text)) == 1 and not cues.RESERVATION.search(text):
                text = bold[0] if HAS_VALUE.search(bold[0]) or not HAS_VALUE.search(text) else text
            elif announced := cues.PHRASE.search(text):
                text = text[announced.end() :]
        elif form == "phrase":
            text = sentence_of(text)
        return literal_in(text) or unwrapped(text) or None

    async def same(self, problem: Problem, one: str, other: str) -> bool:
        if is_literal(one) or is_literal(other):
            return same_value(one, other)
        return await self.correct(problem, one, other) or await self.correct(problem, other, one)

    async def correct(self, problem: Problem, answer: str, gold: str) -> bool:
        if (kind := kind_of(gold)) != "literal" and is_literal(answer):
            answer = unwrapped(answer)
        stated = Statement(answer, "label", loose=True)
        if answer == gold or (kind == "text" and same_words(gold, answer, problem.text)):
            return True
        if _LETTER.fullmatch(tidy(gold)) and (options := listed_options(problem.text)):
            letter = tidy(gold).strip("()").upper()
            if (chosen := read_choice(stated, options)) is not None:
                return chosen == letter
            kind, gold = "mathematics", letter  # It may give the option's value in another form.
        match kind:
            case "mathematics":
                unit = None if gold.isdigit() else split_unit(gold)[1]
                if unit is not None and split_unit(answer)[1] not in (None, unit):
                    return False
                value = (equation(gold) and equation(answer)) or self._math.read(problem, stated)
                return bool(value) and await self._math.correct(problem, value or "", gold)
            case "yes or no":
                return read_truth(stated) == read_truth(Statement(gold, "box"))
            case "quantity":
                return any(same_quantity(gold, claim, problem.text) for claim in _claims(answer))
            case "date or time":
                return any(same_moment(gold, claim, problem.text) for claim in _claims(answer))
            case "letters":
                return _same_letters(letters_of(gold), answer, problem.text)
            case "literal":
                return any(same_value(gold, literal_in(c) or c) for c in _claims(answer))
            case "text":
                claims = _claims(answer, partial(_adds_nothing, problem))
                return any(same_words(gold, claim, problem.text) for claim in claims)

    def keeps_whole(self, gold: str, answer: str) -> bool:
        if is_literal(gold):
            return same_value(gold, answer)
        return gold == answer or same_words(gold, answer) or tidy(gold) == tidy(answer)


def _claims(answer: str, is_idle: Callable[[str, str], bool] | None = None) -> Iterator[str]:
    """The answer, then what is left without its remarks, unless those take anything back."""
    yield answer
    claim = _REMARK.split(sentence_of(answer), maxsplit=1)[0]
    rest = answer[len(claim) :]
    doubtful = cues.RESERVATION.search(rest) or (rest and is_idle and not is_idle(claim, rest))
    if doubtful and not rest.startswith((" because", ", because")):
        return
    yield claim
    if (subject := _SUBJECT.match(claim)) and not cues.RESERVATION.search(subject[0]):
        yield claim[subject.end() :]


def _adds_nothing(problem: Problem, claim: str, remark: str) -> bool:
    """Whether a remark leaves the answer's meaning alone. "Paris (Texas)" is not Paris."""
    if not remark.startswith(" ("):
        return bool(_REASON.match(remark))
    aside, initials = remark.strip(" ()"), "".join(re.findall(r"\b[A-Z]", claim))
    is_given = re.search(rf"\b{re.escape(aside)}\b", problem.text) and " or " not in problem.text
    return bool(is_given) or aside in (initials, problem.gold, *problem.other_golds)


def _same_letters(wanted: list[str], answer: str, question: str) -> bool:
    in_order = wanted != sorted(set(wanted)) or ASKS_FOR_ORDER.search(question)
    for claim in _claims(answer):
        given = letters_of(claim.upper() if len(claim) <= len(wanted) + 2 else claim)
        is_word = claim.isalpha() and not listed_options(question)  # DEF is not FED
        if (given if in_order or is_word else sorted(given)) == wanted:
            return True
    return False
