"""What a run's pages show of its labellings."""

from itertools import groupby
from operator import itemgetter

from queries.analysis.labels import counts, gaps, labelled, shown_share
from queries.store.reader import Reader, Record


def outcome(labelling: str, label: str) -> str:
    """The name of the filter that lists a label's problems."""
    return f"{labelling}: {label}"


def label_section(reader: Reader) -> Record | None:
    rows = labelled(reader)
    labellings = [_tables(list(each)) for _, each in groupby(rows, itemgetter("labelling"))]
    return {"labellings": labellings, "outcome": outcome, "share": shown_share} if rows else None


def _tables(rows: list[Record]) -> Record:
    labels = sorted({row["label"] for row in rows} - {None})
    tested = (row for row in rows if row["method"] != "trial")
    groups = {key: list(each) for key, each in groupby(tested, itemgetter("method", "strategy"))}
    if trials := [row for row in rows if row["method"] == "trial"]:
        groups["trial", None] = trials
    found = {
        key: list(counts(each, labels)) for key, each in ({(None, None): rows} | groups).items()
    }
    return {
        "name": rows[0]["labelling"],
        "question": rows[0]["question"],
        "labels": labels,
        "groups": found,
        "gaps": gaps(found[None, None]),
    }
