"""Put a team to work from Python: on one question, on a file of them, or behind an endpoint."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from pathlib import Path

from ledger.errors import BadInput
from ledger.store import FilePath, ledger_file, reading
from replays.loop import finish, stop_signal
from replays.recording.prepare import ExperimentSource, read_experiment
from replays.serve.answers import Answer, read_answer
from replays.serve.files import QuestionFile, SolvedFile, check_answers_file, write_answers
from replays.serve.setups import for_questions, usual_method
from sat.display import to_stderr
from sat.questions import question as as_problem
from sat.questions import wants_open_responses


def solve(
    question: str,
    experiment: ExperimentSource,
    *,
    options: Sequence[str] = (),
    ledger: FilePath | None = None,
    overrides: Sequence[str] = (),
    learned_in: str | None = None,
    method: str | None = None,
    quiet: bool = False,
) -> Answer:
    """Put one question to an experiment's team. Asking it again costs nothing.

    A learned bank comes from the run named `learned_in`, or else from the experiment's own run.
    `method` is `sat` where there is a bank, and otherwise the experiment's first.
    """
    file, (spec, folder) = ledger_file(ledger), read_experiment(experiment, overrides)
    problem = as_problem(question, options, is_open=wants_open_responses(spec))
    method = method or usual_method(spec, learned_in)
    setup = for_questions(spec, folder, file, method, learned_in)
    with suppress(BadInput), reading(file) as book:
        run = book.find(setup.experiment.name)
        if run and (known := read_answer(run, problem.id, method)).finished:
            return known

    async def work() -> Answer:
        from replays.serve.desk import open_desk  # replay never needs its HTTP client

        async with open_desk(file, {method: setup}, notify) as desk:
            asyncio.wrap_future(signalled).add_done_callback(lambda _: desk.interrupt())
            answer = await desk.ask(problem, method)
        return replace(answer, digest=desk.digests[method])

    notify = (lambda _: None) if quiet else to_stderr
    with stop_signal(notify) as signalled:
        return finish(work())


def solve_file(
    questions: FilePath,
    experiment: ExperimentSource,
    *,
    out: FilePath | None = None,
    ledger: FilePath | None = None,
    overrides: Sequence[str] = (),
    learned_in: str | None = None,
    method: str | None = None,
    quiet: bool = False,
) -> SolvedFile:
    """Like `solve` for every row of a file, as one run that the same call resumes.

    `out` is written as JSON Lines, with the answers so far if the run has to stop.
    """
    from replays.recording.session import Session

    file, (spec, folder) = ledger_file(ledger), read_experiment(experiment, overrides)
    session = Session(ledger, quiet=quiet, reuse=True)
    if out:
        check_answers_file(Path(out))
    method = method or usual_method(spec, learned_in)
    asked = QuestionFile(Path(questions), spec, session.notify)
    setup = asked.put_to(for_questions(spec, folder, file, method, learned_in))
    outcome = session.record(nullcontext([setup]))
    solved = SolvedFile(**vars(outcome), ledger=file.resolve(), method=method, rows=asked.rows)
    if out:
        write_answers(Path(out), solved)
    return solved


def serve(
    experiment: ExperimentSource,
    *,
    host: str = "127.0.0.1",
    port: int | None = None,
    ledger: FilePath | None = None,
    overrides: Sequence[str] = (),
    learned_in: str | None = None,
    ready: Callable[[str], None] = print,
) -> None:
    """Answer OpenAI's chat requests until a signal stops it. `ready` is given the base URL."""
    from replays.serve.desk import open_desk
    from replays.serve.server import ChatServer, key_for, serving

    file, (spec, folder) = ledger_file(ledger), read_experiment(experiment, overrides)
    key = key_for(host)
    methods = dict.fromkeys([usual_method(spec, learned_in), *spec.evaluate.methods])
    setups = {name: for_questions(spec, folder, file, name, learned_in) for name in methods}

    async def work() -> None:
        async with (
            open_desk(file, setups, to_stderr, serving=True) as desk,
            serving(ChatServer(desk, spec, key), host, port) as url,
        ):
            ready(url)
            to_stderr(f"Serving the models {', '.join(methods)}. Ctrl-C stops it.")
            stop = asyncio.wrap_future(signalled)
            await asyncio.wait([stop, desk.broken], return_when=asyncio.FIRST_COMPLETED)
            desk.interrupt()

    with stop_signal(to_stderr) as signalled:
        finish(work())
