"""A long answer, such as an open response, is stored once as a text. Events hold a stand-in.

So it costs the ledger nothing beside its reply, and the query cache never holds it. Stand-ins are
equal where their answers are.
"""

import re

from ledger.runs import Run
from ledger.texts import Text
from sat.display import counted

LONGEST_HELD = 500  # in an event
LONGEST_SHOWN = 200  # in a label
OPENING = "[a response of "
_STAND_IN = re.compile(r"\[(a response of [\d,]+ words?), text ([0-9a-f]{32})\]")


def needs_stand_in(answer: str) -> bool:
    """So does one that could be taken for a stand-in."""
    return len(answer) > LONGEST_HELD or answer.startswith(OPENING)


def stand_in(answer: Text) -> str:
    return f"[{_described(answer)}, text {answer.digest.hex()}]"


def in_full(answer: str, run: Run) -> str:
    found = _STAND_IN.fullmatch(answer)
    return (found and run.text_with_hash(bytes.fromhex(found[2]))) or answer


def is_long(answer: str) -> bool:
    return len(answer) > LONGEST_SHOWN or bool(_STAND_IN.fullmatch(answer))


def shortened(answer: str) -> str:
    """For a label, which has no room for a whole reply."""
    if found := _STAND_IN.fullmatch(answer):
        return found[1]
    return _described(answer) if is_long(answer) or answer.count("\n") > 1 else answer


def _described(answer: str) -> str:
    return f"a response of {counted(len(answer.split()), 'word')}"
