"""How this folder was made. It runs only in a checkout of commit 1206d05, which wrote format 1.

PYTHONPATH=CHECKOUT python record.py
"""

import json
import shutil
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory

import tomli_w
import zstandard
from queries.catalog import public_views

import queries
from sat.experiment.spec import METHODS
from tests import scripted
from tests.lab import LEARN, Lab, sums

HERE = Path(__file__).parent
LEARNING = LEARN | {"problems": 3, "bank_size": 3}
MIXED = [
    {"id": "letter", "problem": "Which blood group has only A antigens?", "answer": "A"},
    {"id": "word", "problem": "Which blood group has both antigens?", "answer": "AB"},
    {"id": "number", "problem": "What is 20 + 5?", "answer": "025"},
    {"id": "listed", "problem": "What is 1 + 1?", "options": ["1", "2", "3"], "answer": "B"},
]
OWN = {name: f"own.py:{name}" for name in ("critic", "heats", "stubborn")}
RUNS = {
    "every_method": {
        "learn": LEARNING,
        "evaluate": {"methods": list(METHODS)},
        "demonstrability": {"panel": ["b", "c"], "min_eligible": 1},
    },
    "fresh_tournament": {
        "guidance": "Be brief.",
        "learn": LEARNING | {"objective": "demonstrable", "selection": "exhaustive", "rounds": 1},
        "evaluate": {"methods": ["sat", "initial"], "openings": "fresh", "repeats": 2},
        "judge": {"mode": "tournament"},
    },
    "loaded_bank": {
        "benchmarks": [{"name": "sums", "path": "sums.jsonl", "limit": 2}],
        "evaluate": {"methods": ["sat"], "bank": "math", "stop_when_agreed": 2},
        "judge": {"mode": "vote"},
    },
    "repairs": {
        "seed": 2,
        "learn": LEARNING | {"rounds": 3},
        "evaluate": {"methods": ["sat", "homogeneous", "debate"], "repeats": 2},
        "demonstrability": {"panel": ["a", "b", "c"], "min_eligible": 1},
    },
    "own_methods": {"methods": OWN, "evaluate": {"methods": list(OWN)}},
    "mixed_golds": {
        "benchmarks": [{"name": "mixed/50%", "path": "mixed.jsonl"}],
        "evaluate": {"methods": ["vote", "debate"]},
    },
    "unfinished": {
        "retries": 0,
        "learn": LEARNING | {"rounds": 1},
        "evaluate": {"methods": ["sat", "debate", "self_reflection"]},
    },
}


def careless(asked):
    """Each way in which a reply can be unusable, and a repair that may work."""
    luck = asked.chance("careless")
    if asked.kind is None:
        return "" if luck < 0.05 else scripted.Cut("Adding the") if luck < 0.1 else None
    right = scripted.default_script(asked)
    last = [*right][-1]
    faults = [
        "No JSON here.",
        scripted.Cut('{"reason": "It'),
        "",
        right | {last: 7},
        right | {last: [] if asked.kind == "mutations" else "Z"},
        {key: value for key, value in right.items() if key != last} | {"extra": 1},
    ]
    return faults[int(luck * 10)] if luck < 0.6 else None


def outage(asked):
    return scripted.Status(500) if asked.truth == 1048 and "teammates" in asked.text else None


def summary(db, view, run):
    rows = db.execute(f"select * from {view} where run = ?", [run])
    columns = [column[0] for column in rows.description]
    lines = sorted(
        json.dumps([round(v, 9) if type(v) is float else v for v in row], default=str)
        for row in rows.fetchall()
    )
    return columns, f"{len(lines)} {sha256(''.join(lines).encode()).hexdigest()[:12]}"


def main(folder, server):
    lab = Lab(folder, server)
    lab.problems(sums(7))
    lab.problems(MIXED, "mixed.jsonl")
    lab.every_member(price={"input": 1, "output": 4}, max_tokens=500)
    shutil.copy(HERE / "own.py", folder)
    for name, settings in RUNS.items():
        lab.write(f"{name}.toml", tomli_w.dumps(lab.experiment | {"name": name} | settings))
        server.script = {"repairs": careless, "unfinished": outage}.get(name, lambda _: None)
        assert lab.sat("run", f"{name}.toml").code == (3 if name == "unfinished" else 0)
        lab.ok("export", HERE / f"{name}.sat", "--run", name)
    server.script = scripted.default_script
    lab.ok("fork", "every_method", "every_method.toml", "--set=name=fork", "--set=judge.model=c")
    lab.ok("run", "every_method.toml", "--smoke")
    lab.ok("solve", "What is 2 + 2?", "--experiment", "every_method.toml")

    for file in (*folder.glob("*.toml"), *folder.glob("*.jsonl")):
        if file.stem != "experiment":
            shutil.copy(file, HERE)
    (HERE / "ledger.db.zst").write_bytes(zstandard.compress(lab.ledger.read_bytes(), 19))
    db = queries.connect(lab.ledger)
    digests = dict(db.execute("select run, digest from runs").fetchall())
    expected = {
        "digests": digests,
        "columns": {view: summary(db, view, "")[0] for view in public_views()},
        "rows": {run: {v: summary(db, v, run)[1] for v in public_views()} for run in digests},
    }
    (HERE / "expected.json").write_text(json.dumps(expected, indent=1) + "\n")


if __name__ == "__main__":
    with TemporaryDirectory() as folder, scripted.Server() as server:
        main(Path(folder), server)
