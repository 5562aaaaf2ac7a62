"""The recording that ships with the package."""

from pathlib import Path

from ledger.bundles import import_bundle, read_header
from ledger.store import digests, ledger_file, unused_name

BUNDLE = Path(__file__).with_name("demo.sat")
ABOUT = (
    "A real recording of three small open models, at 4 bits: granite-3.3-2b-instruct,\n"
    "OLMo-2-0425-1B-Instruct and SmolLM2-1.7B-Instruct. It shows the tool, and tests no claim."
)
SIDE_LEDGER = Path("demo.db")


def import_demo(ledger: Path | None) -> tuple[Path, str]:
    """The ledger and run that hold the demo. It never displaces a user's own latest run unasked."""
    file, digest = ledger_file(ledger), read_header(BUNDLE).digest
    runs = digests(file)
    if ledger is None and runs and digest not in runs.values():
        file = SIDE_LEDGER
        runs = digests(file)
    name = unused_name("demo", [name for name in runs if runs[name] != digest])
    import_bundle(BUNDLE, file, name)
    return file, name
