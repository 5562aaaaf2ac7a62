"""Accuracy for each value of one column of the problem file."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from ledger.errors import BadInput, suggest
from queries.analysis import statistics
from queries.analysis.results import Results
from queries.analysis.seeds import Key
from queries.store.reader import Reader, Record

Part = tuple[str, str | None]  # a benchmark, and a value of the column


def breakdown(found: Sequence[Results], column: str) -> Iterator[Record]:
    """One row for each variant, method, benchmark and value that has a score."""
    scores = found[0].counts.scores
    parts = _parts(scores.reader, [results.variant.runs[0] for results in found], column)
    for method in dict.fromkeys(method for results in found for method in results.figures):
        by_run = scores.read(method)
        for results in (each for each in found if method in each.figures):
            whole = scores.pooled(results.variant.runs, by_run)
            for (benchmark, value), keys in parts[results.variant.runs[0]].items():
                if scored := {key: whole.scores[key] for key in keys if key in whole.scores}:
                    stratum = whole._replace(scores=scored).strata()[benchmark]
                    accuracy, low, high = statistics.rate([stratum], whole.repeats)
                    yield (
                        {"run": results.name, "benchmark": benchmark, "method": method}
                        | {"by": column, "value": value, "problems": len(scored)}
                        | {"accuracy": accuracy, "low": low, "high": high}
                    )


def _parts(reader: Reader, runs: list[str], column: str) -> dict[str, dict[Part, list[Key]]]:
    """Each run's test problems by their value, in the order of the values."""
    rows = reader.rows(
        """select run, benchmark, problem, nullif("row" ->> $pointer, '') as value
           from problems where split = 'test' and run in $runs
           order by benchmark, try_cast(value as double), value""",
        pointer="/" + column.replace("~", "~0").replace("/", "~1"),
        runs=runs,
    )
    if all(row["value"] is None for row in rows):
        names = reader.column('select distinct unnest(json_keys("row")) from problems order by 1')
        if not names:
            raise BadInput(
                "--by needs the columns of the problem file, which this run did not record. "
                "`sat fork` records them, and reuses the run's replies."
            )
        if column not in names:
            raise BadInput(
                f"--by: the problems have no column {column!r}. {suggest(column, names)}"
            )
    parts: dict[str, dict[Part, list[Key]]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        parts[row["run"]][row["benchmark"], row["value"]].append((row["benchmark"], row["problem"]))
    return parts
