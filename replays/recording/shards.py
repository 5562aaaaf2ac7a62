"""Spreading a sweep over machines by its seeds, which share no replies."""

import re
from contextlib import suppress
from pathlib import Path

from ledger.errors import BadInput
from ledger.store import FilePath, ledger_file, reading
from sat.experiment.sweeps import Cells
from sat.runs import start_of


def shard_ledger(shard: str) -> Path:
    """Such as `sat-shard-2-of-4.db`, beside the usual ledger."""
    (number, shards), usual = _parsed(shard), ledger_file(None)
    return usual.with_stem(f"{usual.stem}-shard-{number}-of-{shards}")


def in_shard(cells: Cells, shard: str, ledger: FilePath) -> Cells:
    """Every Nth seed, with its share of the budget."""
    (number, shards), seeds = _parsed(shard), list(dict.fromkeys(each.seed for _, each in cells))
    first, experiment = cells[0]
    if len(seeds) < shards or not first:
        raise BadInput(
            f"{shards} shards need a sweep of as many seeds, and this has {len(seeds)}. "
            "List more under [sweep], as in seed = [1, 2, 3, 4], or use fewer shards."
        )
    ours, cap_usd = seeds[number - 1 :: shards], experiment.budget_usd
    for seed in sorted({*_seeds_begun(ledger, first.sweep, [number, shards])} & {*seeds} - {*ours}):
        raise BadInput(
            f"Shard {shard} has already run seed {seed}, which would now go to another shard and "
            "be bought again. Keep the seeds in their order, and add new ones at the end."
        )
    share = {"budget_usd": cap_usd and cap_usd * len(ours) / len(seeds)}
    return [
        (cell._replace(shard=(number, shards)), experiment.model_copy(update=share))
        for cell, experiment in cells
        if cell and experiment.seed in ours
    ]


def _seeds_begun(ledger: FilePath, name: str, shard: list[int]) -> list[int]:
    with suppress(BadInput), reading(ledger) as book:
        starts = map(start_of, sweep.runs if (sweep := book.sweep(name)) else ())
        return [start["experiment"]["seed"] for start in starts if start.get("shard") == shard]
    return []


def _parsed(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"([0-9]{1,6})/([0-9]{1,6})", text)
    if not (found and 1 <= int(found[1]) <= int(found[2])):
        raise BadInput(f"--shard takes I/N, with I from 1 to N, such as 2/4. It was {text!r}.")
    return int(found[1]), int(found[2])
