from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest

from sat.problems.problem import Problem
from sat.problems.spec import Benchmark
from sat.problems.splits import draw_splits


@pytest.fixture
def notes() -> list[str]:
    return []


@pytest.fixture
def load(tmp_path: Path, notes: list[str]) -> Callable[..., list[Problem]]:
    """Loads one benchmark, in the order of its texts. Given `content`, writes its file first."""

    def load(
        path: str | None = None, content: str | bytes | None = None, **keys: Any
    ) -> list[Problem]:
        if path and content is not None:
            (tmp_path / path).write_bytes(content.encode() if isinstance(content, str) else content)
        with draw_splits(
            [Benchmark(name="mine", path=path, **keys)],
            tmp_path,
            split_seed=1,
            seed=1,
            training=None,
            held_out=(),
            notify=notes.append,
        ) as splits:
            return sorted(splits.test(), key=lambda problem: problem.text)

    return load
