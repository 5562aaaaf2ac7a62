"""Expanding an experiment's `[sweep]` into one experiment for every combination of its values."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import Any, NamedTuple

from ledger.errors import BadInput
from ledger.sweeps import SEEDS, canonical, cell_name
from sat.experiment.files import assign_all, copied, validate
from sat.experiment.spec import Experiment

MOST_CELLS = 500
SHARED = ("name", "budget_usd", "concurrency", "retries", "sweep")


class Combination(NamedTuple):
    sweep: str
    settings: dict[str, Any]
    shard: tuple[int, int] | None = None


Cells = Sequence[tuple[Combination | None, Experiment]]


def expand(
    table: Mapping[str, Any], origin: str, pinned: Mapping[str, Any]
) -> list[tuple[Combination, Experiment]]:
    """Nothing, if there is no sweep. A `pinned` key, from `--set`, takes only that value."""
    if not table.get("sweep"):
        return []
    if not isinstance(table["sweep"], dict) or not isinstance(name := table.get("name"), str):
        raise BadInput(f"{origin}: a sweep needs a name, and a table: [sweep] above its keys.")
    axes = dict(_flattened(table["sweep"]))
    axes |= {key: [value] for key, value in pinned.items() if key in axes and value is not None}
    for key, values in axes.items():
        _check_axis(key, values, origin)
    if (cells := math.prod(map(len, axes.values()))) > MOST_CELLS:
        raise BadInput(f"{origin}: [sweep] makes {cells:,} runs. Keep it to {MOST_CELLS}.")

    # Seeds change fastest: they share nothing, so together they keep the slots busy.
    keys = sorted(axes, key=lambda key: key in SEEDS)
    expanded = []
    for values in product(*(axes[key] for key in keys)) if axes else ():
        settings = dict(zip(keys, values, strict=True))
        cell = copied({**table, "name": cell_name(name, settings), "sweep": {}})
        assign_all(cell, settings, f"{origin}: [sweep]")
        experiment = validate(Experiment, cell, f"{origin}, as {cell['name']}")
        expanded.append((Combination(name, settings), experiment))
    return expanded


def _flattened(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """A dotted key means the same with quotes or without."""
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _check_axis(key: str, values: Any, origin: str) -> None:
    where = f"{origin}: [sweep] {key}"
    if key in SHARED:
        raise BadInput(f"{where} is one for the whole sweep. Set it at the top of the file.")
    if not isinstance(values, list) or not values:
        raise BadInput(f"{where} must list its values, such as seed = [1, 2, 3].")
    try:
        distinct = set(map(canonical, values))
    except TypeError:
        raise BadInput(
            f"{where} holds a date, a time or a function. Put a date or a time in quotes. Give "
            "each function a name under [graders] or [methods], and sweep the names."
        ) from None
    if len(distinct) < len(values):
        raise BadInput(f"{where} lists a value twice. Remove one.")
