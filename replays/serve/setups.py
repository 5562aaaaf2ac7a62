"""What an experiment becomes when its team answers questions: one method, and nothing to learn."""

from collections import Counter
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ledger.errors import BadInput, suggest
from ledger.store import reading
from ledger.texts import hash_of
from replays.recording.prepare import load_code, read_bank, read_prompts
from replays.recording.record import Recording
from replays.recording.setup import Setup
from sat.banks import Bank
from sat.core.codec import decode
from sat.core.events import BestMemberChosen, LeadChosen
from sat.core.places import QUESTIONS, segment
from sat.display import to_stderr
from sat.experiment.changes import result_settings
from sat.experiment.spec import METHODS, Experiment
from sat.grading.revision import revision
from sat.methods.catalog import BUILT_IN
from sat.problems.problem import NoProblems
from sat.problems.spec import Benchmark
from sat.questions import wants_open_responses
from sat.runs import edit_notices, source_run


def usual_method(experiment: Experiment, learned_in: str | None) -> str:
    banked = learned_in or experiment.bank_methods or experiment.evaluate.bank != "learned"
    return "sat" if banked else next(iter(experiment.evaluate.methods), "vote")


def for_questions(
    experiment: Experiment, folder: Path, ledger: Path, method: str, learned_in: str | None
) -> Setup:
    """Its run is named for all that bears on an answer, so a change never meets an old record."""
    if method not in (known := [*METHODS, *experiment.methods]):
        raise BadInput(f"There is no method {method!r}. {suggest(method, known)}")
    needs = BUILT_IN[method].under(experiment).needs if method in BUILT_IN else "lead"
    source, bank = learned_in or experiment.name, None
    if needs == "bank":
        loaded = None if learned_in else read_bank(experiment, folder)
        bank = loaded or _learned_bank(ledger, source, len(experiment.team))
    lead = experiment.lead
    if needs == "best_member" or (needs != "nothing" and not lead):
        found = _most_accurate(ledger, source, on_tests=needs == "best_member")
        lead = found if found in [member.name for member in experiment.team] else lead

    if needs != "nothing":
        _mention_edits(ledger, source)

    evaluate = {"methods": (method,), "repeats": 1, "bank": "bank.toml" if bank else "learned"}
    asked = experiment.model_copy(
        update={
            "lead": lead,
            "benchmarks": (Benchmark(name=QUESTIONS, path="questions.jsonl"),),
            "learn": None,
            "graders": {},
            "demonstrability": None,
            "evaluate": experiment.evaluate.model_copy(update=evaluate),
        }
    )
    prompts = read_prompts(asked, folder)
    with load_code(asked, folder) as code:
        problems = NoProblems({QUESTIONS: 0})
        setup = Setup(
            asked,
            prompts,
            problems,
            bank,
            None,
            code.definitions,
            code,
            kind="questions",
            about=experiment.name,
        )
    bearing = (result_settings(asked, moved=False), bank, prompts, code.revisions, revision({}))
    return named(setup, method, (bearing, wants_open_responses(experiment)))


def named(setup: Setup, label: str, bearing: object) -> Setup:
    tag = hash_of(repr(bearing).encode()).hex()[:8]
    return renamed(setup, f"{setup.about!s:.120}-solve-{label:.50}-{tag}")


def renamed(setup: Setup, name: str) -> Setup:
    return replace(setup, experiment=setup.experiment.model_copy(update={"name": name}))


def _learned_bank(ledger: Path, run: str, team_size: int) -> Bank:
    try:
        with reading(ledger) as book:
            bank = Recording(source_run(book, run)).frozen_bank()
    except BadInput as error:
        raise BadInput(
            f"{error}\nThe team needs a bank: run the experiment first, name a run that has one "
            "with --run, or add --set evaluate.bank=math."
        ) from None
    bank.check_fits(team_size)
    return bank


def _mention_edits(ledger: Path, name: str) -> None:
    """An edit may have decided the lead or the best member, as well as the bank."""
    with suppress(BadInput), reading(ledger) as book:
        for notice in edit_notices(source_run(book, name)):
            to_stderr(notice)


def _most_accurate(ledger: Path, name: str, *, on_tests: bool) -> str | None:
    """The member that the experiment's run found best, in its tests or else in training."""
    with suppress(BadInput), reading(ledger) as book:
        run, right = source_run(book, name), Counter[str]()
        for benchmark in Recording(run).test_sizes if on_tests else ():
            if row := run.outcome(f"best_member/{segment(benchmark)}"):
                right.update(decode(row, BestMemberChosen).correct)
        if right:
            return max(sorted(right), key=right.__getitem__)
        if (row := run.outcome("lead")) and (lead := decode(row, LeadChosen)).rule == "training":
            return lead.member
    return None
