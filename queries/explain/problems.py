"""Why a problem got the answer that it did."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import itemgetter

from ledger.errors import BadInput
from queries.explain.claims import Claim, Section, resolve, verdict
from queries.store.reader import Reader, Record

RULES = {
    "verdict": "The judge read the certificates, shuffled and anonymous, and chose {}.",
    "unanimous": "Every certificate with an answer agreed, so no judge was called: {}.",
    "vote": "The judge's mode is vote: the commonest answer won, any tie broken by seed: {}.",
    "fallback_vote": "The judge's verdict was unusable, so a vote stood in for it: {}.",
    "tournament": "The answers met in pairs, commonest first, and the last one standing was {}.",
    "no_answers": "No certificate gave an answer, so there was nothing to choose.",
}


def find_problem(reader: Reader, name: str, benchmark: str | None) -> Record:
    """By id, or by BENCHMARK/ID; whole, or by a unique prefix."""
    known = reader.rows("select benchmark, id as problem from problem_added")
    if benchmark is not None:
        benchmark = resolve("benchmark", benchmark, (row["benchmark"] for row in known))
        known = [row for row in known if row["benchmark"] == benchmark]
    matches = [row for row in known if name == f"{row['benchmark']}/{row['problem']}"]
    if not matches:
        id = resolve("problem", name, (row["problem"] for row in known))
        matches = [row for row in known if row["problem"] == id]
    if len(matches) > 1:
        benchmarks = ", ".join(sorted(row["benchmark"] for row in matches))
        raise BadInput(f"Problem {name!r} is in {benchmarks}. Choose one with --benchmark.")
    query = "select * from problems where benchmark = $benchmark and problem = $problem"
    return reader.rows(query, **matches[0])[0]


def why_problem(
    reader: Reader, name: str, benchmark: str | None = None, repeat: int | None = None
) -> list[Section]:
    problem = find_problem(reader, name, benchmark)

    def rows(view: str, order: str) -> list[Record]:
        found = reader.rows(
            f"select * from {view} where benchmark = $benchmark and problem = $id order by {order}",
            benchmark=problem["benchmark"],
            id=problem["problem"],
        )
        return [row for row in found if repeat is None or row.get("repeat", 0) == repeat]

    gold = f"The gold answer is {problem['gold']}." if problem["gold"] else "It has no gold answer."
    title = f"Problem {problem['problem']} of {problem['benchmark']}"
    sections = [Section(title, [Claim(gold, quote=problem["statement"])])]
    if problem["split"] == "train":
        trials = [
            Claim(
                f"{t['strategy']} ({t['purpose']}): {verdict(t['answer'], t['correct'])}",
                [t["seq"]],
            )
            for t in rows("trials", "strategy")
        ]
        return [*sections, Section("It is a training problem, so no judge chose for it", trials)]

    answers = rows("given", "repeat, method not like 'member:%', method")
    if not answers:
        which = "yet" if repeat is None else f"in repeat {repeat}; repeats count from 0"
        raise BadInput(f"Problem {problem['problem']!r} has no answers {which}.")
    for number, given in groupby(answers, lambda row: row["repeat"]):
        claims = [
            Claim(
                f"{a['method']}: {verdict(a['answer'], a['correct'])}",
                [a["seq"]],
                a["feedback"] or "",
            )
            for a in given
        ]
        sections.append(Section(f"Answers, repeat {number}", claims))
    which_pool = itemgetter("repeat", "method", "pool")
    decisions = {which_pool(row): row for row in rows("judgements", "seq")}
    for key, pool in groupby(rows("pools", "repeat, method, final, pool, rank"), which_pool):
        number, method, pool_name = key
        title = f"Pool {pool_name}" if pool_name else "The pool"
        claims = list(_pool(list(pool), decisions.get(key)))
        sections.append(Section(f"{title} of {method}, repeat {number}", claims))
    return sections


def _name(certificate: Record) -> str:
    return certificate["strategy"] or f"certificate {certificate['rank']}"


def _pool(pool: Sequence[Record], decision: Record | None) -> Iterator[Claim]:
    for entry in pool:
        seen = f", seen as C{entry['position']}" if entry["position"] else ""
        defects = entry["defects"]
        findings = [f"Defect: {defect}" for defect in defects or ()] or ["No defect named."]
        review = "\n".join([entry["review"], *findings]) if defects is not None else ""
        text = f"{_name(entry)}{seen}: {verdict(entry['answer'], entry['correct'])}"
        yield Claim(
            text, [entry["seq"], *([decision["seq"]] if decision and review else [])], review
        )
    if decision is None:
        yield Claim("The judge has not decided yet.")
        return

    described = {e["turn"]: f"{verdict(e['answer'], e['correct'])} from {_name(e)}" for e in pool}
    cited = [decision["seq"]]
    for match in decision["matches"] or ():
        both = match["preferred"] == [match["winner"]] * 2
        how = "was preferred in both orders" if both else "stays on a split, being no rarer"
        pair = f"{described[match['holder']]} met {described[match['challenger']]}"
        yield Claim(
            f"{pair}: the {'former' if match['winner'] == match['holder'] else 'latter'} {how}.",
            cited,
        )
    outcome = RULES[decision["decided_by"]].format(described.get(decision["chosen"]))
    yield Claim(outcome, cited, decision["reason"] or "")

    right = [entry for entry in pool if entry["correct"]]
    if right and not any(entry["chosen"] for entry in right):
        names = ", ".join(map(_name, right))
        yield Claim(f"A right answer was passed over: {names}.", [entry["seq"] for entry in right])
    elif not right and pool[0]["correct"] is not None:
        yield Claim("No certificate was right, so no choice could have been.", cited)
    elif right:
        yield Claim("No right answer was passed over.", cited)
