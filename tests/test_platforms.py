"""What Windows does differently: ending processes, replacing open files and quoting commands."""

import subprocess
import sys
import threading

import psutil
import pytest

from queries.store.cache import find, keep
from sat.display import command_line
from tests.lab import sums, wait_until

OVERRUNS_WITH_A_CHILD = """
import subprocess, sys

def grade(problem, reply):
    child = subprocess.Popen([sys.executable, "-S", "-c", "import time; time.sleep(600)"])
    with open("children", "a") as children:
        print(child.pid, file=children)
    child.wait()
"""
SAYS_WHAT_IT_LIKES = """
def grade(problem, reply):
    print("π≈")
    return reply.endswith(problem.gold), "π≈"
"""


def graded_by(lab, source, **settings):
    lab.write("grade.py", source)
    lab.problems(sums(1))
    lab.server.script = lambda asked: f"Answer: {asked.truth}"
    lab.configure(
        graders={"mine": {"function": "grade.py:grade", "concurrency": 1} | settings},
        benchmarks=[{"name": "sums", "path": "sums.jsonl", "grader": "mine"}],
    )


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_grader_may_print_any_character(lab, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    graded_by(lab, SAYS_WHAT_IT_LIKES)

    lab.run()

    assert lab.column("select correct from answers") == [True] * 4


def test_a_grader_that_overruns_takes_its_child_with_it(lab):
    graded_by(lab, OVERRUNS_WITH_A_CHILD, timeout_s=10 if sys.platform == "win32" else 1)

    result = lab.sat("run", "experiment.toml")

    assert result.code == 3
    assert "longer than its timeout_s" in result.out + result.err
    children = [int(pid) for pid in (lab.folder / "children").read_text().split()]
    assert children
    wait_until(lambda: all(map(has_ended, children)))


def test_a_killed_run_resumes_and_replays(lab):
    reached, released, script = threading.Event(), threading.Event(), lab.server.script

    def stall_at_the_tenth(asked):
        if len(lab.server.asked) == 10:
            reached.set()
            released.wait()
        return script(asked)

    lab.server.script = stall_at_the_tenth
    lab.configure(concurrency=1)
    with lab.spawn("run", "experiment.toml") as process:
        wait_until(reached.is_set)
        process.kill()
    released.set()
    assert "9 calls" in lab.ok("replay")

    lab.run()

    assert "replayed exactly: 18 calls" in lab.ok("replay")
    assert len(lab.server.asked) == 19


def test_a_cache_file_can_be_made_again_while_it_is_open(tmp_path):
    def make():
        return keep(tmp_path / "value.json", lambda draft: draft.write_text("[1]"))

    with make().open():
        assert make() == find(tmp_path / "value.json")

    assert [file.read_text() for file in tmp_path.iterdir()] == ["[1]"]


@pytest.mark.parametrize("word", ["my runs\\sat.db", "it's", 'say "no"', "a&b", "C:\\R&D\\a b.db"])
def test_a_suggested_command_survives_the_systems_shell(word):
    line = command_line(sys.executable, "-S", "-c", "import sys; print(sys.argv[1])", word)

    assert subprocess.check_output(line, shell=True, text=True) == word + "\n"
