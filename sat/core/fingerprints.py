"""A request's fingerprint: a hash of its seed, model, sample, settings and messages.

The sample tells equal requests apart within a run: it holds the repeat, the position in the method,
and which of several members with one model is asked. No name of a run, problem or member is hashed.
Fingerprints are stored, so this calculation must never change.
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from typing import Any

from ledger.texts import hash_of

_canonical = json.JSONEncoder(sort_keys=True, separators=(",", ":"), default=asdict).encode


def model_identity(model: Mapping[str, Any]) -> str:
    """The settings that identify a model. Its address is left out, since a server may move."""
    unusual = [] if model.get("system_role", True) else ["no system role"]
    return _canonical([model.get("provider"), model["model"], model.get("extra", {}), *unusual])


def twins(models: Sequence[Mapping[str, Any]]) -> list[int]:
    """For each model, how many earlier ones are identical to it, and so need other samples."""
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
