"""What an experiment file may say."""

from collections import Counter
from collections.abc import Iterable
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, StrictInt, model_validator

from ledger.errors import suggest
from sat.core.settings import Settings
from sat.grading.own import OwnGrader
from sat.methods.catalog import BUILT_IN, SMOKE
from sat.problems.problem import BUILT_IN_GRADERS
from sat.problems.spec import Benchmark, Column
from sat.providers.model import Model
from sat.teamwork.strategy import MAX_PHASES, MAX_ROUNDS

MAX_TEAM = 32
METHODS = tuple(name for name in BUILT_IN if name != SMOKE)
RESERVED_METHODS = (
    *BUILT_IN,
    "learning",
    "oracle",
    "oracle_all",
    "best_member",
    "opening",
    "trial",
    "reflection",
    "panel",
    "member",
)


def _printable(name: str) -> str:
    if not name.strip() or not name.isprintable() or len(name) > 200:
        raise ValueError("use 1 to 200 printable characters")
    return name


Count = Annotated[StrictInt, Field(ge=1)]
Name = Annotated[str, AfterValidator(_printable)]


class Learn(Settings):
    benchmark: str
    problems: Count | Annotated[tuple[Column, ...], Field(min_length=1)]  # how many, or their ids
    rounds: Annotated[StrictInt, Field(ge=0)] = 6
    candidates: Count = 3
    probes: Annotated[StrictInt, Field(ge=0)] = 5
    bank_size: Count = 10
    selection: Literal["lazy", "exhaustive"] = "lazy"
    reflector: str | None = None
    objective: Literal["correct", "demonstrable"] = "correct"
    max_phases: Annotated[Count, Field(le=MAX_PHASES)] = MAX_PHASES
    max_phase_rounds: Annotated[Count, Field(le=MAX_ROUNDS)] = MAX_ROUNDS
    seed: StrictInt | None = None

    @property
    def size(self) -> int:
        return self.problems if isinstance(self.problems, int) else len(self.problems)


class Evaluate(Settings):
    methods: tuple[str, ...] = ("sat",)
    bank: str = "learned"
    repeats: Count = 1
    openings: Literal["shared", "fresh"] = "shared"
    stop_when_agreed: Count | None = None
    stop_when_ahead: Count | None = None

    @model_validator(mode="after")
    def _one_rule_for_stopping(self) -> Self:
        if self.stop_when_agreed and self.stop_when_ahead:
            raise ValueError("set stop_when_agreed or stop_when_ahead, and not both")
        return self


class Judge(Settings):
    model: str | None = None
    mode: Literal["pool", "vote", "tournament"] = "pool"


class Demonstrability(Settings):
    panel: Annotated[tuple[str, ...], Field(min_length=1)]
    min_eligible: Count = 10


class Experiment(Settings):
    name: Name
    seed: StrictInt = 1
    split_seed: StrictInt = 1
    concurrency: Annotated[Count, Field(le=4096)] = 16
    retries: Annotated[StrictInt, Field(ge=0)] = 6
    budget_usd: Annotated[float, Field(ge=0)] | None = None
    max_unusable: Annotated[float, Field(ge=0, le=1)] = 0.5
    lead: str | None = None
    guidance: str | None = None
    team: Annotated[tuple[Model, ...], Field(min_length=1, max_length=MAX_TEAM)]
    models: tuple[Model, ...] = ()
    benchmarks: Annotated[tuple[Benchmark, ...], Field(min_length=1)]
    learn: Learn | None = None
    evaluate: Evaluate = Field(default_factory=Evaluate)
    judge: Judge = Field(default_factory=Judge)
    demonstrability: Demonstrability | None = None
    prompts: dict[str, str] = Field(default_factory=dict)
    methods: dict[str, str] = Field(default_factory=dict)  # users' own, as "file.py:function"
    graders: dict[str, OwnGrader] = Field(default_factory=dict)
    sweep: dict[str, Any] = Field(default_factory=dict, exclude=True)  # see sweeps.py

    @property
    def all_models(self) -> dict[str, Model]:
        return {model.name: model for model in (*self.team, *self.models)}

    @property
    def used_models(self) -> list[Model]:
        """A model that has no job needs no key and no price."""
        reflector = self.learning.reflector if self.learning else None
        jobs = {self.judge.model, reflector, *self.panel}
        jobs |= {grader.model for grader in self.used_graders.values()}
        return [*self.team, *(m for m in self.models if m.name in jobs or self.methods)]

    @property
    def used_graders(self) -> dict[str, OwnGrader]:
        named = {benchmark.grader for benchmark in self.benchmarks}
        return {name: grader for name, grader in self.graders.items() if name in named}

    @property
    def has_open_responses(self) -> bool:
        return any(benchmark.response == "open" for benchmark in self.benchmarks)

    @property
    def learning(self) -> Learn | None:
        """With a loaded bank, [learn] only holds its problems out and chooses the lead."""
        return self.learn if self.evaluate.bank == "learned" else None

    @property
    def bank_methods(self) -> list[str]:
        return [n for n in self.evaluate.methods if n in BUILT_IN and BUILT_IN[n].needs == "bank"]

    @property
    def panel(self) -> tuple[str, ...]:
        return self.demonstrability.panel if self.demonstrability else ()

    @model_validator(mode="after")
    def _names_are_unique(self) -> Self:
        _unique("[[team]] and [[models]]", (model.name for model in (*self.team, *self.models)))
        _unique("[[benchmarks]]", (benchmark.name for benchmark in self.benchmarks))
        _unique("evaluate.methods", self.evaluate.methods)
        _unique("demonstrability.panel", self.panel)
        for name in self.methods:
            if name in RESERVED_METHODS or not name.isidentifier():
                raise ValueError(
                    f"methods.{name}: choose a name of letters, digits and _ that is not built in"
                )
        if self.graders and "grading" in self.methods:
            raise ValueError("methods.grading: that name is kept for graders' calls. Rename it")
        for name in self.graders.keys() & BUILT_IN_GRADERS:
            raise ValueError(f"graders.{name}: a built-in grader has that name. Choose another")
        if self.learn and not isinstance(self.learn.problems, int):
            _unique("learn.problems", self.learn.problems)
        return self

    @model_validator(mode="after")
    def _references_resolve(self) -> Self:
        for benchmark in self.benchmarks:
            key = f"benchmarks.{benchmark.name}.grader"
            _known(key, benchmark.grader, [*BUILT_IN_GRADERS, *self.graders])
        for name, grader in self.graders.items():
            _known(f"graders.{name}.model", grader.model, self.all_models)
        _known("lead", self.lead, [member.name for member in self.team])
        _known("judge.model", self.judge.model, self.all_models)
        for name in self.panel:
            _known("demonstrability.panel", name, self.all_models)
        for name in self.evaluate.methods:
            if name != SMOKE:
                _known("evaluate.methods", name, [*METHODS, *self.methods])
        if self.learn:
            _known("learn.benchmark", self.learn.benchmark, [b.name for b in self.benchmarks])
            _known("learn.reflector", self.learn.reflector, self.all_models)
        return self

    @model_validator(mode="after")
    def _methods_have_what_they_need(self) -> Self:
        if (banked := self.bank_methods) and self.evaluate.bank == "learned" and not self.learn:
            raise ValueError(
                f"evaluate.methods: {banked[0]!r} needs a bank. Add a [learn] table, or set "
                'evaluate.bank to "math", "knowledge" or a bank file'
            )
        if self.demonstrability and "sat" not in self.evaluate.methods:
            raise ValueError(
                '[demonstrability] compares certificates: add "sat" to evaluate.methods'
            )
        return self


def _unique(key: str, names: Iterable[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise ValueError(f"{key}: the name {name!r} occurs twice. Rename or remove one")


def _known(key: str, name: str | None, known: Iterable[str]) -> None:
    if name is not None and name not in known:
        raise ValueError(f"{key}: {name!r} is unknown. {suggest(name, known)}")
