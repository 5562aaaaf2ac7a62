"""Writing a run's inputs back out as files, ready to edit and fork.

A recording may come from anyone, so it never chooses a file's name or which code is run.
"""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from string import Template
from typing import Any

import tomli_w

from ledger.chain import verify
from ledger.runs import Run
from replays.recording.record import Recording
from replays.recording.setup import Setup
from sat import prompts
from sat.core.messages import Message
from sat.files import write_new
from sat.grading.own import RUBRIC_PREFIX
from sat.problems.problem import BUILT_IN_GRADERS, Problem
from sat.providers.preflight import destination
from sat.runs import edit_notices

APART = "sat:"  # keeps our columns apart from the user's own
PLACEHOLDER = "YOUR_FILE.py:YOUR_FUNCTION"

Table = dict[str, Any]


def extract(run: Run, folder: Path) -> list[str]:
    """Write the files, and return what the user should know before running them."""
    verify(run)
    setup = Recording(run).latest()
    table = setup.experiment.model_dump(mode="json", exclude_defaults=True)
    table["name"] = f"{run.name}-fork"
    files: dict[str, str] = {}
    table["benchmarks"] = list(_benchmarks(setup, files))
    edited = (name for name, text in prompts.defaults().items() if text != setup.prompts.get(name))
    names = [name for name in (*prompts.whole_prompts(), *edited) if name in setup.prompts]
    table["prompts"] = {name: f"prompts/{name}.txt" for name in names}
    files |= {file: f"{setup.prompts[name]}\n" for name, file in table["prompts"].items()}
    banks = ("evaluate", "bank", setup.bank), ("learn", "start_from", setup.starting_bank)
    for section, key, bank in banks:
        if bank:
            table[section][key] = "bank.toml"
            files["bank.toml"] = bank.to_toml()
    notes = list(_without_code(setup, table, files))
    if setup.kind == "questions":
        blank = table["benchmarks"][0]["path"] if table["benchmarks"] else "the problem file"
        notes.append(f"Nobody knew these questions' answers. Fill them in, in {folder / blank}.")
    write_new(folder, files | {"experiment.toml": tomli_w.dumps(table)})
    return [*_destinations(setup), *notes, *edit_notices(run)]


def _without_code(setup: Setup, table: Table, files: dict[str, str]) -> Iterator[str]:
    """Take out all that names code or a command, and say what the user must put back."""
    experiment = setup.experiment
    for key in "methods", "graders", "tools", "sandbox":
        table.pop(key, None)
    if own := experiment.methods:
        kept = [method for method in experiment.evaluate.methods if method not in own]
        table.setdefault("evaluate", {})["methods"] = kept
        yield f"Left out, until you name their code under [methods]: {', '.join(own)}."
    for name in experiment.tools:
        table.setdefault("tools", {})[name] = PLACEHOLDER
        yield f"A run holds no code. Name that of the tool {name!r} under [tools]."
    if limits := experiment.sandbox.model_dump(exclude={"kind"}, exclude_defaults=True):
        table["sandbox"] = limits
    for number, (name, grader) in enumerate(experiment.used_graders.items(), 1):
        entry = table.setdefault("graders", {})[name] = grader.model_dump(exclude_defaults=True)
        if grader.prompt:
            entry["prompt"] = f"prompts/grader{number}.txt"
            files[entry["prompt"]] = Template(setup.prompts[RUBRIC_PREFIX + name]).substitute()
        if grader.function:
            entry["function"] = PLACEHOLDER
            yield f"A run holds no code. Name that of the grader {name!r} under [graders]."


def _benchmarks(setup: Setup, files: dict[str, str]) -> Iterator[Table]:
    problems: dict[str, list[Problem]] = {b.name: [] for b in setup.experiment.benchmarks}
    for problem in chain(setup.problems.train, setup.problems.test()):
        problems[problem.benchmark].append(problem)
    for number, (name, own) in enumerate(problems.items(), 1):
        if not own:
            continue
        stem = f"problems/{number}-{re.sub(r'[^A-Za-z0-9_]+', '-', name)[:60]}"
        table: Table = {"name": name, "path": f"{stem}.jsonl"}
        graders, first = {problem.grader for problem in own}, own[0]
        if len(graders) == 1 and setup.kind != "questions":  # several, if each row's was inferred
            table["grader"] = first.grader
        if any(problem.other_golds for problem in own):
            table["answer_list"] = "any"
        if any(problem.options for problem in own):
            table["shuffle"] = False
        if first.is_open and first.grader not in BUILT_IN_GRADERS:
            table["response"] = "open"
        if first.system and first.system_prefix:
            table["system"] = first.system[: first.system_prefix]

        rows, prefix = list(map(_row, own)), ""
        if first.grader not in BUILT_IN_GRADERS:  # which may read any of the user's columns
            prefix = APART
            table["columns"] = {"options": [], "image": [], "group": []}
            table["columns"] |= {role: APART + role for row in rows for role in row}
            rows = [
                json.loads(problem.row or "{}") | {APART + role: row[role] for role in row}
                for problem, row in zip(own, rows, strict=True)
            ]
        elif any(problem.group for problem in own):
            table["columns"] = {"group": "group"}
        files[table["path"]] = _lines(rows)
        if shots := first.examples:
            table["examples"] = f"{stem}-examples.jsonl"
            pairs = zip(shots[::2], shots[1::2], strict=False)
            files[table["examples"]] = _lines({f"{prefix}problem": _chat(each)} for each in pairs)
        yield table


def _row(problem: Problem) -> Table:
    golds = [problem.gold, *problem.other_golds] if problem.other_golds else problem.gold
    asked: object = problem.text
    own_system = (problem.system or "")[problem.system_prefix :].strip()
    if own_system or problem.earlier:
        system = [{"role": "system", "content": own_system}] if own_system else []
        asked = [*system, *_chat(problem.earlier), {"role": "user", "content": problem.text}]
    extras = {
        "options": problem.options,
        "answer_type": problem.answer_type,
        "image": [image.data_url for image in problem.images],
        "group": problem.group,
    }
    row = {"id": problem.id, "problem": asked, "answer": golds or ""}
    return row | {role: value for role, value in extras.items() if value}


def _chat(messages: Sequence[Message]) -> list[Table]:
    def content(message: Message) -> object:
        pictures = [image.data_url for image in message.images]
        shown = [{"type": "image_url", "image_url": {"url": url}} for url in pictures]
        return [*shown, {"type": "text", "text": message.text}] if shown else message.text

    return [{"role": message.role, "content": content(message)} for message in messages]


def _lines(rows: Iterable[Table]) -> str:
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


def _destinations(setup: Setup) -> Iterator[str]:
    for model in setup.experiment.all_models.values():
        url, variable = destination(model)
        key = f"with the key in {variable}" if variable else "with no key"
        yield f"Running it sends {model.name}'s requests to {url}, {key}."
