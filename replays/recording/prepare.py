"""Reading and checking the user's files, before any call."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from ledger.errors import BadInput
from ledger.store import FilePath, reading
from replays.programs.command import load_command
from replays.recording.record import Recording
from replays.recording.setup import OwnCode, Setup
from replays.reuse.edits import Edits
from sat import prompts
from sat.banks import PUBLISHED, Bank, load_bank
from sat.experiment.environment import refuse_keys, supply_variables
from sat.experiment.files import assign_all, copied, override, read_text, read_toml, validate
from sat.experiment.spec import Command, Experiment
from sat.experiment.sweeps import Cells, expand
from sat.grading.own import RUBRIC_PREFIX, load_grader
from sat.methods.own import load_method
from sat.problems.loading import Notify
from sat.problems.splits import draw_splits
from sat.runs import source_run
from sat.tools.loading import load_tools

ExperimentSource = FilePath | Mapping[str, Any]


def read_experiment(
    source: ExperimentSource, overrides: Iterable[str] = (), cell: Mapping[str, Any] | None = None
) -> tuple[Experiment, Path]:
    """The experiment, or one `cell` of its sweep, and the folder that its paths are relative to."""
    table, origin, folder = _read_table(source)
    assign_all(table, cell or {}, origin)
    override(table, overrides)
    refuse_keys(table, origin)
    return validate(Experiment, table, origin), folder


def read_cells(source: ExperimentSource, overrides: Iterable[str] = ()) -> tuple[Cells, Path]:
    """Each experiment of a sweep, or the one that is no cell."""
    table, origin, folder = _read_table(source)
    pinned = override(table, overrides)
    refuse_keys(table, origin)
    cells: Cells = expand(table, origin, pinned)
    return cells or [(None, validate(Experiment, table, origin))], folder


def _read_table(source: ExperimentSource) -> tuple[dict[str, Any], str, Path]:
    if isinstance(source, Mapping):
        return copied(source), "The experiment", Path()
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
    refuse_keys(templates, "A prompt")
    return templates


def read_bank(experiment: Experiment, folder: Path) -> Bank | None:
    name = experiment.evaluate.bank
    return None if name == "learned" else _bank_file(name, folder, len(experiment.team))


def _bank_file(name: str, folder: Path, team_size: int) -> Bank:
    bank = load_bank(name, folder, team_size)
    refuse_keys(bank.model_dump(), name)
    return bank


def read_starting_bank(
    experiment: Experiment, folder: Path, ledger: FilePath | None
) -> Bank | None:
    if not (name := experiment.learning and experiment.learning.start_from):
        return None
    if name in PUBLISHED or (folder / name).is_file():
        return _bank_file(name, folder, len(experiment.team))
    try:
        with reading(ledger) as book:
            bank = Recording(source_run(book, name)).frozen_bank()
    except BadInput as error:
        raise BadInput(f"learn.start_from: {name!r} is no bank file. {error}") from None
    bank.check_fits(len(experiment.team))
    return bank


@contextmanager
def load_code(experiment: Experiment, folder: Path) -> Iterator[OwnCode]:
    """Any MCP servers run for as long as this is open."""
    methods = {
        name: load_command(name, own, folder)
        if isinstance(own, Command)
        else load_method(name, own, folder)
        for name, own in experiment.used_methods.items()
    }
    graders = {
        name: load_grader(name, grader, experiment.sandbox, folder)
        for name, grader in experiment.used_graders.items()
        if grader.function
    }
    with load_tools(experiment, folder) as tools:
        yield OwnCode(methods, graders, tools)


@contextmanager
def prepare(
    experiment: Experiment, folder: Path, notify: Notify, ledger: FilePath | None = None
) -> Iterator[Setup]:
    """`ledger` holds any run that learning starts from."""
    templates, bank = read_prompts(experiment, folder), read_bank(experiment, folder)
    starting = read_starting_bank(experiment, folder, ledger)
    learn = experiment.learn
    if learn and bank:
        notify("The bank is loaded, so [learn] only holds out its problems and chooses the lead.")
    splits = draw_splits(
        experiment.benchmarks,
        folder,
        split_seed=experiment.split_seed,
        seed=experiment.seed,
        training=(learn.benchmark, learn.problems) if learn else None,
        held_out=earlier.training if (earlier := bank or starting) else (),
        notify=notify,
    )
    with load_code(experiment, folder) as code, splits as problems:
        _warn_of_unknown_overlap(experiment, notify)
        yield Setup(experiment, templates, problems, bank, starting, code.definitions, code)


@contextmanager
def prepare_cells(
    cells: Cells,
    folder: Path,
    notify: Notify,
    ledger: FilePath | None = None,
    edits: Edits | None = None,
) -> Iterator[list[Setup]]:
    once, edits = cache(notify), edits or Edits()
    if edits and cells[0][0]:
        raise BadInput("--edit and --redo make one run. Remove [sweep], or add --set sweep=.")
    with ExitStack() as stack:
        setups = []
        for cell, experiment in cells:
            setup = stack.enter_context(prepare(experiment, folder, once, ledger))
            setups.append(replace(setup, cell=cell, edits=edits))
        yield setups


def _warn_of_unknown_overlap(experiment: Experiment, notify: Notify) -> None:
    """The paper does not say which problems its banks were learned on."""
    bank = (experiment.learning and experiment.learning.start_from) or experiment.evaluate.bank
    signs = PUBLISHED.get(bank, ())
    for benchmark in experiment.benchmarks:
        label = "".join(filter(str.isalnum, f"{benchmark.name}{benchmark.dataset}{benchmark.path}"))
        if any(sign in label.lower() for sign in signs):
            notify(
                f"Warning: the {bank} bank was learned on an unknown part of {benchmark.name}, "
                "so results there may be too good."
            )
