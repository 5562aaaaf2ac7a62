"""A folder with an experiment in it, and the command line to use there."""

import io
import json
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import chdir, closing, contextmanager, redirect_stderr, redirect_stdout, suppress
from copy import deepcopy
from tempfile import TemporaryFile
from typing import NamedTuple
from unittest.mock import patch

import pytest
import tomli_w

import cli
from ledger.chain import link
from ledger.errors import BadInput
from ledger.store import reading
from replays.recording.prepare import prepare, read_experiment
from sat.experiment.spec import METHODS
from tests.scripted import default_script

LEARN = {"benchmark": "sums", "problems": 4, "rounds": 2, "candidates": 2, "probes": 1}
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and limits")


class Result(NamedTuple):
    code: int
    out: str
    err: str


class Process(subprocess.Popen):
    def __exit__(self, kind, *error):
        """A failed test must not wait for a process that is waiting for the test."""
        if kind:
            self.kill()
        super().__exit__(kind, *error)


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


def sums(count, start=0):
    return [
        {"id": f"p/{n}", "problem": f"What is {1000 + n} + {7 * n}?", "answer": 1000 + 8 * n}
        for n in range(start, start + count)
    ]


class Lab:
    def __init__(self, folder, server):
        self.folder = folder
        self.server = server
        self.ledger = folder / "sat.db"
        self.experiment = {
            "name": "sums",
            "team": [{"name": n, "model": f"m-{n}", "base_url": server.url} for n in "abc"],
            "benchmarks": [{"name": "sums", "path": "sums.jsonl"}],
            "evaluate": {"methods": ["vote"]},
        }
        self.problems(sums(6))
        self.configure()

    def problems(self, rows, file="sums.jsonl"):
        self.write(file, "".join(json.dumps(row) + "\n" for row in rows))

    def write(self, file, text):
        (self.folder / file).write_text(text, encoding="utf-8")

    def configure(self, **changes):
        """Set top-level keys or whole tables; None removes one."""
        self.experiment = {k: v for k, v in (self.experiment | changes).items() if v is not None}
        self.write("experiment.toml", tomli_w.dumps(self.experiment))

    def every_member(self, **settings):
        self.configure(team=[member | settings for member in self.experiment["team"]])

    def learning(self, **learn):
        self.problems(sums(10))
        self.configure(
            learn=LEARN | {"bank_size": 3} | learn, evaluate={"methods": ["sat", "vote"]}
        )

    def everything(self):
        self.learning()
        self.every_member(price={"input": 1, "output": 4})
        panel = {"panel": ["b"], "min_eligible": 1}
        self.configure(evaluate={"methods": list(METHODS)}, demonstrability=panel)

    def bank(self, *strategies, **evaluate):
        """Deploy these strategies. A number stands for that many plain ones."""
        if isinstance(strategies[0], int):
            phases = (
                [{"participants": [0], "instruction": f"Go {n}."}] for n in range(strategies[0])
            )
            strategies = [{"name": f"s{n}", "phases": each} for n, each in enumerate(phases)]
        self.write("bank.toml", tomli_w.dumps({"roster_size": 3, "strategies": list(strategies)}))
        self.configure(evaluate={"methods": ["sat"], "bank": "bank.toml"} | evaluate)

    def question(self, **changes):
        """Write label.toml."""
        model = {"model": "m-reader", "base_url": self.server.url} | changes.pop("model", {})
        asked = {"name": "slips", "question": "Did anyone slip?", "labels": ["yes", "no"]}
        self.write("label.toml", tomli_w.dumps(asked | {"model": model} | changes))

    def copy_to(self, folder):
        lab = Lab(folder, self.server)
        shutil.copytree(self.folder, folder, dirs_exist_ok=True)
        lab.experiment = deepcopy(self.experiment)
        self.server.script, self.server.asked = default_script, []
        return lab

    def sat(self, *arguments, stdin=""):
        out, err = (
            io.TextIOWrapper(io.BytesIO(), newline="", write_through=True) for _ in range(2)
        )
        with (
            chdir(self.folder),
            TemporaryFile("w+", encoding="utf-8") as piped,
            patch.multiple(sys, argv=["sat", *map(str, arguments)], stdin=piped),
            redirect_stdout(out),
            redirect_stderr(err),
        ):
            piped.write(stdin)
            piped.seek(0)
            try:
                cli.main()
            except SystemExit as exit:
                code = exit.code
        return Result(code, *(stream.buffer.getvalue().decode() for stream in (out, err)))

    def ok(self, *arguments, **options):
        result = self.sat(*arguments, **options)
        assert result.code == 0, result.err
        return result.out

    def fails(self, code, *arguments):
        result = self.sat(*arguments)
        assert result.code == code, result
        return result.err

    def run(self, *overrides):
        return self.ok("run", "experiment.toml", *(f"--set={each}" for each in overrides))

    def fork(self, *overrides, flags=()):
        """Fork "sums" as "fork", and return the requests that this made."""
        before = len(self.server.asked)
        settings = (f"--set={each}" for each in ("name=fork", *overrides))
        self.ok("fork", "sums", "experiment.toml", *settings, *flags)
        return self.server.asked[before:]

    def spawn(self, *arguments, **options):
        command = [sys.executable, cli.__file__, *arguments]
        return Process(
            command,
            cwd=self.folder,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            **options,
        )

    def json(self, *arguments):
        return json.loads(self.ok(*arguments, "--format", "json"))

    def sql(self, query):
        return self.json("sql", query)

    def column(self, query):
        return [value for row in self.sql(query) for value in row.values()]

    def value(self, query):
        [value] = self.column(query)
        return value

    def in_seeded_order(self):
        with prepare(*read_experiment(self.folder / "experiment.toml"), print) as setup:
            return [problem.id for problem in setup.problems.test()]

    def replies(self, run):
        """How many a run holds, without the time that it takes to build the views."""
        query = "select count(*) from events join runs on id = run where name = ? and type = ?"
        with suppress(BadInput), reading(self.ledger) as ledger:
            return ledger.db.execute(query, (run, "ReplyReceived")).fetchone()[0]
        return 0

    def findings(self, run):
        """All that a run found, without what depends on timing."""
        views = {
            "messages": "path, text",
            "bank": "rank, strategy, runner_up, decided_by",
            "trials": "strategy, problem, purpose, solved",
            "answers": "problem, method, repeat, answer",
        }
        return {
            view: self.sql(f"select {columns} from {view} where run = '{run}' order by all")
            for view, columns in views.items()
        }

    @contextmanager
    def tampering(self, rechain=False):
        """Edit the ledger behind its guards. With `rechain`, cover the tracks as a forger would."""
        with closing(sqlite3.connect(self.ledger)) as db, db:
            for (name,) in db.execute(
                "select name from sqlite_master where type = 'trigger'"
            ).fetchall():
                db.execute(f"drop trigger {name}")
            yield db
            if rechain:
                _rechain(db)


def _rechain(db):
    hashes = dict(db.execute("select id, hash from texts"))
    rows = db.execute(
        "select type, version, path, outcome, payload, texts from events order by seq"
    ).fetchall()
    db.execute("delete from events")
    previous = b""
    for seq, (*fields, ids) in enumerate(rows, 1):
        previous = link(previous, *fields, b"".join(hashes[id] for id in json.loads(ids)))
        db.execute(
            "insert into events values (1, ?, ?, ?, ?, ?, ?, ?, ?)", (seq, *fields, ids, previous)
        )
