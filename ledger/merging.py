"""Adding the runs of another ledger, or of a bundle, to this one."""

from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple

from ledger import locks
from ledger.appending import Chain, Entry, transaction
from ledger.bundles import import_bundle, ledger_or_bundle, read_header
from ledger.chain import verify
from ledger.errors import BadInput
from ledger.files import is_database
from ledger.notes import note
from ledger.runs import Run
from ledger.store import FilePath, Ledger, reading, unused_name, writing


class Merged(NamedTuple):
    theirs: str
    ours: str
    digest: str
    added: bool

    def __str__(self) -> str:
        renamed = f" as {self.ours!r}" if self.ours != self.theirs else ""
        if self.added:
            return f"Imported run {self.theirs!r}{renamed}: digest {self.digest}."
        return f"Run {self.theirs!r} is here already{renamed}."


def import_file(file: Path, ledger: FilePath | None, name: str | None = None) -> list[str]:
    """Import a bundle or merge a ledger, and say what came of it."""
    if not is_database(file) and (name or not _adds_to_a_sweep(file, ledger)):
        header = import_bundle(file, ledger, name)
        return [f"Imported {header.subject}: digest {header.digest}."]
    if name is not None:
        raise BadInput("--as names a bundle's run. A ledger's runs are renamed where they clash.")
    return list(map(str, merge(file, ledger)))


def _adds_to_a_sweep(bundle: Path, ledger: FilePath | None) -> bool:
    """As a shard does, once another has been imported."""
    header = read_header(bundle)
    with suppress(BadInput), reading(ledger) as book:
        return bool(header.cells) and header.name in book.sweeps()
    return False


def merge(file: Path, ledger: FilePath | None) -> list[Merged]:
    """Whole or not at all. A run that is here already gains only the events that it lacks."""
    with ledger_or_bundle(file) as source:
        for run in source.runs():
            verify(run)
        with writing(ledger) as target, ExitStack() as held, transaction(target.db):
            return list(_merge(source, target, held))


def _merge(source: Ledger, target: Ledger, held: ExitStack) -> Iterator[Merged]:
    ours, notes = target.runs(), source.notes()
    same = {run.id: _same_chain(run, ours) for run in source.runs()}
    sweeps = _sweep_names(source, target, same)
    taken = {*target.names(), *sweeps.values()}
    for run in source.runs():
        if copy := same[run.id]:
            end = Chain(copy)
            if end.seq >= run.head.seq:
                yield Merged(run.name, copy.name, run.digest, added=False)
                continue
            held.enter_context(locks.writing_run(target.file, copy.name))
        else:
            hidden, sweep, settings, *_ = notes[run.id]
            name = sweeps[sweep] + run.name.removeprefix(sweep) if sweep else run.name
            if name in taken:
                name = unused_name(name, taken | source.names())
            taken.add(name)
            end = Chain.begin(target, name)
            note(end.run, hidden=hidden, sweep=sweep and sweeps[sweep], settings=settings)
        end.extend(
            Entry(
                row.type, row.version, row.path, bool(row.outcome), row.payload, run.contents(row)
            )
            for row in run.rows(start=end.seq + 1)
        )
        note(end.run, indexed_to=end.seq)  # so that it lends only as a named parent
        yield Merged(run.name, end.run.name, run.digest, added=True)


def _same_chain(run: Run, ours: list[Run]) -> Run | None:
    """Our run that begins with this one or that this one continues, whatever it is called."""
    head, digest = run.head.seq, run.digest
    for other in sorted(ours, key=lambda other: other.name != run.name):
        if other.holds(head, digest) or run.holds(other.head.seq, other.digest):
            return other
    return None


def _sweep_names(source: Ledger, target: Ledger, same: dict[int, Run | None]) -> dict[str, str]:
    """Cells run on two machines join one sweep. One that clashes with ours is renamed whole."""
    names, ours, notes = {}, {run.name for run in target.runs()}, target.notes()
    for name, sweep in source.sweeps().items():
        copies = [copy for run in sweep.runs if (copy := same[run.id])]
        joined = next(filter(None, (notes[copy.id].sweep for copy in copies)), name)
        new = {joined + run.name.removeprefix(name) for run in sweep.runs if not same[run.id]}
        clashes = ours & {joined, *new}
        names[name] = unused_name(name, target.names() | source.names()) if clashes else joined
    return names
