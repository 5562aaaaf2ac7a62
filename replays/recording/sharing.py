"""What the runs of one session share: one name, one budget, and one dispatcher's slots."""

from collections.abc import Sequence

from ledger.errors import BadInput
from ledger.store import Ledger, unused_name
from replays.engine.history import History
from replays.recording.jobs import Job
from replays.recording.record import Prices
from replays.recording.setup import Setup
from replays.recording.tally import Tally
from sat.providers.model import Model, Price


def route(jobs: Sequence[Job]) -> tuple[list[Model], Prices]:
    """The dispatcher's models and their prices. Cells may give one name to different models."""
    models: dict[str, Model] = {}
    prices: dict[str, Price | None] = {}
    for job in jobs:
        for model in job.setup.experiment.used_models:
            if (key := model.model_dump_json(exclude={"max_tokens"})) not in models:
                models[key] = model.model_copy(update={"name": unused_name(model.name, prices)})
                prices[models[key].name] = job.prices[model.name]
            if models[key].name != model.name:
                job.routes[model.name] = model.model_copy(update={"name": models[key].name})
    return list(models.values()), prices


def check_name(ledger: Ledger, setup: Setup) -> None:
    """Commands take a run's name or a sweep's, so the two may not be the same."""
    name = setup.title
    if ledger.find(name) if setup.cell else name in ledger.sweeps():
        kind, flag = ("run", "") if setup.cell else ("sweep", " --reuse")
        raise BadInput(
            f"A {kind} named {name!r} already exists. Choose another name, and its replies are "
            f"used again: --set name={unused_name(name, ledger.names())}{flag}"
        )


def spent_by_other_cells(ledger: Ledger, setups: Sequence[Setup], prices: Prices) -> float:
    """Cells that the file no longer lists were paid for from the same budget."""
    sweep = ledger.sweeps().get(setups[0].title)
    listed, spent_usd = {setup.experiment.name for setup in setups}, 0.0
    for run in sweep.runs if sweep else ():
        if run.name not in listed:
            (tally := Tally(prices)).catch_up(History(run))
            spent_usd += tally.committed_usd
    return spent_usd
