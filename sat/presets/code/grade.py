"""Grades a reply by running its code in the sandbox, on each of the problem's cases."""

import ast
import json
import re
from textwrap import dedent
from typing import Any

from sat.tools import run_python

FENCED = re.compile(r"(?:```|~~~)[^\n`]*\n(.*?)(?:^[ \t]*(?:```|~~~)|```$|\Z)", re.S | re.M)
UNFENCED = re.compile(
    r"""^([ \t]*) (?:@.*\n\1)*                            # any decorators,
    (?:def|class|import|from|\w+(?::.+)?[ ]=)[ ].*\n      # a line that starts like code,
    (?:\1[ \t)\]}].*\n | \r?\n)*                          # and the lines under it
    """,
    re.M | re.X,
)
DEFINITIONS = (ast.Import, ast.ImportFrom, ast.FunctionDef, ast.ClassDef)

# It is given each case's arguments and never the expected result, so it cannot fake a pass.
HARNESS = """
import __future__, json, os, sys
pieces, name, calls = json.load(sys.stdin)
results, sys.stdout = sys.stdout, open(os.devnull, "w")
postponed = any("from __future__ import annotations" in code for code, _ in pieces)
flags = __future__.annotations.compiler_flag if postponed else 0
for arguments in calls:
    try:
        module = sys.modules["solution"] = type(sys)("solution")
        for code, is_answer in pieces:
            try:
                exec(compile(code, "solution", "exec", flags), vars(module))
            except Exception:
                if is_answer:
                    raise
        outcome = json.dumps(["returned", getattr(module, name)(*arguments)])
    except BaseException as error:
        outcome = json.dumps(["raised", repr(error)])
    print(outcome, file=results, flush=True)
"""


def passes(problem: Any, reply: str) -> tuple[float, str]:
    """The share of the problem's cases that pass, and what went wrong with the first that fails."""
    name, cases = problem.row["function"], problem.row["cases"]
    if not (pieces := solution(reply, name)):
        return 0, f"The reply does not define {name}."
    ran = run_python(HARNESS, stdin=json.dumps([pieces, name, [each for each, _ in cases]]))
    lines = re.findall(r'^\["(?:returned|raised)", .*\]$', ran.stdout, re.M)
    failures = []
    for number, (arguments, expected) in enumerate(cases):
        call = f"{name}({repr(arguments)[1:-1]})"
        if number >= len(lines):
            failures.append(f"{call} gave no result. {ran.failure or 'The code exited.'}")
        elif (outcome := json.loads(lines[number])) != ["returned", expected]:
            failures.append(f"{call} {outcome[0]} {outcome[1]!s:.80}; expected {expected!r}.")
    return 1 - len(failures) / len(cases), failures[0] if failures else "Every case passes."


def solution(reply: str, name: str) -> list[tuple[str, bool]]:
    """The pieces of code to run, each with whether it is the answer.

    The answer is the last block that defines the function. Other blocks lend it their imports and
    helpers, and earlier ones their constants too. Their examples and drafts are left out.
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

    before = lent(blocks[:answer], *DEFINITIONS, ast.Assign, ast.AnnAssign)
    return [*before, (blocks[answer], True), *lent(blocks[answer + 1 :], *DEFINITIONS)]


def statements(block: str) -> list[ast.stmt]:
    try:
        return ast.parse(block).body
    except (SyntaxError, ValueError, RecursionError, MemoryError):  # it is not Python
        return []
