"""The read side of a labelling: which conversations it reads, and what it found."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from ledger.errors import BadInput, suggest
from queries.analysis.statistics import rate
from queries.store.reader import Reader, Record
from queries.tables import Format, Table
from sat.core.draws import draw
from sat.core.places import Place
from sat.core.upcasting import upcast
from sat.display import counted
from sat.runs import Marks, edit_notices

if TYPE_CHECKING:
    from sat.labelling import LabelFile, Talk

KEYS = ("benchmark", "problem", "repeat", "method", "strategy")
Key = tuple[Any, ...]
UNLABELLED = {
    "too_long": "Too long for the reader, and so not read: {:,}. Use a model with more context.",
    "unusable": "Without a usable reply, even after repair: {:,}.",
    "pending": "Still to be read: {:,}. The same command resumes.",
}


def _key(row: Record) -> Key:
    return tuple(row[name] for name in KEYS)


def chosen_keys(reader: Reader, file: "LabelFile") -> list[Key]:
    """In a seeded order, so that a limit or a stop leaves a fair sample."""
    condition = f"(\n{file.where}\n)" if file.where else "true"
    found = reader.table(f"select {', '.join(KEYS)} from conversations where {condition}")
    keys = sorted(map(tuple, found.rows), key=lambda key: draw(file.seed, repr(key)))
    if not keys:
        which = " that passes `where`" if file.where else ""
        raise BadInput(
            f"Run {reader.runs[0].name!r} has no finished conversation{which}. "
            '`sat sql "from conversations"` lists those that there are.'
        )
    return keys[: file.limit]


def talks(reader: Reader, file: "LabelFile") -> Iterator["Talk"]:
    """The chosen conversations. They are read a few at a time, since each may be long."""
    from sat.core.codec import decode
    from sat.core.events import ProblemAdded
    from sat.core.stored_problems import stored_problem
    from sat.labelling import Spoken, Talk

    keys, run = iter(chosen_keys(reader, file)), reader.runs[0]
    while batch := list(islice(keys, 500)):
        rows = reader.rows(
            f"""select {", ".join(KEYS)}, split, added_seq, said, answer, correct
                from conversations
                join dialogues using (benchmark, problem, repeat, method)
                join (select benchmark, id as problem, split, seq as added_seq from problem_added)
                    using (benchmark, problem, split)
                where problem in $ids and strategy is not distinct from followed""",
            ids=[key[1] for key in batch],
        )
        found = {_key(row): row for row in rows}
        for row in map(found.__getitem__, batch):
            usual = {"split": "test", "repeat": 0, "strategy": None}
            place = {k: row[k] for k in ("split", *KEYS) if row[k] != usual.get(k)}
            turns = [Spoken(text=run.text(turn.pop("text_id")), **turn) for turn in row["said"]]
            [added] = upcast(run, run.rows(start=row["added_seq"], end=row["added_seq"]))
            problem = stored_problem(decode(added, ProblemAdded), run.contents(added))
            yield Talk(cast(Place, place), problem, turns, row["answer"], row["correct"])


def labelled(reader: Reader) -> list[Record]:
    """The `labels` view, with the `group` of each row's problem."""
    from sat.core.sameness import Design

    rows = reader.rows("select * from labels order by labelling, method, strategy")
    sources = filter(None, map(reader.ledger.find, {row["run"] for row in rows}))
    groups = {
        (run.name, *key): facts.group
        for run in sources
        for key, facts in Design.of(run).problems.items()
    }
    return [
        row | {"group": groups.get((row["run"], row["benchmark"], row["problem"]))} for row in rows
    ]


def counts(rows: Sequence[Record], labels: Sequence[str]) -> Iterator[Record]:
    """Each label's share of the conversations that got one, then those that got none."""
    related: dict[object, list[str]] = {}
    for number, row in enumerate(rows):
        if row["label"] is not None:
            unit = number if row.get("group") is None else (row["benchmark"], row["group"])
            related.setdefault(unit, []).append(row["label"])
    for label in labels:
        stratum = Counter[tuple[float, float]](
            (each.count(label) / len(each), len(each)) for each in related.values()
        )
        share, low, high = rate([stratum]) if related else (None, None, None)
        n = sum(row["label"] == label for row in rows)
        yield {"label": label, "conversations": n, "share": share, "low": low, "high": high}
    for why, n in Counter(row["unlabelled_reason"] for row in rows).items():
        if why:
            yield {"label": None, "conversations": n, "unlabelled_reason": why}


def label_tables(
    reader: Reader, format: Format, own: Mapping[Key, str] | None = None
) -> list[Table]:
    """What the reader's one run, a labelling, found; and how far `own` labels agree."""
    [labelling] = reader.column("select labelling from run_started")
    rows, labels = labelled(reader), labelling["labels"]
    found = list(counts(rows, labels))
    pairs = [(own[_key(r)], r["label"]) for r in rows if own and r["label"] and _key(r) in own]
    if format.is_data:
        marks = {mark: True for mark, paths in Marks.of(reader.runs[0])._asdict().items() if paths}
        return [Table.of([each | (agreement(pairs) if own else {}) | marks for each in found])]
    shown = [
        [each["label"], f"{each['conversations']:,}", shown_share(each)]
        for each in found[: len(labels)]
    ]
    title = (
        f"Labelling {labelling['name']!r} of run {labelling['source']['name']!r}: "
        f"{counted(len(rows), 'conversation')}, model-labelled"
    )
    notes = [*edit_notices(*reader.runs), *gaps(found)]
    tables = [Table(["label", "conversations", "share [95% interval]"], shown, title, notes)]
    return [*tables, _agreement_table(pairs, labels, len(own))] if own else tables


def shown_share(count: Record) -> str:
    if count["share"] is None:
        return "–"
    return f"{count['share']:.0%} [{100 * count['low']:.0f}–{100 * count['high']:.0f}]"


def gaps(found: Sequence[Record]) -> list[str]:
    missed = (each for each in found if each["label"] is None)
    return [UNLABELLED[each["unlabelled_reason"]].format(each["conversations"]) for each in missed]


def agreement(pairs: Sequence[tuple[str, str]]) -> Record:
    """Kappa is undefined where both sides always give the same one label."""
    n, same = len(pairs), sum(ours == theirs for ours, theirs in pairs)
    first, second = (Counter(pair[side] for pair in pairs) for side in (0, 1))
    by_chance = sum(first[label] * second[label] for label in first)
    kappa = (n * same - by_chance) / (n * n - by_chance) if by_chance < n * n else None
    return {"compared": n, "agreement": same / n if n else None, "kappa": kappa}


def _agreement_table(pairs: Sequence[tuple[str, str]], labels: Sequence[str], own: int) -> Table:
    found, tally = agreement(pairs), Counter(pairs)
    rows = [[ours, *(tally[ours, theirs] for theirs in labels)] for ours in labels]
    kappa = "undefined" if found["kappa"] is None else f"{found['kappa']:.2f}"
    notes = []
    if pairs:
        compared = counted(len(pairs), "conversation")
        notes.append(f"Agreement {found['agreement']:.0%} on {compared}; Cohen's kappa {kappa}.")
    if own > len(pairs):
        notes.append(
            f"Your labels that are left out because the reader gave none: {own - len(pairs):,}."
        )
    columns = ["yours", *(f"reader: {label}" for label in labels)]
    return Table(columns, rows, "Against your labels", notes)


def read_own_labels(reader: Reader, file: Path, labels: Sequence[str]) -> dict[Key, str]:
    """A row needs only the key columns that tell its conversation apart. A blank is skipped."""
    from sat.problems.cells import BadRow
    from sat.problems.rows import read_rows
    from sat.problems.spec import Benchmark

    def check(header: Sequence[tuple[str, object]]) -> None:
        if not {"problem", "label"} <= {_plain(name) for name, _ in header}:
            raise BadRow("it needs the columns `problem` and `label`.")

    by_problem: dict[str, list[Record]] = {}
    for row in reader.rows(f"select {', '.join(KEYS)} from conversations"):
        by_problem.setdefault(_plain(row["problem"]), []).append(row)
    known, own = {_plain(label): label for label in labels}, dict[Key, str]()
    for line in read_rows(file, Benchmark(name="labels", path=str(file)), check):
        cells = {_plain(name): _plain(cell) for name, cell in line.cells.items()}
        if not (label := cells.get("label")):
            continue
        if label not in known:
            raise BadInput(
                f"{line.where}: {label!r} is not one of the labels. {suggest(label, labels)}"
            )
        rows = by_problem.get(cells.get("problem", ""), [])
        keys = [_key(r) for r in rows if all(_plain(r[k]) == cells[k] for k in KEYS if k in cells)]
        if len(keys) != 1:
            raise BadInput(
                f"{line.where} matches {counted(len(keys), 'conversation')}. Give its "
                f'{", ".join(KEYS)}, as `sat sql "from conversations"` has them.'
            )
        if own.setdefault(keys[0], known[label]) != known[label]:
            raise BadInput(f"{line.where} gives a conversation a second label. Keep one.")
    if not own:
        raise BadInput(f"{file} holds no labels. Fill in its `label` column.")
    return own


def _plain(cell: object) -> str:
    """A spreadsheet may change a cell's letter case, or put an apostrophe before it."""
    return "" if cell is None else str(cell).strip().removeprefix("'").casefold()
