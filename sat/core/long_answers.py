"""A long answer, such as an open response, is stored as a text. Events hold a short stand-in.

The ledger stores equal texts once, so an answer that repeats its reply takes no more room, and the
query cache never holds it. Equal answers have equal stand-ins.
"""

import re

from ledger.runs import Run
from ledger.texts import Text
from sat.display import counted

LONGEST_HELD = 500  # characters of an answer that an event holds directly
LONGEST_SHOWN = 200  # characters of an answer that a page or table shows directly
OPENING = "[a response of "
_STAND_IN = re.compile(r"\[(a response of [\d,]+ words?), text ([0-9a-f]{32})\]")


def needs_stand_in(answer: str) -> bool:
    """An answer that looks like a stand-in gets one too, so that it is never mistaken for one."""
    return len(answer) > LONGEST_HELD or answer.startswith(OPENING)


def stand_in(answer: Text) -> str:
    return f"[{_described(answer)}, text {answer.digest.hex()}]"


def in_full(answer: str, run: Run) -> str:
    found = _STAND_IN.fullmatch(answer)
    return (found and run.text_with_hash(bytes.fromhex(found[2]))) or answer


def is_long(answer: str) -> bool:
    return len(answer) > LONGEST_SHOWN or bool(_STAND_IN.fullmatch(answer))


def shortened(answer: str) -> str:
    """The answer, or its length in words if it is too long to show on one line."""
    if found := _STAND_IN.fullmatch(answer):
        return found[1]
    return _described(answer) if is_long(answer) or answer.count("\n") > 1 else answer


def _described(answer: str) -> str:
    return f"a response of {counted(len(answer.split()), 'word')}"
