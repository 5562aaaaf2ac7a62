"""Put a team to work from Python: on one question, on a file of them, or behind an endpoint."""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import nullcontext, suppress
from dataclasses import replace
from pathlib import Path

from ledger import locks
from ledger.errors import BadInput
from ledger.hiding import is_hidden
from ledger.store import FilePath, ledger_file, reading
from replays.loop import finish, stop_signal
from replays.recording.prepare import ExperimentSource
from replays.recording.setup import Setup
from replays.serve.answers import Answer, read_answer
from replays.serve.files import QuestionFile, SolvedFile, check_answers_file, write_answers
from replays.serve.setups import Deployment
from sat.display import to_stderr
from sat.experiment.spec import METHODS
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
    `method` is `sat` where there is a bank, and otherwise the experiment's first. It may also
    name a member, who then answers alone.
    """
    team = Deployment(experiment, overrides, file := ledger_file(ledger), learned_in)
    problem = as_problem(question, options, is_open=wants_open_responses(team.experiment))
    method = method or team.usual_method
    notify = (lambda _: None) if quiet else to_stderr

    async def ask(setups: dict[str, Setup], signalled: Future[None]) -> Answer:
        from replays.serve.service import open_service  # replay never needs its HTTP client

        async with open_service(file, setups, notify) as service:
            asyncio.wrap_future(signalled).add_done_callback(lambda _: service.interrupt())
            answer = await service.ask(problem, method)
        return replace(answer, digest=service.digests[method])

    with team.setups([method]) as setups:
        with suppress(BadInput), reading(file) as book:
            name = setups[method].experiment.name
            run = None if is_hidden(book, name) else book.find(name)
            if run and (known := read_answer(run, problem.id, method)).finished:
                return known
        with stop_signal(notify) as signalled:
            return finish(ask(setups, signalled))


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

    team = Deployment(experiment, overrides, file := ledger_file(ledger), learned_in)
    session, method = Session(ledger, quiet=quiet, reuse=True), method or team.usual_method
    if out:
        check_answers_file(Path(out))
    asked = QuestionFile(Path(questions), team.experiment, session.notify)
    with team.setups([method]) as setups:
        outcome = session.record(nullcontext([asked.put_to(setups[method])]))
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
    from replays.serve.server import ChatServer, key_for, serving
    from replays.serve.service import open_service

    team = Deployment(experiment, overrides, file := ledger_file(ledger), learned_in)
    spec, key = team.experiment, key_for(host)
    members = (member.name for member in spec.team if member.name not in METHODS)
    names = list(dict.fromkeys([team.usual_method, *spec.evaluate.methods, *members]))

    async def work() -> None:
        async with open_service(file, setups, to_stderr) as service:
            with nullcontext() if spec.budget_usd is None else locks.serving(file, spec.name):
                async with serving(ChatServer(service, spec, key), host, port) as url:
                    ready(url)
                    to_stderr(f"Serving the models {', '.join(names)}. Ctrl-C stops it.")
                    stop = asyncio.wrap_future(signalled)
                    await asyncio.wait([stop, service.broken], return_when=asyncio.FIRST_COMPLETED)
                    service.interrupt()

    with team.setups(names) as setups, stop_signal(to_stderr) as signalled:
        finish(work())
