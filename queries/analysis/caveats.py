"""What a reader must know before trusting a table of results."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from queries.analysis.results import Results, label
from queries.analysis.seeds import Variant
from queries.store.reader import Reader, Record
from sat.display import counted
from sat.providers.health import CAUSES, replies_of, substitution
from sat.runs import Marks, edit_notices, start_of

MOST_DIFFERENCES_NAMED = 3


class Caveat(NamedTuple):
    """`text` is for people. Programs get `facts`, in a row whose `method` is the `kind`."""

    kind: str
    text: str
    facts: Record


def notes(found: Sequence[Results]) -> list[str]:
    """What goes under a table of accuracies."""
    reader, names = found[0].reader, {run for each in found for run in each.variant.runs}
    edits = edit_notices(*(run for run in reader.runs if run.name in names))
    texts = [*edits, *(caveat.text for caveat in _about_the_table(found)), *_about_answers(found)]
    return list(dict.fromkeys(texts))


def mishaps(reader: Reader) -> list[Record]:
    """Recorded outcomes that weaken a run without stopping it."""
    return [
        {"run": facts["run"], "what": text, "count": facts.get("calls") or facts["unusable"]}
        for _, text, facts in _about_replies(reader)
    ]


def caveat_records(reader: Reader, found: Sequence[Results]) -> Iterator[Record]:
    for kind, _, facts in (*_about_replies(reader), *_about_the_table(found)):
        yield facts | {"method": kind}
    for run in reader.runs:
        for mark, paths in Marks.of(run)._asdict().items():
            yield from ({"run": run.name, "method": mark, "path": path} for path in paths)


def not_pooled(variants: Sequence[Variant]) -> Iterator[Caveat]:
    for name, _, _, other, differences in (variant for variant in variants if variant.unlike):
        named = [str(each) for each in differences[:MOST_DIFFERENCES_NAMED]]
        if more := len(differences) - len(named):
            named.append(f"{more:,} more, which `sat diff` lists")
        text = f"{other} and {name} are not pooled as seeds. They differ in {'; '.join(named)}."
        facts = {"run": name, "unlike": other, "differs_in": [each.key for each in differences]}
        yield Caveat("not_pooled", text, facts)


def left_out(reader: Reader, variants: Sequence[Variant]) -> Iterator[Caveat]:
    for variant in {each.name: each for each in variants}.values():
        start = start_of(reader.ledger.run(variant.runs[0]))
        for benchmark, n in start.get("left_out", {}).items():
            if n:
                rows = counted(n, "row was", "rows were")
                text = f"In {benchmark}, {rows} left out of the problem file as unusable."
                yield Caveat(
                    "left_out", text, {"run": variant.name, "benchmark": benchmark, "n": n}
                )


def missing_shards(reader: Reader) -> Iterator[Caveat]:
    """It looks at the whole sweep, even where only some of its cells are shown."""
    notes = reader.ledger.notes()
    for name in sorted({notes[run.id].sweep or "" for run in reader.runs} - {""}):
        starts = map(start_of, reader.ledger.select(name, hidden=True))
        held = {tuple(start["shard"]) for start in starts if start.get("shard")}
        for count in sorted({count for _, count in held}):
            if lacking := [f"{i}/{count}" for i in range(1, count + 1) if (i, count) not in held]:
                text = (
                    f"Sweep {name!r} lacks {'shards' if lacking[1:] else 'shard'} "
                    f"{', '.join(lacking)}, so some seeds are missing. `sat import` adds a shard."
                )
                yield Caveat("missing_shards", text, {"run": name, "shards": lacking})


def _about_the_table(found: Sequence[Results]) -> Iterator[Caveat]:
    reader, variants = found[0].reader, [each.variant for each in found]
    yield from not_pooled(variants)
    yield from missing_shards(reader)
    yield from left_out(reader, variants)
    yield from _changed_models(reader, variants)
    yield from _skipped(found)


def _changed_models(reader: Reader, variants: Sequence[Variant]) -> Iterator[Caveat]:
    """A provider may move an alias to a newer model during a run, or between two seeds."""
    served = _served(reader)
    for name, runs, *_ in variants:
        by_member: dict[str, Counter[str]] = {}
        for row in (row for row in served if row["run"] in runs):
            by_member.setdefault(row["member"], Counter())[row["served_by"]] += row["calls"]
        for member, models in by_member.items():
            if len(models) > 1:
                listed = ", ".join(f"{model} ({counted(n, 'call')})" for model, n in models.items())
                text = (
                    f"In {name}, the replies of {member} came from more than one model: {listed}. "
                    "To keep to one, give its dated name."
                )
                facts = {"run": name, "member": member, "models": list(models)}
                yield Caveat("changed_model", text, facts)


def _skipped(found: Sequence[Results]) -> Iterator[Caveat]:
    for results in found:
        if results.experiment["evaluate"].get("skip_when_unanimous"):
            rows = results.counts.view("coverage", results.variant.runs)
            if n := sum(row["skipped"] for row in rows):
                text = (
                    f"In {results.name}, sat convened no team for {n:,} of "
                    f"{results.overall('sat').n:,} answers, where the members agreed. Its accuracy "
                    "and coverage count the members' answer there."
                )
                yield Caveat("skipped", text, {"run": results.name, "n": n})


def _about_answers(found: Sequence[Results]) -> Iterator[str]:
    """Counts are totals over all the runs in the table."""
    first, reader = found[0], found[0].reader
    figures = [each.overall(method) for each in found for method in (*each.members, *each.methods)]

    def by_method(count: str) -> Counter[str]:
        totals: Counter[str] = Counter()
        for figure in figures:
            totals[label(figure.method)] += getattr(figure, count) or 0
        return +totals

    def listed(count: str) -> str:
        return ", ".join(f"{name} {n:,}" for name, n in by_method(count).items())

    run, *others = (run for each in found for run in each.variant.runs)
    best = [f"{m} on {b}" for b in first.benchmarks if (m := first.counts.best.get((run, b)))]
    if others:
        yield "Best member is chosen in each run on these problems, which flatters it."
    elif best:
        yield f"Best member ({', '.join(best)}) is chosen on these problems, which flatters it."
    if any(figure.votes_judged for figure in figures):
        yield "Judged: open responses cannot be counted, so the judge stood in for the vote."
    for each in found:
        marked = [f for f in figures if f.run == each.name and f.mean_score is not None]
        if any(abs((f.mean_score or 0) - (f.accuracy or 0)) > 1e-9 for f in marked):
            means = ", ".join(f"{label(f.method)} {f.mean_score:.3f}" for f in marked)
            yield f"Mean score{f' in {each.name}' if found[1:] else ''}: {means}."
    if blanks := listed("unanswered"):
        yield f"Unanswered, and counted as wrong: {blanks}."
    if pending := by_method("pending"):
        given, names = by_method("n"), [run, *others]
        waiting = ", ".join(f"{name} {n:,} of {n + given[name]:,}" for name, n in pending.items())
        late = reader.rows(
            """select distinct run, running from accuracy join head using (run)
               where pending > 0 and run in $names order by running, run""",
            names=names,
        )
        state = "still going" if late[0]["running"] else "stopped. Resume it to finish them"
        more = f" {counted(len(late), 'run')} in all have pending answers." if late[1:] else ""
        yield (
            f"Pending, and left out: {waiting}. Easy problems finish first, so a figure covers "
            f"only the start of the seeded order. Run {late[0]['run']!r} is {state}.{more}"
        )
    if faulted := listed("faulted"):
        yield f"Of those, passed over because of a provider's fault: {faulted}."


def _about_replies(reader: Reader) -> Iterator[Caveat]:
    for row in reader.rows("select * from unusable order by run, member, kind, cause"):
        replies = f"{row['member']}'s {row['replies']:,} {replies_of(row['kind'])}"
        yield Caveat("unusable", f"of {replies}, those that {CAUSES[row['cause']][0]}", row)
    for row in _served(reader):
        if text := substitution(row["member"], row["model"], row["served_by"]):
            yield Caveat("served_by", text, row)


def _served(reader: Reader) -> list[Record]:
    return reader.rows("select * from served order by all")
