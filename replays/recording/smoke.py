"""A smoke test: the experiment, cut down to one problem a benchmark and one round."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from ledger.store import digests, unused_name
from replays.recording.prepare import prepare
from replays.recording.setup import Setup
from sat.experiment.spec import SMOKE, Experiment
from sat.experiment.sweeps import Cells
from sat.problems.loading import Notify


def worth_a_smoke_test(cells: Cells) -> Iterator[Experiment]:
    """Each cell that brings a model or a benchmark that none before it had."""
    tested: set[str] = set()
    for cell, experiment in cells:
        parts = {p.model_dump_json() for p in (*experiment.used_models, *experiment.benchmarks)}
        if not parts <= tested:
            yield experiment.model_copy(update={"name": cell.sweep}) if cell else experiment
        tested |= parts


@contextmanager
def prepare_smoke(
    experiment: Experiment, folder: Path, ledger: Path, notify: Notify
) -> Iterator[list[Setup]]:
    """Always a new run, since it tests things as they are now."""
    tiny = {"rounds": 1, "bank_size": 1}  # what shapes the schema of mutations stays as it is
    methods = [m for m in experiment.evaluate.methods if m == "sat" or m in experiment.methods]
    smoke = experiment.model_copy(
        update={
            "name": unused_name(f"{experiment.name}-smoke", digests(ledger)),
            "benchmarks": tuple(b.model_copy(update={"limit": 1}) for b in experiment.benchmarks),
            "learn": experiment.learn
            and experiment.learn.model_copy(update={"problems": 1, **tiny}),
            "evaluate": experiment.evaluate.model_copy(
                update={"methods": (*methods, SMOKE), "repeats": 1}
            ),
        }
    )
    with prepare(experiment, folder, lambda _: None, ledger):
        pass  # what would stop the real run should stop this one
    with prepare(smoke, folder, notify, ledger) as setup:
        bank = setup.bank and setup.bank.model_copy(
            update={"strategies": setup.bank.strategies[:1]}
        )
        yield [replace(setup, bank=bank, kind="smoke")]
