"""Every example in the docs runs, and the reference is what the code says today."""

import json
import re
import shlex
import subprocess
import sys
import tomllib

import pytest

import queries
from queries.store.catalog import public_views
from sat import prompts
from sat.banks import Bank
from sat.experiment.spec import Experiment
from sat.labelling import LabelFile
from tests import reference
from tests.manual import PAGES, ROOT, TOPICS, blocks
from tests.reference import COMMANDS

EVERYTHING = "\n".join(PAGES.values())


def test_the_reference_is_up_to_date():
    for file, text in reference.pages().items():
        assert file.read_text(encoding="utf-8") == text, "run python -m tests.reference"


@pytest.fixture(scope="module")
def demos():
    return [queries.connect(bundle) for bundle in (ROOT / "replays" / "demo").glob("*.sat")]


@pytest.fixture(scope="module")
def scripted(finished_once):
    return queries.connect(finished_once.ledger)


@pytest.mark.parametrize("query", blocks("sql", *PAGES), ids=lambda q: " ".join(q.split())[:50])
def test_a_query_runs_on_the_demos_and_can_find_rows(demos, scripted, query, tmp_path, monkeypatch):
    """The demos are small, so a sound query may find nothing in them."""
    monkeypatch.chdir(tmp_path)

    found = [db.execute(query).fetchall() for db in (*demos, scripted)]

    assert any(rows not in ([], [(0,)]) for rows in found)


def examples(page):
    return [line for line in "".join(blocks("sh", page)).splitlines() if line.startswith("sat ")]


def flags_of(command):
    return {
        flag for each in COMMANDS[command].params for flag in (*each.opts, *each.secondary_opts)
    }


@pytest.mark.parametrize("page", [page for page in TOPICS if examples(page)])
def test_a_pages_commands_work_in_order(lab, page):
    lab.learning(rounds=1)
    lab.ok("demo")
    lab.question(limit=2)
    lab.write("mine.csv", "problem,method,label\ncyclist,debate,no\n")
    lab.write("reply.txt", "I stand by it.\nAnswer: 7")

    for line in examples(page):
        arguments = shlex.split(line, comments=True)[1:]
        if arguments == ["init"]:  # it would replace the scripted team with a real one
            arguments += ["--out", "elsewhere"]
        assert lab.ok(*arguments), line


@pytest.mark.parametrize(
    "line",
    [
        "plan experiment.toml",
        "runs",
        "results",
        "replay",
        "why initial",
        "why --stability",
        "why --problem p/1",
        "show p/1",
        "diff sums",
        "diff sums --problems",
        "solve 1+1? --experiment experiment.toml --method vote",
    ],
)
def test_each_column_that_a_command_prints_is_documented(finished, line):
    tested = finished.value("select min(problem) from problems where split = 'test'")
    printed = finished.ok(*line.replace("p/1", tested).split(), "--format=json")
    written = "\n".join(PAGES[page] for page in TOPICS)
    named = set(re.findall(r"\w+", " ".join(re.findall(r"`([^`\n]+)`", written))))
    named |= {*public_views()["equal_cost"].columns, *public_views()["demonstrability"].columns}

    assert {key for row in json.loads(printed) for key in row} - named == set()


def test_the_python_examples_run(lab):
    lab.ok("demo")
    lab.ok("extract", "demo", "--out", "demo-files")

    program = "\n".join(blocks("python", "docs/python.md", "docs/tools.md", "docs/cookbook.md"))
    printed = subprocess.check_output(
        [sys.executable, "-c", program], cwd=lab.folder, encoding="utf-8"
    )

    assert "replayed exactly" in printed
    assert lab.column("select status from runs") == ["finished", "finished"]


def test_the_toml_examples_are_valid():
    experiment = tomllib.loads(blocks("toml", "docs/experiments.md")[0])

    assert Experiment.model_validate(experiment).learn.problems == 15
    for fragment in map(tomllib.loads, blocks("toml", *TOPICS)):
        if "question" in fragment:
            assert LabelFile.model_validate(fragment).experiment("run").team
        elif "roster_size" in fragment:
            assert Bank.model_validate(fragment).strategies[0].turns == 5
        else:
            Experiment.model_validate(
                experiment | {"learn": None, "evaluate": {"methods": []}} | fragment
            )


def test_no_command_line_in_the_docs_has_a_command_or_flag_that_is_gone():
    lines = re.findall(
        r"(?:^|`|\$ )sat ([a-z]+)(?![^`\n]*\d\])([^`#\n]*)", EVERYTHING, re.MULTILINE
    )
    gone = [
        f"sat {command} {flag}"
        for command, rest in lines
        for flag in re.findall(r"(?<![\w-])--[a-z][\w-]*", rest) or ["--help"]
        if command not in COMMANDS or flag not in {*flags_of(command), "--help"}
    ]

    assert lines
    assert gone == []


def test_every_option_and_every_column_of_a_view_is_explained(scripted):
    options = [p for command in COMMANDS.values() for p in command.params if p.opts[0][0] == "-"]
    unexplained = [
        f"{name}.{column}"
        for name, view in public_views().items()
        for column in scripted.table(name).columns
        if not view.columns.get(column)
    ]

    assert [option.opts for option in options if not option.help] == []
    assert unexplained == []


def test_every_prompt_and_variable_is_documented():
    packages = "ledger", "queries", "replays", "sat"
    files = [ROOT / "cli.py", *(file for each in packages for file in (ROOT / each).rglob("*.py"))]
    code = "\n".join(file.read_text(encoding="utf-8") for file in files)

    for prompt in prompts.whole_prompts():
        assert f"`{prompt}`" in PAGES["docs/experiments.md"]
    for variable in set(re.findall(r'"(SAT_[A-Z_]+)"', code)) - {"SAT_SANDBOX"}:  # ours alone
        assert variable in EVERYTHING


def test_links_lead_to_files_and_headings():
    def anchors(file):
        headings = re.findall(r"^#+ (.*)", file.read_text(encoding="utf-8"), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}

    broken = []
    for page, text in PAGES.items():
        for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
            file = (ROOT / page).parent / target if target else ROOT / page
            if not file.exists() or (anchor and anchor not in anchors(file)):
                broken.append(f"{page}: {target}#{anchor}")

    assert broken == []
