"""A file of questions, and the file of their answers."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from hashlib import sha256
from pathlib import Path
from typing import Any

import orjson

from ledger.errors import BadInput
from ledger.files import refuse_database, replacing
from ledger.store import reading
from replays.outcomes import RunOutcome
from replays.recording.setup import Setup
from replays.serve.answers import COLUMNS, Answer, read_answer
from replays.serve.setups import named
from sat.core.places import QUESTIONS
from sat.experiment.spec import Experiment
from sat.problems.cells import Shape
from sat.problems.columns import ColumnRoles, listed
from sat.problems.loading import Notify, read_problems
from sat.problems.problem import Problem
from sat.problems.rows import FileRow
from sat.problems.spec import Benchmark, Columns
from sat.problems.survey import Survey
from sat.questions import as_question, wants_open_responses


class QuestionTable(Benchmark):
    """A file to read as a benchmark's is."""

    @property
    def has_own_grader(self) -> bool:
        """So a row needs no gold, and one that it has need not suit a built-in grader."""
        return True


class QuestionSurvey(Survey):
    def add(self, row: FileRow, shape: Shape, roles: ColumnRoles, problem: Problem) -> None:
        self._roles = roles

    def summary(self) -> str:
        read = [(role, names) for role, names in self._roles.read.items() if names]
        said = (f"{role} from {listed([*names])}" for role, names in read if "answer" not in role)
        return f"Reading {'; '.join(said)}."


class QuestionFile:
    """The problems of a run. A question is asked once, under the id of the first row to ask it."""

    train: Sequence[Problem] = ()

    def __init__(self, file: Path, experiment: Experiment, notify: Notify) -> None:
        self.file, self.left_out = file, dict[str, int]()
        self.rows: list[tuple[str, str]] = []  # each row's id, and the id that it is asked under
        self._table, self._is_open = _layout(file, experiment), wants_open_responses(experiment)
        first_ids, texts, content = dict[str, str](), dict[str, str](), sha256()
        for where, id, asked in self._read(notify):
            if texts.setdefault(id, asked.id) != asked.id:
                raise BadInput(f"{where}: another question has the id {id!r}. Make ids unique.")
            self.rows.append((id, first_ids.setdefault(asked.id, id)))
            content.update(orjson.dumps([id, asked.id]))
        self.test_sizes, self.digest = {QUESTIONS: len(first_ids)}, content.hexdigest()

    def test(self) -> Iterator[Problem]:
        seen = set()
        for _, id, asked in self._read(lambda _: None):
            if asked.id not in seen:
                seen.add(asked.id)
                yield replace(asked, id=id)

    def put_to(self, setup: Setup) -> Setup:
        bearing = f"{setup.experiment.name} {self.digest}"
        return replace(named(setup, "file", bearing), problems=self)

    def _read(self, notify: Notify) -> Iterator[tuple[str, str, Problem]]:
        for row, problem in read_problems(self._table, Path(), QuestionSurvey(self._table), notify):
            yield (
                row.where,
                problem.id,
                as_question(problem, is_open=self._is_open),
            )


def _layout(file: Path, experiment: Experiment) -> QuestionTable:
    """New questions often come as the experiment's problems did, so its settings are tried too."""
    plain = QuestionTable(name=QUESTIONS, path=str(file))
    theirs = [layout for benchmark in experiment.benchmarks for layout in _layouts(benchmark)]
    # A name that the file lacks is noticed. A wrong encoding or header is not, so those come last.
    named = [{"columns": each["columns"]} for each in theirs if each["columns"] and each["header"]]
    tables = (plain.model_copy(update=settings) for settings in (*named, {}, *theirs))
    if table := next((table for table in tables if not _objection(table)), None):
        return table
    advice = "Questions need a column named `question`, or the layout of one of the benchmarks."
    raise BadInput(f"{_objection(plain)}\n{advice}")


def _layouts(benchmark: Benchmark) -> Iterator[dict[str, Any]]:
    """How its file is read, less the answers: with its ids, and without."""
    settings = benchmark.model_dump(include={"header", "sheet", "encoding"})
    columns = benchmark.columns or Columns()
    for id in dict.fromkeys([columns.id, None]):
        asked = Columns(problem=columns.problem, options=columns.options, id=id)
        yield settings | {"columns": benchmark.columns and asked}


def _objection(table: QuestionTable) -> str | None:
    try:
        next(read_problems(table, Path(), QuestionSurvey(table), lambda _: None))
    except BadInput as error:
        return str(error)
    return None


@dataclass(frozen=True, kw_only=True)
class SolvedFile(RunOutcome):
    """Where a file's run stands. Iterate over it for the answers so far, in the file's order."""

    ledger: Path
    method: str
    rows: Sequence[tuple[str, str]]

    def __iter__(self) -> Iterator[Answer]:
        with reading(self.ledger) as book:
            run, paid = book.run(self.name), set()
            for id, asked_as in self.rows:
                if (answer := read_answer(run, asked_as, self.method)).finished:
                    if asked_as in paid:
                        answer = replace(answer, id=id, cost_usd=0.0, known_usd=0.0)
                    yield answer
                    paid.add(asked_as)


def check_answers_file(file: Path) -> None:
    """Only a new file, an empty one, or one of earlier answers may be written."""
    if file.suffix.lower() in (".csv", ".tsv", ".xlsx", ".parquet"):
        raise BadInput(f"--out writes JSON Lines. For a table, use --format csv > {file.stem}.csv.")
    if not file.exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        if not os.access(file.parent, os.W_OK):
            raise BadInput(f"Cannot write in {file.parent}. Name another place with --out.")
        return
    refuse_database(file)
    with file.open("rb") as lines, suppress(ValueError, TypeError):
        if all(tuple(orjson.loads(line)) == COLUMNS for line in lines):
            return
    raise BadInput(f"{file} exists, and is not sat's to replace. Move it, or name another.")


def write_answers(file: Path, answers: Iterable[Answer]) -> None:
    with replacing(file) as draft, draft.open("wb") as lines:
        lines.writelines(orjson.dumps(answer.row) + b"\n" for answer in answers)
