"""Training and test sets, drawn by hash so that the order of a file's rows never matters."""

import heapq
import sqlite3
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from ledger.errors import BadInput
from sat.core.draws import draw
from sat.problems.loading import Notify, read_problems
from sat.problems.problem import Problem
from sat.problems.rows import MAX_PROBLEMS, check_count
from sat.problems.spec import Benchmark
from sat.problems.spool import Spool
from sat.problems.survey import Survey


@dataclass(frozen=True)
class Splits:
    """An experiment's problems. Leaving the `with` block deletes their temporary file."""

    train: list[Problem]
    test_sizes: dict[str, int]
    """The benchmarks that have test problems, in the experiment's order."""
    _spool: Spool
    left_out: dict[str, int] = field(default_factory=dict)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._spool.close()

    def test(self) -> Iterator[Problem]:
        """In seeded order, with each benchmark's share of any prefix close to its share of all."""
        return (problem for _, _, problem in heapq.merge(*map(self._spread, self.test_sizes)))

    def _spread(self, benchmark: str) -> Iterator[tuple[float, str, Problem]]:
        size = self.test_sizes[benchmark]
        for index, problem in enumerate(self._spool.tests(benchmark)):
            yield (index + 0.5) / size, benchmark, problem


def draw_splits(
    benchmarks: Sequence[Benchmark],
    folder: Path,
    *,
    split_seed: int,
    seed: int,
    training: tuple[str, int | Sequence[str]] | None,
    held_out: Collection[str],
    notify: Notify,
) -> Splits:
    """Reads and checks every problem, draws the training set, then samples what is left.

    `training` is a benchmark's name, and a size or ids. No problem whose `content_hash` is in the
    training set or in `held_out` is tested.
    """
    spool = Spool()
    with ExitStack() as on_failure:
        on_failure.callback(spool.close)
        try:
            loaded = 0
            for benchmark in benchmarks:
                loaded += _load(spool, benchmark, folder, loaded, split_seed, seed, notify)
            train = _draw_training(spool, *training) if training else []
            spool.reserve({*held_out, *(problem.content_hash for problem in train)})
            sizes = {b.name: size for b in benchmarks if (size := _draw_tests(spool, b, notify))}
        except sqlite3.OperationalError as error:
            raise BadInput(
                f"Cannot keep the problems in a temporary file: {error}. "
                "Free some space, or set TMPDIR to a folder with room."
            ) from None
        for name in (benchmark.name for benchmark in benchmarks):
            only_trains = training and name == training[0] and sizes
            if name not in sizes and not only_trains:
                raise BadInput(
                    f"Benchmark {name} has no test problems: all are training problems. "
                    "Add problems or another benchmark, or lower `learn.problems`."
                )
        on_failure.pop_all()
    return Splits(train, sizes, spool)


def _load(
    spool: Spool,
    benchmark: Benchmark,
    folder: Path,
    loaded: int,
    split_seed: int,
    seed: int,
    notify: Notify,
) -> int:
    """Spools a benchmark's problems, and counts them."""
    kept = repeats = 0
    survey = Survey(benchmark)
    problems = read_problems(benchmark, folder, survey, notify)
    for count, (row, problem) in enumerate(problems, loaded + 1):
        check_count(row.file, count)
        sample_rank = draw(split_seed, f"sample/{problem.id}")
        order_rank = draw(seed, f"order/{benchmark.name}/{problem.id}")
        if not (earlier := spool.add(problem, row.place, sample_rank, order_rank)):
            kept += 1
            continue
        # Nobody can be asked to mend a publisher's file.
        published = benchmark.dataset or row.file.name == "task.json"
        if earlier.content_hash != problem.content_hash:
            raise BadInput(
                f"{row.where}: duplicate id {problem.id!r}, first seen at {earlier.place}. Give "
                "each problem its own, or have them made with columns = { id = [] }."
            )
        if earlier.gold != problem.gold and not published:
            raise BadInput(
                f"{row.where}: duplicate of the problem at {earlier.place}, with another answer. "
                "Remove one, or list every column of the problem in columns = { problem = […] }."
            )
        repeats += 1
    spool.graders[benchmark.name] = survey.grader(), benchmark.response == "open"
    if repeats:
        notify(f"{benchmark.name}: left out {repeats:,} of its problems for repeating another.")
    return kept


def _draw_training(spool: Spool, benchmark: str, wanted: int | Sequence[str]) -> list[Problem]:
    size, ids = (wanted, None) if isinstance(wanted, int) else (len(wanted), wanted)
    train = spool.take(benchmark, size, ids)
    if missing := sorted({*(ids or ())} - {problem.id for problem in train}):
        raise BadInput(
            f"learn.problems: {benchmark} has no problem with the id {missing[0]!r}, or it is the "
            "same as another in the list. Correct the list."
        )
    if len(train) < size:
        raise BadInput(
            f"Learning needs {size:,} problems, but {benchmark} has {len(train):,} distinct ones. "
            "Lower `learn.problems`, or add problems."
        )
    return train


def _draw_tests(spool: Spool, benchmark: Benchmark, notify: Notify) -> int:
    overlap, example = spool.overlap(benchmark.name)
    if overlap:
        notify(
            f"{benchmark.name}: removed {overlap:,} of its test problems, such as {example!r}, "
            "for also being training problems."
        )
    return spool.sample_tests(
        benchmark.name, benchmark.limit and min(benchmark.limit, MAX_PROBLEMS)
    )
