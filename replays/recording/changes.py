"""Whether a run may go on with the experiment, and the code, as they are now."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

from ledger.errors import BadInput, CheckFailed
from ledger.runs import Run
from replays.engine.playback import RESTORE_OR_FORK
from replays.outcomes import GradeChange, ReplayOutcome
from replays.recording.prepare import load_code, read_bank, read_prompts
from replays.recording.record import Recording, design_of
from replays.recording.setup import Setup
from replays.recording.wording import keeping_wording
from replays.replaying import replay_run
from sat.core.sameness import Design, Difference
from sat.core.settings import ADDRESS, REPLIES, SCORES
from sat.display import counted
from sat.experiment.spec import Experiment
from sat.experiment.sweeps import Cells
from sat.grading.revision import built_in_revision

MOST_SHOWN = 8
# What a release's rules for reading files decide about a problem. Its text and gold are the file's.
FROM_THE_RULES = ("options of", "context of", "other_golds of", "group of", "split of")


def check_settings(
    recording: Recording, now: Setup, *, moved: bool, advice: str, notify: Callable[[str], None]
) -> None:
    """Code is not compared here. It may change, so long as `check_code` finds no difference."""
    before, after = Design.of(recording.run), design_of(now, resuming=recording)
    changes = [
        change
        for change in before.setting_differences(after)
        if not (change.is_of_code or (moved and change.decides is ADDRESS))
    ]
    reread = list(before.problem_differences(after))
    if recording.started.read_by_earlier_rules and _only_the_rules_changed(before, after, reread):
        notify(
            f"An earlier release read the problems of run {recording.run.name!r} differently. The "
            "run keeps the problems that it recorded. To read them anew, fork it."
        )
    else:
        changes += reread
    if changes:
        lines = [f"Run {recording.run.name!r} was started from a different experiment:"]
        lines += [f"  {change}" for change in islice(changes, MOST_SHOWN)]
        if all(change.decides is ADDRESS for change in changes):
            lines.append("If the same server only moved, add --moved.")
        raise BadInput("\n".join([*lines, f"Undo the change, or {advice}"]))


async def check_code(recording: Recording, now: Setup, *, goes_on: bool, advice: str) -> None:
    """Replay the run with today's code. A run never mixes two revisions that disagree.

    The built-in graders are checked only if the run, or another in its sweep, `goes_on`.
    """
    run, last = recording.run, recording.last_session
    revised = [key for key, new in now.code.revisions.items() if last.revisions.get(key) != new]
    regrade = any(key.startswith("graders.") for key in revised) or (
        goes_on and last.versions.get("graders") != built_in_revision()
    )
    if not (regrade or revised or now.code.methods):  # a method may read files of its own
        return
    try:
        replayed = await replay_run(run, now.code, regrade=regrade, same_code=True)
    except CheckFailed as failure:
        what = str(failure).removesuffix(f"\n{RESTORE_OR_FORK}")
        raise BadInput(f"{what}\nYour code has changed. Undo the change, or {advice}") from None
    if changes := replayed.grade_changes:
        raise BadInput(f"{_would_change(run, changes)} Undo the change, or {advice}")


async def replay_against(
    cells: Cells, folder: Path, run: Run, digest: str | None = None
) -> ReplayOutcome:
    """A regression test: the user's settings and code must lead to just what was recorded.

    The problems and the tools' results are taken from the record.
    """
    recording, before = Recording(run), Design.of(run)

    def differences(experiment: Experiment) -> list[Difference]:
        recorded = recording.latest()
        prompts, bank = read_prompts(experiment, folder), read_bank(experiment, folder)
        now = replace(recorded, experiment=experiment, prompts=prompts, bank=bank)
        after = design_of(keeping_wording(recorded, now), resuming=recording)
        return [
            each
            for each in before.setting_differences(after, (REPLIES, SCORES))
            if not each.is_of_code
        ]

    changes, experiment = min(
        ((differences(e), e) for _, e in cells), key=lambda pair: len(pair[0])
    )
    if changes:
        lines = "".join(f"\n  {change}" for change in changes[:MOST_SHOWN])
        raise CheckFailed(f"Run {run.name!r} was recorded with other settings:{lines}")
    without_tools = tuple(member.model_copy(update={"tools": ()}) for member in experiment.team)
    with load_code(experiment.model_copy(update={"team": without_tools}), folder) as code:
        replayed = await replay_run(
            run, code, regrade=bool(code.graders), digest=digest, rerun=True
        )
    if changed := replayed.grade_changes:
        raise CheckFailed(_would_change(run, changed))
    return replayed


def _would_change(run: Run, changes: Sequence[GradeChange]) -> str:
    return (
        f"Today's graders would change {counted(len(changes), 'grade')} of run {run.name!r}, "
        f"such as that of {changes[0].path}."
    )


def _only_the_rules_changed(before: Design, after: Design, changes: Sequence[Difference]) -> bool:
    same_files = before.experiment.benchmarks == after.experiment.benchmarks
    return same_files and any(change.key.startswith(FROM_THE_RULES) for change in changes)
