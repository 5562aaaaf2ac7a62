"""What `results` and `diff` make of groups, columns, changed problems and runs that differ."""

import duckdb
import pytest

import queries
from ledger.errors import BadInput
from queries.analysis.labels import counts
from tests.lab import Lab, sums
from tests.scripted import Server

GRADERS = """
def lenient(problem, reply):
    return True

def harsh(problem, reply):
    return False
"""


def row_of(rows, method):
    return next(row for row in rows if row["method"] == method)


@pytest.fixture(scope="module")
def passages(tmp_path_factory):
    """Four passages of five questions. `a` is right on all; the others only on the first two."""
    with Server() as server:
        lab = Lab(tmp_path_factory.mktemp("passages"), server)
        server.script = lambda a: f"Answer: {a.truth * (a.model == 'm-a' or a.truth < 1080)}"
        level = ["9", "9", "10", None]
        lab.problems(
            row | {"report_id": f"s{n // 5}", "a/b.c": level[n // 5]}
            for n, row in enumerate(sums(20))
        )
        benchmark = {"name": "sums", "path": "sums.jsonl", "columns": {"group": "report_id"}}
        lab.configure(benchmarks=[benchmark])
        lab.run()
        yield lab


def test_related_problems_give_the_interval_and_the_test_of_their_groups(passages):
    vote = row_of(passages.json("results"), "vote")
    paired, _ = passages.json("diff", "sums:vote", "sums:member:a")

    # Clopper and Pearson's interval for two of four.
    assert (vote["n"], vote["low"], vote["high"]) == pytest.approx((20, 0.0676, 0.9324), abs=1e-4)
    assert (paired["n"], paired["difference"], paired["p"]) == pytest.approx((20, 0.5, 2 / 2**2))
    assert paired["low"] < 0
    assert passages.value('select count(distinct "group") from problems') == 4


def test_results_break_down_by_any_column(passages):
    rows = [row for row in passages.json("results", "--by", "a/b.c") if row["method"] == "vote"]

    assert [(row["value"], row["problems"], row["accuracy"]) for row in rows] == [
        ("9", 10, 1),
        ("10", 5, 0),
        (None, 5, 0),
    ]
    assert rows[0]["low"] == pytest.approx(0.025**0.5)  # two groups, both right
    shown = passages.ok("results", "--by", "a/b.c", "--format", "markdown")
    assert "| method | 9 (10) | 10 (5) | no value (5) |" in shown
    assert "Did you mean 'a/b.c'?" in passages.fails(2, "results", "--by", "a/b")


def test_a_labels_share_has_the_interval_of_its_groups():
    rows = [
        {"benchmark": "b", "group": n // 5, "label": "yn"[n // 10], "unlabelled_reason": None}
        for n in range(20)
    ]

    [share] = counts(rows, ["y"])

    assert (share["conversations"], share["low"]) == pytest.approx((10, 0.0676), abs=1e-4)


def test_python_gets_the_commands_rows_as_relations(passages):
    def records(relation):
        return [dict(zip(relation.columns, row, strict=True)) for row in relation.fetchall()]

    sides, ledger = ("sums:vote", "sums:member:a"), passages.ledger
    results = queries.results("sums", ledger=ledger)

    assert records(results) == passages.json("results")
    assert records(queries.diff(*sides, ledger=ledger)) == passages.json("diff", *sides)
    assert duckdb.sql("select max(accuracy - 0.25) from results").fetchall() == [(0.75,)]
    unchanged = queries.diff("sums:vote", "sums:member:b", problems=True, ledger=ledger)
    assert unchanged.select("problem").fetchall() == []
    with pytest.raises(BadInput, match="'sums'"):
        queries.results("summs", ledger=ledger)


@pytest.fixture
def alone(lab):
    """One member who is always right, on two problems."""
    lab.server.script = lambda asked: f"Answer: {asked.truth}"
    lab.problems(sums(2))
    lab.configure(team=lab.experiment["team"][:1])
    return lab


def with_grader(lab, function):
    lab.write("grade.py", GRADERS)
    lab.configure(
        graders={"g": {"function": function}},
        benchmarks=[{"name": "sums", "path": "sums.jsonl", "grader": "g"}],
    )


def test_swept_graders_are_variants(alone):
    with_grader(alone, "grade.py:harsh")
    functions = ["grade.py:harsh", "grade.py:lenient"]
    alone.configure(sweep={"seed": [1, 2], "graders.g.function": functions})
    alone.run()

    rows = [row for row in alone.json("results") if row["method"] in ("vote", "not_pooled")]

    assert [(*row["settings"].values(), row["seeds"], row["accuracy"]) for row in rows[::2]] == [
        (functions[0], 2, 0),
        (functions[1], 2, 1),
    ]


def test_a_swept_setting_tells_variants_apart_even_if_it_decides_nothing(alone):
    alone.configure(sweep={"team.a.timeout_s": [50, 60], "seed": [1, 2]})
    alone.run()

    rows = alone.json(
        "results", "sums@seed=1,team.a.timeout_s=50", "sums@seed=2,team.a.timeout_s=60"
    )

    assert {row.get("seeds") for row in rows} == {1}


def test_seeds_under_two_revisions_of_a_grader_stay_apart_and_results_say_why(alone):
    with_grader(alone, "grade.py:harsh")
    alone.run()
    alone.write("grade.py", GRADERS.replace("False", "True"))
    alone.run("name=mended", "seed=2")

    rows = alone.json("results", "sums", "mended")

    assert {r["run"]: r["accuracy"] for r in rows if r["method"] == "vote"} == {
        "sums": 0,
        "mended": 1,
    }
    assert row_of(rows, "not_pooled")["differs_in"] == ["revision of graders.g"]


def test_seeds_on_two_hosts_pool_only_under_one_identity(alone):
    hosts = [f"team.a.headers.x-host={name}" for name in ("one", "two")]
    for seed, host in enumerate(hosts, 1):
        alone.run(f"name=r{seed}", f"seed={seed}", host)
        alone.run(f"name=same{seed}", f"seed={seed}", host, "team.a.identity=weights")

    assert "not pooled as seeds. They differ in team.a.headers" in alone.ok("results", "r1", "r2")
    assert row_of(alone.json("results", "same1", "same2"), "vote")["seeds"] == 2


def test_a_problem_is_paired_by_what_is_asked_so_a_corrected_gold_shows(alone):
    with_grader(alone, "grade.py:same")
    alone.write("grade.py", "def same(problem, reply):\n    return problem.gold in reply\n")
    alone.problems([sums(2)[0], sums(2)[1] | {"answer": 7}])
    alone.run()
    alone.problems(sums(2))
    alone.fork(flags=["--offline"])
    alone.problems([row | {"id": f"p/{1 - n}"} for n, row in enumerate(sums(2))])
    alone.run("name=renumbered", "benchmarks.sums.name=renamed")

    [mended] = alone.json("diff", "sums", "fork", "--problems")
    [moved] = alone.json("diff", "sums", "renumbered", "--problems")

    assert (mended["difference"], mended["first_gold"], mended["second_gold"]) == (1, "7", "1008")
    assert (moved["problem"], moved["second_benchmark"], moved["second_problem"]) == (
        "p/1",
        "renamed",
        "p/0",
    )


def test_results_say_when_an_alias_moved_to_another_dated_model(alone):
    dates = iter(["m-a-2026-01-05", "m-a-2026-09-30"])
    alone.server.script = lambda asked: alone.server.serves.update({"m-a": next(dates)})
    alone.run("concurrency=1")

    assert "more than one model: m-a-2026-01-05 (1 call), m-a-2026-09-30" in alone.ok("results")


def test_rows_that_were_left_out_are_counted_with_the_results(alone):
    alone.problems([*sums(100), {"id": "odd", "problem": "", "answer": 1}])
    alone.run("benchmarks.sums.limit=2")

    assert row_of(alone.json("results"), "left_out")["n"] == 1
    for command in ("results", "diff"):
        assert "1 row was left out" in alone.ok(command, "sums")


def test_a_sweeps_results_name_its_missing_shards(alone):
    alone.configure(sweep={"seed": [1, 2, 3]})
    alone.ok("run", "experiment.toml", "--shard", "2/3", "--ledger", "sat.db")

    assert "lacks shards 1/3, 3/3" in alone.ok("results", "sums")


def test_skipped_teams_count_with_the_members_answer_as_the_view_foresaw(lab):
    """The members agree on p/0 rightly and on p/1 wrongly. The team is right but for p/3."""

    def script(asked):
        number = (asked.truth - 1000) // 8
        if "Go " in asked.text:
            return f"Answer: {asked.truth + (number == 3)}"
        return f"Answer: {asked.truth + (number if number < 2 else 'abc'.index(asked.model[-1]))}"

    lab.problems(sums(4))
    lab.bank(2)
    lab.server.script = script
    lab.run()
    lab.fork("evaluate.skip_when_unanimous=true")

    def rows(columns, view, run):
        found = lab.json("sql", f"select {columns} from {view}", "--run", run)
        return [tuple(row.values()) for row in found]

    foreseen = "k, n, stopped, calls_saved, leader_chosen, leader_correct, chosen_correct"
    assert rows(foreseen, "stopping", "sums")[0] == (0, 4, 2, 8, 0.5, 0.5, 1)
    assert (0,) not in rows("k", "stopping", "fork")
    before, after = lab.column("select calls from costs where method = 'sat'")
    assert before - after == 8
    assert rows("* exclude (run, benchmark, method)", "coverage", "fork") == [(1, 0.5, 0.5, 0, 2)]
    assert rows("k, n, coverage, vote_accuracy, skipped", "bank_curve", "fork") == [
        (k, 4, 0.5, 0.5, 2) for k in (1, 2)
    ]
    assert rows("oracle", "oracle", "fork") == rows("oracle", "oracle", "sums") == [(0.75,)]
    assert "convened no team for 2 of 4 answers" in lab.ok("results", "fork")
