"""Every command and view on a paper-shaped run of about 100,000 calls, cold and warm.

    python -m tests.benchmarks.commands FOLDER

The run is recorded into FOLDER once, and kept.
"""

import shutil
import subprocess
import sys
import time
from pathlib import Path

from queries.store.catalog import public_views
from tests.benchmarks import harness
from tests.benchmarks.harness import measure, query

CONNECT = "import queries; queries.connect().sql('from accuracy').fetchall()"


def record(folder):
    with harness.server() as url:
        harness.write_experiment(
            folder,
            url,
            360,
            surds=True,
            learn=harness.PAPER_LEARNING,
            evaluate={"methods": harness.EVERY_METHOD},
            demonstrability={"panel": ["b"]},
        )
        print("record", measure(folder, "run", "experiment.toml"))


def report(label, *usages):
    print(
        f"{label:32}",
        *(f"{u.wall_s:6.2f} s wall {u.cpu_s:6.2f} s CPU {u.peak_mib:5.0f} MiB |" for u in usages),
    )


def cold_and_warm(folder, label, *arguments, **options):
    shutil.rmtree(folder / "cache", ignore_errors=True)
    report(label, *(measure(folder, *arguments, **options) for _ in range(2)))


def while_writing(folder, commands):
    """A fork copies the run call by call, so it is a writer as large that needs no server."""
    fork = ["fork", "paper", "experiment.toml", "--offline", "--set", "name=copy"]
    busy = folder / "busy"
    shutil.rmtree(busy, ignore_errors=True)
    shutil.copytree(folder, busy, ignore=shutil.ignore_patterns("cache", "busy", "*.sat"))
    with subprocess.Popen([*harness.SAT, *fork], cwd=busy, stderr=subprocess.DEVNULL) as writer:
        time.sleep(20)
        measure(busy, "runs")
        while writer.poll() is None:
            for label, arguments in commands.items():
                report(f"{label}, while writing", measure(busy, *arguments))
    shutil.rmtree(busy)


def main(folder):
    if not (folder / "sat.db").exists():
        record(folder)
    [facts] = query(
        folder,
        """select (select calls from runs where run = 'paper') as calls,
                  (select min(strategy) from bank) as strategy,
                  (select min(problem) from answers) as problem""",
    )
    print(facts, f"{(folder / 'sat.db').stat().st_size / 2**20:.0f} MiB")
    everyday = {
        "results": ["results"],
        "runs": ["runs"],
        "why STRATEGY": ["why", facts["strategy"]],
        "show": ["show", facts["problem"], "--strategy", facts["strategy"]],
    }
    for label, arguments in {
        **everyday,
        "why --problem": ["why", "--problem", facts["problem"]],
        "diff": ["diff", "paper:vote", "paper:sat"],
        "text search": ["sql", "select count(*) from messages where text ilike '%triangle%'"],
    }.items():
        cold_and_warm(folder, label, *arguments)
    cold_and_warm(folder, "queries.connect", CONNECT, program=[sys.executable, "-c"])
    for view in public_views():
        report(f"view {view}", measure(folder, "sql", f"select max(columns(*)::text) from {view}"))
    for arguments in (
        ["verify"],
        ["replay"],
        ["export", "run.sat"],
        ["report"],
        ["plan", "experiment.toml"],
    ):
        report(arguments[0], measure(folder, *arguments))
    report("import", measure(folder, "import", "run.sat", "--ledger", "imported.db"))
    (folder / "imported.db").unlink()

    measure(folder, "demo", "--ledger", "alone.db")
    measure(folder, "demo", "--ledger", "sat.db")
    for command in ("results", "replay"):
        usages = (measure(folder, command, "demo", "--ledger", db) for db in ("alone.db", "sat.db"))
        report(f"small {command}: alone, beside", *usages)
    while_writing(folder, everyday)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
