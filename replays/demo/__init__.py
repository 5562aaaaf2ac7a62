"""The recordings that ship with the package."""

from pathlib import Path

from ledger.bundles import import_bundle, read_header
from ledger.store import digests, ledger_file, unused_name

ABOUT = {
    "team": (
        "A real recording of three small open models, at 4 bits: granite-3.3-2b-instruct,\n"
        "OLMo-2-0425-1B-Instruct and SmolLM2-1.7B-Instruct. It shows `sat`, and tests no claim."
    ),
    "tools": (
        "A real recording of granite-3.3-2b-instruct and SmolLM2-1.7B-Instruct, at 4 bits.\n"
        "Each model is a member twice: with the `python` tool, and without it."
    ),
}
BUNDLE = Path(__file__).with_name("demo.sat")
BUNDLES = {"team": BUNDLE, "tools": BUNDLE.with_name("demo-tools.sat")}
SIDE_LEDGER = Path("demo.db")


def import_demo(ledger: Path | None, demo: str = "team") -> tuple[Path, str]:
    """The ledger and the run that now hold the demo.

    If the default ledger has runs of the user's, the demo goes into another. Commands default to
    the latest run, and that should stay the user's own.
    """
    shipped = {name: read_header(bundle).digest for name, bundle in BUNDLES.items()}
    file = ledger_file(ledger)
    runs = digests(file)
    has_own_runs = not set(runs.values()) <= set(shipped.values())
    if ledger is None and has_own_runs and shipped[demo] not in runs.values():
        file = SIDE_LEDGER
        runs = digests(file)
    name = unused_name(BUNDLES[demo].stem, [name for name in runs if runs[name] != shipped[demo]])
    import_bundle(BUNDLES[demo], file, name)
    return file, name
