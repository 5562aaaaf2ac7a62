"""When two things are the same. Reuse, resuming, pooling, `diff`, questions and `plan` ask here.

Each setting says beside its field what it decides. A setting that only locates something, such as
a file of prompts or code, decides nothing, and what it locates is compared instead.
"""

import json
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

from ledger.runs import Run
from ledger.sweeps import canonical
from ledger.texts import hash_of
from sat.banks import Bank
from sat.core.codec import decode
from sat.core.events import ProblemAdded, RunResumed, RunStarted, SessionBegan
from sat.core.settings import ADDRESS, NOTHING, REPLIES, SCORES, Decides, Settings
from sat.core.upcasting import upcast
from sat.experiment.files import validate
from sat.experiment.spec import Experiment
from sat.grading.own import RUBRIC_PREFIX
from sat.providers.model import Model
from sat.providers.preflight import base_urls
from sat.runs import Marks

REQUESTS = (ADDRESS, REPLIES)  # a difference in these may keep a reply from being borrowed
RESULTS = (ADDRESS, REPLIES, SCORES)  # a difference in these makes it another experiment

ProblemKey = tuple[str, str]  # a benchmark, and the id of one of its problems
AddedProblem = tuple[ProblemAdded, Sequence[bytes]]  # with the hashes of its texts


class Fact(NamedTuple):
    decides: Decides
    value: Any


class Content(str):
    """A value that is too long to show, such as a prompt or the hash of one."""


class Difference(NamedTuple):
    key: str
    decides: Decides
    old: str
    new: str

    @property
    def is_of_code(self) -> bool:
        return self.key.startswith("revision of ")

    def __str__(self) -> str:
        return f"{self.key}: {self.old} → {self.new}"


class ProblemFacts(NamedTuple):
    """The first three are what a model is asked. Problems are paired across runs by those."""

    text: Content
    options: tuple[str, ...]
    context: Content  # its pictures, instructions, examples and earlier turns
    answer_format: str
    split: str
    gold: str | None
    other_golds: tuple[str, ...]
    answer_type: str | None
    grader: str
    group: str | None
    row: Content | None  # only where a Python grader reads it

    @property
    def asked(self) -> tuple[object, ...]:
        return self[:3]


def address(model: Model) -> str:
    """Two servers may give one name to different models, so replies are shared only within this."""
    facts = _of_table(model, "")
    return canonical({key: value for key, (decides, value) in facts if decides is ADDRESS})


@dataclass
class Design:
    """All that a run was set up with. `session` has the settings that were last in force."""

    started: RunStarted
    session: SessionBegan
    added: Callable[[], Iterable[AddedProblem]]

    @classmethod
    def of(cls, run: Run) -> Self:
        def added() -> Iterator[AddedProblem]:
            for row in upcast(run, run.rows(ProblemAdded.__name__)):
                yield decode(row, ProblemAdded), run.digests(row)

        first, *later = upcast(run, run.rows(RunStarted.__name__, RunResumed.__name__))
        started = decode(first, RunStarted)
        return cls(started, decode(later[-1], RunResumed) if later else started, added)

    @cached_property
    def experiment(self) -> Experiment:
        return validate(Experiment, self.session.experiment, "The recorded experiment")

    @cached_property
    def facts(self) -> dict[str, Fact]:
        """By dotted key. They leave out the problems."""
        started = self.started
        facts = dict(_of_table(self.experiment, ""))
        for key, revision in self.session.revisions.items():
            facts[f"revision of {key}"] = Fact(
                SCORES if key.startswith("graders.") else REPLIES, revision
            )
        for name, text in started.prompts.items():
            is_rubric = name.startswith(RUBRIC_PREFIX)
            key, decides = (f"{name}.prompt", SCORES) if is_rubric else (f"prompts.{name}", REPLIES)
            facts[key] = Fact(decides, Content(text))
        for key, bank in (
            ("evaluate.bank", started.bank),
            ("learn.start_from", started.starting_bank),
        ):
            contents = bank and Content(Bank.model_validate(bank).model_dump_json())
            facts[f"contents of {key}"] = Fact(REPLIES, contents)
        for name, tools in started.tools.items():
            facts[f"description of tools.{name}"] = Fact(REPLIES, Content(tools))
        for key, value in started.switches:
            facts[f"behaviour of its release, {key}"] = Fact(REPLIES, value)
        if labelling := started.labelling:
            asked = labelling.model_dump(include={"question", "labels", "where", "limit"})
            facts |= {key: Fact(REPLIES, value) for key, value in asked.items()}
        marks = Marks.in_start(started.model_dump(exclude_none=True, exclude={"prompts"}))
        facts["--edit"] = Fact(REPLIES, [*marks.edited, *(started.edits or {}).values()] or None)
        facts["--redo"] = Fact(REPLIES, marks.redone or None)
        return facts

    @cached_property
    def problems(self) -> dict[ProblemKey, ProblemFacts]:
        read_rows = {name for name, own in self.experiment.graders.items() if own.function}
        return {
            (added.benchmark, added.id): ProblemFacts(
                text=Content(digests[0].hex()),
                context=Content(hash_of(str(added.context).encode() + b"".join(digests[2:])).hex()),
                row=Content(b"".join(digests[1:2]).hex()) if added.grader in read_rows else None,
                **{name: value for name, value in added if name in _PLAIN_FACTS},
            )
            for added, digests in self.added()
        }

    def tag(self, among: Collection[Decides] = RESULTS) -> str:
        """A hash of its facts. Designs with one tag have no `setting_differences`."""
        values = {key: fact.value for key, fact in self.facts.items() if fact.decides in among}
        return hash_of(canonical(values).encode()).hex()

    def differences(
        self, other: "Design", among: Collection[Decides] = RESULTS
    ) -> Iterator[Difference]:
        yield from self.setting_differences(other, among)
        yield from (each for each in self.problem_differences(other) if each.decides in among)

    def setting_differences(
        self, other: "Design", among: Collection[Decides] = RESULTS
    ) -> Iterator[Difference]:
        """Where a list such as `team` differs, an entry that only one side has is not spelled out.

        Nor is a prompt that only one side has. It is from a later release, for a later feature.
        """
        ours, theirs = self.facts, other.facts
        for key, (decides, _) in (ours | theirs).items():
            old, new = (facts.get(key, _UNSET).value for facts in (ours, theirs))
            if decides in among and old != new:
                entry = ".".join(key.split(".")[:2])
                is_news = key in ours and key in theirs
                if is_news or not (key.startswith("prompts.") or _lacks(entry, ours, theirs)):
                    yield _difference(key, decides, old, new)

    def problem_differences(self, other: "Design") -> Iterator[Difference]:
        ours, theirs = self.problems, other.problems
        if ours.keys() != theirs.keys():
            only = [k for k in ours if k not in theirs], [k for k in theirs if k not in ours]
            yield Difference("problems only here", REPLIES, *map(_listed, only))
        for (benchmark, id), facts in ours.items():
            if (now := theirs.get((benchmark, id), facts)) != facts:
                for name, old, new in zip(facts._fields, facts, now, strict=True):
                    if old != new:
                        decides = REPLIES if name in facts._fields[:5] else SCORES
                        yield _difference(f"{name} of {id} in {benchmark}", decides, old, new)


_UNSET = Fact(NOTHING, None)
_PLAIN_FACTS = set(ProblemFacts._fields) - {"text", "context", "row"}


def mark_of(table: type[Settings], name: str) -> Decides:
    [decides] = (each for each in table.model_fields[name].metadata if isinstance(each, Decides))
    return decides


def _of_table(table: Settings, prefix: str) -> Iterator[tuple[str, Fact]]:
    for name, value in table:
        decides = mark_of(type(table), name)
        if isinstance(table, Model) and decides is ADDRESS and name != "identity":
            if table.identity:
                continue
            value = " or ".join(base_urls(table)) if name == "base_url" else value
        if decides is not NOTHING or isinstance(value, dict):
            yield from _of_value(value, prefix + name, decides)


def _of_value(value: Any, key: str, decides: Decides) -> Iterator[tuple[str, Fact]]:
    if isinstance(value, Settings) and _is_marked(type(value)):
        yield from _of_table(value, f"{key}.")
    elif isinstance(value, Settings | dict):
        for name, inner in dict(value).items():
            yield from _of_value(inner, f"{key}.{name}", decides)
    elif isinstance(value, tuple) and value and hasattr(value[0], "name"):
        yield key, Fact(decides, [entry.name for entry in value])
        for entry in value:
            yield f"{key}.{entry.name}", _UNSET
            yield from _of_value(entry, f"{key}.{entry.name}", decides)
    elif decides is not NOTHING and value not in (None, ()):
        yield key, Fact(decides, json.loads(json.dumps(value, default=dict)))


def _is_marked(table: type[Settings]) -> bool:
    """A small table such as `price` goes by the mark of the setting that holds it."""
    fields = table.model_fields.values()
    return any(isinstance(each, Decides) for field in fields for each in field.metadata)


def _lacks(entry: str, ours: dict[str, Fact], theirs: dict[str, Fact]) -> bool:
    return (ours.get(entry) is _UNSET) != (theirs.get(entry) is _UNSET)


def _difference(key: str, decides: Decides, old: Any, new: Any) -> Difference:
    def shown(value: Any, long: str) -> str:
        if value is None or isinstance(value, Content):
            return "unset" if value is None else long
        return f"{json.dumps(value, ensure_ascii=False):.200}"

    return Difference(key, decides, shown(old, "one text"), shown(new, "another"))


def _listed(keys: Sequence[ProblemKey]) -> str:
    ids = ", ".join(id for _, id in keys[:3]) + (", …" if keys[3:] else "")
    return f"{len(keys):,}: {ids}" if keys else "0"
