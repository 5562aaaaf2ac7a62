"""How this folder was made. It runs only in a checkout of commit 1a9e8a6, which wrote format 2.

PYTHONPATH=CHECKOUT python record.py
"""

import json
import shutil
import signal
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import tomli_w
import zstandard

import queries
from sat.experiment.spec import METHODS
from tests import scripted
from tests.lab import LEARN, Lab, sums
from tests.recordings.format1.record import outage, public_views, summary

HERE = Path(__file__).parent
LEARNING = LEARN | {"problems": 3, "bank_size": 2, "rounds": 1}
GRADED = [{"name": "sums", "path": "sums.jsonl", "grader": "g"}]
RUNS = {
    "every_method": {
        "learn": LEARNING,
        "evaluate": {"methods": list(METHODS)},
        "demonstrability": {"panel": ["b"], "min_eligible": 1},
    },
    "sweep": {"sweep": {"seed": [1, 2], "team": [["a", "b"], ["a", "c"]]}},
    "python_grader": {
        "benchmarks": GRADED,
        "graders": {"g": "grade.py:grade"},
        "learn": LEARNING,
        "evaluate": {"methods": ["sat", "vote"]},
    },
    "model_grader": {
        "benchmarks": [GRADED[0] | {"response": "open"}],
        "graders": {"g": {"model": "c"}},
        "evaluate": {"methods": ["vote", "mixture"]},
    },
    "with_step": {"methods": {"searching": "own.py"}, "evaluate": {"methods": ["searching"]}},
    "stopped": {
        "seed": 3,
        "retries": 0,
        "benchmarks": GRADED,
        "graders": {"g": "grade.py:grade"},
        "methods": {"searching": "own.py"},
        "evaluate": {"methods": ["searching", "debate"]},
    },
}


def serve_questions(lab):
    with lab.spawn("serve", "every_method.toml", "--port=0") as server:
        url = server.stdout.readline().strip()
        for method, question in ("sat", "What is 2 + 2?"), ("debate", "What is 3 + 4?"):
            messages = [
                {"role": "system", "content": "Be brief."},
                {"role": "user", "content": question},
            ]
            body = {"model": method, "messages": messages}
            httpx.post(f"{url}/chat/completions", json=body, timeout=60).raise_for_status()
        server.send_signal(signal.SIGINT)
    lab.ok("solve", "What is 5 + 6?", "--experiment", "every_method.toml")


def main(folder, server):
    lab = Lab(folder, server)
    lab.problems(sums(7))
    lab.every_member(price={"input": 1, "output": 4}, max_tokens=500)
    for code in ("own.py", "grade.py"):
        shutil.copy(HERE / code, folder)
    for name, settings in RUNS.items():
        lab.write(f"{name}.toml", tomli_w.dumps(lab.experiment | {"name": name} | settings))
        server.script = outage if name == "stopped" else scripted.default_script
        assert lab.sat("run", f"{name}.toml").code == (3 if name == "stopped" else 0)
    server.script = scripted.default_script
    turn = lab.value("select min(path) from messages where run = 'every_method' and round = 1")
    lab.write("edit.txt", "I doubt it.\nAnswer: 7")
    edit = f"--edit={turn}=edit.txt"
    lab.ok("fork", "every_method", "every_method.toml", "--set=name=edited", edit)
    lab.question(limit=4)
    lab.ok("label", "label.toml", "--run=every_method")
    serve_questions(lab)

    for name in (*RUNS, "edited"):
        lab.ok("export", HERE / f"{name}.sat", "--run", name)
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
