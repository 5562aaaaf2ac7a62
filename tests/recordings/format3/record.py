"""How this folder was made, by release 0.3.0, which wrote format 3.

python -m tests.recordings.format3.record
"""

import json
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import tomli_w
import zstandard

from tests import scripted
from tests.lab import LEARN, Lab, sums
from tests.queries.test_tools_and_programs import CONVERSATION, PICTURE, script
from tests.recordings.stored import expectations

HERE = Path(__file__).parent
LEARNING = LEARN | {"problems": 3, "bank_size": 2, "rounds": 1}
SHOWN = [{"name": "shown", "path": "shown.jsonl", "columns": {"group": "topic"}}]


def experiments(team):
    equipped = {
        "team": [team[0] | {"tools": ["add"]}, *team[1:]],
        "tools": {"add": "tools.py:add"},
        "evaluate": {"methods": ["debate"]},
    }
    return {
        "learned": {
            "learn": LEARNING,
            "evaluate": {"methods": ["sat", "self_consistency"], "skip_when_unanimous": True},
        },
        "continued": {
            "learn": LEARNING | {"start_from": "bank.toml"},
            "evaluate": {"methods": ["sat"]},
        },
        "with_step": {"methods": {"searching": "own.py"}, "evaluate": {"methods": ["searching"]}},
        "with_tools": equipped,
        "with_pictures": {"benchmarks": SHOWN, "evaluate": {"methods": ["debate"]}},
        "with_program": {
            "methods": {"mine": {"command": ["python3", "-S", "agent.py"]}},
            "evaluate": {"methods": ["mine"]},
        },
        "stopped": equipped | {"seed": 3, "retries": 0},
    }


def fails_within_a_turn(asked):
    return scripted.Status(500) if asked.results and asked.truth == 1040 else script(asked)


def main(folder, server):
    lab = Lab(folder, server)
    lab.problems(sums(8))
    shown = {"messages": CONVERSATION, "image": PICTURE, "answer": 1001, "topic": "small"}
    lab.problems([shown, *(row | {"topic": "large"} for row in sums(2, 2))], "shown.jsonl")
    lab.every_member(price={"input": 1, "output": 4}, max_tokens=500, identity="scripted")
    for code in ("tools.py", "agent.py", "own.py"):
        shutil.copy(HERE / code, folder)
    scripts = {"with_tools": script, "with_program": script, "stopped": fails_within_a_turn}
    for name, settings in experiments(lab.experiment["team"]).items():
        lab.write(f"{name}.toml", tomli_w.dumps(lab.experiment | {"name": name} | settings))
        server.script = scripts.get(name, scripted.default_script)
        result = lab.sat("run", f"{name}.toml")
        assert result.code == (3 if name == "stopped" else 0), result.err
        lab.ok("export", HERE / f"{name}.sat", "--run", name)
        if name == "learned":
            lab.write("bank.toml", lab.ok("bank"))

    for file in folder.iterdir():
        if file.suffix in (".toml", ".jsonl") and file.stem != "experiment":
            shutil.copy(file, HERE)
    (HERE / "ledger.db.zst").write_bytes(zstandard.compress(lab.ledger.read_bytes(), 19))
    expected = expectations(lab.ledger)
    (HERE / "expected.json").write_text(json.dumps(expected, indent=1) + "\n")


if __name__ == "__main__":
    with TemporaryDirectory() as folder, scripted.Server() as server:
        main(Path(folder), server)
