"""Writing a run's inputs back out as files, ready to edit and fork."""

import json
import re
from collections.abc import Iterator, Mapping
from itertools import chain
from pathlib import Path
from string import Template

import orjson
import tomli_w

from ledger.chain import verify
from ledger.errors import BadInput
from ledger.runs import Run
from replays.recording.record import Recording
from replays.recording.setup import Setup
from sat import prompts
from sat.files import write_new
from sat.grading.own import RUBRIC_PREFIX
from sat.problems.problem import Problem
from sat.providers.preflight import destination
from sat.runs import edit_notices

APART = "sat:"  # keeps our columns apart from those that a user's grader reads


def extract(run: Run, folder: Path) -> list[str]:
    """Write the files, and return what the user should know before running them."""
    verify(run)
    setup = Recording(run).latest()
    table = setup.experiment.model_dump(mode="json", exclude_defaults=True)
    table["name"] = f"{run.name}-fork"
    files: dict[str, str] = {}

    table["benchmarks"] = list(_benchmarks(setup, files))
    # A recording may come from anyone, so it never chooses a file's name.
    edited = (name for name, text in prompts.defaults().items() if text != setup.prompts.get(name))
    names = [name for name in (*prompts.whole_prompts(), *edited) if name in setup.prompts]
    table["prompts"] = {name: f"prompts/{name}.txt" for name in names}
    files |= {file: f"{setup.prompts[name]}\n" for name, file in table["prompts"].items()}
    if setup.bank:
        table["evaluate"]["bank"] = "bank.toml"
        files["bank.toml"] = setup.bank.to_toml()
    notes = []
    if own := table.pop("methods", None):  # nor does it choose which code is loaded
        kept = [method for method in setup.experiment.evaluate.methods if method not in own]
        table.setdefault("evaluate", {})["methods"] = kept
        notes.append(f"Left out, until you name their code under [methods]: {', '.join(own)}.")

    table.pop("graders", None)
    for number, (name, grader) in enumerate(setup.experiment.used_graders.items(), 1):
        entry = table.setdefault("graders", {})[name] = grader.model_dump(exclude_defaults=True)
        if grader.prompt:
            entry["prompt"] = f"prompts/grader{number}.txt"
            files[entry["prompt"]] = Template(setup.prompts[RUBRIC_PREFIX + name]).substitute()
        if grader.function:
            entry["function"] = "YOUR_FILE.py:YOUR_FUNCTION"
            notes.append(f"A run holds no code. Name that of the grader {name!r} under [graders].")

    files["experiment.toml"] = tomli_w.dumps(table)
    write_new(folder, files)
    return [*_destinations(setup), *notes, *edit_notices(run)]


def _benchmarks(setup: Setup, files: dict[str, str]) -> Iterator[Mapping[str, object]]:
    problems: dict[str, list[Problem]] = {b.name: [] for b in setup.experiment.benchmarks}
    for problem in chain(setup.problems.train, setup.problems.test()):
        problems[problem.benchmark].append(problem)
    for number, (name, own) in enumerate(problems.items(), 1):
        file = f"problems/{number}-{re.sub(r'[^A-Za-z0-9_]+', '-', name)[:60]}.jsonl"
        files[file] = "".join(map(_row, own))
        graders = {problem.grader for problem in own}  # several only if each row's was inferred
        table: dict[str, object] = {"name": name, "path": file}
        if len(graders) == 1:
            table["grader"] = graders.pop()
        if any(problem.other_golds for problem in own):
            table["answer_list"] = "any"
        if own and own[0].is_open:
            table["response"] = "open"
        if own and own[0].row:
            table["columns"] = {
                role: f"{APART}{role}" for role in ("id", "problem", "answer", "options")
            }
        yield table


def _row(problem: Problem) -> str:
    if problem.gold is None and not problem.row:
        raise BadInput("This run answered a question with no gold. Ask again with `sat solve`.")
    golds = [problem.gold, *problem.other_golds] if problem.other_golds else problem.gold
    row = {"id": problem.id, "problem": problem.text, "answer": golds}
    if problem.row:
        ours = {f"{APART}{key}": value for key, value in row.items()}
        return (
            json.dumps(json.loads(problem.row) | ours | {f"{APART}options": problem.options}) + "\n"
        )
    extras = {"options": problem.options, "answer_type": problem.answer_type}
    return orjson.dumps(row | {k: v for k, v in extras.items() if v}).decode() + "\n"


def _destinations(setup: Setup) -> Iterator[str]:
    for model in setup.experiment.all_models.values():
        url, variable = destination(model)
        key = f"with the key in {variable}" if variable else "with no key"
        yield f"Running it sends {model.name}'s requests to {url}, {key}."
