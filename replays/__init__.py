"""Drives a run: record, resume, replay and fork."""

from ledger.errors import BadInput, CheckFailed, SatError
from replays.api import fork, replay, run
from replays.outcomes import ReplayOutcome, RunOutcome
from replays.serve.answers import Answer
from replays.serve.api import serve, solve, solve_file
from replays.serve.files import SolvedFile

__all__ = [
    "Answer",
    "BadInput",
    "CheckFailed",
    "ReplayOutcome",
    "RunOutcome",
    "SatError",
    "SolvedFile",
    "fork",
    "replay",
    "run",
    "serve",
    "solve",
    "solve_file",
]
