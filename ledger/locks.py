"""Locks that die with their process.

Each is an exclusive transaction on an empty SQLite file beside the ledger, which behaves alike on
every platform and between threads too.
"""

import itertools
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from pathlib import Path

from ledger.errors import BadInput
from ledger.files import sqlite_uri
from ledger.texts import hash_of

_SERVED = "`sat serve` holds the budget for questions to {!r}. Ask it, or stop it first."


def writing_run(ledger: Path, name: str) -> AbstractContextManager[None]:
    """Become a run's only writer. The short wait outlasts a look by `is_being_written`."""
    refusal = f"Another process is writing run {name!r}. Wait for it to end, or stop it."
    return _holding(_lock_file(ledger, f"run {name}"), 0.5, refusal)


@contextmanager
def spending(ledger: Path, budget: str, notify: Callable[[str], None]) -> Iterator[None]:
    """One process at a time holds a shared budget's lock. Nobody waits for a server to end."""
    with ExitStack() as held:
        for tries in itertools.count():
            if _is_held(_lock_file(ledger, f"server {budget}")):
                raise BadInput(_SERVED.format(budget))
            with suppress(BadInput):
                held.enter_context(_holding(_lock_file(ledger, f"budget {budget}"), 0.5, ""))
                break
            if not tries:
                notify(f"Waiting for another process that is spending the budget of {budget!r}.")
        yield


def serving(ledger: Path, budget: str) -> AbstractContextManager[None]:
    """Say that the process which is `spending` is a server, and holds the lock until it exits."""
    return _holding(_lock_file(ledger, f"server {budget}"), 5, _SERVED.format(budget))


def migrating(ledger: Path) -> AbstractContextManager[None]:
    refusal = f"Another process is still upgrading {ledger}. Try again once it has ended."
    return _holding(_lock_file(ledger, "migration"), 600, refusal)


def is_being_written(ledger: Path, name: str) -> bool:
    return _is_held(_lock_file(ledger, f"run {name}"))


def _is_held(file: Path) -> bool:
    try:
        with closing(sqlite3.connect(f"{sqlite_uri(file)}?mode=ro", uri=True, timeout=0)) as lock:
            lock.execute("select * from sqlite_master")
    except sqlite3.OperationalError as error:
        return error.sqlite_errorcode == sqlite3.SQLITE_BUSY
    return False


def was_written(ledger: Path, name: str) -> bool:
    return _lock_file(ledger, f"run {name}").exists()


def _lock_file(ledger: Path, purpose: str) -> Path:
    ledger = ledger.resolve()
    return ledger.with_name(f".{ledger.name}-locks") / hash_of(purpose.encode()).hex()


@contextmanager
def _holding(file: Path, wait_s: float, refusal: str) -> Iterator[None]:
    file.parent.mkdir(exist_ok=True)
    with closing(sqlite3.connect(file, timeout=wait_s, isolation_level=None)) as lock:
        try:
            lock.execute("pragma journal_mode = off")
            lock.execute("begin exclusive")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
                raise BadInput(refusal) from None
            raise
        yield
