"""What an experiment file may say."""

from collections import Counter
from collections.abc import Iterable
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, StrictInt, model_validator

from ledger.errors import suggest
from sat.core.settings import (
    NOTHING,
    OPERATION,
    REPLIES,
    SCORES,
    Reference,
    Settings,
    or_table,
)
from sat.grading.own import OwnGrader
from sat.problems.problem import BUILT_IN_GRADERS
from sat.problems.spec import Benchmark, Column
from sat.providers.model import Model
from sat.teamwork.strategy import MAX_PHASES, MAX_ROUNDS
from sat.tools.settings import PYTHON, McpServer, Sandbox

MAX_TEAM = 32
# `sat/methods/catalog.py` describes each of these.
BANK_METHODS = ("sat", "linearized", "homogeneous")
METHODS = (
    "sat",
    "initial",
    "vote",
    "debate",
    "mixture",
    "self_consistency",
    "self_reflection",
    *BANK_METHODS[1:],
)
SMOKE = "smoke"  # the method that `--smoke` adds
RESERVED_METHODS = (
    *METHODS,
    SMOKE,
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
    benchmark: Annotated[str, REPLIES]
    """The benchmark that the training problems come from."""
    problems: Annotated[Count | Annotated[tuple[Column, ...], Field(min_length=1)], REPLIES]
    """How many training problems, or their ids."""
    rounds: Annotated[StrictInt, Field(ge=0), REPLIES] = 6
    """Rounds of reflection on each training problem."""
    candidates: Annotated[Count, REPLIES] = 3
    """Mutations proposed in each round."""
    probes: Annotated[StrictInt, Field(ge=0), REPLIES] = 5
    """Other training problems that a successful mutation is tried on."""
    bank_size: Annotated[Count, REPLIES] = 10
    """The most strategies in the bank."""
    selection: Annotated[Literal["lazy", "exhaustive"], REPLIES] = "lazy"
    """Both ways pick the same bank. The lazy one runs only the trials that it needs."""
    reflector: Annotated[str | None, REPLIES] = None
    """The model that proposes and audits mutations. The default is the lead."""
    objective: Annotated[Literal["correct", "demonstrable"], REPLIES] = "correct"
    """With `demonstrable`, a right solution must also convince the judge."""
    max_phases: Annotated[Count, Field(le=MAX_PHASES), REPLIES] = MAX_PHASES
    """The most phases in a proposed strategy."""
    max_phase_rounds: Annotated[Count, Field(le=MAX_ROUNDS), REPLIES] = MAX_ROUNDS
    """The most rounds in one phase."""
    seed: Annotated[StrictInt | None, REPLIES] = None
    """A seed for learning alone."""
    start_from: Annotated[str | None, NOTHING] = None
    """A bank file or a run, whose strategies begin each archive beside `initial`."""
    batch: Annotated[bool, OPERATION] = False
    """Send learning through the batch services too, for models with `batch`."""

    @property
    def size(self) -> int:
        return self.problems if isinstance(self.problems, int) else len(self.problems)


class Evaluate(Settings):
    methods: Annotated[tuple[str, ...], REPLIES] = ("sat",)
    """The methods that answer the test problems.

    They are `sat`, `initial`, `vote`, `debate`, `mixture`, `self_consistency`, `self_reflection`,
    `linearized`, `homogeneous`, and your own.
    """
    bank: Annotated[str, NOTHING] = "learned"
    """`learned`, `math`, `knowledge` or a bank file.

    With any but the first, `[learn]` only holds out its problems and chooses the lead.
    """
    repeats: Annotated[Count, REPLIES] = 1
    """How many times each problem is answered."""
    openings: Annotated[Literal["shared", "fresh"], REPLIES] = "shared"
    """Whether conversations share the members' first answers, or draw their own."""
    stop_when_agreed: Annotated[Count | None, REPLIES] = None
    """Run no more strategies if this many agree at first."""
    stop_when_ahead: Annotated[Count | None, REPLIES] = None
    """Run no more strategies once one answer leads by this many."""
    skip_when_unanimous: Annotated[bool, REPLIES] = False
    """Take the members' answer, and convene no team, where all their openings agree."""
    samples: Annotated[Count, Field(le=1000), REPLIES] = 10
    """The size of `self_consistency`."""

    @model_validator(mode="after")
    def _one_rule_for_stopping(self) -> Self:
        if self.stop_when_agreed and self.stop_when_ahead:
            raise ValueError("set stop_when_agreed or stop_when_ahead, and not both")
        if self.skip_when_unanimous and self.openings == "fresh":
            raise ValueError('skip_when_unanimous reads the shared openings. Remove "fresh"')
        return self


class Judge(Settings):
    model: Annotated[str | None, REPLIES] = None
    """The default is the lead."""
    mode: Annotated[Literal["pool", "vote", "tournament"], REPLIES] = "pool"
    """One verdict on the whole pool, a vote, or matches between pairs."""


class Demonstrability(Settings):
    panel: Annotated[tuple[str, ...], Field(min_length=1), REPLIES]
    """The models that compare right and wrong solutions."""
    min_eligible: Annotated[Count, SCORES] = 10
    """The fewest pairs for which a benchmark gets a figure."""


class Command(Settings):
    """A method that is a program. It calls its models through OpenAI's protocol."""

    command: Annotated[tuple[str, ...], Field(min_length=1), NOTHING]
    """The program and its arguments. Their revision is what counts."""
    timeout_s: Annotated[float, Field(gt=0, le=86_400), OPERATION] = 600
    """How long it may take over one problem."""
    concurrency: Annotated[Count, Field(le=1024), OPERATION] = 4
    """How many copies of it run at once."""


class Experiment(Settings):
    name: Annotated[Name, NOTHING]
    """The run's name."""
    seed: Annotated[StrictInt, REPLIES] = 1
    """Runs with different seeds share no replies."""
    split_seed: Annotated[StrictInt, REPLIES] = 1
    """It chooses the training problems, and the sample that a `limit` takes."""
    concurrency: Annotated[Count, Field(le=4096), OPERATION] = 16
    """The most calls at once."""
    retries: Annotated[StrictInt, Field(ge=0), OPERATION] = 6
    """Further attempts after a call fails."""
    budget_usd: Annotated[Annotated[float, Field(ge=0)] | None, OPERATION] = None
    """The run stops before it could spend more."""
    max_unusable: Annotated[float, Field(ge=0, le=1), OPERATION] = 0.5
    """The run stops once this share of a model's replies of one kind are unusable."""
    lead: Annotated[str | None, REPLIES] = None
    """The member who leads. The default is the best in training."""
    guidance: Annotated[str | None, REPLIES] = None
    """Text to add to the members' system prompt."""
    team: Annotated[tuple[Model, ...], Field(min_length=1, max_length=MAX_TEAM), REPLIES]
    """The members, in order."""
    models: Annotated[tuple[Model, ...], REPLIES] = ()
    """Models that may judge, reflect or grade, and are no members. They take the keys of `team`."""
    benchmarks: Annotated[tuple[Benchmark, ...], Field(min_length=1), REPLIES]
    """The problems."""
    learn: Annotated[Learn | None, REPLIES] = None
    """How the bank is learned."""
    evaluate: Annotated[Evaluate, REPLIES] = Field(default_factory=Evaluate)
    """What is run on the test problems."""
    judge: Annotated[Judge, REPLIES] = Field(default_factory=Judge)
    """Who chooses among the strategies' solutions."""
    demonstrability: Annotated[Demonstrability | None, REPLIES] = None
    """An outside panel."""
    prompts: Annotated[dict[str, str], NOTHING] = Field(default_factory=dict)
    """Files that replace prompts. Their texts are what counts."""
    methods: Annotated[dict[str, Annotated[Reference | Command, or_table(Command)]], NOTHING] = (
        Field(default_factory=dict)
    )
    """Your own methods, each as "FILE.py:FUNCTION" or a `command`."""
    tools: Annotated[dict[str, Annotated[Reference | McpServer, or_table(McpServer)]], NOTHING] = (
        Field(default_factory=dict)
    )
    """Your own tools, each as "FILE.py:FUNCTION" or an `mcp` server."""
    tool_timeout_s: Annotated[float, Field(gt=0, le=86_400), OPERATION] = 60
    """How long one call of your own tool or of an MCP server may take."""
    sandbox: Annotated[Sandbox, REPLIES] = Field(default_factory=Sandbox)
    """Where code that models write is run."""
    graders: Annotated[dict[str, OwnGrader], SCORES] = Field(default_factory=dict)
    """Your own graders."""
    sweep: Annotated[dict[str, Any], NOTHING] = Field(default_factory=dict, exclude=True)
    """Lists of values. Every combination is a run of its own."""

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
    def used_tools(self) -> list[str]:
        return list(dict.fromkeys(name for member in self.team for name in member.tools))

    @property
    def used_methods(self) -> dict[str, Reference | Command]:
        """The user's own methods that are evaluated."""
        return {name: own for name, own in self.methods.items() if name in self.evaluate.methods}

    @property
    def has_open_responses(self) -> bool:
        return any(benchmark.response == "open" for benchmark in self.benchmarks)

    @property
    def learning(self) -> Learn | None:
        """With a loaded bank, [learn] only holds its problems out and chooses the lead."""
        return self.learn if self.evaluate.bank == "learned" else None

    @property
    def bank_methods(self) -> list[str]:
        return [name for name in self.evaluate.methods if name in BANK_METHODS]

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
        if PYTHON in self.tools:
            raise ValueError(f"tools.{PYTHON}: the built-in tool has that name. Choose another")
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
        for member in self.all_models.values():
            _unique(f"{member.name}.tools", member.tools)
            for name in member.tools:
                _known(f"{member.name}.tools", name, [PYTHON, *self.tools])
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
