"""Strict replay of a recorded run."""

from collections import Counter
from contextlib import suppress
from dataclasses import replace

from ledger.chain import Verified, Verifying
from ledger.errors import BadInput, CheckFailed
from ledger.runs import Run
from replays.engine import Engine
from replays.engine.playback import Playback
from replays.engine.scheduling import Scheduler
from replays.outcomes import ReplayOutcome
from replays.recording.record import Recording
from replays.recording.setup import OwnCode
from replays.regrading import Regrading, Rerunning
from sat.core.events import EVENTS, RunFinished
from sat.core.pending import Pending
from sat.experiment.environment import protect_keys
from sat.experiment.spec import Command
from sat.grading.graders import Graders
from sat.methods import Method, Task, Turn
from sat.runs import edit_notices, is_finished


async def replay_run(
    run: Run,
    code: OwnCode,
    *,
    regrade: bool,
    digest: str | None = None,
    same_code: bool = False,
    rerun: bool = False,
) -> ReplayOutcome:
    """With `same_code`, no step or tool may have been edited. With `rerun`, programs run again."""
    run = Verifying(run, digest)
    if code.revisions:  # the user's code may act on what it is given
        run.finish()
    try:
        playback, regrading = await _play(Recording(run), code, regrade, same_code, rerun)
    finally:  # where the record is at fault, that is the cause to name
        verified = run.finish()
        counts = _check_kinds(recording := Recording(run), verified)
    playback.check_all_used(sum(n for type, n in counts.items() if EVENTS[type].outcome))
    if regrading:
        regrading.check_requests()
    return ReplayOutcome(
        run.name,
        verified.digest,
        verified.events,
        counts["ReplyReceived"],
        is_finished(run.head),
        tuple(regrading.changes.values()) if regrading else (),
        notices=(
            *edit_notices(run),
            *(_not_run_again(counts) if rerun else _programs_not_run(recording)),
        ),
    )


async def _play(
    recording: Recording,
    code: OwnCode,
    regrade: bool,
    same_code: bool,
    rerun: bool,
) -> tuple[Playback, Regrading | None]:
    run = recording.run
    if recording.grows:
        tolerant = {
            name: each._replace(function=_pending_on_error(each.function))
            for name, each in code.methods.items()
        }
        code = replace(code, methods=tolerant)
    setup = recording.setup(code)
    protect_keys(recording.last_session.experiment)
    for name, own in setup.experiment.used_methods.items():
        if name not in code.methods and not isinstance(own, Command):
            raise BadInput(
                f"Run {run.name!r} uses the method {name!r}, whose code a ledger never holds. "
                f"If you have it and trust it, add --method {name}=FILE.py:FUNCTION. "
                "The chain verifies, and queries work without it."
            )
    complete = run.head.type == "RunFinished"
    playback = Playback(recording.history, complete=complete, same_code=same_code)
    async with Graders() as graders:
        regrading = Regrading(playback, graders) if regrade else None
        source = regrading or playback
        engine = Engine([Rerunning(source, playback, graders) if rerun else source], Scheduler())
        with suppress(Pending):
            await setup.program.run(setup.team(engine))
            engine.note("finish", RunFinished())
    return playback, regrading


def _not_run_again(counts: Counter[str]) -> list[str]:
    if counts["StepTaken"] or counts["ToolCalled"]:
        return ["The results of steps and tools were taken as recorded. Their code was not run."]
    return []


def _programs_not_run(recording: Recording) -> list[str]:
    methods = recording.experiment(recording.started).used_methods
    return [
        f"The output of the program {name!r} was taken as recorded. To run the program again, "
        "against the recorded replies, use `sat replay --experiment FILE`."
        for name, own in methods.items()
        if isinstance(own, Command)
    ]


def _pending_on_error(method: Method) -> Method:
    """A run that grows went on past any question on which the user's method raised."""

    async def tolerant(task: Task) -> Turn | str:
        try:
            return await method(task)
        except BadInput as error:
            raise Pending(str(error)) from None

    return tolerant


def _check_kinds(recording: Recording, verified: Verified) -> Counter[str]:
    """Views read events by type, so none may be of a kind that replay would pass over."""
    name, counts = recording.run.name, Counter[str]()
    for (type, version, outcome), count in verified.kinds.items():
        if type not in EVENTS or version > EVENTS[type].version:
            raise BadInput(
                f"Run {name!r} has {type} events from a newer release. Upgrade sat-ledger."
            )
        if outcome != EVENTS[type].outcome:
            raise CheckFailed(f"Run {name!r} has a {type} event that sat did not write.")
        counts[type] += count
    problems = len(recording.train) + sum(recording.test_sizes.values())
    labelling = recording.started.labelling
    due = 1, problems, labelling.conversations if labelling else 0
    if (counts["RunStarted"], counts["ProblemAdded"], counts["ConversationAdded"]) != due:
        raise CheckFailed(f"Run {name!r} has a start or a problem that sat did not write.")
    return counts


def limits_of_proof(*, digest_given: bool) -> str:
    lines = [
        "\nThis shows that the results follow from the recorded replies. It cannot show that the",
        "named models gave those replies, that the gold answers are right, or that no other runs",
        "were made and left unreported.",
    ]
    if not digest_given:
        lines.append("Without --digest, nor can it show that this is the run that was published.")
    return "\n".join(lines)
