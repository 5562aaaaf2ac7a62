"""The presets that run models' code."""

import json
import signal
import tomllib
from concurrent.futures import ThreadPoolExecutor
from textwrap import indent
from types import SimpleNamespace

import pytest

from sat.presets import write_preset
from sat.presets.code.grade import passes
from tests.sat.tools.test_sandbox import bubblewrap, eventually, running, unique_seconds
from tests.sat.tools.test_tools import KEY
from tests.scripted import Call

pytestmark = bubblewrap

ROW = {"problem": "Write twice.", "function": "twice", "cases": [[[1], 2], [[2], 4]]}
RIGHT = "def twice(n):\n    return 2 * n\n"
WRONG = "def twice(n):\n    return n\n"
DATACLASS = """from __future__ import annotations
from dataclasses import dataclass

@dataclass
class Box:
    value: int

def twice(n: Unknown) -> int:
    return Box(2 * n).value
"""


def fenced(*blocks):
    return "".join(f"Here is some code:\n```python\n{block}\n```\n" for block in blocks)


def grade(reply):
    return passes(SimpleNamespace(row=ROW), reply)


@pytest.mark.parametrize(
    "reply",
    [
        "1. Write it:\n" + indent(fenced(RIGHT), "   ") + "2. Done.",
        fenced(RIGHT, "def twice_test():\n    assert twice(1) == 2"),
        fenced("import operator\nTWO = 2", "def twice(n): return operator.mul(TWO, n)"),
        fenced("def twice(n): return helper(n)", "def helper(n): return 2 * n"),
        fenced(WRONG + "assert False", "import not_installed", RIGHT, "twice = twice(input())"),
        fenced(DATACLASS),
        fenced(RIGHT, ">>> twice(2)\n4").replace("\n", "\r\n"),
        f"~~~\n{RIGHT}~~~\nThat is all.",
        f"```python\n{RIGHT}",
        f"Sure, here it is.\n\n{RIGHT}\nThis doubles it.\nAnswer: done",
        f"import is what I do first.\n\n{indent(DATACLASS, '    ')}\nIt's done.",
        "twice = lambda n: print(n) or 2 * n",
    ],
)
def test_right_code_passes_however_the_reply_lays_it_out(reply):
    assert grade(reply) == (1, "Every case passes.")


@pytest.mark.parametrize(
    ("reply", "score", "feedback"),
    [
        (fenced(RIGHT, WRONG), 0, "twice(1) returned 1; expected 2"),
        (fenced(RIGHT, "def twice(n):\n    return 2 *"), 0, "SyntaxError"),
        (fenced("def twice(n): return n + 1"), 0.5, "twice(2) returned 3; expected 4"),
        (fenced("def twice(n: Unknown): return 2 * n"), 0, "NameError"),
        (fenced("def twice(n): __import__('os')._exit(0)"), 0, "gave no result"),
        (fenced("def twice_test(): pass"), 0, "does not define twice"),
    ],
)
def test_wrong_code_fails_with_the_reason(reply, score, feedback):
    found, said = grade(reply)

    assert found == score and feedback in said


@pytest.mark.parametrize(
    "row",
    [
        {
            "prompt": 'from typing import List\n\ndef twice(n):\n    """Double it."""\n',
            "entry_point": "twice",
            "test": "def check(f):\n    assert f(2) == 4\n",
        },
        {"test_list": ["assert abs(twice(2)) == 4"], "test_imports": ["from typing import List"]},
    ],
)
def test_rows_in_the_formats_of_humaneval_and_mbpp_are_graded(row):
    problem = SimpleNamespace(row=row)

    assert passes(problem, fenced("def twice(n): return List and 2 * n"))[0] == 1
    assert passes(problem, fenced(WRONG))[0] == 0


def start_from(lab, preset):
    (lab.folder / "experiment.toml").unlink()
    lab.experiment = tomllib.loads(write_preset(preset, lab.folder).read_text(encoding="utf-8"))
    for model in lab.experiment["team"]:
        del model["provider"]
    lab.every_member(base_url=lab.server.url)


def one_reply(lab, body):
    start_from(lab, "code")
    lab.problems([ROW], "problems.jsonl")
    lab.configure(team=lab.experiment["team"][:1], learn=None, evaluate={"methods": []})
    lab.server.script = lambda asked: fenced(f"import glob, os\ndef twice(n):\n    {body}")


def test_a_reply_can_neither_read_a_key_nor_delete_a_file(lab, monkeypatch):
    monkeypatch.setenv("MY_KEY", KEY)
    lab.write("precious.txt", "")
    look = "any('MY_KEY' in open(file).read() for file in glob.glob('/proc/*/environ'))"
    one_reply(lab, f"return {look} if n == 1 else os.remove({str(lab.folder / 'precious.txt')!r})")
    lab.run()

    assert lab.value("select feedback from answers") == "twice(1) returned False; expected 2."
    assert (lab.folder / "precious.txt").exists()


def test_the_grader_gets_the_experiments_sandbox_settings(lab):
    one_reply(lab, "while True: pass")
    lab.run("sandbox.timeout_s=0.3")

    assert "stopped after 0.3 s" in lab.value("select feedback from answers")


def test_a_grade_whose_code_is_signalled_from_outside_stays_pending(lab):
    marker = unique_seconds()
    one_reply(lab, f"__import__('subprocess').run(['sleep', '{marker}'])")

    def interrupt():
        eventually(lambda: running(marker))[0].parent().send_signal(signal.SIGKILL)

    with ThreadPoolExecutor() as threads:
        threads.submit(interrupt)
        assert "signal from outside" in lab.fails(3, "run", "experiment.toml")


def test_with_no_sandbox_the_code_preset_pays_for_nothing(lab, monkeypatch):
    one_reply(lab, "return 2 * n")
    monkeypatch.setenv("PATH", str(lab.folder))

    assert "apt install bubblewrap" in lab.fails(2, "run", "experiment.toml")
    assert not lab.server.asked


def test_the_tools_preset_runs_both_of_its_tools(lab):
    start_from(lab, "tools")
    calls = {"look_up": {"item": "Dowels"}, "python": {"code": "print(14306 % 48)"}}
    lab.server.script = lambda a: (
        Call(a.tools[0], calls[a.tools[0]]) if a.tools and not a.results else None
    )
    lab.run("benchmarks.shop.limit=1")

    results = lab.column("select distinct result from tool_calls order by member")
    assert [*map(json.loads, results)] == [{"in_stock": 14306, "price_cents": 17}, 2]
