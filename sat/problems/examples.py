"""A benchmark's worked examples, as the messages of a user and an assistant."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ledger.errors import BadInput
from ledger.texts import Text
from sat.core.messages import Message
from sat.grading.boxes import last_box
from sat.problems.cells import BadRow, Cells, Shape, as_text, cell_at, check_text, shape_of
from sat.problems.columns import ColumnRoles, Headings, find_roles
from sat.problems.conversations import read_dialogue
from sat.problems.problem import Problem
from sat.problems.records import Records
from sat.problems.rows import read_rows
from sat.problems.spec import Benchmark, Columns

_WORKING = "solution rationale explanation reasoning cot_content response output"


class ExampleTable(Benchmark):
    @property
    def has_own_grader(self) -> bool:
        """An example's answer is shown and never graded, so it is read whole."""
        return True


def read_examples(benchmark: Benchmark, path: Path) -> Iterator[tuple[Problem, list[Message]]]:
    """The file is read with the benchmark's settings, and those of its columns that it has."""
    is_alike = path.suffix == Path(benchmark.path or "").suffix
    settings: dict[str, Any] = {"sheet": None, "header": benchmark.header or not is_alike}
    table = ExampleTable.model_construct(**dict(benchmark) | settings)

    def roles_of(shape: Shape) -> ColumnRoles:
        columns = table.columns and _present(table.columns, Headings(shape))
        return find_roles(shape, table.model_copy(update={"columns": columns}))

    if not (rows := list(read_rows(path, table, roles_of))):
        raise BadInput(f"{path} holds no examples. Add some, or remove `examples`.")
    records = Records(table, lambda: (row.cells for row in rows), roles_of)
    for row in rows:
        try:
            problem = records.problem(roles := roles_of(shape_of(row.cells)), row, path.parent)
            reply = _reply(problem, roles, row.cells, is_open=benchmark.response == "open")
            check_text(reply)
        except BadRow as reason:
            raise BadInput(f"{row.where}: {reason}") from None
        asked = Message("user", (*problem.images, Text(problem.statement)))
        yield problem, [*problem.earlier, asked, Message("assistant", (Text(reply),))]


def _present(columns: Columns, header: Headings) -> Columns:
    found = {}
    for role, names in columns:
        try:
            header.all_named(names or ())
        except BadRow:
            continue
        found[role] = names
    return Columns(**found)


def _reply(problem: Problem, roles: ColumnRoles, cells: Cells, *, is_open: bool) -> str:
    """The example's working, ending as models are asked to end theirs."""
    column = Headings(shape_of(cells)).first(_WORKING)
    working = read_dialogue(cell_at(cells, name) for name in roles.problem).reply
    working = working or (as_text(cells[column]) if column and column != roles.answer else "")
    if not (answer := problem.gold or working):
        raise BadRow("the example has no answer. Add an `answer`, and perhaps a `solution`.")
    if is_open or working.rpartition("\n")[2].startswith("Answer:"):
        return working or answer
    if gsm8k := re.fullmatch(r"(?s:(.*?))\s*#### (.+)", answer):
        working, answer = gsm8k.groups()
    elif boxed := last_box(answer):
        working, answer = answer, boxed
    elif not problem.gold and " " in working:  # Nothing shows which of its words are the answer.
        return working
    return f"{working}\nAnswer: {answer}" if working not in ("", answer) else f"Answer: {answer}"
