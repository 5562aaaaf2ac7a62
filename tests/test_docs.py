"""Every example in the docs runs, against the demo, and nothing public goes undocumented."""

import importlib
import inspect
import json
import re
import shlex
import subprocess
import sys
import tomllib

import pytest
import typer

import cli
import queries
import replays
from queries.store.catalog import public_views
from replays.demo import BUNDLE
from sat import prompts
from sat.banks import Bank
from sat.core.settings import Settings
from sat.experiment import spec
from sat.labelling import LabelFile
from sat.problems.spec import Benchmark
from sat.providers.model import Model
from tests.manual import ROOT, Manual, keys_of, tables_in
from tests.tutorial import ROWS, lay_out

MANUAL = Manual.read()
PAGES, blocks = MANUAL.pages, MANUAL.blocks
TUTORIAL = "tutorial.md"
COMMANDS = typer.main.get_command(cli.app).commands
SOURCES = [
    ROOT / "cli.py",
    *(
        file
        for part in ("ledger", "queries", "replays", "sat")
        for file in (ROOT / part).rglob("*.py")
    ),
]
# Where each table of settings is documented. Any other may be on any page.
HOMES = {
    spec.Experiment: "experiments.md",
    Bank: "experiments.md",
    Model: "providers.md",
    Benchmark: "problems.md",
}


@pytest.fixture(scope="module")
def demo():
    return queries.connect(BUNDLE)


@pytest.fixture(scope="module")
def scripted(finished_once):
    return queries.connect(finished_once.ledger)


@pytest.mark.parametrize("query", blocks("sql"), ids=lambda query: " ".join(query.split())[:50])
def test_a_query_runs_on_the_demo_and_can_find_rows(demo, scripted, query, tmp_path, monkeypatch):
    """The demo is small, so a sound query may find nothing in it."""
    monkeypatch.chdir(tmp_path)

    found = [db.execute(query).fetchall() for db in (demo, scripted)]

    assert any(rows not in ([], [(0,)]) for rows in found)


def examples(page):
    return [line for line in "".join(blocks("sh", page)).splitlines() if line.startswith("sat ")]


def form_of(line):
    """A command and its flags, which decide what columns it prints."""
    _, command, *rest = shlex.split(line, comments=True)
    return command, *sorted({word for word in rest if word.startswith("--")} - {"--run", "--set"})


ONE_OF_EACH = {form_of(line): (page, line) for page in PAGES for line in examples(page)}


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page) and page != TUTORIAL])
def test_a_pages_commands_work_in_order_and_their_columns_are_documented(lab, page):
    lab.learning(rounds=1)
    lab.ok("demo")
    lab.question(limit=2)
    lab.write("mine.csv", "problem,method,label\ncyclist,debate,no\n")
    lab.write("reply.txt", "I stand by it.\nAnswer: 7")

    follow(lab, page)


def test_the_tutorial_works_from_its_spreadsheet_to_its_endpoint(lab):
    lay_out(lab.folder)
    experiment = (lab.folder / "billing.toml").read_text(encoding="utf-8")
    lab.write(
        "billing.toml", experiment.replace('provider = "ollama"', f'base_url = "{lab.server.url}"')
    )
    lab.server.script = lambda asked: (
        None
        if asked.kind
        else next(
            (f"Answer: {due}" for _, query, due in ROWS[1:] if query in asked.text), "Answer: 63"
        )
    )

    follow(lab, TUTORIAL)
    [(command, address)] = (block.splitlines() for block in blocks("console", TUTORIAL))
    with lab.spawn(*command.split()[2:], "--port=0") as server:
        program = blocks("python", TUTORIAL)[0].replace(address, server.stdout.readline().strip())
        printed = subprocess.check_output([sys.executable, "-c", program], text=True)
        server.terminate()

    answers = map(json.loads, (lab.folder / "answers.jsonl").read_text().splitlines())
    assert [(line["id"], line["answer"]) for line in answers] == [(r[0], r[2]) for r in ROWS[1:]]
    assert printed.startswith("Answer: 63")
    assert "sat: 63" in lab.ok(*printed.splitlines()[-1].split()[1:])


def follow(lab, page):
    columns = {}
    for line in examples(page):
        arguments = shlex.split(line, comments=True)[1:]
        if arguments == ["init"]:  # it would replace the scripted team with a real one
            arguments += ["--out", "elsewhere"]
        assert lab.ok(*arguments), line
        if ONE_OF_EACH[form_of(line)] == (page, line):
            columns |= columns_printed(lab, arguments)
    assert MANUAL.lacking(columns) == []


def columns_printed(lab, arguments):
    """The keys of a command's JSON. Those of `sql` are whatever the query selects."""
    command = arguments[0]
    if "--format" not in flags_of(command) or command in ("sql", "demo", "check"):
        return {}
    printed = lab.ok(*arguments[: [*arguments, "--format"].index("--format")], "--format", "json")
    keys = {key for row in json.loads(printed or "[]") for key in row}
    return {f"sat {command}: {key}": [{f"sat {command}", key}] for key in sorted(keys)}


def flags_of(command):
    """By its usual spelling, the others: `--no-browser` will do for `--browser`."""
    options = (p for p in COMMANDS[command].params if p.opts[0].startswith("-"))
    return {option.opts[0]: [*option.opts, *option.secondary_opts] for option in options}


def test_the_python_examples_run(lab):
    lab.ok("demo")
    lab.ok("extract", "demo", "--out", "demo-files")

    program = "\n".join(blocks("python", *(page for page in PAGES if page != TUTORIAL)))
    printed = subprocess.check_output(
        [sys.executable, "-c", program], cwd=lab.folder, encoding="utf-8"
    )

    assert "replayed exactly" in printed
    assert lab.column("select status from runs") == ["finished", "finished"]


def test_the_toml_examples_are_valid():
    experiment, bank = map(tomllib.loads, blocks("toml", "experiments.md"))

    assert spec.Experiment.model_validate(experiment).learn.problems == 15
    assert Bank.model_validate(bank).strategies[0].turns == 5
    for fragment in map(tomllib.loads, blocks("toml")):
        if "question" in fragment:
            assert LabelFile.model_validate(fragment).experiment("run").team
        elif "roster_size" not in fragment:
            spec.Experiment.model_validate(
                experiment | {"learn": None, "evaluate": {"methods": []}} | fragment
            )


def test_every_command_and_flag_is_documented():
    """A flag stands beside its command, unless the opening of commands.md gives it for all."""
    opening = Manual({"": PAGES["commands.md"].partition("\n## ")[0]})
    common = set().union(*opening.passages())
    flags = {
        f"sat {command} {flag}": [{f"sat {command}", spelling} for spelling in spellings]
        for command in COMMANDS
        for flag, spellings in flags_of(command).items()
        if flag not in common
    }

    assert MANUAL.lacking({c: [{f"sat {c}"}] for c in COMMANDS}, "commands.md") == []
    assert MANUAL.lacking(flags) == []


def test_no_command_line_in_the_docs_has_a_command_or_flag_that_is_gone():
    lines = re.findall(
        r"(?:^|`|\$ )sat ([a-z]+)(?![^`\n]*\d\])([^`#\n]*)", "\n".join(PAGES.values()), re.MULTILINE
    )
    gone = [
        f"sat {command} {flag}"
        for command, rest in lines
        for flag in re.findall(r"(?<![\w-])--[a-z][\w-]*", rest) or ["--help"]
        if command not in COMMANDS or flag not in sum(flags_of(command).values(), ["--help"])
    ]

    assert lines
    assert gone == []


def test_every_key_of_every_file_is_documented():
    for file in SOURCES:
        if "Settings" in file.read_text(encoding="utf-8"):
            module = file.relative_to(ROOT).with_suffix("").parts
            importlib.import_module(".".join(module).removesuffix(".__init__"))
    tables = descendants(Settings)
    fields = (field for table in tables for field in table.model_fields.values())
    inner = {each for field in fields for each in tables_in(field.annotation)}
    others = {table for table in tables - inner if not table.__subclasses__()}

    lacking = {
        table.__name__: MANUAL.lacking(
            dict(keys_of(table, HOMES)), *filter(None, [HOMES.get(table)])
        )
        for table in {*HOMES, *others}
    }

    assert {table: keys for table, keys in lacking.items() if keys} == {}


def descendants(kind):
    return {each for child in kind.__subclasses__() for each in (child, *descendants(child))}


def test_every_view_and_each_of_its_columns_is_documented(scripted):
    """A column's meaning is in its view's header, which `sat sql` prints."""
    unexplained = [
        f"{name}.{column}"
        for name, view in public_views().items()
        for column in scripted.table(name).columns
        if not view.columns.get(column)
    ]
    listed = re.findall(r"^\| `(\w+)` \|", PAGES["views.md"], re.MULTILINE)

    assert unexplained == []
    assert set(public_views()) - set(listed) == set()


def test_every_prompt_variable_and_python_keyword_is_documented():
    code = "\n".join(file.read_text(encoding="utf-8") for file in SOURCES)
    variables = {name: [{name}] for name in re.findall(r'"(SAT_[A-Z_]+)"', code)}
    functions = inspect.getmembers(replays, inspect.isfunction)
    keywords = {
        f"replays.{name}({keyword})": [{f"replays.{name}", keyword}]
        for name, function in functions
        for keyword in inspect.signature(function).parameters
        if keyword != "ledger"
    }

    assert MANUAL.lacking({n: [{n}] for n in prompts.whole_prompts()}, "experiments.md") == []
    assert MANUAL.lacking(variables) == []
    assert MANUAL.lacking(keywords, "python.md") == []


@pytest.mark.parametrize(
    ("page", "documented"),
    [
        ("`sat run` takes\n`--max`.", True),
        ("```sh\nsat run FILE --max 3\n```", True),
        ("## `sat run`\n\n| Flag |\n| `--max N` |", True),
        ("`sat run --max-mb`", False),
        ("`sat runs --max`", False),
        ("`sat run` takes --max.", False),
        ("| `sat run` |\n| `--max` |", False),
        ("`sat run` runs.\n\n`sat fork` takes `--max`.", False),
    ],
)
def test_a_name_is_documented_only_if_whole_and_beside_its_owner(page, documented):
    lacking = Manual({"page": f"# Title\n{page}"}).lacking({"it": [{"sat run", "--max"}]})

    assert lacking == ([] if documented else ["it"])


def test_links_lead_to_files():
    for page, text in PAGES.items():
        folder = ROOT if page == "README.md" else ROOT / "docs"
        targets = re.findall(r"\]\((?!https?:)([^)#]+)", text)
        assert [target for target in targets if not (folder / target).exists()] == []
