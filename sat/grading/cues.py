"""The words with which a reply announces an answer, disowns it, or signs off."""

import re
from collections.abc import Iterator

MAX_STATEMENT_CHARS = 2000
"""Patterns only ever see this much of a reply, which bounds their cost on the largest one."""
_MOST_CUES = 50
_USUAL_TAIL = 120  # searched first, since most answers are there

_ANSWER = "respuesta|réponse|antwort|resposta|risposta|ответ|答案|正解|答え|정답|उत्तर"
_IS = "es|est|ist|lautet|é|è|是|为|為|は|은"
_QUALIFIER = r"(?:\ (?:final|finale|correcta|correcte|correta|corretta))?"

# Each cue but a box lacks its first letter, so that plain searches find it in either case.
_STEMS = [r"\boxed", r"\fbox", "nswer", "NSWER", "hoice is", "ption is"]
_STEMS += (word[1:] for word in _ANSWER.split("|"))
_ASCII_STEMS = list(filter(str.isascii, _STEMS))

LABEL = re.compile(
    rf"""(?:answers?|{_ANSWER}){_QUALIFIER}(?:
        >
      | (?:\ \([^()\n]{{1,30}}\))?[*_"'}}\ ]{{0,4}}(?:[:：=]|(?<=\ )[-–—](?=\ ))
      | (?P<heading>[*_\ ]{{0,4}}(?=\r?\n))
    )""",
    re.I | re.X,
)
PHRASE = re.compile(
    rf"""(?: (?:{_ANSWER}){_QUALIFIER}\ ?(?:{_IS})(?![a-z])
      | (?:answers?|choice|option)[*_]{{0,2}}
        (?:\ (?:to|for)\ [^.\n:]{{1,60}}?|\ here|,\ then,|,\ therefore,)?
        \ (?:is|are|remains|becomes|(?:would|should|must|will)\ be)\b
        (?:,?\ (?:therefore|thus|then|indeed|still|actually|simply|clearly|definitely
            |(?:most\ )?likely)\b,?)*
    )[*_\ ]{{0,3}}[:：]?""",
    re.I | re.X,
)
APPRAISAL = re.compile(
    r"(?:not|(?:in)?correct|right|wrong|consistent|based|valid|confirmed|verified|supported"
    r"|reasonable|also|given|obtained|the same)\b"
)
"""What follows "the answer is" when it speaks of an answer given before."""

DISOWNED = re.compile(
    r"""(?:
        (?:\w['’]s|\b(?:their|your|his|her|whose|previous|earlier|original|initial|first|second
                      |wrong|incorrect|other|another|each|every|this|that))
        (?:\ final)?
      | \b(?:if|whether|suppose|assume|assuming|maybe|perhaps|unless)\ (?:the|my|our)(?:\ \w+)?
      | \b(?:agent\ \d+|they|he|she)\ (?:says?|said|claim(?:s|ed)?|thinks?|suggest(?:s|ed)?)
        (?:\ that)?\ the(?:\ \w+)?
      | \bagent\ \d+
    )\ $""",
    re.I | re.X,
)
_DISOWNED_BOX = re.compile(
    r"""(?:\bnot
      | \b[Aa]gent\ \d+(?:['’]s\ (?:final\ )?answer(?:\ (?:is|was|of))?
                        |\ (?:got|gets|gave|gives|said|says|claims|claimed|wrote|answered))
    ):?\ (?:[\ }$]|\\\()*$""",
    re.X,
)
RETRACTION = re.compile(
    r"""\b(?:(?:wait|actually|no|oops|sorry|hmm),?\ (?:
        (?:that|this)(?:['’]s|\ is|\ was)\ (?:wrong|incorrect|not\ (?:right|correct))
      | (?<!no,\ )no[,.] | I\ mis(?:count|calculat|read) | I\ made\ an?\ (?:mistake|error)
    ) | no,?\ wait[,.:!] | (?<=\d[.?]\ )no,\ (?=\d) | scratch\ that | correction:)""",
    re.I | re.X,
)
PLACEHOLDER = re.compile(
    r"""(?:[<\[{]|(?<![^\W\d]\ )\()   # but not the remark in "Sum (value)"
    \ ?(?:(?:the|your|a|final|single|correct|option|insert)[ _])*
    (?:answer|number|letter|value|result|integer|option|choice|expression)(?:[ _][a-z ]{1,30})?\ ?
    [>\]})]|</\w+>""",
    re.I | re.X,
)
SIGN_OFF = re.compile(
    r"\W*$|\\end\{|\W*(?:final )?answer\W*$"
    r"|.*\b(?:hope|let me know|thank|anything else|feel free|would you like|happy to)",
    re.I,
)
REFUSAL = re.compile(
    r"\b(?:can ?not|can't|unable|unknown|unsure|not sure|(?:n't|not) know|insufficient"
    r"|not enough information|N/A)\b",
    re.I,
)
DOUBT = re.compile(r"\b(?:either|maybe|perhaps|possibly|probably|could|might)\b", re.I)
RESERVATION = re.compile(
    r"\b(?:not?|never|cannot|n?or|neither|but|maybe|perhaps|possibly|actually|wait|except|wrong"
    r"|incorrect|before|after|between|until|ago|than|over|under|to|BCE?)\b|n['’]t\b",
    re.I,
)
"""Beside a value, any of these may make it something other than the answer."""


def positions(text: str) -> Iterator[int]:
    """Where an answer may be introduced, from last to first."""
    stems = _ASCII_STEMS if text.isascii() else _STEMS
    tail, end = text[-_USUAL_TAIL:], len(text)
    if (at := max(map(tail.rfind, stems))) >= 0:
        yield (end := end - len(tail) + at)
    last = [text.rfind(stem, 0, end) for stem in stems]
    for _ in range(_MOST_CUES):
        if (at := max(last)) < 0:
            return
        yield at
        cue = last.index(at)
        last[cue] = text.rfind(stems[cue], 0, at)


def disowns_box(text: str, at: int) -> bool:
    before = text[max(0, at - 41) : at]
    return ("not" in before or "gent" in before) and bool(_DISOWNED_BOX.search(before))
