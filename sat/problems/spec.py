"""One `[[benchmarks]]` table of an experiment file."""

import re
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from ledger.errors import suggest
from sat.core.settings import NOTHING, REPLIES, Settings
from sat.problems.datasets import BBEH_SUBTASKS, DATASETS, HUB_PREFIX, subtask_key
from sat.problems.problem import BUILT_IN_GRADERS

_ON_HUB = re.compile(rf"{HUB_PREFIX}\w[\w.-]*/\w[\w.-]*")

Column = Annotated[str, BeforeValidator(lambda name: str(name) if type(name) is int else name)]
"""A name, a path such as `question.stem`, or in a file with no header, a number from 1."""

SELECTING = {"path", "dataset", "config", "split", "subtasks", "limit", "sheet", "columns"}
SELECTING |= {"header", "encoding", "index_from", "classes", "answer_list", "decimal"}
"""These keys say which problems there are. The others say how they are answered."""


class Columns(Settings):
    """The user's names for a problem file's columns."""

    problem: Column | Annotated[tuple[Column, ...], Field(min_length=1)] | None = None
    """Several are joined, in this order."""
    answer: Column | None = None
    answer_index: Column | None = None
    id: Column | tuple[Column, ...] | None = None
    options: Column | tuple[Column, ...] | None = None
    """One column that holds a list, or one column for each option."""
    answer_type: Column | None = None


class Benchmark(Settings):
    name: Annotated[str, Field(min_length=1), NOTHING]
    path: Annotated[Annotated[str, Field(min_length=1)] | None, NOTHING] = None
    dataset: Annotated[str | None, NOTHING] = None
    grader: Annotated[str | None, NOTHING] = None
    response: Annotated[Literal["short", "open"], REPLIES] = "short"
    limit: Annotated[Annotated[int, Field(ge=1, strict=True)] | None, NOTHING] = None
    columns: Annotated[Columns | None, NOTHING] = None
    subtasks: Annotated[Annotated[tuple[str, ...], Field(min_length=1)] | None, NOTHING] = None
    config: Annotated[str | None, NOTHING] = None
    split: Annotated[str | None, NOTHING] = None
    sheet: Annotated[str | None, NOTHING] = None
    header: Annotated[bool, NOTHING] = True
    encoding: Annotated[str | None, NOTHING] = None
    index_from: Annotated[Literal[0, 1] | None, NOTHING] = None
    classes: Annotated[
        Annotated[tuple[str, ...], Field(min_length=2, max_length=26)] | None, NOTHING
    ] = None
    """What the answers 0, 1, … stand for. They become every problem's options."""
    answer_list: Annotated[Literal["any", "all"] | None, NOTHING] = None
    decimal: Annotated[Literal[".", ","] | None, NOTHING] = None

    @property
    def has_own_grader(self) -> bool:
        """Whether the grader is one of the experiment's `[graders]`."""
        return self.grader is not None and self.grader not in BUILT_IN_GRADERS

    @field_validator("encoding")
    @classmethod
    def _is_known(cls, encoding: str | None) -> str | None:
        try:
            "a".encode(encoding or "utf-8")
        except (LookupError, ValueError):
            raise ValueError(f'There is no encoding {encoding!r}. Try "cp1252".') from None
        return encoding

    @field_validator("dataset")
    @classmethod
    def _is_published(cls, dataset: str | None) -> str | None:
        if dataset is not None and dataset not in DATASETS and not _ON_HUB.fullmatch(dataset):
            raise ValueError(
                f"There is no dataset {dataset!r}. {suggest(dataset, DATASETS)} "
                'For any on Hugging Face, write "hf:OWNER/NAME". For a file, use `path`.'
            )
        return dataset

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if (self.path is None) == (self.dataset is None):
            raise ValueError(
                f"Benchmark {self.name!r} needs exactly one source. "
                'Give either path = "problems.jsonl" or dataset = "aime24".'
            )
        if self.response == "open" and not self.has_own_grader:
            raise ValueError(
                f"Benchmark {self.name!r} has open responses, which no built-in grader can score. "
                "Add one under [graders], and name it in `grader`."
            )
        if (self.config or self.split) and not _ON_HUB.fullmatch(self.dataset or ""):
            raise ValueError('`config` and `split` go only with dataset = "hf:OWNER/NAME".')
        if self.dataset in DATASETS and self.columns:
            raise ValueError(f"The columns of {self.dataset} are known. Remove `columns`.")
        if self.subtasks and self.dataset in DATASETS.keys() - {"bbeh"}:
            raise ValueError(f"Only bbeh has subtasks, not {self.dataset}. Remove `subtasks`.")
        for subtask in map(subtask_key, self.subtasks or ()):
            if self.dataset == "bbeh" and subtask not in BBEH_SUBTASKS:
                raise ValueError(
                    f"BBEH has no subtask {subtask!r}. {suggest(subtask, BBEH_SUBTASKS)}"
                )
        return self
