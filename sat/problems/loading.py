"""A benchmark's problems, one at a time, from wherever its table says they are."""

from collections.abc import Callable, Iterator
from pathlib import Path

from ledger.errors import BadInput, suggest
from sat.problems.cells import BadRow, as_text, cell_at, shape_of
from sat.problems.columns import ColumnRoles
from sat.problems.datasets import BBEH_SUBTASKS, DATASETS, subtask_key
from sat.problems.problem import Problem
from sat.problems.records import Records
from sat.problems.rows import FileRow, read_rows
from sat.problems.spec import Benchmark
from sat.problems.survey import Survey

Notify = Callable[[str], None]

_NO_MEDIA = ("", "none", "null", "nan", "n/a", "false", "no", "0", "[]")


def read_problems(
    benchmark: Benchmark, folder: Path, survey: Survey, notify: Notify
) -> Iterator[tuple[FileRow, Problem]]:
    """Each problem with the row that it came from. The survey is shown them all."""
    dataset, paths = DATASETS.get(benchmark.dataset or ""), _paths(benchmark, folder, notify)

    def rows() -> Iterator[FileRow]:
        for path in paths:
            for row in read_rows(path, benchmark, records.roles):
                if not (dataset and dataset.only) or dataset.only in row.cells.items():
                    yield row

    records = Records(benchmark, lambda: (row.cells for row in rows()))
    wanted = set(map(subtask_key, benchmark.subtasks or ()))
    subtasks: set[str] = set()
    pictures = unanswerable = problems = 0
    for row in rows():
        try:
            roles = records.roles(shape := shape_of(row.cells))
            if wanted:
                subtasks.add(subtask := _subtask(row, roles))
                if subtask not in wanted:
                    continue
            if roles.media and _has_media(row, roles):
                pictures += 1
                continue
            if _is_unanswerable(row, roles) and not benchmark.has_own_grader:
                unanswerable += 1
                continue
            problem = records.problem(roles, row.cells, row.separator)
            survey.add(row, shape, roles, problem)
        except BadRow as reason:
            raise BadInput(f"{row.where}: {reason}") from None
        problems += 1
        yield row, problem

    if missing := min(wanted - subtasks, default=None):
        raise BadInput(
            f"{paths[0]} has no subtask {missing!r}. {suggest(missing, sorted(subtasks))}"
        )
    if not problems:
        kind = " that need no picture" if pictures else " with an answer" if unanswerable else ""
        raise BadInput(f"{paths[0]} holds no problems{kind}. Add rows with a `problem` in text.")
    notify(survey.summary())
    for finding in records.findings:
        notify(f"{benchmark.name}: {finding}.")
    if unanswerable:
        notify(
            f"{benchmark.name}: left out {unanswerable:,} of its problems for listing no answer."
        )
    if pictures:
        notify(f"{benchmark.name}: left out {pictures:,} of its problems for needing a picture.")


def _paths(benchmark: Benchmark, folder: Path, notify: Notify) -> list[Path]:
    if benchmark.dataset is None:
        return [folder / Path(benchmark.path or "").expanduser()]
    from sat.problems import downloads, hub  # Only a download needs an HTTP client.

    if not (dataset := DATASETS.get(benchmark.dataset)):
        return hub.fetch_split(benchmark, notify)
    subtasks = map(subtask_key, benchmark.subtasks or BBEH_SUBTASKS)
    files = {dataset.file.format(subtask=subtask) for subtask in subtasks}
    return [downloads.fetch(dataset, file, notify) for file in sorted(files)]


def _subtask(row: FileRow, roles: ColumnRoles) -> str:
    if not roles.task:
        raise BadRow("there is no `task` column to choose by. Remove `subtasks`.")
    return subtask_key(as_text(row.cells[roles.task]))


def _is_unanswerable(row: FileRow, roles: ColumnRoles) -> bool:
    """SQuAD 2.0 and its like give an empty list, where an empty cell would be a slip."""
    return bool(roles.answer) and not roles.options and cell_at(row.cells, roles.answer or "") == []


def _has_media(row: FileRow, roles: ColumnRoles) -> bool:
    cells = filter(None, map(row.cells.get, roles.media))
    return any(str(cell)[:9].strip().lower() not in _NO_MEDIA for cell in cells)
