"""A benchmark's problems, one at a time, from wherever its table says they are."""

from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

from ledger.errors import BadInput, suggest
from sat.problems.cells import ODD_SHARE, BadRow, as_text, cell_at, shape_of
from sat.problems.columns import ColumnRoles
from sat.problems.datasets import BBEH_SUBTASKS, DATASETS, subtask_key
from sat.problems.groups import links_of
from sat.problems.pictures import BadPicture, is_absent
from sat.problems.problem import Problem
from sat.problems.records import Records
from sat.problems.rows import MAX_PROBLEMS, FileRow, read_rows_and_faults
from sat.problems.spec import Benchmark
from sat.problems.survey import Survey

Notify = Callable[[str], None]


class Omissions:
    """The rows that give no problem. A few faulty ones are left out, and more refuse the file."""

    def __init__(self, allowed_share: float = ODD_SHARE) -> None:
        self.reasons: Counter[str] = Counter()
        """Rows that are left out however many they are."""
        self._allowed_share = allowed_share
        self._faults: Counter[str] = Counter()
        self._first = ""

    @property
    def total(self) -> int:
        return self.reasons.total() + self._faults.total()

    def add_fault(self, row: FileRow, fault: str) -> None:
        self._first = self._first or f"{row.where}: {fault}"
        self._faults[fault] += 1
        if self._faults.total() > MAX_PROBLEMS * self._allowed_share:
            raise BadInput(self._first)

    def check(self, rows: int) -> None:
        if (faulty := self._faults.total()) <= rows * self._allowed_share:
            return
        if faulty == 1:
            raise BadInput(self._first)
        if faulty == rows and len(self._faults) == 1:
            raise BadInput(f"{self._first} The same goes for all {rows:,} rows.")
        raise BadInput(f"{self._first} In all, {faulty:,} of the {rows:,} rows cannot be used.")

    def notices(self) -> Iterator[str]:
        for reason, count in self.reasons.items():
            yield f"left out {count:,} of its problems for {reason}."
        if faulty := self._faults.total():
            yield f"left out {faulty:,} of its rows as unusable. The first is {self._first}"


def read_problems(
    benchmark: Benchmark, folder: Path, survey: Survey, notify: Notify
) -> Iterator[tuple[FileRow, Problem]]:
    """Each problem with the row that it came from. Any faulty row refuses the file."""
    entries = read_linked_problems(benchmark, folder, survey, Omissions(allowed_share=0), notify)
    return ((row, problem) for row, problem, _ in entries)


def read_linked_problems(
    benchmark: Benchmark, folder: Path, survey: Survey, omissions: Omissions, notify: Notify
) -> Iterator[tuple[FileRow, Problem, set[str]]]:
    """Each problem with its row, and its links to others. The survey is shown them all."""
    dataset, paths = DATASETS.get(benchmark.dataset or ""), _paths(benchmark, folder, notify)

    def rows() -> Iterator[FileRow]:
        for number, cells in enumerate(benchmark.given_rows(), 1):
            yield FileRow(paths[0], f"row {number}", cells)
        for path in paths if benchmark.rows is None else ():
            for row in read_rows_and_faults(path, benchmark, records.roles):
                if not (dataset and dataset.only) or dataset.only in row.cells.items():
                    yield row

    records = Records(benchmark, lambda: (row.cells for row in rows()))
    wanted = set(map(subtask_key, benchmark.subtasks or ()))
    subtasks: set[str] = set()
    count = problems = 0
    for row in rows():
        count += 1
        try:
            if row.fault:
                raise BadRow(row.fault)
            roles = records.roles(shape := shape_of(row.cells))
            if wanted:
                subtasks.add(subtask := _subtask(row, roles))
                if subtask not in wanted:
                    continue
            if reason := _cannot_be_asked(row, roles, benchmark):
                omissions.reasons[reason] += 1
                continue
            # A downloaded dataset must not be able to send the user's own files to a model.
            problem = records.problem(roles, row, None if benchmark.dataset else row.file.parent)
            links = set(links_of(problem, roles, row.cells))
            survey.add(row, shape, roles, problem)
        except BadRow as fault:
            # Otherwise the problems would depend on which pictures were copied to this machine.
            if isinstance(fault, BadPicture) and not benchmark.dataset:
                raise BadInput(f"{row.where}: {fault}") from None
            omissions.add_fault(row, str(fault))
            continue
        problems += 1
        yield row, problem, links

    omissions.check(count)
    if missing := min(wanted - subtasks, default=None):
        raise BadInput(
            f"{paths[0]} has no subtask {missing!r}. {suggest(missing, sorted(subtasks))}"
        )
    if not problems:
        why = " ".join(f"Reading it {notice}" for notice in omissions.notices())
        raise BadInput(f"{paths[0]} holds no problems to ask. {why or 'Add some rows.'}")
    notify(survey.summary())
    for notice in (*records.findings, *omissions.notices()):
        notify(f"{benchmark.name}: {notice}")


def _paths(benchmark: Benchmark, folder: Path, notify: Notify) -> list[Path]:
    if benchmark.rows is not None:
        return [folder / f"benchmarks.{benchmark.name}.rows".replace("/", " ")]  # for messages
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


def _cannot_be_asked(row: FileRow, roles: ColumnRoles, benchmark: Benchmark) -> str | None:
    for name in roles.media:
        if not is_absent(row.cells[name]):
            if benchmark.dataset in DATASETS:
                return "needing a picture"
            return f"needing {name!r}. If that holds pictures, name it in `columns.image`"
    # SQuAD 2.0 gives an empty list for a question that its passage does not answer.
    has_gold = roles.answer and not roles.options and not benchmark.has_own_grader
    if has_gold and cell_at(row.cells, roles.answer or "") == []:
        return "listing no answer"
    return None
