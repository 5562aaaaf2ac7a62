"""Where a reply states its final answer. Each grader then interprets those words."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Literal, NamedTuple

from sat.grading import cues
from sat.grading.boxes import boxes_up_to
from sat.grading.cues import MAX_STATEMENT_CHARS
from sat.grading.literals import literal_in
from sat.grading.reasoning import without_reasoning, without_template_tokens


class Statement(NamedTuple):
    """Words that may hold the answer.

    If it is `loose`, the value may be anywhere in the words. Otherwise they must begin with it.
    """

    text: str
    form: Literal["box", "label", "phrase", "closing"]
    loose: bool = False
    after: str = ""  # what follows a box on its line, such as its unit


Reader = Callable[[Statement], str | None]
"""Gives the answer, None to look elsewhere, or `DECLINED` to end the search without one."""

DECLINED = ""

_AFTER_BOX = re.compile(r"(?:\$|\\\))?([^\n,;(]{1,40})")
_BULLET = re.compile(r"^(?:[-*•>] +|1[.)] +(?=[-\d$\\]))")
_HEADING_START = re.compile(r"(?:^|\n)[#*_ ]*(?:final )?$", re.I)
_LINE = re.compile(
    r"""(?:\s|\*\*(?=\s)|```\w*\n)*+
    (?: \$\$(?s:(.+?))\$\$ | \\\[(?s:(.+?))\\\]
      | (\$?\\begin(?s:.+?)\\end\{\w+\*?\}[^\n]*) | (?P<plain>[^\n]*) )""",
    re.X,
)
_JSON_VALUE = re.compile(r'"((?:[^"\\]|\\.)*+)"|(\[[^\n]*\]|[^,}\n]+)')
# Not \n, \t, \f or \b, since models often write LaTeX's \frac or \times with one backslash.
_JSON_ESCAPE = re.compile(
    r'\\["\\/]|\\u(?!00[01]|d[89a-f])[\da-f]{4}|\\ud[89ab][\da-f]{2}\\ud[c-f][\da-f]{2}', re.I
)
_CALCULATION = re.compile(
    r"(?!.*\b(?:check|verif|since|because)).*\d\D* [-+*/×÷x] \D*\d.* = ", re.I
)
_SENTENCE_END = re.compile(
    r"""[.?。](?: (?<=。)(?=.)
      | (?<!。)(?<!\bapprox.)(?<!\bRs.)(?<!\bi\.e.)(?<!\be\.g.)(?<!\.\..) [*"”]*\s+ )""",
    re.X,
)
_IN_ANGLES = re.compile(r"<([^<>]*\w[^<>]*)>[.*]*")
_FINISHED = re.compile(r"[.!?][*\"”]*\s")
_UNFINISHED = re.compile(
    r"(?:\b(?:the|an?|of|to|and|or|is|are|we|by|for|with|that|so|then|but|if)|[-+=/,:(?×]| \*)$"
)
_LETTERED_LINE = re.compile(r"^\**\(?[A-Z](?:[).].*|\**)$", re.M)


def final_answer(reply: str, read: Reader, *, cut_off: bool) -> str | None:
    """The last answer that the reply commits to, outside its reasoning."""
    text = without_template_tokens(without_reasoning(reply))
    for statement in _statements(text, cut_off):
        if (answer := read(statement)) is not None:
            return answer or None
    return None


def first_sentence(text: str) -> str:
    return _SENTENCE_END.split(text, maxsplit=1)[0]


def _statements(text: str, cut_off: bool) -> Iterator[Statement]:
    """Best first: announced values from last to first, then values found in prose."""
    last_line = text[-MAX_STATEMENT_CHARS:].rstrip().rpartition("\n")[2]
    if last_line.startswith("Answer: ") and not cut_off:  # as the prompt asks
        words = _without_placeholders(last_line.removeprefix("Answer: "))
        if words.isalnum() or (words and _stands_alone(words)):
            yield Statement(words, "label", loose=True)

    latest: Statement | None = None
    for at in cues.positions(text):
        if cues.RETRACTION.search(text, at, at + MAX_STATEMENT_CHARS):
            break
        if text[at] == "\\":
            if not (box := boxes_up_to(text, at)):
                return  # The reply broke off while giving its answer.
            if (content := _without_placeholders(box[0])) and not cues.disowns_box(text, at):
                after = _AFTER_BOX.match(text, box[1])
                yield Statement(content, "box", False, after[1] if after else "")
        elif at and (announced := _announcement(text, at - 1, cut_off)):
            yield announced._replace(loose=announced.loose and announced.form == "label")
            latest = latest or announced
    if cut_off:
        return
    # A sentence such as "Answer: First she buys 3." may only open the working.
    prose = list(_closing(text))
    if latest:
        prose.insert(0 if latest.loose else len(prose), latest._replace(loose=True))
    yield from prose
    # Asked to choose, some models name the option first and explain after.
    opening = text.lstrip()[:MAX_STATEMENT_CHARS]
    if (first := _LETTERED_LINE.match(opening)) and not _LETTERED_LINE.search(opening, first.end()):
        yield Statement(first[0], "phrase")


def _stands_alone(words: str) -> bool:
    """Whether a line's words hold no later announcement, and take nothing back."""
    return next(cues.positions(words), None) is None and not cues.RETRACTION.search(words)


def _announcement(text: str, at: int, cut_off: bool) -> Statement | None:
    """What follows "Answer:" or "the answer is" at `at`. It is loose if it ends the reply."""
    before, after = text[max(0, at - 60) : at], text[at : at + MAX_STATEMENT_CHARS]
    label = cues.LABEL.match(after)
    cue = label or cues.PHRASE.match(after)
    if not cue or before.endswith("/") or (before.endswith(" ") and cues.DISOWNED.search(before)):
        return None
    if label and label["heading"] is not None and not _HEADING_START.search(before):
        return None
    if not label and cues.APPRAISAL.match(after, cue.end()):
        return None
    line = _LINE.match(after, cue.end())
    assert line  # The pattern can match nothing at all.
    words = line[line.lastindex or 0]
    if line["plain"] and "\n" in after[cue.end() : line.start("plain")]:
        words = _BULLET.sub("", words)
    if cut_off and at + line.end() == len(text) and line["plain"] and not _FINISHED.search(words):
        return None
    if line["plain"] and words.startswith(("{", "[")) and not literal_in(words):
        with suppress(ValueError, RecursionError):  # JSON may run over several lines.
            end = json.JSONDecoder().raw_decode(after, line.start("plain"))[1]
            if '"' in cue[0] or end > line.end():
                words = re.sub(r"\s*\n\s*", " ", after[line.start("plain") : end])
    if '"' in cue[0] and not words.startswith("{") and (value := _JSON_VALUE.match(words)):
        words = _JSON_ESCAPE.sub(
            lambda escape: json.loads(f'"{escape[0]}"'), value[1] or value[2] or ""
        )
        steps = _SENTENCE_END.split(words)
        words = steps[-1] if all(map(_CALCULATION.match, steps)) else words
    if not (words := _without_placeholders(words)):
        return None
    ends_reply = not any(map(str.isdigit, after[line.end() :])) and first_sentence(words) == words
    return Statement(words, "label" if label else "phrase", ends_reply)


def _without_placeholders(words: str) -> str:
    """Small models echo the prompt's `<number>`, alone or around their answer."""
    if words.isalnum() or literal_in(words):
        return words
    words = cues.PLACEHOLDER.sub("", words).strip()
    if wrapped := _IN_ANGLES.fullmatch(words):
        words = wrapped[1]
    return words if words.strip(" .…*_?$`") else ""


def _closing(text: str) -> Iterator[Statement]:
    """The last sentence, unless it trails off or only ends a list of the options."""
    lines = text.rstrip()[-MAX_STATEMENT_CHARS:].splitlines()
    if len(lines) > 1 and all(map(_LETTERED_LINE.match, lines[-2:])):
        return
    for line in reversed(lines):
        for later, sentence in enumerate(_SENTENCE_END.split(_without_placeholders(line))[::-1]):
            if not cues.SIGN_OFF.match(sentence):
                if later or not _trails_off(sentence):
                    yield Statement(sentence, "closing", loose=True)
                return


def _trails_off(sentence: str) -> bool:
    """A long sentence with no full stop is finished only if it stops at a value or its unit."""
    words = sentence.split()
    if len(sentence) > 1 and _UNFINISHED.search(sentence, len(sentence) - 5):
        return True
    return len(words) > 6 and all(word.isalpha() for word in words[-3:]) and words[-1].islower()
