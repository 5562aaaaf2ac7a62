"""The list of problems: what it can be filtered by, and what each of its rows shows."""

import json
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from queries.analysis.results import label
from queries.store.reader import Reader, Record
from queries.store.staging import literal
from queries.web.report.labels import outcome
from queries.web.report.overview import leading_method
from queries.web.report.problems import Key, rows_by_problem
from sat.runs import Marks

EXCERPT = 240


class Filter(NamedTuple):
    """`query` gives the benchmark, problem, repeat and method of all that passes."""

    title: str
    query: str


# Where the team was skipped there is no pool, and the members' answer alone decides the coverage.
_POOLS = """(
    select benchmark, problem, repeat, method, answers.correct,
           coalesce(bool_or(pools.correct), answers.correct) as covered
    from answers left join pools using (benchmark, problem, repeat, method)
    where team_skipped or pools.seq is not null
    group by benchmark, problem, repeat, method, answers.correct
)"""
# Whether each row of the results, bounds included, was right in each repeat.
_GRADES = f"""(
    select benchmark, problem, repeat, method, correct from answers
    union all
    select benchmark, problem, repeat, 'best_member', correct
    from answers join oracle using (benchmark) where method = 'member:' || best_member
    union all
    select benchmark, problem, repeat, 'oracle', bool_or(correct)
    from answers where method like 'member:%'
    group by benchmark, problem, repeat having count(*) = (select len(team) from setup)
    union all
    select benchmark, problem, repeat, 'oracle_all', correct from best_openings
    union all
    select benchmark, problem, repeat, 'coverage:' || method, covered from {_POOLS}
)"""
_DUE = """(
    select benchmark, problem, repeat, method
    from (select benchmark, problem from problems where split = 'test')
    join accuracy using (benchmark), (select unnest(range(repeats)) as repeat from setup)
    where pending > 0
)"""

OUTCOMES = {
    "right": Filter("Right", f"from {_GRADES} where correct"),
    "wrong": Filter("Wrong", f"from {_GRADES} where not correct"),
    "rescued": Filter("Rescued: no member was right alone", "from rescues"),
    "missed": Filter("Right certificate passed over", f"from {_POOLS} where covered > correct"),
    "uncovered": Filter("No right certificate", f"from {_POOLS} where not covered"),
    "changed": Filter("A member changed its answer", "from changes"),
    "corrected": Filter("A member changed to the right answer", "from changes where to_correct"),
    "misled": Filter("A member gave up the right answer", "from changes where from_correct"),
    "heard": Filter(
        "Heard by the panel",
        "select distinct benchmark, problem, repeat, method from received where method = 'panel'",
    ),
    "skipped": Filter("Team skipped: the openings agreed", "from answers where team_skipped"),
    "uncounted": Filter("Answered, but not yet in a figure", "from answers where not counted"),
    "pending": Filter(
        "Pending", f"from {_DUE} anti join answers using (benchmark, problem, repeat, method)"
    ),
}

# Test problems by benchmark, then training problems; ids that end in a number, by that number.
ORDER = r"""split = 'train', list_position($order, benchmark),
    regexp_replace(problem, '\d+(\.\w+)?$', ''), len(problem), problem"""


def outcomes(reader: Reader) -> dict[str, Filter]:
    """The filters that this run offers."""
    offered = dict(OUTCOMES)
    if Marks.of(reader.runs[0]).edited:
        edits = "select distinct benchmark, problem, repeat, method from received where edited"
        offered["edited"] = Filter("A reply is edited", edits)
    given = "select distinct labelling, label from labels where label is not null order by all"
    for labelling, value in (row.values() for row in reader.rows(given)):
        name = outcome(labelling, value)
        which = f"labelling = {literal(labelling)} and label = {literal(value)}"
        offered[name] = Filter(f"Labelled {name}", f"from labels where {which}")
    return offered


def about(reader: Reader) -> Record:
    """What the scripts need to know of the run as a whole."""
    [setup] = reader.rows("select * from setup")
    best = {row["benchmark"]: row["member"] for row in reader.rows("from best_member_chosen")}
    pooled = reader.column(
        "select place.method from certificate_submitted union select place.method from team_skipped"
    )
    methods = [
        *(f"member:{name}" for name in setup["team"]),
        "best_member",
        *setup["methods"],
        "oracle",
        *(["oracle_all"] if setup["openings"] == "fresh" else []),
        *(f"coverage:{method}" for method in setup["methods"] if method in pooled),
    ]
    benchmarks = benchmark_order(reader)
    return {
        "run": reader.runs[0].name,
        "benchmarks": benchmarks,
        "methods": [
            {
                "name": method,
                "label": label(method),
                "afresh": setup["openings_by_method"].get(method) in ("none", "fresh"),
                "voices": [[name, *voice(method, best.get(name))] for name in benchmarks],
            }
            for method in methods
        ],
        "repeats": setup["repeats"],
        "leading": leading_method(setup["methods"]),
        "outcomes": [[name, each.title] for name, each in outcomes(reader).items()],
        "strategies": reader.column("select strategy from strategies"),
    }


def benchmark_order(reader: Reader) -> list[str]:
    [experiment] = reader.column("select experiment from setup")
    return [benchmark["name"] for benchmark in json.loads(experiment)["benchmarks"]]


def voice(method: str, best_member: str | None) -> tuple[str, str | None]:
    """Which replies a row of the results rests on: the method, and any single member."""
    kind, _, name = method.partition(":")
    if kind in ("member", "best_member", "oracle", "oracle_all"):
        return "opening", best_member if kind == "best_member" else name or None
    return name if kind == "coverage" else method, None


def entries(reader: Reader, keys: Sequence[Key]) -> Iterator[Record]:
    """Each problem's row. `outcomes` says which methods had each, and first in which repeat."""
    problems = rows_by_problem(reader, "from problems", keys)
    scores = rows_by_problem(reader, "from scores", keys, "method")
    had = {
        name: rows_by_problem(
            reader,
            f"""select benchmark, problem, method, min(repeat) as repeat
                from ({each.query}) group by benchmark, problem, method""",
            keys,
            "method",
        )
        for name, each in outcomes(reader).items()
    }
    for key in keys:
        [problem] = problems[key]
        yield {
            **{name: problem[name] for name in ("benchmark", "problem", "split")},
            "excerpt": " ".join(problem["text"][:EXCERPT].split()),
            "scores": {row["method"]: row["score"] for row in scores[key]},
            "outcomes": {
                name: {row["method"]: row["repeat"] for row in rows[key]}
                for name, rows in had.items()
                if rows[key]
            },
        }
