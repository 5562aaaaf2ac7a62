"""What the runs of one session share: one name, and one dispatcher's slots."""

from collections.abc import Sequence

from ledger.errors import BadInput
from ledger.store import Ledger, unused_name
from replays.recording.jobs import Job
from replays.recording.record import Prices
from replays.recording.setup import Setup
from sat.providers.model import Model, Price


def route(jobs: Sequence[Job]) -> tuple[list[Model], Prices]:
    """The dispatcher's models and their prices. Cells may give one name to different models."""
    models: dict[str, Model] = {}
    prices: dict[str, Price | None] = {}
    for job in jobs:
        for model in job.setup.program.models:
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
