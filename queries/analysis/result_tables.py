"""What `sat results` prints: tables for people, or one row for each figure for programs."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, replace

from ledger.sweeps import canonical
from queries.analysis.breakdown import breakdown
from queries.analysis.caveats import caveat_records, mishaps, notes
from queries.analysis.comparisons import add_holm, shown_gain, shown_p
from queries.analysis.labels import label_tables
from queries.analysis.results import STAGES, Figure, Results, correlations, results_of
from queries.analysis.seeds import shown_value
from queries.store.reader import Reader, Record
from queries.tables import Best, Format, Table
from sat.display import counted, dollars
from sat.runs import refuse_labelling, start_of

ACROSS_SEEDS = ("seeds", "sd")
PAIRED = {"difference": "difference", "low": "difference_low", "high": "difference_high"}
BOUNDS = ("oracle", "oracle_all", "coverage")  # they peek at the gold, so they cannot be the best
MOST_COLUMNS = 5


def result_tables(reader: Reader, format: Format, by: str | None = None) -> list[Table]:
    """A sweep's runs, or runs that include seeds of one another, share their tables."""
    if len(reader.runs) == 1 and "labelling" in start_of(reader.runs[0]) and by is None:
        return label_tables(reader, format)
    for run in reader.runs:
        refuse_labelling(run)
    found, noted = results_of(reader), reader.ledger.notes()
    is_sweep = len(reader.runs) > 1 and all(noted[run.id].sweep for run in reader.runs)
    is_pooled = is_sweep or any(len(results.variant.runs) > 1 for results in found)
    if by is not None:
        return _broken_down(reader, found, by, format)
    if format is Format.latex:
        return [accuracy_table(found)]
    if is_pooled:
        add_holm([row for each in found for rows in each.gains.values() for row in rows.values()])
    if format.is_data:
        return [Table.of(list(_records(reader, found, is_pooled=is_pooled)))]
    if is_pooled:
        tables = [accuracy_table(found), _gain_table(found), cost_table(found)]
    else:
        tables = [table([each]) for each in found for table in (accuracy_table, cost_table)]
    return [*(table for table in tables if table.rows), *further_tables(reader, found)]


def further_tables(reader: Reader, found: Sequence[Results]) -> Iterator[Table]:
    """Those that follow the accuracies and the costs."""
    if (table := equal_cost_table(found)).rows:
        yield table
    if rows := mishaps(reader):
        yield Table.of(rows, "Worth knowing")
    if points := [point for results in found for point in results.demonstrability()]:
        yield from _demonstrability(points, correlations_across(reader, points))


def _records(reader: Reader, found: Sequence[Results], *, is_pooled: bool) -> Iterator[Record]:
    for results in found:
        for figure in (figure for row in results.figures.values() for figure in row.values()):
            if is_pooled:
                gain = results.gains.get(figure.method, {}).get(figure.benchmark, {})
                yield (
                    asdict(figure)
                    | {"settings": results.variant.settings}
                    | {name: gain.get(key) for key, name in PAIRED.items()}
                    | {key: gain.get(key) for key in ("p", "p_holm")}
                )
            else:
                yield {k: value for k, value in asdict(figure).items() if k not in ACROSS_SEEDS}
    for row in (row for results in found for row in results.equal_cost):
        renamed = PAIRED | {"method": "compared"}
        yield {renamed.get(key, key): value for key, value in row.items()} | {
            "method": "equal_cost"
        }
    points = [point for results in found for point in results.demonstrability()]
    yield from (point | {"method": "demonstrability"} for point in points)
    yield from (row | {"method": "correlation"} for row in correlations_across(reader, points))
    yield from caveat_records(reader, found)


def accuracy_table(found: Sequence[Results]) -> Table:
    columns, seeds = _columns(found), sorted({len(results.variant.runs) for results in found})
    figures = {
        (results.name, method): {title: row[c] for c, title in columns.items() if c in row}
        for results in found
        for method, row in results.figures.items()
    }
    title, told = "Accuracy in percent [95% interval]", notes(found)
    if seeds != [1]:
        counts = " to ".join(map(str, dict.fromkeys([seeds[0], seeds[-1]])))
        title = f"Accuracy in percent: mean ± sd over {counts} seeds [95% interval]"
        told.append("The interval is for other problems like these, with these seeds.")
    elif len(found) == 1:
        repeats = f", {found[0].repeats} repeats" if found[0].repeats > 1 else ""
        title = f"Run {found[0].name!r}: accuracy in percent [95% interval]{repeats}"
    return _of_figures(found, figures, list(columns.values()), title, told)


def _broken_down(reader: Reader, found: Sequence[Results], by: str, format: Format) -> list[Table]:
    rows = list(breakdown(found, by))
    if format.is_data:
        return [Table.of([*rows, *caveat_records(reader, found)])]
    sizes: dict[tuple[str, str | None], int] = defaultdict(int)
    for row in rows:
        part = row["benchmark"], row["value"]
        sizes[part] = max(sizes[part], row["problems"])
    several = len({benchmark for benchmark, _ in sizes}) > 1
    titles = {
        (benchmark, value): f"{f'{benchmark}: ' if several else ''}{value or 'no value'} ({n:,})"
        for (benchmark, value), n in sizes.items()
    }
    figures: dict[tuple[str, str], dict[str, Figure]] = defaultdict(dict)
    for row in rows:
        figure = Figure(**{key: row[key] for key in row.keys() - {"by", "value", "problems"}})
        figures[figure.run, figure.method][titles[row["benchmark"], row["value"]]] = figure
    columns, title = list(titles.values()), f"Accuracy by {by}, in percent [95% interval]"
    width = max(len(columns), 1) if format is Format.latex else MOST_COLUMNS
    *others, last = (
        _of_figures(found, figures, columns[start : start + width], title, [])
        for start in range(0, max(len(columns), 1), width)
    )
    return [*others, replace(last, notes=notes(found))]


def _of_figures(
    found: Sequence[Results],
    figures: Mapping[tuple[str, str], Mapping[str, Figure]],
    columns: Sequence[str],
    title: str,
    told: Sequence[str],
) -> Table:
    """`figures` goes by variant and method, then by column. Each column's best is marked."""

    def points(figure: Figure | None) -> float:
        if figure is None or figure.accuracy is None or figure.method.split(":")[0] in BOUNDS:
            return -1
        return round(100 * figure.accuracy, 1)

    best = {
        column: max(0, *(points(row.get(column)) for row in figures.values())) for column in columns
    }

    def cells(results: Results, method: str) -> Record | None:
        if (row := figures.get((results.name, method))) is None:
            return None
        return {
            column: (Best if points(row.get(column)) == best[column] else str)(row.get(column, "–"))
            for column in columns
        }

    return _by_method(found, cells, title, *told)


def _gain_table(found: Sequence[Results]) -> Table:
    columns = _columns(found)

    def cells(results: Results, method: str) -> Record | None:
        if not (overall := (gains := results.gains.get(method, {})).get(results.average)):
            return None
        shown = {title: shown_gain(gains[c]) if c in gains else "–" for c, title in columns.items()}
        return shown | {"p": shown_p(overall["p"]), "Holm's p": shown_p(overall["p_holm"])}

    title = "Gain over the best member in points, paired by problem [95% interval]"
    return _by_method(
        found, cells, title, "p is for the last column. Holm's allows for the other rows."
    )


def cost_table(found: Sequence[Results]) -> Table:
    def cells(results: Results, method: str) -> Record | None:
        if not (usage := results.spenders.get(method)):
            return None
        counts = {"calls": "calls", "tokens in": "input_tokens", "tokens out": "output_tokens"}
        shown = {
            k: "unknown" if usage[n] is None else f"{usage[n]:,.0f}" for k, n in counts.items()
        }
        return shown | {"cost": dollars(usage["cost_usd"], usage["unknown_cost_calls"])}

    each = ", for one seed" if any(results.variant.runs[1:] for results in found) else ""
    title = f"What each would cost alone{each}, with the openings that it shares"
    return _by_method(found, cells, title)


def equal_cost_table(found: Sequence[Results]) -> Table:
    rows = [(results, row) for results in found for row in results.equal_cost]
    axes = list(found[0].variant.settings) if len(found) > 1 else []
    shown = [
        {"method": row["method"]}
        | {axis: shown_value(results.variant.settings[axis]) for axis in axes}
        | {
            "benchmark": row["benchmark"],
            "samples": f"{row['k']:.4g} of {row['samples']}{' *' if row['costs_more'] else ''}",
            "accuracy": f"{100 * row['accuracy']:.1f}",
            "their vote": "–" if row["p"] is None else f"{100 * row['vote_accuracy']:.1f}",
            "difference": "–" if row["p"] is None else shown_gain(row),
            "p": "–" if row["p"] is None else shown_p(row["p"]),
        }
        for results, row in rows
    ]
    records = [row for _, row in rows]
    told = ["Each vote has as many of the best member's samples as the method's cost buys."]
    if units := sorted({row["unit"] for row in records} - {"usd"}):
        told.append(
            f"Where models are free or have no price, cost is counted in {' or '.join(units)}."
        )
    if any(row["costs_more"] for row in records):
        told.append(
            "* The method costs more than all the samples, so the comparison favours it. "
            "Raise evaluate.samples."
        )
    if any(row["p"] is None for row in records):
        told.append(
            "– The method costs less than one sample, or the vote would need a judge or a grader. "
            "A fork with a smaller evaluate.samples holds such a vote."
        )
    title = "Each method against a vote of equal cost, in percent [95% interval]"
    return Table.of(shown, title, *told, sources=records)


def _columns(found: Sequence[Results]) -> dict[str, str]:
    """Each column's title. The average is left out where there is only one benchmark."""
    sizes: dict[str, dict[str, None]] = defaultdict(dict)
    for results in found:
        for name in results.benchmarks:
            sizes[name][f"{results.sizes[name]:,}"] = None
    columns = {name: f"{name} ({', '.join(each)})" for name, each in sizes.items()}
    return columns | ({each.average: each.average for each in found} if len(sizes) > 1 else {})


def _by_method(
    found: Sequence[Results],
    cells: Callable[[Results, str], Record | None],
    title: str,
    *told: str,
) -> Table:
    """A row for each method and variant. A setting that changes none of its cells reads "any"."""
    axes = list(found[0].variant.settings) if len(found) > 1 else []
    names = {method: each.label(method) for each in found for method in each.figures}
    methods = sorted(names, key=lambda method: not method.startswith("member:"))
    shown, records = [], []
    for method in (*methods, *(f"({stage})" for stage in STAGES)):
        rows = [
            ({axis: shown_value(each.variant.settings[axis]) for axis in axes}, row, each.name)
            for each in found
            if (row := cells(each, method)) is not None
        ]
        for axis in axes:
            alike = defaultdict(list)
            for settings, row, name in rows:
                alike[canonical(settings | {axis: "any"})].append(
                    (settings | {axis: "any"}, row, name)
                )
            if len(alike) < len(rows) and all(
                r[1] == rs[0][1] for rs in alike.values() for r in rs
            ):
                rows = [first for first, *_ in alike.values()]
        shown += [{"method": names.get(method, method)} | of | row for of, row, _ in rows]
        records += [{"run": name, "method": method} for *_, name in rows]
    return Table.of(shown, title, *told, sources=records)


def correlations_across(reader: Reader, points: Sequence[Record]) -> list[Record]:
    """A benchmark that a fork has renamed still holds the same problems, and so counts once."""
    if not points or len(reader.runs) == 1:
        return correlations(points)
    rows = reader.rows(
        """select benchmark, min(benchmark) over (
               partition by sum(hash(text_ids[1], text_ids[3:], options))
           ) as name
           from problem_added where split = 'test' group by run, benchmark order by name desc"""
    )
    return correlations(points, {row["benchmark"]: row["name"] for row in rows})


def _demonstrability(points: Sequence[Record], found: Sequence[Record]) -> Iterator[Table]:
    rows = [
        [
            point["run"],
            point["benchmark"],
            point["eligible"],
            point["unusable"],
            "–" if point["demonstrability"] is None else f"{point['demonstrability']:.3f}",
            "–" if point["improvement"] is None else f"{100 * point['improvement']:+.1f}",
        ]
        for point in points
    ]
    notes = ["Improvement is sat less the best member, in points. – means too few problems."]
    if not found:
        notes.append("A correlation needs three benchmarks whose values differ.")
    elif found[0]["benchmarks"] < 5:
        notes.append(f"With {counted(found[0]['benchmarks'], 'benchmark')}, p cannot reach 0.05.")
    columns = ["run", "benchmark", "eligible", "unusable", "demonstrability", "improvement"]
    yield Table(columns, rows, "Demonstrability", notes)
    if found:
        yield Table(
            ["without", "benchmarks", "ρ", "p"],
            [
                [r["without"] or "(none)", r["benchmarks"], f"{r['rho']:.2f}", f"{r['p']:.4f}"]
                for r in found
            ],
            "Spearman correlation of demonstrability with improvement",
        )
