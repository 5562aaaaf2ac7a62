"""Grades a reply by running its code in the sandbox, on each of the problem's cases.

A row has `function` and `cases`, or HumanEval's `entry_point` and `test`, or MBPP's `test_list`.
"""

import ast
import builtins
import json
import re
from textwrap import dedent
from typing import Any, NamedTuple

from sat.tools import run_python

FENCED = re.compile(r"(?:```|~~~)[^\n`]*\n(.*?)(?:^[ \t]*(?:```|~~~)|```$|\Z)", re.S | re.M)
UNFENCED = re.compile(
    r"""^([ \t]*) (?:@.*\n\1)*                            # any decorators,
    (?: (?:import|from|\w+(?::.+)?[ ]=) [ ] .* (?<![(\[{]) \n   # a statement on one line, or
      | (?:def|class|from|\w+(?::.+)?[ ]=) [ ] .*\n             # the first line of a longer one,
        (?:\1[ \t)\]}].*\n | \r?\n)* )                          # and the lines under it
    """,
    re.M | re.X,
)
DEFINITIONS = (ast.Import, ast.ImportFrom, ast.FunctionDef, ast.ClassDef)

# With `cases`, it is never given the expected results, so the code cannot fake a pass.
HARNESS = """
import __future__, json, os, sys
pieces, expressions = json.load(sys.stdin)
results, sys.stdout = sys.stdout, open(os.devnull, "w")
postponed = any("from __future__ import annotations" in code for code, _ in pieces)
flags = __future__.annotations.compiler_flag if postponed else 0
for expression in expressions:
    try:
        module = sys.modules["solution"] = type(sys)("solution")
        for code, is_answer in pieces:
            try:
                exec(compile(code, "solution", "exec", flags), vars(module))
            except Exception:
                if is_answer:
                    raise
        outcome = json.dumps(["returned", eval(expression, vars(module))])
    except BaseException as error:
        outcome = json.dumps(["raised", repr(error)])
    print(outcome, file=results, flush=True)
"""


class Case(NamedTuple):
    label: str
    expression: str
    expected: Any = None


def passes(problem: Any, reply: str) -> tuple[float, str]:
    """The share of the problem's cases that pass, and what went wrong with the first that fails."""
    name, cases = cases_of(problem.row)
    if not (pieces := solution(reply, name, given=problem.row.get("prompt", ""))):
        return 0, f"The reply does not define {name}."
    ran = run_python(HARNESS, stdin=json.dumps([pieces, [case.expression for case in cases]]))
    lines = re.findall(r'^\["(?:returned|raised)", .*\]$', ran.stdout, re.M)
    failures = []
    for number, (label, _, expected) in enumerate(cases):
        if number >= len(lines):
            failures.append(f"{label} gave no result. {ran.failure or 'The code exited.'}")
        elif (outcome := json.loads(lines[number])) != ["returned", expected]:
            failures.append(f"{label} {outcome[0]} {outcome[1]!s:.80}; expected {expected!r}.")
    return 1 - len(failures) / len(cases), failures[0] if failures else "Every case passes."


def cases_of(row: dict[str, Any]) -> tuple[str, list[Case]]:
    """The function's name, and what to try it on."""
    if "cases" in row:
        name = row["function"]
        calls = ((f"{name}({repr(given)[1:-1]})", result) for given, result in row["cases"])
        return name, [Case(call, call, result) for call, result in calls]
    if "entry_point" in row:
        name = row["entry_point"]
        tests = {"The test": f"{row['test']}\ncheck({name})"}
    else:
        setup = "\n".join([*row.get("test_imports", []), row.get("test_setup_code", "")])
        tests = {test: f"{setup}\n{test}" for test in row["test_list"]}
        called = re.findall(r"(?<![.\w])(\w+) *\(", row["test_list"][0].removeprefix("assert"))
        name = next((each for each in called if not hasattr(builtins, each)), called[0])
    return name, [Case(label, f"exec({code!r})") for label, code in tests.items()]


def solution(reply: str, name: str, given: str) -> list[tuple[str, bool]]:
    """The pieces of code to run, each with whether it is the answer.

    The answer is the last block that defines the function. Other blocks lend it their imports and
    helpers, and earlier ones their constants too. Their examples and drafts are left out.
    Code that was `given` in the problem counts as an earlier block.
    """
    defines = re.compile(rf"^(?:def {re.escape(name)}\s*\(|{re.escape(name)} *= *lambda)", re.M)
    blocks = [dedent(block) for block in FENCED.findall(reply)]
    if not any(map(defines.search, blocks)):
        blocks = [dedent(found[0]) for found in UNFENCED.finditer(reply + "\n")]
    answer = max((n for n, block in enumerate(blocks) if defines.search(block)), default=None)
    if answer is None:
        return []

    def lent(others: list[str], *kinds: type[ast.stmt]) -> list[tuple[str, bool]]:
        nodes = (node for block in others for node in statements(block) if isinstance(node, kinds))
        return [(code, False) for code in map(ast.unparse, nodes) if not defines.search(code)]

    before = lent([given, *blocks[:answer]], *DEFINITIONS, ast.Assign, ast.AnnAssign)
    return [*before, (blocks[answer], True), *lent(blocks[answer + 1 :], *DEFINITIONS)]


def statements(block: str) -> list[ast.stmt]:
    try:
        return ast.parse(block).body
    except (SyntaxError, ValueError, RecursionError, MemoryError):  # it is not Python
        return []
