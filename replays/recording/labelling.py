"""A labelling, made ready as a run of its own, or priced."""

import pickle
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

from ledger.runs import Run
from ledger.store import Ledger, unused_name
from replays.recording.prepare import read_prompts
from replays.recording.record import Recording
from replays.recording.setup import Setup
from sat.core.events import Cited, Labelling
from sat.display import to_stderr
from sat.labelling import LabelFile, Reading, Talk, Transcript
from sat.problems.problem import NoProblems
from sat.prompts import Prompts
from sat.runs import Marks, labellings

ASKED = {"name", "question", "labels", "where", "limit"}


@contextmanager
def prepare_labelling(
    file: LabelFile,
    folder: Path,
    ledger: Ledger,
    source: Run,
    talks: Iterable[Talk],
) -> Iterator[Setup]:
    """The setup outlives `ledger`. A labelling that exists keeps the conversations that it has."""
    begun = next((r for r, of in labellings(ledger, source) if of["name"] == file.name), None)
    taken = {*ledger.names(), *ledger.sweeps()}
    new = unused_name(f"{file.name}-{source.name}" if file.name in taken else file.name, taken)
    experiment = file.experiment(begun.name if begun else new)
    templates = read_prompts(experiment, folder)
    with TemporaryFile() as spool:
        count, prompts = 0, Prompts(templates)
        before = Recording(begun).latest() if begun else None
        if before and before.reading:
            cited, transcripts = before.reading.labelling.source, before.reading.transcripts()
        else:
            marks = Marks.of(source)._asdict()
            cited = Cited(name=source.name, seq=source.head.seq, digest=source.digest, **marks)
            transcripts = (talk.transcript(prompts) for talk in talks)
        for transcript in transcripts:
            pickle.dump(transcript, spool)
            count += 1
        labelling = Labelling(**file.model_dump(include=ASKED), source=cited, conversations=count)
        reading = Reading(labelling, partial(_unspooled, spool, count))
        setup = Setup(experiment, templates, NoProblems({}), kind="labelling", reading=reading)
        if cited.seq < source.head.seq:
            to_stderr(
                f"Run {source.name!r} has grown since this labelling began. To label what is new "
                "as well, add --set name=NAME --reuse."
            )
        yield setup


def _unspooled(spool: IO[bytes], count: int) -> Iterator[Transcript]:
    spool.seek(0)
    return (pickle.load(spool) for _ in range(count))
