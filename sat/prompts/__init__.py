"""All the wording that models are sent, and how it becomes messages.

Each prompt is a `string.Template` file. The short phrases that fill them are in `phrases.toml`.

A message is a sequence of texts. Whatever is passed as a `Text`, such as a teammate's reply, stays
a part of its own, so the ledger stores it once however many messages quote it.
"""

import tomllib
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, lru_cache
from pathlib import Path
from string import Template

from ledger.errors import BadInput, suggest
from ledger.texts import Text
from sat.core.messages import Part, Parts
from sat.core.secrets import scrub

Value = str | int | Sequence[Part]

# A prompt that leaves out one of these cannot do its job.
ESSENTIAL = {
    "reply",
    "problem",
    "answers",
    "certificates",
    "first",
    "second",
    "strategy",
    "instruction",
    "conversation",
    "turns",
}


def defaults() -> dict[str, str]:
    phrases = Path(__file__).with_name("phrases.toml").read_text(encoding="utf-8")
    return whole_prompts() | tomllib.loads(phrases)


def whole_prompts() -> dict[str, str]:
    files = sorted(Path(__file__).parent.glob("*.txt"))
    return {file.stem: file.read_text(encoding="utf-8").strip() for file in files}


def check_replacement(name: str, text: str, origin: str) -> None:
    """Refuse a user's prompt that could not be filled in."""
    known = defaults()
    if name not in known:
        raise BadInput(f"[prompts] has no prompt named {name!r}. {suggest(name, known)}")
    if not text or "\0" in text:
        raise BadInput(
            f"{origin} is empty or not text. `sat prompts --out DIR` writes the defaults."
        )
    template, offered = Template(text), Template(known[name]).get_identifiers()
    used = template.get_identifiers()
    unknown = [f"${placeholder}" for placeholder in used if placeholder not in offered]
    if unknown or not template.is_valid():
        choices = ", ".join(f"${placeholder}" for placeholder in offered) or "nothing"
        raise BadInput(
            f"{origin} has {unknown[0] if unknown else 'a stray $'}, but prompt {name!r} can use "
            f"{choices}. Write $$ for a dollar sign."
        )
    if missing := sorted(ESSENTIAL.intersection(offered).difference(used)):
        raise BadInput(f"{origin} never uses ${missing[0]}, which prompt {name!r} needs. Add it.")


@lru_cache(maxsize=4096)
def wording(text: str) -> Text:
    """A template's words recur in every conversation, so their hashes are cached."""
    return Text(text)


def join(pieces: Iterable[Value]) -> Parts:
    """Join neighbouring plain strings, and scrub keys from them, since users' code may add them."""
    parts: list[Part] = []
    plain = ""
    for piece in pieces:
        if isinstance(piece, str | int) and not isinstance(piece, Text):
            plain += str(piece)
            continue
        if plain:
            parts.append(wording(scrub(plain)))
            plain = ""
        parts += (piece,) if isinstance(piece, Text) else piece
    return (*parts, wording(scrub(plain))) if plain else tuple(parts)


class Prompts:
    """The templates of one run."""

    def __init__(self, templates: Mapping[str, str]) -> None:
        self._pieces = {name: _split(text) for name, text in templates.items()}
        self.agent = cache(lambda number: self.text("agent", number=number))
        self.no_reply = Text(self.text("no_reply"))

    def __call__(self, name: str, /, **values: Value) -> Parts:
        return join(self._filled(name, values))

    def __contains__(self, name: str) -> bool:
        return name in self._pieces

    def text(self, name: str, /, **values: str | int) -> str:
        return "".join(map(str, self._filled(name, values)))

    def _filled(self, name: str, values: Mapping[str, Value]) -> list[Value]:
        pieces = self._pieces[name].copy()
        pieces[1::2] = [values[str(placeholder)] for placeholder in pieces[1::2]]
        return pieces


def _split(text: str) -> list[Value]:
    """Literal text at the even positions, and placeholders' names between."""
    template = Template(text)
    marked = template.substitute({name: f"\0{name}\0" for name in template.get_identifiers()})
    return list(marked.split("\0"))
