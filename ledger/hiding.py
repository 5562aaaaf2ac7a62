"""Taking runs out of listings and defaults, and putting them back. Nothing is deleted."""

from ledger.appending import transaction
from ledger.notes import note
from ledger.store import FilePath, Ledger, reading, writing


def hide(file: FilePath | None, name: str, *, hidden: bool) -> list[str]:
    """Returns the names of the runs that `name` stands for."""
    with reading(file) as ledger:  # a wrong name creates and upgrades nothing
        ledger.select(name)
    with writing(file) as ledger, transaction(ledger.db):
        runs = ledger.select(name, hidden=True)
        for run in runs:
            note(run, hidden=hidden)
    return [run.name for run in runs]


def is_hidden(ledger: Ledger, name: str) -> bool:
    return (run := ledger.find(name)) is not None and bool(ledger.notes()[run.id].hidden)
