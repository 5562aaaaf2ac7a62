"""Taking keys out of text before it is stored, shown, served or sent to a model.

Whatever comes from a provider or from users' own code passes through here.
"""

import re
from collections.abc import Iterable

_BRIEF_CHARS = 400


class Scrubber:
    def __init__(self, keys: Iterable[str]) -> None:
        self._patterns: dict[str, re.Pattern[str]] = {}
        self.add(keys)

    def add(self, keys: Iterable[str]) -> None:
        # Longest first, in case one key contains another.
        secrets = sorted(filter(_is_secret, {*self._patterns, *keys}), key=len, reverse=True)
        self._patterns = {key: re.compile("".join(map(_spellings, key))) for key in secrets}

    def finds_key_in(self, text: str) -> bool:
        return any(pattern.search(text) for pattern in self._patterns.values())

    def __call__(self, text: str) -> str:
        """The text with keys redacted, and U+FFFD for each NUL and lone surrogate."""
        for pattern in self._patterns.values():
            text = pattern.sub("[redacted]", text)
        if not text.isascii():  # UTF-16 also rejoins a pair that a stream sent in two halves
            text = text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
        return text.replace("\0", "\ufffd")

    def brief(self, words: object) -> str | None:
        """One printable line. Scrubbed before it is cut, or part of a key could survive."""
        if not words:
            return None
        line = " ".join(self(str(words))[:_BRIEF_CHARS].split())
        return line if line.isprintable() else "".join(filter(str.isprintable, line))


def _is_secret(key: str) -> bool:
    """Local servers are given keys such as "x", "EMPTY" or "anything", which replies contain."""
    return len(key) >= (12 if key.isalpha() or key.isdigit() else 6)


def _spellings(character: str) -> str:
    """A pattern for the character as JSON, nested JSON, a URL or HTML may write it."""
    if character.isalnum():
        return character
    code = ord(character)
    escaped = rf"\\{{1,8}}u{code:04x}|%(?:25)?{code:02x}|&#x0*{code:x};|&#0*{code};"
    return rf"(?:\\{{0,8}}{re.escape(character)}|(?i:{escaped}))"


# Keys live in the process's environment, so the process has one scrubber for users' code.
# Reading an experiment adds its keys.
scrub = Scrubber(())
