"""What identifies a request: its text, its settings and its sample, and none of their names.

The sample tells apart equal requests within a run: it is the repeat, the place in the method, and
which of several members with one model is asked. Fingerprints are stored, so they never change.
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from typing import Any

from ledger.texts import hash_of

_canonical = json.JSONEncoder(sort_keys=True, separators=(",", ":"), default=asdict).encode


def model_identity(model: Mapping[str, Any]) -> str:
    """From a model's settings. Its address is left out, since a server may move."""
    unusual = [] if model.get("system_role", True) else ["no system role"]
    return _canonical([model.get("provider"), model["model"], model.get("extra", {}), *unusual])


def twins(models: Sequence[Mapping[str, Any]]) -> list[int]:
    """For each model, how many before it could be sent the very same requests."""
    keys = [(model_identity(model), model.get("max_tokens")) for model in models]
    return [keys[:index].count(key) for index, key in enumerate(keys)]


def request_fingerprint(
    seed: int,
    identity: str,
    sample: str,
    temperature: float | None,
    max_tokens: int | None,
    messages: Iterable[bytes],
    further: Sequence[object] = (),
) -> str:
    """`further` holds any tools and options."""
    heat = None if temperature is None else float(temperature)
    settings = f"{seed}\n{identity}\n{sample}\n{heat}\n{max_tokens}\n"
    if further:
        settings += _canonical(further)
    return hash_of(settings.encode() + b"".join(messages)).hex()
