"""Replies that spoil a run without failing it, and the setting that cures each kind."""

import re

# By how a reply ended. A structured reply that ended well may still be `malformed`.
CAUSES = {
    "length": ("were cut off", "Raise its max_tokens, which must leave room for any reasoning"),
    "empty": ("were empty", "Raise its max_tokens if it reasons, or name another model"),
    "refusal": ("were refused", "Name another model, or reword guidance and [prompts]"),
    "moderation": ("were blocked", "Name another model, or reword guidance and [prompts]"),
    "context_overflow": ("overran the context", "Raise its context_tokens, or lower max_tokens"),
    "oversized": ("were over 8 MB", "Set its max_tokens"),
    "malformed": (
        "were unusable, even after repair",
        "Give the job to a model that follows a schema: judge.model, learn.reflector, "
        "demonstrability.panel, or a grader's or a labelling's model",
    ),
}
# What may differ between two names of one model: a prefix, a date or a file's ending.
_TRIMMINGS = re.compile(r"^.*/|(-latest|:latest|\.gguf|[-@]\d{4}-?\d\d-?\d\d|-\d{3,4})$")


def cause_of(finish: str) -> str:
    """Why a structured reply that ended like this was unusable."""
    return finish if finish in CAUSES else "malformed"


def replies_of(kind: str) -> str:
    return "turns" if kind == "turn" else f"{kind} replies"


def substitution(member: str, asked: str, served: str | None) -> str | None:
    """A warning, if the server answered as another model than the one asked for."""
    if served is None or _TRIMMINGS.sub("", asked.lower()) == _TRIMMINGS.sub("", served.lower()):
        return None
    return f"{member} asks for {asked}, and its server answers as {served}"
