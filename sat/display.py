"""Showing stored text and figures, which every layer above does in the same way."""

import errno
import os
import re
import shlex
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TextIO

from sat.core.secrets import scrub

# Control codes, and the marks that reorder what follows them.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """Text that a terminal will show and not obey."""
    return _UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", text.replace("\r\n", "\n"))


def to_stderr(message: str) -> None:
    tell(message, sys.stderr)


def tell(message: str, stream: TextIO) -> None:
    with whoever_listens(stream):
        print(printable(scrub(message)), file=stream)


@contextmanager
def whoever_listens(stream: TextIO) -> Iterator[None]:
    """If nobody is listening any more, the work goes on, and whatever follows is dropped."""
    try:
        yield
        stream.flush()
    except OSError as error:
        if error.errno not in (errno.EPIPE, errno.EIO, errno.EINVAL):  # the last is Windows'
            raise
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def command_line(*words: str) -> str:
    """Quoted for this system's shell, so that it can be pasted there."""
    return " ".join(map(_windows_word if sys.platform == "win32" else shlex.quote, words))


def _windows_word(word: str) -> str:
    """`subprocess.list2cmdline` will not do: it leaves & and | bare, and a shell obeys them."""
    if re.fullmatch(r"[\w./\\:=+-]+", word):
        return word
    escaped = re.sub(r'(\\+)(?="|$)', r"\1\1", word)  # backslashes are doubled before a quote
    return '"' + escaped.replace('"', '""') + '"'


def dollars(known_usd: float | None, unknown_calls: int = 0) -> str:
    """Unknown cost is never shown as zero."""
    if known_usd is None or (unknown_calls and not known_usd):
        return "unknown"
    amount = f"${known_usd:,.4f}" if 0 < known_usd < 0.1 else f"${known_usd:,.2f}"
    return f"over {amount}" if unknown_calls else amount


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def follow(updates: Iterable[str]) -> None:
    """Show each update on stderr. In a terminal, it takes the place of the last."""
    from rich.console import Console
    from rich.live import Live
    from rich.text import Text

    with Live(console=Console(stderr=True), auto_refresh=False, transient=True) as live:
        for update in updates:
            if live.console.is_terminal:
                live.update(Text(printable(update)), refresh=True)
            else:
                to_stderr(update)
