"""Everything that a run starts from, read and checked before any call."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

from ledger.errors import BadInput
from ledger.store import FilePath
from replays.reuse.edits import Edits
from sat import prompts
from sat.banks import PUBLISHED, Bank, load_bank
from sat.core.events import RunKind
from sat.core.steps import Steps
from sat.estimates.calls import Demand
from sat.estimates.experiment import demands
from sat.experiment.environment import supply_variables
from sat.experiment.files import override, read_text, read_toml, validate
from sat.experiment.spec import Experiment
from sat.experiment.sweeps import Combination, expand
from sat.grading.own import RUBRIC_PREFIX, GraderCode, check_loads
from sat.labelling import Labeller, Reading
from sat.methods import Method
from sat.methods.catalog import BUILT_IN, Description
from sat.methods.own import load_methods, locate
from sat.problems.loading import Notify
from sat.problems.problem import Problems
from sat.problems.splits import draw_splits
from sat.procedure import Procedure
from sat.questions import Answering
from sat.teamwork.strategy import Strategy
from sat.teamwork.team import Team

ExperimentSource = FilePath | Mapping[str, Any]
Cells = Sequence[tuple[Combination | None, Experiment]]


@dataclass(frozen=True)
class Setup:
    """The same, whether it comes from the user's files or from a run's first events."""

    experiment: Experiment
    prompts: Mapping[str, str]
    problems: Problems
    bank: Bank | None
    own_methods: Mapping[str, Method]
    kind: RunKind = "experiment"
    about: str | None = None  # the experiment that a question is put to
    cell: Combination | None = None
    code: Mapping[str, GraderCode] = field(default_factory=dict)  # of the Python graders
    edits: Edits = field(default_factory=Edits)
    reading: Reading | None = None  # what a labelling has in place of problems

    @property
    def title(self) -> str:
        """The name that the user gave: the run's, or its sweep's."""
        return self.cell.sweep if self.cell else self.experiment.name

    @property
    def methods(self) -> dict[str, Description]:
        own = {name: Description(solve) for name, solve in self.own_methods.items()}
        known, experiment = BUILT_IN | own, self.experiment
        return {name: known[name].under(experiment) for name in experiment.evaluate.methods}

    def procedure(self, steps: Steps) -> Procedure | Labeller:
        # A run recorded before a prompt existed never needs it; a fork of that run may.
        templates = prompts.Prompts({**prompts.defaults(), **self.prompts})
        team = Team(self.experiment, templates, steps, self.code)
        if self.reading:
            return Labeller(team, self.reading)
        kind = Answering if self.kind == "questions" else Procedure
        return kind(team, self.problems, self.bank, self.methods)

    def demands(self, bank: Sequence[Strategy] | None = None) -> Iterator[Demand]:
        """Pass a learned bank once it is known."""
        if self.reading:
            return iter([self.reading.demand()])
        bank = self.bank.strategies if self.bank else bank
        return demands(self.experiment, self.problems, self.methods, bank)


def read_experiment(
    source: ExperimentSource, overrides: Iterable[str] = ()
) -> tuple[Experiment, Path]:
    """The experiment, without any sweep, and the folder that its paths are relative to."""
    table, origin, folder = _read_table(source)
    override(table, overrides)
    return validate(Experiment, table, origin), folder


def read_cells(source: ExperimentSource, overrides: Iterable[str] = ()) -> tuple[Cells, Path]:
    """Each experiment of a sweep, or the one that is no cell."""
    table, origin, folder = _read_table(source)
    cells: Cells = expand(table, origin, override(table, overrides))
    return cells or [(None, validate(Experiment, table, origin))], folder


def _read_table(source: ExperimentSource) -> tuple[dict[str, Any], str, Path]:
    if isinstance(source, Mapping):
        return deepcopy(dict(source)), "The experiment", Path()
    supply_variables(Path(source).parent)
    return read_toml(Path(source)), str(source), Path(source).parent


def read_prompts(experiment: Experiment, folder: Path) -> dict[str, str]:
    templates = prompts.defaults()
    for name, file in experiment.prompts.items():
        templates[name] = read_text(folder / file).strip()
        prompts.check_replacement(name, templates[name], str(folder / file))
    for name, grader in experiment.used_graders.items():
        if grader.prompt:  # It is plain text, with no placeholders.
            rubric = read_text(folder / grader.prompt).strip()
            if not rubric or "\0" in rubric:
                raise BadInput(f"{folder / grader.prompt} is empty or not text. Write the rubric.")
            templates[RUBRIC_PREFIX + name] = rubric.replace("$", "$$")
    return templates


def read_grader_code(experiment: Experiment, folder: Path) -> dict[str, GraderCode]:
    found = {}
    for name, grader in experiment.used_graders.items():
        if grader.function:
            file, function = locate(f"graders.{name}", grader.function, folder)
            limits = grader.timeout_s, grader.concurrency
            found[name] = GraderCode(name, file.absolute(), read_text(file), function, *limits)
            check_loads(found[name])
    return found


def read_bank(experiment: Experiment, folder: Path) -> Bank | None:
    name = experiment.evaluate.bank
    return None if name == "learned" else load_bank(name, folder, len(experiment.team))


def read_methods(experiment: Experiment, folder: Path) -> dict[str, Method]:
    used = {n: code for n, code in experiment.methods.items() if n in experiment.evaluate.methods}
    return load_methods(used, folder)


@contextmanager
def prepare(experiment: Experiment, folder: Path, notify: Notify) -> Iterator[Setup]:
    templates, bank = read_prompts(experiment, folder), read_bank(experiment, folder)
    methods, code = read_methods(experiment, folder), read_grader_code(experiment, folder)
    learn = experiment.learn
    if learn and bank:
        notify("The bank is loaded, so [learn] only holds out its problems and chooses the lead.")
    with draw_splits(
        experiment.benchmarks,
        folder,
        split_seed=experiment.split_seed,
        seed=experiment.seed,
        training=(learn.benchmark, learn.problems) if learn else None,
        held_out=bank.training if bank else (),
        notify=notify,
    ) as problems:
        _warn_of_unknown_overlap(experiment, notify)
        yield Setup(experiment, templates, problems, bank, methods, code=code)


@contextmanager
def prepare_cells(
    cells: Cells, folder: Path, notify: Notify, edits: Edits | None = None
) -> Iterator[list[Setup]]:
    once, edits = cache(notify), edits or Edits()
    if edits and cells[0][0]:
        raise BadInput("--edit and --redo make one run. Remove [sweep], or add --set sweep=.")
    with ExitStack() as stack:
        yield [
            replace(stack.enter_context(prepare(experiment, folder, once)), cell=cell, edits=edits)
            for cell, experiment in cells
        ]


def _warn_of_unknown_overlap(experiment: Experiment, notify: Notify) -> None:
    """The paper does not say which problems its banks were learned on."""
    bank = experiment.evaluate.bank
    signs = PUBLISHED.get(bank, ())
    for benchmark in experiment.benchmarks:
        label = "".join(filter(str.isalnum, f"{benchmark.name}{benchmark.dataset}{benchmark.path}"))
        if any(sign in label.lower() for sign in signs):
            notify(
                f"Warning: the {bank} bank was learned on an unknown part of {benchmark.name}, "
                "so results there may be too good."
            )
