"""Why a reply cannot be borrowed: the settings that differ from the run that might have lent it."""

from itertools import islice

from ledger.runs import Run
from ledger.store import Ledger
from replays.recording.record import design_of
from replays.recording.setup import Setup
from sat.core.sameness import Design
from sat.core.settings import ADDRESS
from sat.runs import start_of

MOST_SHOWN = 8


def why_not_borrowed(setup: Setup, book: Ledger, parent: Run | None, *, moved: bool) -> str:
    """Without a `parent`, the run that is most like this one is compared."""
    ours, listed = design_of(setup), {run.id for run in book.listed()}

    def distance(run: Run) -> tuple[int, bool]:
        return len([*Design.of(run).setting_differences(ours)]), run.id not in listed

    runs = (run for run in reversed(book.runs()) if "labelling" not in start_of(run))
    if not (run := parent or min(runs, key=distance, default=None)):
        return "The ledger has no run to borrow replies from."
    found = Design.of(run).differences(ours)
    differences = [*islice((d for d in found if not (moved and d.decides is ADDRESS)), MOST_SHOWN)]
    which = "" if parent else ", the run most like it"
    who = f"The cell {setup.experiment.name!r}" if setup.cell else "This run"
    lines = [f"{who} cannot borrow every reply from {run.name!r}{which}."]
    if differences:
        lines += ["These settings differ:", *(f"  {each}" for each in differences)]
    if parent and any(each.decides is ADDRESS for each in differences):
        lines.append("If the same server only moved, add --moved.")
    if not parent and run.id not in listed:
        lines.append("That run is hidden, so it lends only to a fork that names it.")
    elif not differences:
        lines.append(
            "No setting differs. That run may have stopped, or your code may have to run again."
            + ("" if parent else " An imported run lends only to a fork that names it.")
        )
    return "\n".join(lines)
