"""Why a problem got the answer that it did."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import itemgetter

from ledger.errors import BadInput
from queries.explain.claims import Claim, Section, resolve, verdict
from queries.store.reader import Reader, Record
from queries.store.texts import text_of
from sat.display import counted

RULES = {
    "verdict": "The judge read the certificates, shuffled and anonymous, and chose {}.",
    "unanimous": "Every certificate with an answer agreed, so no judge was called: {}.",
    "vote": "The judge's mode is vote: the commonest answer won, any tie broken by seed: {}.",
    "fallback_vote": "The judge's verdict was unusable, so a vote stood in for it: {}.",
    "tournament": "The answers met in pairs, commonest first, and the last one standing was {}.",
    "no_answers": "No certificate gave an answer, so there was nothing to choose.",
}
HEADINGS = {
    "system": "System text",
    "example": "Worked example, {}",
    "earlier": "Earlier turn, {}",
    "pictures": "Pictures",
}
PREAMBLE = """
    select * from problem_messages
    where benchmark = $benchmark and problem = $problem order by position"""
SKIPPED = (
    "The members' openings all agreed, so {} took their answer. It ran no strategy and called no "
    "judge, because `skip_when_unanimous` is set."
)


def find_problem(reader: Reader, name: str, benchmark: str | None) -> Record:
    """By id, or by BENCHMARK/ID; whole, or by a unique prefix.

    Its `preamble` has a heading and a text for each thing that comes before its statement.
    """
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
    [problem] = reader.rows(query, **matches[0])
    preamble = [
        (
            HEADINGS[row["kind"]].format(row["role"]),
            "".join(text_of(reader.runs[0], id) for id in row["part_ids"]),
        )
        for row in reader.rows(PREAMBLE, **matches[0])
    ]
    return problem | {"preamble": preamble}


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
    preamble = [Claim(f"{heading}:", quote=text) for heading, text in problem["preamble"]]
    sections = [Section(title, [*preamble, Claim(gold, quote=problem["statement"])])]
    work = [
        Section(
            "Tools called", list(_tools(rows("called_tools", "repeat, method, member, tool, seq")))
        ),
        Section("Programs", list(_programs(rows("replies", "repeat, method, seq")))),
    ]
    work = [section for section in work if section.claims]
    if problem["split"] == "train":
        trials = [
            Claim(
                f"{t['strategy']} ({t['purpose']}): {verdict(t['answer'], t['correct'])}",
                [t["seq"]],
            )
            for t in rows("trials", "strategy")
        ]
        return [
            *sections,
            Section("It is a training problem, so no judge chose for it", trials),
            *work,
        ]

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
        skipped = (row for row in rows("skips", "seq") if row["repeat"] == number)
        claims += (Claim(SKIPPED.format(row["method"]), [row["seq"]]) for row in skipped)
        sections.append(Section(f"Answers, repeat {number}", claims))
    which_pool = itemgetter("repeat", "method", "pool")
    decisions = {which_pool(row): row for row in rows("judgements", "seq")}
    for key, pool in groupby(rows("pools", "repeat, method, final, pool, rank"), which_pool):
        number, method, pool_name = key
        title = f"Pool {pool_name}" if pool_name else "The pool"
        claims = list(_pool(list(pool), decisions.get(key)))
        sections.append(Section(f"{title} of {method}, repeat {number}", claims))
    return [*sections, *work]


def _tools(calls: Sequence[Record]) -> Iterator[Claim]:
    for key, group in groupby(calls, itemgetter("repeat", "method", "member", "tool")):
        (repeat, method, member, tool), same = key, list(group)
        what = tool or "the program's own tools"
        text = f"{method}, repeat {repeat}: {member} called {what} {counted(len(same), 'time')}"
        if errors := sum(bool(call["is_error"]) for call in same):
            text += f", and got {counted(errors, 'error')}"
        yield Claim(f"{text}.", [call["seq"] for call in same])


def _programs(messages: Sequence[Record]) -> Iterator[Claim]:
    calls = (each for each in messages if each["kind"] == "call")
    for (repeat, method), group in groupby(calls, itemgetter("repeat", "method")):
        made = list(group)
        models = ", ".join(sorted({call["member"] for call in made}))
        text = f"{method}, repeat {repeat}: {counted(len(made), 'call')} to {models}."
        yield Claim(f"{text} `sat show` prints them.", [call["seq"] for call in made])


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
