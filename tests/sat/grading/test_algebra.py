import asyncio
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from itertools import chain
from pathlib import Path
from typing import Any

import pytest

from sat.grading.algebra import Algebra, TooHard

ENDLESS = r"\sum_{k=1}^{99999} k^{k^{2}}"


def test_a_comparison_that_hangs_is_given_up_and_the_next_is_answered() -> None:
    async def compare() -> bool:
        # Shorter than the worker's start, which must not count.
        with closing(Algebra(deadline_cpu_s=0.3)) as algebra:
            with pytest.raises(TooHard):
                await algebra.equal(ENDLESS, "7")
            return await algebra.equal(r"\sqrt{49}", "7")

    with ThreadPoolExecutor() as thread:
        assert thread.submit(asyncio.run, compare()).result()


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_signal_to_the_worker_never_makes_an_answer_wrong(grade: Callable[..., Any]) -> None:
    assert grade(r"Answer: \sqrt{36}", "6").correct
    children = (file.read_text().split() for file in Path("/proc/self/task").glob("*/children"))
    for child in chain.from_iterable(children):
        if "algebra_worker" in Path(f"/proc/{child}/cmdline").read_text():
            os.kill(int(child), signal.SIGTERM)

    assert grade(r"Answer: \sqrt{12321}", "111").correct


def test_a_reply_is_never_run_as_python(grade: Callable[..., Any], tmp_path: Path) -> None:
    code = f"__import__('pathlib').Path('{tmp_path}/ran').touch()+1"

    assert not grade(f"\\boxed{{{code}}}", "1").correct
    assert not (tmp_path / "ran").exists()


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_the_worker_starts_late_outlives_ctrl_c_and_dies_with_its_parent() -> None:
    script = r"""
import asyncio, os, signal, sys
from pathlib import Path
import sat.problems.splits
from sat.problems.problem import Problem
from sat.grading.graders import Graders

def workers():
    return " ".join(p.read_text() for p in Path("/proc/self/task").glob("*/children")).split()

async def main():
    signal.signal(signal.SIGINT, lambda *_: None)
    problem, graders = Problem("b", "1", "?", "0.5", "math"), Graders()
    assert await graders.score(problem, graders.extract(problem, r"\boxed{\frac12}", cut_off=False))
    assert not workers()
    assert await graders.score(problem, graders.extract(problem, "Answer: 2^{-1}", cut_off=False))
    [worker] = workers()
    os.killpg(0, signal.SIGINT)
    assert await graders.score(problem, graders.extract(problem, "Answer: 4^{-1/2}", cut_off=False))
    assert workers() == [worker]
    assert not {"sympy", "duckdb", "huggingface_hub"} & set(sys.modules)
    print(worker, flush=True)
    os.kill(os.getpid(), signal.SIGKILL)

import uvloop
uvloop.run(main())
"""
    parent = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, start_new_session=True
    )
    assert parent.stdout, parent.stderr

    status, deadline = Path(f"/proc/{int(parent.stdout)}/status"), time.monotonic() + 30
    with suppress(FileNotFoundError, ProcessLookupError):
        while "zombie" not in status.read_text():
            assert time.monotonic() < deadline, "the worker outlived its parent"
            time.sleep(0.02)
