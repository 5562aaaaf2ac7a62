import csv
import io
import re

import pytest

from tests.lab import sums

HOSTILE = "=cmd()|x \x1b]0;owned\x07\x1b[2J [bold]<script>a</script> 100%"


def test_results_are_the_papers_table_in_every_format(lab):
    lab.problems(sums(2, start=6), "more.jsonl")
    lab.configure(
        benchmarks=[*lab.experiment["benchmarks"], {"name": "more_sums", "path": "more.jsonl"}]
    )
    lab.server.script = lambda asked: (
        f"Answer: {asked.truth * (asked.truth < 1020 or asked.truth > 1045)}"
    )
    lab.run()

    figures = {(row["method"], row["benchmark"]): row for row in lab.json("results")}
    assert [figures["vote", b]["accuracy"] for b in ("sums", "more_sums", "average")] == [
        0.5,
        1,
        0.75,
    ]
    assert figures["vote", "average"]["calls"] == 24
    assert re.search(r"oracle +50.0 \[19–81\] +100.0 \[34–100\] +75.0", lab.ok("results"))
    assert "| vote | 50.0 [19–81] |" in lab.ok("results", "--format", "markdown")
    latex = lab.ok("results", "--format", "latex")
    assert "more\\_sums (2) & average \\\\\n\\midrule" in latex
    assert (latex.count(r"\toprule"), latex.count(r"\hline")) == (1, 0)
    assert r"vote & \textbf{50.0 {[}19--81{]}} &" in latex
    assert "oracle & 50.0 " in latex
    assert len(list(csv.DictReader(io.StringIO(lab.ok("results", "--format", "csv"))))) == len(
        figures
    )


def test_a_models_markup_control_codes_and_formulas_stay_text(lab):
    lab.problems(sums(1))
    lab.server.script = lambda asked: f"{HOSTILE}\nAnswer: -14"
    lab.run()
    query = "select text, answer, -1.5 as x from messages limit 1"

    for shown in (lab.ok("show", "p/0"), lab.ok("show", "p/0", "--sent"), lab.ok("sql", query)):
        assert "[bold]<script>" in shown
        assert not re.search("[\x1b\x07]", shown)
    _, (text, answer, number) = csv.reader(io.StringIO(lab.ok("sql", query, "--format", "csv")))
    assert (text[:6], answer, number) == ("'=cmd(", "-14", "-1.5")
    assert r"\|x" in lab.ok("sql", query, "--format", "markdown")
    assert r"\<script\>" in lab.ok("sql", query, "--format", "markdown")
    assert lab.sql(query)[0]["text"].startswith(HOSTILE)


@pytest.mark.parametrize(
    ("arguments", "nearest"),
    [
        (["results", "summs"], "'sums'"),
        (["why", "inital"], "'initial'"),
        (["why", "check"], "Give more of the name"),
        (["show", "p/44"], "'p/4'"),
        (["show", "p/4", "--method", "debat3"], "'debate'"),
        (["diff", "sums:sat", "sums:vot"], "'vote'"),
        (["sql", "; -- nothing"], "empty"),
        (["why", "--problem", "p/4", "--repeat", "7"], "count from 0"),
        (["sql", "from acuracy"], "'accuracy'"),
        (["sql", "select acuracy from coverage"], '"accuracy"'),
    ],
)
def test_an_unknown_name_gets_the_nearest(finished, arguments, nearest):
    assert nearest in finished.fails(2, *arguments)


@pytest.mark.parametrize(
    "command",
    [
        "runs",
        "results",
        "replay",
        "verify",
        "bank",
        "why x",
        "show x",
        "sql 1",
        "export x.sat",
        "report",
        "diff a b",
        "extract --out x",
        "fork x experiment.toml",
        "plan experiment.toml --from x",
    ],
)
def test_a_command_that_only_reads_creates_no_ledger(lab, command):
    assert "no ledger at sat.db" in lab.fails(2, *command.split())
    assert not lab.ledger.exists()


def test_sql_reads_a_file_or_stdin_and_lists_the_views(finished, monkeypatch):
    finished.write("q.sql", "\ufeffselect count(*) as n -- all\nfrom Problems;")
    finished.ledger.rename(finished.folder / "other.db")
    monkeypatch.setenv("SAT_LEDGER", "other.db")

    assert finished.json("sql", "--file", "q.sql") == [{"n": 10}]
    assert finished.ok("sql", "--format", "csv", stdin="select 1 as n") == "n\n1\n"
    assert "selection_gap" in finished.ok("sql")


def test_why_explains_every_strategy_and_cites_its_events(finished):
    events = {row["seq"]: row for row in finished.sql("from events where type not like 'Re%'")}
    expected = {
        "banked": "It was pick",
        "outranked": "Pick 3 went to",
        "failed_source": "(wrong)",
        "rejected": "audit rejected",
    }
    strategies = finished.sql("from strategies")
    assert {row["fate"] for row in strategies} == set(expected)

    for row in strategies:
        claims = finished.json("why", row["strategy"])
        assert any(expected[row["fate"]] in claim["claim"] for claim in claims)
        assert all(claim["events"] and set(claim["events"]) <= set(events) for claim in claims)
        for claim in claims:
            if claim["section"] in ("Audit and trials", "Selection", "On the test set"):
                assert all(
                    f'"{row["strategy"]}"' in events[seq]["payload"] for seq in claim["events"]
                )
        if row["parent"]:
            lineage = [claim for claim in claims if claim["section"] == "Lineage"]
            assert lineage[0]["claim"].startswith("initial is where")
            assert lineage[-2]["quote"] == row["rationale"]
            assert f"+ {row['definition'].splitlines()[-1]}" in lineage[-1]["quote"]


def test_why_problem_shows_the_defects_and_a_right_answer_passed_over(lab):
    def script(asked):
        if asked.kind is None:
            return f"Answer: {1000 if 'Go 1' in asked.text else 5}"
        labels = {
            answer: label for label, answer in asked.answers_after(r"Candidate (C\d)").items()
        }
        reviews = {
            labels["5"]: {"check": "", "defects": []},
            labels["1000"]: {"check": "", "defects": ["too round"]},
        }
        return {"reviews": reviews, "reason": "Five is nice.", "choice": labels["5"]}

    lab.problems(sums(1))
    lab.bank(2)
    lab.server.script = script
    lab.run()

    shown = lab.ok("why", "--problem", "p")

    for part in ("Defect: too round", "chose 5 (wrong) from s0", "Five is nice", "passed over: s1"):
        assert part in shown
    assert "right on 1 of 1, and the only right one on 1. Chosen 0 times" in lab.ok("why", "s1")


def test_show_filters_marks_answers_and_gives_what_was_sent(finished):
    problem = finished.value("select min(problem) from answers")

    turns = finished.json("show", problem, "--method", "debate", "--member", "b", "--sent")

    assert [(turn["method"], turn["round"]) for turn in turns] == [
        ("opening", None),
        ("debate", 1),
        ("debate", 2),
    ]
    assert [m["role"] for m in turns[1]["request"]] == ["system", "user", "assistant", "user"]
    assert turns[1]["request"][2]["text"] == turns[0]["text"]
    mark = f"→ {turns[0]['answer']} ({'right' if turns[0]['correct'] else 'wrong'})"
    assert mark in finished.ok("show", problem, "--method", "member:b")


def test_diff_pairs_only_the_problems_that_both_runs_have(lab):
    lab.server.script = lambda asked: f"Answer: {asked.truth * (asked.model == 'm-a')}"
    lab.run()
    lab.problems(sums(8)[2:][::-1])
    lab.run("name=later")

    first, _ = lab.json("diff", "sums:vote", "later:member:a")

    assert (first["n"], first["difference"], first["p"]) == (4, 1, pytest.approx(0.125))
    assert "only one side asks them: 4 problems" in lab.ok("diff", "sums", "later", "--problems")


def test_a_vote_is_shown_as_the_openings_that_it_counted(finished):
    problem = finished.value("select min(problem) from answers")

    turns = finished.json("show", problem, "--method", "vote")

    assert [turn["kind"] for turn in turns] == ["opening"] * 3


def test_a_conversation_with_openings_of_its_own_is_shown_from_them(finished):
    problem = finished.value("select min(problem) from answers")
    strategy = finished.value("select strategy from bank where rank = 1")

    turns = finished.json("show", problem, "--method", "homogeneous", "--strategy", strategy)

    kinds = [turn["kind"] for turn in turns if turn["method"] == "homogeneous"]
    assert (kinds[:3], kinds[-1]) == (["opening"] * 3, "certificate")
