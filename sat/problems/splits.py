"""Training and test sets, drawn by hash so that the order of a file's rows never matters."""

import heapq
import sqlite3
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, Self

from ledger.errors import BadInput
from sat.core.draws import draw
from sat.core.messages import Message
from sat.problems.examples import read_examples
from sat.problems.loading import Notify, Omissions, read_linked_problems
from sat.problems.problem import AnswerFormat, Problem, format_for
from sat.problems.rows import MAX_PROBLEMS, check_count
from sat.problems.spec import Benchmark
from sat.problems.spool import Earlier, Spool
from sat.problems.survey import Survey


class Framing(NamedTuple):
    """What all of a benchmark's problems have in common. It is known once they have been read."""

    benchmark: Benchmark
    grader: str
    several_options: bool
    examples: tuple[Message, ...]

    def applied_to(self, problem: Problem, group: str | None) -> Problem:
        ending: AnswerFormat = format_for(self.grader, problem.options)
        if self.benchmark.response == "open":
            ending = "open"
        elif ending == "choice" and self.several_options:
            ending = "choices"
        common = (self.benchmark.system or "").strip()
        return replace(
            problem,
            grader=self.grader,
            answer_format=ending,
            group=group,
            examples=self.examples,
            system="\n\n".join(filter(None, [common, problem.system])) or None,
            system_prefix=len(common),
        )


class Splits:
    """An experiment's problems. Leaving the `with` block deletes their temporary file."""

    def __init__(self, notify: Notify) -> None:
        self.train: list[Problem] = []
        self.test_sizes: dict[str, int] = {}
        """The benchmarks that have test problems, in the experiment's order."""
        self.left_out: dict[str, int] = {}
        self._spool, self._notify = Spool(), notify
        self._framings: dict[str, Framing] = {}
        self._rows_read = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._spool.close()

    def test(self) -> Iterator[Problem]:
        """In seeded order, with each benchmark's share of any prefix close to its share of all."""
        return (problem for _, _, problem in heapq.merge(*map(self._spread, self.test_sizes)))

    def _spread(self, benchmark: str) -> Iterator[tuple[float, str, Problem]]:
        size, framing = self.test_sizes[benchmark], self._framings[benchmark]
        for index, spooled in enumerate(self._spool.tests(benchmark)):
            yield (index + 0.5) / size, benchmark, framing.applied_to(*spooled)

    def load(self, benchmark: Benchmark, folder: Path, split_seed: int, seed: int) -> None:
        name, survey, omissions = benchmark.name, Survey(benchmark), Omissions()
        examples = []
        if benchmark.examples:
            examples = list(
                read_examples(benchmark, folder / Path(benchmark.examples).expanduser())
            )
        shown = {problem.content_hash for problem, _ in examples}
        disputed: set[str] = set()
        repeats = 0
        for row, problem, links in read_linked_problems(
            benchmark, folder, survey, omissions, self._notify
        ):
            self._rows_read += 1
            check_count(row.file, self._rows_read)
            if shown and problem.content_hash in shown:
                omissions.reasons["being a worked example"] += 1
                continue
            sample_rank = draw(split_seed, f"sample/{problem.id}")
            order_rank = draw(seed, f"order/{name}/{problem.id}")
            if not (
                earlier := self._spool.add(problem, links, row.place, (sample_rank, order_rank))
            ):
                continue
            if not (dispute := _dispute(problem, earlier)):
                repeats += 1
                continue
            # Neither row can be trusted, and keeping the first would make the rows' order matter.
            if problem.id not in disputed:
                omissions.reasons["disagreeing with another row"] += 1
            disputed.add(problem.id)
            is_published = benchmark.dataset or row.file.name == "task.json"
            if is_published and problem.content_hash == earlier.content_hash:
                omissions.reasons["disagreeing with another row"] += 1  # The user cannot mend it.
            else:
                omissions.add_fault(row, dispute)
        self._spool.remove(name, disputed)
        if repeats:
            self._notify(f"{name}: left out {repeats:,} of its problems for repeating another.")
        if omissions.total:
            self.left_out[name] = omissions.total
        members, groups = self._spool.form_groups(name)
        if members:
            self._notify(
                f"{name}: {members:,} of its problems share a passage, a picture or a `group`, "
                f"and form {groups:,} group{'s' * (groups > 1)}. If they are independent, set "
                "columns = { group = [] }."
            )
        messages = tuple(message for _, exchange in examples for message in exchange)
        self._framings[name] = Framing(benchmark, survey.grader(), survey.several_options, messages)

    def draw_training(self, benchmark: str, wanted: int | Sequence[str]) -> None:
        size, ids = (wanted, None) if isinstance(wanted, int) else (len(wanted), wanted)
        drawn = self._spool.draw(benchmark, size, ids)
        self.train = [self._framings[benchmark].applied_to(*spooled) for spooled in drawn]
        if missing := sorted({*(ids or ())} - {problem.id for problem in self.train}):
            raise BadInput(
                f"learn.problems: {benchmark} has no problem with the id {missing[0]!r}, or it is "
                "the same as another in the list. Correct the list."
            )
        if len(drawn) < size:
            raise BadInput(
                f"Learning needs {size:,} problems, but {benchmark} has {len(drawn):,} distinct "
                "ones. Lower `learn.problems`, or add problems."
            )

    def draw_tests(self, held_out: Collection[str]) -> None:
        self._spool.reserve({*held_out, *(problem.content_hash for problem in self.train)})
        for name, framing in self._framings.items():
            trained = {problem.id for problem in self.train if problem.benchmark == name}
            if removed := self._spool.remove_reserved(name) - trained:
                self._notify(
                    f"{name}: removed {len(removed):,} of its test problems, such as "
                    f"{min(removed)!r}, for being training problems or in a group with one."
                )
            limit = framing.benchmark.limit
            if size := self._spool.sample_tests(name, limit and min(limit, MAX_PROBLEMS)):
                self.test_sizes[name] = size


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

    `training` is a benchmark's name, and a size or ids. No problem is tested if its `content_hash`
    is in the training set or in `held_out`, or if it is in a group with such a problem.
    """
    with ExitStack() as on_failure:
        splits = on_failure.enter_context(Splits(notify))
        try:
            for benchmark in benchmarks:
                splits.load(benchmark, folder, split_seed, seed)
            if training:
                splits.draw_training(*training)
            splits.draw_tests(held_out)
        except sqlite3.OperationalError as error:
            raise BadInput(
                f"Cannot keep the problems in a temporary file: {error}. "
                "Free some space, or set TMPDIR to a folder with room."
            ) from None
        for name in (benchmark.name for benchmark in benchmarks):
            only_trains = training and name == training[0] and splits.test_sizes
            if name not in splits.test_sizes and not only_trains:
                raise BadInput(
                    f"Benchmark {name} has no test problems: all are training problems, or in a "
                    "group with one. Add problems or another benchmark, or lower `learn.problems`."
                )
        on_failure.pop_all()
    return splits


def _dispute(problem: Problem, earlier: Earlier) -> str | None:
    """How a problem contradicts the earlier one that has its id."""
    if earlier.content_hash != problem.content_hash:
        return (
            f"duplicate id {problem.id!r}, first seen at {earlier.place}. Give each problem its "
            "own, or have them made with columns = { id = [] }."
        )
    if earlier.gold != problem.gold:
        return (
            f"duplicate of the problem at {earlier.place}, with another answer. Remove one, or "
            "list every column of the problem in columns = { problem = […] }."
        )
    return None
