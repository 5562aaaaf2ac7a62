"""Texts that know their own hash, so that a transcript is hashed once however often it is sent."""

from collections.abc import Callable
from hashlib import sha256
from operator import attrgetter
from typing import Self

HASH_BYTES = 16


def hash_of(data: bytes) -> bytes:
    """The one hash of the format: the first half of SHA-256."""
    return sha256(data).digest()[:HASH_BYTES]


class Text(str):
    """A string with the hash of its UTF-8 bytes. Pass `digest` only if it is already verified."""

    __slots__ = ("digest",)
    digest: bytes

    def __new__(cls, value: str, digest: bytes | None = None) -> Self:
        text = str.__new__(cls, value)
        text.digest = digest or hash_of(value.encode())
        return text


class Blob(bytes):
    """Bytes that are no text, such as a picture. They are stored beside the texts, as they are."""

    digest: bytes

    def __new__(cls, value: bytes, digest: bytes | None = None) -> Self:
        blob = bytes.__new__(cls, value)
        blob.digest = digest or hash_of(value)
        return blob


Content = Text | Blob
digest_of: Callable[[Content], bytes] = attrgetter("digest")
