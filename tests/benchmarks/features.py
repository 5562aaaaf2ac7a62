"""Each feature as a whole process, at a usual size and at ten times that.

    python -m tests.benchmarks.features [PROBLEMS [FIRST_FEATURE]]

Times are seconds of CPU, through the command line and, where there is a function for it, Python.
The two sides work in folders of their own, so neither finds the other's work done.
"""

import json
import os
import shlex
import sys
from itertools import dropwhile
from pathlib import Path
from tempfile import TemporaryDirectory

import openpyxl
from PIL import Image

from tests.benchmarks.harness import measure, server, write_experiment
from tests.hosted import Hosted
from tests.scripted import Server, using

LEARNING = {
    "benchmark": "sums",
    "problems": [f"p{n}" for n in range(1, 6)],
    "rounds": 2,
    "bank_size": 3,
}
TURN = "test/sums/p0/repeat0/debate/round1/b"
OWN = """
from sat.methods import vote

def passes(problem, reply):
    return reply.endswith(problem.gold)

def measure(text: str) -> int:
    "Count the characters of a text."
    return len(text)

async def tool(task):
    await task.step("measure", len, task.problem.text)
    return await vote(task, task.openings)
"""
AGENT = """
cat >/dev/null
curl -sS -H "authorization: Bearer $OPENAI_API_KEY" "$OPENAI_BASE_URL/chat/completions" \\
  -d '{"model": "a", "messages": [{"role": "user", "content": "What is 1 + 2?"}]}'
"""
LABEL = """
name = "caving"
question = "Did anyone cave in?"
labels = ["yes", "no"]
where = "method = 'debate'"
model = {{ model = "m-a", base_url = "{}/v1" }}
"""


def sets(overrides):
    return "".join(f" --set {shlex.quote(each)}" for each in overrides)


def run(*overrides, file="experiment.toml", reuse=False):
    return (
        f"run {file}{sets(overrides)}{' --reuse' * reuse}",
        f"replays.run({file!r}, overrides={overrides}, reuse={reuse})",
    )


def baseline(name, *overrides, methods="vote"):
    return run(f"name={name}", "learn=", f"evaluate.methods=[{methods}]", *overrides)


def with_tool(name):
    return run(f"name={name}", f"team.a.tools=[{name}]", file="tooled/experiment.toml")


def view(name, run="paper"):
    sql = f"select max(columns(*)::text) from {name}"
    return (
        f'sql "{sql}" --run {run}',
        f"queries.connect(runs=[{run!r}]).sql({sql!r}).fetchall()",
    )


SWEEP = ["name=grid", "sweep.seed=[1,2,3]", "sweep.judge.mode=[pool,vote]"]
FEATURES = {
    "run, with learning": run(),
    "run --reuse": run("name=again", reuse=True),
    "a workbook": baseline("sheet", "benchmarks.0.path=sums.xlsx"),
    "a Python grader": baseline("py", "graders.g=own.py:passes", "benchmarks.0.grader=g"),
    "a model grader": baseline("judged", "graders.g.model=a", "benchmarks.0.grader=g"),
    "task.step": baseline("tool", "methods.tool=own.py:tool", methods="tool"),
    "stop_when_ahead": run("name=early", "evaluate.stop_when_ahead=2", reuse=True),
    "batches": run(file="batched/experiment.toml"),
    "plan --like": ("plan experiment.toml --like paper", None),
    "plan, a sweep": (f"plan experiment.toml{sets(SWEEP)}", None),
    "run, a sweep of 6": run(*SWEEP),
    "replay, the sweep": ("replay grid", "replays.replay('grid')"),
    "results, the sweep": ("results grid", None),
    "diff --problems": ("diff paper:debate paper:sat --problems", None),
    "report --figures": ("report grid --figures figures", None),
    "export, the sweep": ("export grid.sat --run grid", None),
    "check, the sweep": ("check grid.sat", None),
    "why --stability": ("why --stability --run paper", None),
    "fork --edit": (
        f"fork paper experiment.toml --set name=firm --edit {TURN}=reply.txt",
        "replays.fork('paper', 'experiment.toml', overrides=['name=firm'], "
        f"edits={{{TURN!r}: 'Answer: 7'}})",
    ),
    "diff --turns": ("diff paper firm --turns", None),
    "label": ("label label.toml --run paper", None),
    "view conversations": view("conversations"),
    "view flips": view("flips"),
    "view stopping": view("stopping"),
    "export --inspect": ("export --inspect logs --run paper", None),
    "report": ("report paper", None),
    "solve": (
        "solve 'What is 1 + 2?' --experiment experiment.toml",
        "replays.solve('What is 1 + 2?', 'experiment.toml')",
    ),
    "solve --file": (
        "solve --file sums.jsonl --out answers.jsonl --experiment experiment.toml",
        "list(replays.solve_file('sums.jsonl', 'experiment.toml'))",
    ),
    "hide": ("hide again", None),
    "runs": ("runs", None),
    "import, the ledger": ("import sat.db --ledger merged.db", None),
    "a function tool": with_tool("measure"),
    "the python tool": with_tool("python"),
    "replay, with tools": ("replay measure", "replays.replay('measure')"),
    "view tool_calls": view("tool_calls", "measure"),
    "pictures and groups": run(file="pictured/experiment.toml"),
    "results --by": (
        "results pictured --by group",
        "queries.results('pictured', by='group').fetchall()",
    ),
    "view problems": view("problems", "pictured"),
    "report, pictures": ("report pictured --out pictured.html", None),
    "extract, pictures": ("extract pictured --out extracted", None),
    "a program": run(file="agent/experiment.toml"),
    "replay --experiment": (
        "replay agent --experiment agent/experiment.toml",
        "replays.replay('agent', experiment='agent/experiment.toml')",
    ),
    "view equal_cost": view("equal_cost", "agent"),
    "diff": ("diff agent", "queries.diff('agent').fetchall()"),
    "results as LaTeX": ("results agent --format latex", None),
    "a shard": (
        "run pictured/experiment.toml --set sweep.seed=[1,2] --set name=split --shard 2/2",
        "replays.run('pictured/experiment.toml', overrides=['sweep.seed=[1,2]'], shard='2/2')",
    ),
    "import, a shard": ("import sat-shard-2-of-2.db", None),
    "learn.start_from": run("name=more", "learn.start_from=math", "learn.rounds=1"),
    "skip_when_unanimous": run("name=skip", "evaluate.skip_when_unanimous=true"),
}


def furnish_with_tools_and_pictures(folder, url, problems):
    def experiment(name, *methods, **settings):
        settings |= {"name": name, "evaluate": {"methods": methods}}
        write_experiment(folder / name, url.removesuffix("/v1"), problems, **settings)

    experiment("tooled", "debate", tools={"measure": "../own.py"})
    experiment(
        "agent", "mine", "self_consistency", methods={"mine": {"command": ["sh", "-c", AGENT]}}
    )
    experiment("pictured", "debate")
    rows = (folder / "pictured" / "sums.jsonl").read_text().splitlines()
    with (folder / "pictured" / "sums.jsonl").open("w") as out:
        for n, row in enumerate(map(json.loads, rows)):
            Image.effect_noise((300, 300), 50).save(folder / "pictured" / f"{n}.png")
            print(json.dumps(row | {"image": f"{n}.png", "group": f"g{n // 5}"}), file=out)


def furnish(folder, url, hosted, problems):
    evaluate = {"methods": ["sat", "debate"]}
    write_experiment(folder, url, problems + 5, learn=LEARNING, evaluate=evaluate)
    batched = {"team": [hosted.member(name, "openai", batch=True) for name in "abc"]}
    batched |= {"name": "batched", "evaluate": {"methods": ["debate"]}}
    write_experiment(folder / "batched", url, problems, **batched)
    (folder / "own.py").write_text(OWN)
    (folder / "label.toml").write_text(LABEL.format(url))
    (folder / "reply.txt").write_text("Answer: 7")
    rows = [json.loads(line) for line in (folder / "sums.jsonl").read_text().splitlines()]
    book = openpyxl.Workbook()
    for cells in [rows[0].keys(), *(row.values() for row in rows)]:
        book.active.append(list(cells))
    book.save(folder / "sums.xlsx")


def by_command(folder, command, _):
    return measure(folder, *shlex.split(command))


def by_python(folder, _, call):
    script = call and f"import {call.removeprefix('list(').split('.')[0]}; {call}"
    return script and measure(folder, script, program=[sys.executable, "-c"])


def calling_tools(asked):
    arguments = {"python": {"code": "print(2 ** 10)"}, "measure": {"text": "abc"}}
    name = next(iter(asked.tools), None)
    return name and using(name, lambda _: arguments[name])(asked)


def main(usual="30", first="run, with learning"):
    usual = int(usual)
    with TemporaryDirectory() as scratch, server() as url, Hosted() as hosted, Server() as models:
        models.script = calling_tools
        sides = [(way, size) for way in (by_command, by_python) for size in (usual, 10 * usual)]
        folders = [Path(scratch, f"{way.__name__}{size}") for way, size in sides]
        for folder, (_, size) in zip(folders, sides, strict=True):
            furnish(folder, url, hosted, size)
            furnish_with_tools_and_pictures(folder, models.url, size)
        print(f"{'':20}", *(f"{way.__name__[3:]:>12} {size:<5}" for way, size in sides))
        for label, spellings in dropwhile(lambda item: item[0] != first, FEATURES.items()):
            models.asked.clear()
            usages = [way(at, *spellings) for at, (way, _) in zip(folders, sides, strict=True)]
            cells = (f"{u.cpu_s:7.2f} s {u.peak_mib:4.0f} MiB" if u else " " * 18 for u in usages)
            print(f"{label:20}", *cells, flush=True)


if __name__ == "__main__":
    os.environ["OPENAI_API_KEY"] = "x"  # for the loopback batch service
    main(*sys.argv[1:])
