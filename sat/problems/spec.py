"""One `[[benchmarks]]` table of an experiment file."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    PlainSerializer,
    PlainValidator,
    StrictInt,
    field_validator,
    model_validator,
)

from ledger.errors import BadInput, suggest
from sat.core.settings import NOTHING, REPLIES, Settings
from sat.problems.cells import Cells, check_text
from sat.problems.datasets import BBEH_SUBTASKS, DATASETS, HUB_PREFIX, subtask_key
from sat.problems.problem import BUILT_IN_GRADERS
from sat.problems.tables import rows_of

_ON_HUB = re.compile(rf"{HUB_PREFIX}\w[\w.-]*/\w[\w.-]*")

Column = Annotated[str, BeforeValidator(lambda name: str(name) if type(name) is int else name)]
"""A name, a path such as `question.stem`, or in a file with no header, a number from 1."""

_RECORDED_ROWS = "<table>"
Rows = Annotated[
    Any,
    PlainValidator(lambda rows: rows if rows is None or _are_recorded(rows) else rows_of(rows)),
    # A run records its problems one by one, so its experiment need not hold them too.
    PlainSerializer(lambda _: _RECORDED_ROWS, when_used="json-unless-none"),
]


class Columns(Settings):
    """The user's names for a problem file's columns."""

    problem: Annotated[
        Column | Annotated[tuple[Column, ...], Field(min_length=1)] | None, NOTHING
    ] = None
    """The question, or a conversation. Several columns are joined, in this order."""
    answer: Annotated[Column | None, NOTHING] = None
    """The gold answer. With options, it is the right option's letter, text or position."""
    answer_index: Annotated[Column | None, NOTHING] = None
    """The right option's position, counted from 0 unless `index_from` says otherwise."""
    id: Annotated[Column | tuple[Column, ...] | None, NOTHING] = None
    """The problem's id. Several columns are joined with `/`. With `[]`, ids are hashes."""
    options: Annotated[Column | tuple[Column, ...] | None, NOTHING] = None
    """One column that holds a list, or one column for each option. `[]` says there are none."""
    answer_type: Annotated[Column | None, NOTHING] = None
    """The type of the answer, for the `theoremqa` grader."""
    image: Annotated[Column | tuple[Column, ...] | None, NOTHING] = None
    """One or more columns of pictures: paths, data URLs or bytes. With `[]`, none is shown."""
    group: Annotated[Column | tuple[Column, ...] | None, NOTHING] = None
    """Problems with the same value here form a group. With `[]`, all problems are independent."""


class Benchmark(Settings):
    name: Annotated[str, Field(min_length=1), NOTHING]
    """The benchmark's name in results."""
    path: Annotated[str | None, Field(min_length=1), NOTHING] = None
    """A problem file, or a folder of shards or of BBEH's tasks, relative to the experiment file."""
    dataset: Annotated[str | None, NOTHING] = None
    """A published dataset in place of `path`, such as "gsm8k" or "hf:OWNER/NAME"."""
    rows: Annotated[Rows, Field(repr=False), NOTHING] = None
    """From Python, in place of `path`: a list of dicts, or a pandas, Polars or Arrow table."""
    grader: Annotated[str | None, NOTHING] = None
    """A built-in grader, or one under `[graders]`. By default, one is chosen to suit the golds."""
    response: Annotated[Literal["short", "open"], REPLIES] = "short"
    """With "open", the whole reply is the answer. It needs a grader under `[graders]`."""
    limit: Annotated[StrictInt | None, Field(ge=1), NOTHING] = None
    """Test on a sample of at most this many problems."""
    columns: Annotated[Columns | None, NOTHING] = None
    """Your names for the columns, where they are not the usual ones."""
    system: Annotated[str | None, NOTHING] = None
    """Text to add to the system prompt for each of this benchmark's problems."""
    examples: Annotated[str | None, Field(min_length=1), NOTHING] = None
    """A file of worked examples, which members are shown before each problem."""
    shuffle: Annotated[bool | None, NOTHING] = None
    """Whether to shuffle options. By default they are shuffled if one letter is right too often."""
    subtasks: Annotated[tuple[str, ...] | None, Field(min_length=1), NOTHING] = None
    """The BBEH subtasks to use, or the values of a `task` column. By default, all."""
    config: Annotated[str | None, NOTHING] = None
    """The config of an `hf:` dataset. By default, its only or default one."""
    split: Annotated[str | None, NOTHING] = None
    """The split of an `hf:` dataset. By default, its only one, or else `test`."""
    sheet: Annotated[str | None, NOTHING] = None
    """The sheet of a workbook, where several hold problems."""
    header: Annotated[bool, NOTHING] = True
    """False if the table has no header row. Its columns are then numbered from 1."""
    encoding: Annotated[str | None, NOTHING] = None
    """The encoding of text that is not UTF-8, UTF-16 or UTF-32, such as "cp1252"."""
    index_from: Annotated[Literal[0, 1] | None, NOTHING] = None
    """The number of the first option, where answers are positions."""
    classes: Annotated[tuple[str, ...] | None, Field(min_length=2, max_length=26), NOTHING] = None
    """What the answers 0, 1, … stand for. They become every problem's options."""
    answer_list: Annotated[Literal["any", "all"] | None, NOTHING] = None
    """Where a gold is a list: "any" if each item is right alone, or "all" if all must be given."""
    decimal: Annotated[Literal[".", ","] | None, NOTHING] = None
    """The decimal mark in golds that are text. With ",", 3,5 is 3.5 and 1.250 is 1250."""

    def given_rows(self) -> list[Cells]:
        if _are_recorded(self.rows):
            raise BadInput(
                f"The problems of {self.name} were given as `rows`, from Python. Give them again, "
                "or write them to a file with `sat extract`."
            )
        return self.rows or []

    @property
    def has_own_grader(self) -> bool:
        """Whether the grader is one of the experiment's `[graders]`."""
        return self.grader is not None and self.grader not in BUILT_IN_GRADERS

    @field_validator("system")
    @classmethod
    def _is_text(cls, system: str | None) -> str | None:
        check_text(system or "")
        return system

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
        if sum(source is not None for source in (self.path, self.dataset, self.rows)) != 1:
            raise ValueError(
                f"Benchmark {self.name!r} needs exactly one source. "
                'Give path = "problems.jsonl", or dataset = "aime24", or from Python, `rows`.'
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


def _are_recorded(rows: object) -> bool:
    return isinstance(rows, str) and rows == _RECORDED_ROWS
