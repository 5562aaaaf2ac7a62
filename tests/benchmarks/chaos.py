"""About 10,000 calls under every kind of trouble at once, against a calm run.

    python -m tests.benchmarks.chaos [PROBLEMS [STOPS]]

A fifth of the attempts fail. The run is killed, terminated and hung up on, and the maths grader's
worker is signalled. It is read all the while, from a thread of its own process and from others.
"""

import os
import random
import signal
import sqlite3
import subprocess
import sys
import time
from collections import Counter
from contextlib import closing, suppress
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.benchmarks import harness
from tests.benchmarks.harness import measure, query, server, stats

SLOTS = 64
STOPS = [signal.SIGKILL, signal.SIGTERM, signal.SIGKILL, signal.SIGHUP]
SETTINGS = {
    "learn": harness.PAPER_LEARNING | {"rounds": 2, "bank_size": 5},
    "evaluate": {"methods": ["sat", "vote", "debate", "self_consistency"]},
    "demonstrability": {"panel": ["b"]},
    "retries": 20,
    "surds": True,
}
# The run, with a reader in a thread beside it.
WRITER = """
import sys, threading, time, cli, ledger.errors, queries.store.reader
def read():
    while True:
        time.sleep(2)
        try:
            with queries.store.reader.read(None) as reader:
                reader.rows("from setup")
        except ledger.errors.BadInput:  # there is no run yet
            pass
threading.Thread(target=read, daemon=True).start()
sys.argv[1:] = ["run", "experiment.toml"]
cli.main()
"""
FINDINGS = """select (select md5(string_agg(concat(path, text, answer, correct) order by path))
                      from messages) as messages,
                     (select list(strategy order by rank) from bank) as bank,
                     (select md5(string_agg(concat(answer, correct) order by problem, method))
                      from answers) as said,
                     (select calls from runs) as calls"""
BOUGHT_TWICE = """select count(*) as n from events as reply join events as request using (path)
                  where reply.type = 'ReplyReceived' and request.type = 'RequestSent'
                    and request.seq > reply.seq"""


def start(folder, *command):
    environment = harness.environment(folder) | {"PYTHONPATH": str(harness.ROOT)}
    with (folder / "errors.txt").open("a") as errors:
        return subprocess.Popen(
            command, cwd=folder, env=environment, stdout=subprocess.DEVNULL, stderr=errors
        )


def signal_the_grader(process, number):
    """Whether it had one to signal. Only Linux lists a process's children."""
    for children in Path(f"/proc/{process.pid}/task").glob("*/children"):
        with suppress(OSError):
            for child in children.read_text().split():
                os.kill(int(child), number)
                return True
    return False


def storm(folder, url, calls, stops):
    chance, done = random.Random(1), Counter()
    dues = sorted(chance.uniform(0, 0.9 * calls) for _ in range(stops))
    for due, stop in zip(dues, cycle(STOPS)):
        reading = [*harness.SAT, chance.choice(["results", "runs", "verify"])]
        with (
            start(folder, sys.executable, "-c", WRITER) as writer,
            start(folder, *reading) as other,
        ):
            time.sleep(chance.uniform(0, 0.8))  # some die while starting or resuming
            while stats(url).get("replies", 0) < due and writer.poll() is None:
                time.sleep(0.1)
                if chance.random() < 0.02:
                    number = chance.choice([signal.SIGTERM, signal.SIGKILL, signal.SIGUSR1])
                    done["grader signalled"] += signal_the_grader(writer, number)
            done[stop.name if writer.poll() is None else "stopped by itself"] += 1
            writer.send_signal(stop)
        done["other readers"] += other.returncode == 0
        assert other.returncode in (0, 2), "a reader failed, though there was a run to read"
    while (last := start(folder, sys.executable, "-c", WRITER).wait()) == 3:
        done["stopped by itself"] += 1  # a gateway's refusal is not retried within a session
    assert last == 0
    assert "Traceback" not in (errors := (folder / "errors.txt").read_text()), errors
    return done


def main(problems=135, stops=48):
    with TemporaryDirectory() as scratch:
        calm, stormy = Path(scratch, "calm"), Path(scratch, "stormy")
        with server("--chars", 200) as url:
            harness.write_experiment(calm, url, problems, **SETTINGS)
            measure(calm, "run", "experiment.toml")
        [expected] = query(calm, FINDINGS)
        with server("--chars", 200, "--faults", 0.2) as url:
            harness.write_experiment(stormy, url, problems, **SETTINGS)
            done = storm(stormy, url, expected["calls"], stops)
            seen = stats(url)

        measure(stormy, "replay")
        failures = query(stormy, "select reason, count(*) as n from failures group by all")
        failures = Counter({row["reason"]: row["n"] for row in failures})
        print(f"{expected['calls']} calls; {dict(done)}; the server saw {seen}; {dict(failures)}")
        assert query(stormy, FINDINGS) == [expected]
        assert query(stormy, BOUGHT_TWICE) == [{"n": 0}]
        lost = seen["replies"] - expected["calls"]
        assert lost <= failures["interrupted"] <= done["SIGKILL"] * SLOTS
        with closing(sqlite3.connect(stormy / "sat.db")) as db:
            assert db.execute("pragma integrity_check").fetchall() == [("ok",)]
        print("It has the calm run's findings, replays, is whole, and bought no reply twice.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
