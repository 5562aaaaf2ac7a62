"""Runs, sweeps or methods side by side: settings, bank, and the paired difference."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice, product
from typing import NamedTuple

from ledger.bundles import ledger_or_bundle
from ledger.errors import BadInput, suggest
from ledger.store import FilePath, Ledger
from ledger.sweeps import SEEDS
from queries.analysis.caveats import left_out, missing_shards, not_pooled
from queries.analysis.comparisons import (
    CHANGE_COLUMNS,
    Comparisons,
    Side,
    add_holm,
    shown_gain,
    shown_p,
)
from queries.analysis.divergences import divergences_table
from queries.analysis.results import average_of
from queries.analysis.seeds import Scores, Variant, shown_value, variants
from queries.store.reader import Reader, Record, reader_of
from queries.tables import Best, Format, Table
from sat.core.settings import Decides
from sat.display import counted, dollars
from sat.runs import Marks, edit_notices

MOST_PROBLEMS_NAMED = 10
Pair = tuple[Side, Side]


class Operand(NamedTuple):
    runs: list[str]
    method: str | None

    @classmethod
    def parse(cls, ledger: Ledger, text: str) -> "Operand":
        """`RUN` or `RUN:METHOD`, where either may itself hold a colon."""
        cuts = [len(text), *(at for at in reversed(range(len(text))) if text[at] == ":")]
        known = (at for at in cuts if ledger.find(text[:at]) or ledger.sweep(text[:at]))
        cut = next(known, cuts[-1])
        return cls([run.name for run in ledger.select(text[:cut])], text[cut + 1 :] or None)


def diff(
    source: FilePath | None,
    first: str,
    second: str | None,
    format: Format,
    *,
    problems: bool = False,
    turns: bool = False,
) -> list[Table]:
    with ledger_or_bundle(source) as ledger:
        return diff_tables(ledger, first, second, format, problems=problems, turns=turns)


def diff_tables(
    ledger: Ledger,
    first: str,
    second: str | None,
    format: Format,
    *,
    problems: bool = False,
    turns: bool = False,
) -> list[Table]:
    a, b = Operand.parse(ledger, first), second and Operand.parse(ledger, second)
    with reader_of(ledger, *a.runs, *(b.runs if b else ())) as reader:
        if turns:
            return _noted(reader, [divergences_table(reader, format)], format)
        scores = Scores(reader)
        pairs = _pairs(scores, a, b) if b else _within(scores, a)
        _check_methods(scores, [side for pair in pairs for side in pair])
        comparisons = Comparisons(scores)
        tables = [_problems(comparisons, pairs, format)] if problems else []
        tables = tables or list(_tables(comparisons, pairs, format))
        one_is_edited = len(reader.runs) == len(set(map(Marks.of, reader.runs))) == 2
        if one_is_edited and not (problems or format.is_data or format is Format.latex):
            tables.append(divergences_table(reader, format))
        compared = [side.variant for pair in pairs for side in pair]
        caveats = *not_pooled(compared), *missing_shards(reader), *left_out(reader, compared)
        return _noted(reader, tables, format, *dict.fromkeys(each.text for each in caveats))


def _noted(reader: Reader, tables: list[Table], format: Format, *notes: str) -> list[Table]:
    """JSON and CSV have no notes, so there each row names the runs that are edited."""
    *others, last = tables
    if format.is_data and (edited := [run.name for run in reader.runs if Marks.of(run).edited]):
        return [Table([*last.columns, "edited_runs"], [[*row, edited] for row in last.rows])]
    return [*others, replace(last, notes=[*last.notes, *notes, *edit_notices(*reader.runs)])]


def _within(scores: Scores, operand: Operand) -> list[Pair]:
    """A sweep's variants against its first, or else each method against the best member."""
    first, *others = variants(scores, operand.runs)
    if not others:
        return _pairs(scores, operand._replace(method=operand.method or "best_member"), operand)
    method = operand.method
    return [pair for other in others for pair in _methods(scores, first, method, other, method)]


def _pairs(scores: Scores, a: Operand, b: Operand) -> list[Pair]:
    """A lone variant is compared with each on the other side. Otherwise settings must match."""
    ours, theirs = variants(scores, a.runs), variants(scores, b.runs)
    several = len(ours) > 1 and len(theirs) > 1
    matched = [(x, y) for x, y in product(ours, theirs) if not several or x.settings == y.settings]
    if not matched:
        raise BadInput(
            f"Each side has several variants, and none match. Name one, such as {ours[0].name}."
        )
    if a.runs == b.runs and a.method and b.method in (None, a.method):
        methods = {x.name: scores.setups[x.runs[0]]["methods"] for x in ours}
        pairs = [(Side(x, a.method), Side(x, m)) for x in ours for m in methods[x.name]]
    else:
        pairs = [pair for x, y in matched for pair in _methods(scores, x, a.method, y, b.method)]
    return [
        (x, y) for x, y in pairs if (x.variant.runs, x.method) != (y.variant.runs, y.method)
    ] or pairs


def _methods(
    scores: Scores, x: Variant, ours: str | None, y: Variant, theirs: str | None
) -> list[Pair]:
    if either := ours or theirs:
        return [(Side(x, ours or either), Side(y, theirs or either))]
    xs, ys = (scores.setups[variant.runs[0]]["methods"] for variant in (x, y))
    pairs = [(method, method) for method in xs if method in ys] or [*zip(xs, ys, strict=False)][:1]
    return [(Side(x, a), Side(y, b)) for a, b in pairs]


def _check_methods(scores: Scores, sides: Sequence[Side]) -> None:
    scored = scores.reader.rows("select distinct run, method from scores order by method")
    for (name, (run, *_), *_), method in sides:
        known = [*scores.setups[run]["methods"], "best_member"]
        known += [row["method"] for row in scored if row["run"] == run]
        if method not in known:
            raise BadInput(f"Run {name!r} has no method {method!r}. {suggest(method, known)}")


def _tables(comparisons: Comparisons, pairs: Sequence[Pair], format: Format) -> Iterator[Table]:
    """LaTeX gets only the table of accuracies."""
    scores, in_full = comparisons.scores, format is not Format.latex
    average = average_of({name for setup in scores.setups.values() for name in setup["test_sizes"]})
    found = [(pair, row) for pair in pairs for row in comparisons.differences(*pair, average)]
    add_holm(rows := [row for _, row in found])
    if format.is_data:
        yield Table.of(rows)
        return
    if in_full and len({(x.variant.name, y.variant.name) for x, y in pairs}) == 1:
        first, second = pairs[0]
        yield from _configuration(comparisons, first.variant, second.variant)

    notes = ["Paired on problems that both sides completed; the difference is second less first."]
    if any(len(side.variant.runs) > 1 for pair in pairs for side in pair):
        notes.append("A problem's score is its mean over the seeds.")
    if len(pairs) > 1:
        notes.append("Holm's p allows for the other comparisons on the same benchmark.")
    notes = notes if rows else ["These two have completed no problem in common."]
    if scores.reader.column("select run from accuracy where pending > 0"):
        notes.append("A run has pending answers, so only the start of its seeded order counts.")
    several = len({row["benchmark"] for row in rows}) > 2  # one benchmark needs no average
    kept = [(pair, row) for pair, row in found if several or row["benchmark"] != average]
    shown = [_named(pair, pairs) | _shown(row, holm=len(pairs) > 1) for pair, row in kept]
    title = "Accuracy in percent [95% interval]"
    yield Table.of(shown, title, " ".join(notes), sources=[row for _, row in kept])
    usage = [
        _named(pair, pairs) | _usage(row)
        for pair, row in found
        if row["benchmark"] == average and row["first_answers"] and row["second_answers"]
    ]
    if usage and in_full:
        yield Table.of(usage, "What an answer costs, each method run alone")


def _problems(comparisons: Comparisons, pairs: Sequence[Pair], format: Format) -> Table:
    found = [(pair, row) for pair in pairs for row in comparisons.changes(*pair)]
    rows = [row for _, row in found]
    if format.is_data:
        return Table(CHANGE_COLUMNS, [[row[name] for name in CHANGE_COLUMNS] for row in rows])
    shown = [
        _named(pair, pairs)
        | {"benchmark": row["benchmark"], "problem": row["problem"]}
        | {side: f"{100 * row[f'{side}_score']:.0f}" for side in ("first", "second")}
        | {key: _arrow(row[f"first_{key}"], row[f"second_{key}"]) for key in ("answer", "gold")}
        for pair, row in found
    ]
    better = sum(row["difference"] > 0 for _, row in found)
    notes = [f"Second against first: {better:,} better, {len(found) - better:,} worse."]
    if n := max((comparisons.unpaired(x.variant, y.variant) for x, y in pairs), default=0):
        notes.append(f"Not compared, since only one side asks them: {counted(n, 'problem')}.")
    title = "Problems whose outcome changed, with their scores in percent"
    return Table.of(shown, title, *notes, sources=rows)


def _configuration(comparisons: Comparisons, first: Variant, second: Variant) -> Iterator[Table]:
    if first.runs == second.runs:
        return
    pooled = len(first.runs) > 1 or len(second.runs) > 1
    changes = _changes(comparisons, first, second)
    rows = [row for row in changes if not (pooled and row[0] in SEEDS)]
    header = ["setting", first.name, second.name]
    yield Table(header, rows, "Settings that differ", [] if rows else ["None."])
    if not pooled:
        yield from _banks(comparisons.scores.reader, first.runs[0], second.runs[0])


def _changes(comparisons: Comparisons, a: Variant, b: Variant) -> Iterator[tuple[str, str, str]]:
    first, second = comparisons.design(a), comparisons.design(b)
    problems = first.problem_differences(second)
    settings = first.setting_differences(second, list(Decides))
    for key, _, old, new in (*settings, *islice(problems, MOST_PROBLEMS_NAMED)):
        yield key, old, new
    if more := sum(1 for _ in problems):
        yield f"{more:,} more changes to problems", "…", "…"


def _banks(reader: Reader, a: str, b: str) -> Iterator[Table]:
    picks = reader.rows(
        """select rank, any_value(strategy) filter (run = $a) as ours,
                  any_value(strategy) filter (run = $b) as theirs,
                  count(distinct definition) > 1 and ours = theirs as edited
           from bank join strategies using (run, strategy) group by rank order by rank""",
        a=a,
        b=b,
    )
    if any(pick["ours"] != pick["theirs"] or pick["edited"] for pick in picks):
        rows = [
            [p["rank"], p["ours"], f"{p['theirs']} (edited)" if p["edited"] else p["theirs"]]
            for p in picks
        ]
        yield Table(["rank", a, b], rows, "Banks")


def _named(pair: Pair, pairs: Sequence[Pair]) -> Record:
    """The variants are named only where the table holds several."""
    first, second = pair
    named = {"method": _arrow(first.method, second.method)}
    if len({(x.variant.name, y.variant.name) for x, y in pairs}) == 1:
        return named
    ours, theirs = first.variant.settings, second.variant.settings
    if ours.keys() != theirs.keys():
        return {"runs": _arrow(first.variant.name, second.variant.name)} | named
    return {key: _arrow(shown_value(ours[key]), shown_value(theirs[key])) for key in ours} | named


def _arrow(before: object, after: object) -> str:
    return " → ".join("none" if v is None else str(v) for v in dict.fromkeys([before, after]))


def _shown(row: Record, *, holm: bool) -> Record:
    points = {side: round(100 * row[f"{side}_accuracy"], 1) for side in ("first", "second")}
    best = max(points.values())
    return {
        "benchmark": row["benchmark"],
        "n": row["n"],
        **{side: (Best if x == best else str)(f"{x:.1f}") for side, x in points.items()},
        "difference": shown_gain(row),
        "p": shown_p(row["p"]),
    } | ({"Holm's p": shown_p(row["p_holm"])} if holm else {})


def _usage(row: Record) -> Record:
    """Per answer, since the two sides may have answered different numbers of problems."""
    calls, costs = [], []
    for side in ("first", "second"):
        cost, answers = row[f"{side}_cost_usd"], row[f"{side}_answers"]
        calls.append(row[f"{side}_calls"] / answers)
        costs.append(dollars(cost and cost / answers))
    before, after = calls
    return {
        "calls": f"{before:.1f} → {after:.1f}",
        "calls saved": f"{1 - after / before:.0%}" if after <= before else "–",
        "cost": " → ".join(costs),
    }
