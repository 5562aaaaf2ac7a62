"""Expanding an experiment's `[sweep]` into one experiment for every combination of its values."""

import math
import re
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


def parse_shard(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"([0-9]{1,6})/([0-9]{1,6})", text)
    if not (found and 1 <= int(found[1]) <= int(found[2])):
        raise BadInput(f"--shard takes I/N, with I from 1 to N, such as 2/4. It was {text!r}.")
    return int(found[1]), int(found[2])


def in_shard(cells: Cells, shard: tuple[int, int]) -> Cells:
    """Every Nth seed, with its share of the budget. Seeds share no replies."""
    (number, shards), seeds = shard, list(dict.fromkeys(each.seed for _, each in cells))
    if len(seeds) < shards or not cells[0][0]:
        raise BadInput(
            f"{shards} shards need a sweep of as many seeds, and this has {len(seeds)}. "
            "List more under [sweep], as in seed = [1, 2, 3, 4], or use fewer shards."
        )
    ours, cap_usd = seeds[number - 1 :: shards], cells[0][1].budget_usd
    share = {"budget_usd": cap_usd and cap_usd * len(ours) / len(seeds)}
    return [
        (cell._replace(shard=shard), experiment.model_copy(update=share))
        for cell, experiment in cells
        if cell and experiment.seed in ours
    ]
