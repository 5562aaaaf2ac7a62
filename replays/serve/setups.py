"""What an experiment becomes when its team answers questions: one method, and nothing to learn."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from json import loads
from pathlib import Path
from typing import Any

from ledger.errors import BadInput, suggest
from ledger.store import reading
from ledger.sweeps import SEEDS
from ledger.texts import hash_of
from replays.recording.prepare import (
    ExperimentSource,
    load_code,
    read_bank,
    read_experiment,
    read_prompts,
)
from replays.recording.record import Recording, design_of
from replays.recording.setup import OwnCode, Setup
from sat.banks import Bank
from sat.core.codec import decode
from sat.core.events import BestMemberChosen, LeadChosen
from sat.core.places import QUESTIONS, segment
from sat.display import to_stderr
from sat.experiment.spec import METHODS, Experiment, Judge
from sat.grading.revision import built_in_revision
from sat.methods.catalog import BUILT_IN
from sat.problems.problem import NoProblems
from sat.problems.spec import Benchmark
from sat.questions import wants_open_responses
from sat.runs import edit_notices, source_run


class Deployment:
    """An experiment's team, with the bank and the lead that its run found."""

    def __init__(
        self, source: ExperimentSource, overrides: Sequence[str], ledger: Path, run: str | None
    ) -> None:
        """A cell of a sweep is deployed with that cell's settings, such as its roster."""
        self.ledger, self._named_run = ledger, run
        self._run = run or read_experiment(source, overrides)[0].name
        self.experiment, self._folder = read_experiment(source, overrides, self._cell_settings())

    @property
    def usual_method(self) -> str:
        experiment = self.experiment
        banked = self._named_run or experiment.bank_methods or experiment.evaluate.bank != "learned"
        return "sat" if banked else next(iter(experiment.evaluate.methods), "vote")

    @contextmanager
    def setups(self, names: Sequence[str]) -> Iterator[dict[str, Setup]]:
        """Each name is a method's, or a member's, who then answers alone."""
        experiment = self.experiment
        known = [*METHODS, *experiment.methods, *(member.name for member in experiment.team)]
        for name in set(names) - set(known):
            raise BadInput(f"There is no method or member {name!r}. {suggest(name, known)}")
        with load_code(self._asked(names), self._folder) as code:
            yield {name: self._setup(name, code) for name in names}

    def _setup(self, name: str, code: OwnCode) -> Setup:
        """Its run is named for all that bears on an answer, so a change meets no old record."""
        bank = None
        if name in METHODS or name in self.experiment.methods:
            needs = BUILT_IN[name].under(self.experiment).needs if name in BUILT_IN else "lead"
            bank = self._bank() if needs == "bank" else None
            asked = self._asked([name], bank, lead=self._lead(needs))
        else:
            alone = (self.experiment.all_models[name],)
            asked = self._asked(["vote"], team=alone, models=(), lead=None, judge=Judge())
        code = OwnCode({n: own for n, own in code.methods.items() if n == name}, {}, code.tools)
        setup = Setup(
            asked,
            read_prompts(asked, self._folder),
            NoProblems({QUESTIONS: 0}),
            bank,
            tools=code.definitions,
            code=code,
            kind="questions",
            about=self.experiment.name,
        )
        reading = f"{built_in_revision()} {wants_open_responses(self.experiment)}"
        return named(setup, name, f"{design_of(setup).tag()} {reading}")

    def _asked(
        self, methods: Sequence[str], bank: Bank | None = None, **changes: Any
    ) -> Experiment:
        evaluate = {
            "methods": tuple(methods),
            "repeats": 1,
            "bank": "bank.toml" if bank else "learned",
        }
        without_training: dict[str, Any] = {
            "benchmarks": (Benchmark(name=QUESTIONS, path="questions.jsonl"),),
            "learn": None,
            "graders": {},
            "demonstrability": None,
            "evaluate": self.experiment.evaluate.model_copy(update=evaluate),
        }
        return self.experiment.model_copy(update=without_training | changes)

    def _cell_settings(self) -> dict[str, Any]:
        with suppress(BadInput), reading(self.ledger) as book:
            settings = loads(book.notes()[source_run(book, self._run).id].settings or "{}")
            return {key: value for key, value in settings.items() if key not in SEEDS}
        return {}

    def _bank(self) -> Bank:
        if not self._named_run and (loaded := read_bank(self.experiment, self._folder)):
            return loaded
        try:
            with reading(self.ledger) as book:
                bank = Recording(source_run(book, self._run)).frozen_bank()
        except BadInput as error:
            raise BadInput(
                f"{error}\nThe team needs a bank: run the experiment first, name a run that has "
                "one with --run, or add --set evaluate.bank=math."
            ) from None
        bank.check_fits(len(self.experiment.team))
        return bank

    def _lead(self, needs: str) -> str | None:
        """With no golds to choose by, a method that needs the best member is given the lead."""
        lead, found = self.experiment.lead, None
        with suppress(BadInput), reading(self.ledger) as book:
            run = source_run(book, self._run)
            for notice in edit_notices(run) if needs != "nothing" else ():
                to_stderr(notice)  # an edit may have decided the lead as well as the bank
            if needs == "best_member" or (needs != "nothing" and not lead):
                found = _most_accurate(Recording(run), on_tests=needs == "best_member")
        return found if found in [member.name for member in self.experiment.team] else lead


def named(setup: Setup, label: str, bearing: str) -> Setup:
    tag = hash_of(bearing.encode()).hex()[:8]
    return renamed(setup, f"{setup.about!s:.120}-solve-{label:.50}-{tag}")


def renamed(setup: Setup, name: str) -> Setup:
    return replace(setup, experiment=setup.experiment.model_copy(update={"name": name}))


def _most_accurate(recording: Recording, *, on_tests: bool) -> str | None:
    """The member that the run found best, in its tests or else in training."""
    run, right = recording.run, Counter[str]()
    for benchmark in recording.test_sizes if on_tests else ():
        if row := run.outcome(f"best_member/{segment(benchmark)}"):
            right.update(decode(row, BestMemberChosen).correct)
    if right:
        return max(sorted(right), key=right.__getitem__)
    if (row := run.outcome("lead")) and (lead := decode(row, LeadChosen)).rule == "training":
        return lead.member
    return None
