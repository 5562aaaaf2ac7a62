"""Run, fork and replay from Python. Each returns when it is done, inside a notebook too."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path

from ledger.bundles import ledger_or_bundle
from ledger.store import FilePath, Ledger
from ledger.sweeps import Sweep
from replays.loop import finish
from replays.outcomes import ReplayOutcome, RunOutcome
from replays.recording.changes import replay_against
from replays.recording.prepare import ExperimentSource, prepare_cells, read_cells
from replays.recording.setup import OwnCode, Setup
from replays.recording.shards import in_shard, shard_ledger
from replays.recording.smoke import prepare_smoke, worth_a_smoke_test
from replays.replaying import replay_run
from replays.reuse.edits import Edits
from sat.methods.own import load_method
from sat.runs import chosen


def run(
    experiment: ExperimentSource,
    *,
    ledger: FilePath | None = None,
    overrides: Sequence[str] = (),
    moved: bool = False,
    smoke: bool = False,
    reuse: bool = False,
    shard: str | None = None,
    wait: bool = True,
    quiet: bool = False,
) -> RunOutcome:
    """Run an experiment, given as a TOML file or a mapping, or resume it.

    `overrides` are `KEY=VALUE` strings, as for `--set`. A run that must stop short is returned
    with `finished` false; the same call resumes it. Bad input raises `BadInput` before any call.
    With `reuse`, and always in a sweep, no reply that the ledger holds is bought again.
    Without `wait`, it stops short once batches are outstanding.
    With a `shard` such as "2/4", it runs every fourth seed of a sweep, from the second.
    """
    from replays.recording.session import Session  # replay never needs its HTTP client

    cells, folder = read_cells(experiment, overrides)
    if shard:
        ledger = ledger or shard_ledger(shard)
        cells = in_shard(cells, shard, ledger)
    if smoke:
        session = Session(ledger, quiet=quiet)
        for spec in worth_a_smoke_test(cells):
            outcome = session.record(prepare_smoke(spec, folder, session.file, session.notify))
            if outcome.interrupted or not outcome.finished:
                break
        return outcome
    session = Session(
        ledger, experiment, overrides, reuse=reuse, moved=moved, wait=wait, quiet=quiet
    )
    return session.record(prepare_cells(cells, folder, session.notify, ledger))


def fork(
    parent: str,
    experiment: ExperimentSource,
    *,
    ledger: FilePath | None = None,
    overrides: Sequence[str] = (),
    offline: bool = False,
    moved: bool = False,
    wait: bool = True,
    edits: Mapping[str, str] | None = None,
    redo: Sequence[str] = (),
    quiet: bool = False,
) -> RunOutcome:
    """Like `run`, but every request that `parent` or a run recorded here has answered is free.

    With `offline`, the fork stops short rather than call a model. `edits` gives, by path, text to
    put in place of replies. The steps whose paths match a pattern in `redo` are asked again.
    """
    from replays.recording.session import Session

    cells, folder = read_cells(experiment, overrides)
    session = Session(
        ledger, experiment, overrides, parent, offline=offline, moved=moved, wait=wait, quiet=quiet
    )
    what_if = Edits(dict(edits or {}), tuple(redo))
    return session.record(prepare_cells(cells, folder, session.notify, ledger, what_if))


def replay(
    run: str | None = None,
    *,
    ledger: FilePath | None = None,
    regrade: bool = False,
    methods: Mapping[str, str] | None = None,
    experiment: ExperimentSource | None = None,
    overrides: Sequence[str] = (),
    digest: str | None = None,
) -> ReplayOutcome:
    """Verify a run or a sweep and reconstruct it offline, or raise `CheckFailed`.

    By default it is the latest experiment. `ledger` may also be a bundle. `methods` gives the code
    of any methods of your own, by name, as `FILE.py:FUNCTION`. `digest` is a published digest that
    the run must have. With `experiment`, its methods, programs and graders run again against the
    recorded replies, which needs no key.
    """
    with ledger_or_bundle(ledger) as book:
        if experiment is not None:
            cells, folder = read_cells(experiment, overrides)
            return _replay_each(book, run, digest, partial(replay_against, cells, folder))
        return replay_in(book, run, methods or {}, regrade=regrade, digest=digest)


def replay_in(
    ledger: Ledger,
    run: str | None,
    methods: Mapping[str, str],
    *,
    regrade: bool,
    digest: str | None,
) -> ReplayOutcome:
    own = OwnCode({name: load_method(name, code, Path()) for name, code in methods.items()})
    return _replay_each(ledger, run, digest, partial(replay_run, code=own, regrade=regrade))


def _replay_each(
    ledger: Ledger,
    name: str | None,
    digest: str | None,
    one: Callable[..., Awaitable[ReplayOutcome]],
) -> ReplayOutcome:
    async def work() -> ReplayOutcome:
        if not isinstance(subject := chosen(ledger, name, hidden=True), Sweep):
            return await one(subject, digest=digest)
        subject.check_digest(digest)
        return ReplayOutcome.of_sweep(subject, [await one(cell) for cell in subject.runs])

    return finish(work())


def label(setup: Setup, ledger: FilePath | None, *, moved: bool, reuse: bool) -> RunOutcome:
    """Record a labelling that `prepare_labelling` made ready, or resume it."""
    from replays.recording.session import Session

    return Session(ledger, moved=moved, reuse=reuse).record(nullcontext([setup]))
