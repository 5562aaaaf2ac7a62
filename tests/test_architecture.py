import ast
import re
import subprocess
import sys
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
MAY_IMPORT = {
    "ledger": set(),
    "sat": {"ledger"},
    "queries": {"sat", "ledger"},
    "replays": {"sat", "ledger"},
}


@pytest.mark.parametrize("package", MAY_IMPORT)
def test_imports_run_one_way(package):
    imported = set()
    for file in (ROOT / package).rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                imported |= {alias.name.split(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                imported.add(node.module.split(".")[0])

    assert imported & {*MAY_IMPORT, "cli"} == MAY_IMPORT[package] | {package}


def sources(*folders, pattern="*.py"):
    files = (file for folder in folders for file in sorted((ROOT / folder).rglob(pattern)))
    return {file.relative_to(ROOT).as_posix(): file.read_text(encoding="utf-8") for file in files}


def test_no_imports_run_in_a_circle_even_for_types_or_inside_functions():
    modules = {
        name.removesuffix(".py").removesuffix("/__init__").replace("/", "."): ast.parse(text)
        for name, text in sources(*MAY_IMPORT).items()
    }

    def imported(tree):
        for node in ast.walk(tree):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                names = (f"{node.module}.{alias.name}" for alias in node.names)
                yield from (name if name in modules else node.module for name in names)

    graph = {name: modules.keys() & imported(tree) for name, tree in modules.items()}

    assert "sat.core.events" in graph["sat.procedure"]
    TopologicalSorter(graph).prepare()  # raises CycleError, which names the modules


def test_the_engine_knows_nothing_about_teams():
    imported = re.findall(
        r"^from (sat\S*) import", "".join(sources("replays/engine").values()), re.M
    )

    assert set(imported) == {
        "sat.core.steps",
        "sat.core.pending",
        "sat.core.upcasting",
        "sat.core.codec",
    }


def test_a_name_means_one_class():
    names = Counter(re.findall(r"^class (\w+)", "".join(sources(*MAY_IMPORT).values()), re.M))

    assert [name for name, count in names.items() if count > 1] == []


def test_only_typed_views_read_the_log_and_nothing_takes_a_path_apart():
    views = sources("queries", pattern="*.sql")
    scripts = sources("queries", pattern="*.js") | sources("queries", "replays", "sat")
    parsing = (
        r"(split|regexp_\w+)\(\w*path\b|(?<!sys\.)\bpath(\.(r?split|r?partition|remove)|\[-?\d*:)"
    )

    reading = {name for name, sql in views.items() if re.search(r"\b(from|join) log\b", sql)}
    assert {name for name in reading if "/events/" not in name} <= {"queries/views/events.sql"}
    assert "queries/views/events/graded.sql" in reading
    assert [n for n, text in (views | scripts).items() if re.search(parsing, text)] == [
        "sat/core/upcasting.py"
    ]


def modules_after(code):
    program = f"import sys; {code}; print(*sys.modules)"
    return set(
        subprocess.check_output([sys.executable, "-c", program], cwd=ROOT, text=True).split()
    )


def test_the_command_line_starts_without_the_heavy_libraries():
    assert not modules_after("import cli") & {"duckdb", "pydantic", "httpx", "rich", "numpy"}


def test_replay_loads_no_http_client_and_no_algebra(finished_once):
    loaded = modules_after(f"import replays; replays.replay(ledger={str(finished_once.ledger)!r})")

    assert "replays.engine.playback" in loaded
    assert not loaded & {"httpx", "aiohttp", "sympy", "duckdb"}
