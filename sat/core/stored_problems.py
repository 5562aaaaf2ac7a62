"""How a problem is stored as an event with texts, and read back."""

from collections.abc import Sequence
from typing import Any, cast

from ledger.texts import Blob, Content, Text
from sat.core.events import ProblemAdded
from sat.core.messages import Image, pack, unpack
from sat.core.places import Split, problem_path
from sat.problems.problem import Problem


def problem_added(split: Split, problem: Problem) -> tuple[str, ProblemAdded, list[Content]]:
    sizes, _, _, context = pack(problem.context)
    counts = {"images": len(problem.images), "examples": len(problem.examples), "context": sizes}
    fields: dict[str, Any] = vars(problem) | counts
    added = ProblemAdded(split=split, **fields)  # the event ignores the problem's texts
    further = [*problem.images, *context]
    row = [Text(problem.row or "")] if problem.row or further else []
    path = problem_path(split, problem.benchmark, problem.id)
    return path, added, [Text(problem.text), *row, *further]


def stored_problem(added: ProblemAdded, contents: Sequence[Content]) -> Problem:
    text, row, *further = *contents, Text("")
    context = unpack(added.context, {}, further[added.images :])
    system = context.pop(0).text if context and context[0].role == "system" else None
    return Problem(
        text=str(text),
        row=str(row) or None,
        images=tuple(Image(cast(Blob, x), x.digest) for x in further[: added.images]),
        system=system,
        examples=tuple(context[: added.examples]),
        earlier=tuple(context[added.examples :]),
        **added.model_dump(
            exclude={"split", "images", "examples", "context"}, exclude_defaults=True
        ),
    )
