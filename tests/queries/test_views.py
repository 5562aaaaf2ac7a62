import os
import re
from collections import Counter
from statistics import fmean

import duckdb
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import queries
from queries.store import cache, slices
from queries.store.catalog import public_views
from tests.lab import Lab, sums
from tests.scripted import Server, Status, verdict


@pytest.fixture(scope="module")
def db(finished_once):
    return queries.connect(finished_once.ledger)


@pytest.mark.parametrize("view", public_views().values(), ids=public_views())
def test_a_view_has_the_columns_and_grain_that_its_header_states(db, view):
    grain = ", ".join(f'"{column}"' for column in view.grain)

    assert db.table(view.name).columns == list(view.columns)
    [(rows, keys)] = db.sql(
        f"select count(*), count(distinct ({grain})) from {view.name}"
    ).fetchall()
    assert rows == keys
    empty = ("failures", "unusable", "sweeps", "labels", "batches", "steps", "tool_calls")
    assert rows or view.name in empty


ANSWERS = st.lists(st.sampled_from([0, 0, 1, 2, None]), min_size=3, max_size=3)  # 0 is right


@settings(max_examples=8)
@given(st.lists(st.tuples(ANSWERS, ANSWERS, st.booleans()), min_size=2, max_size=7))
def test_the_views_agree_with_values_worked_out_from_the_script(tmp_path_factory, table):
    """Each problem has three openings, three certificates, and a judge that is up or down."""

    def script(asked):
        openings, certificates, judge_is_up = table[(asked.truth - 1000) // 8]
        if asked.kind == "verdict":
            worst = max(asked.answers_after(r"Candidate (C\d)").items(), key=lambda pair: pair[1])
            return verdict(asked, worst[0]) if judge_is_up else Status(500)
        strategy = re.search(r"Go (\d)", asked.text)
        miss = (
            certificates[int(strategy[1])] if strategy else openings["abc".index(asked.model[-1])]
        )
        return "" if miss is None else f"Answer: {asked.truth + miss}"

    with Server() as server:
        lab = Lab(tmp_path_factory.mktemp("views"), server)
        server.script = script
        lab.problems(sums(len(table)))
        lab.every_member(price={"input": 2, "output": 0})
        lab.bank(3)
        lab.sat("run", "experiment.toml", "--set=retries=0", "--set=max_unusable=1")

    in_order = [table[int(id.removeprefix("p/"))] for id in lab.in_seeded_order()]
    stated = [(o, c, {miss for miss in c if miss is not None}, up) for o, c, up in in_order]
    while 5 * sum(not up and len(said) > 1 for *_, said, up in stated) > len(stated):
        stated.pop()
    judged = [(o, c, max(said, default=None)) for o, c, said, up in stated if up or len(said) < 2]
    members = [sum(openings[n] == 0 for openings, _, _ in table) for n in range(3)]
    picks = [pick for _, _, pick in judged]

    assert lab.sql("select n, correct, unanswered, pending from accuracy where method = 'sat'") == [
        {
            "n": len(picks),
            "correct": picks.count(0),
            "unanswered": picks.count(None),
            "pending": len(table) - len(picks),
        }
    ]
    assert (
        lab.column("select correct from accuracy where method != 'sat' order by method") == members
    )
    assert lab.column("select oracle, best_member, best_accuracy from oracle") == pytest.approx(
        [
            fmean(0 in o for o, _, _ in table),
            "abc"[members.index(max(members))],
            max(members) / len(table),
        ]
    )
    if judged:
        covered, right = fmean(0 in c for _, c, _ in judged), picks.count(0) / len(picks)
        found = lab.column("select coverage, accuracy, selection_gap from coverage")
        assert found == pytest.approx([covered, right, covered - right])
    assert lab.value("select count(*) from rescues") == sum(
        0 not in o and p == 0 for o, _, p in judged
    )

    def vote_value(answers):
        counts = Counter(miss for miss in answers if miss is not None)
        leaders = [miss for miss, count in counts.items() if count == max(counts.values())]
        return (0 in leaders) / max(len(leaders), 1)

    assert lab.column("select coverage, vote_accuracy from bank_curve order by k") == pytest.approx(
        [
            fmean(measure(c[:k]) for _, c, _ in judged)
            for k in (1, 2, 3)
            if judged
            for measure in (lambda c: 0 in c, vote_value)
        ]
    )
    flips = sum(None not in (o[0], miss) and o[0] != miss for o, c, _ in table for miss in c)
    assert lab.value("select count(*) from flips") == flips
    answered = [asked for asked in server.asked if not isinstance(script(asked), Status)]
    spend = sum(len(asked.text) // 4 for asked in answered) * 2e-6
    assert lab.column("select calls, cost_usd from runs") == pytest.approx([len(answered), spend])
    assert lab.value("select count(*) from failures") == len(server.asked) - len(answered)


def test_a_flip_names_whose_turn_came_before(lab):
    lab.problems(sums(1))
    lab.bank({"name": "s", "phases": [{"participants": [2, 1], "instruction": "Go."}]})
    lab.server.script = lambda a: f"Answer: {1000 if a.model == 'm-c' or 'Go.' in a.text else 5}"
    lab.run()

    query = "select member, from_answer, to_answer, to_correct, after_member from flips"
    assert lab.column(query) == ["b", "5", "1000", True, "c"]


def test_distillation_holds_the_right_training_certificates_alone(finished):
    examples = finished.sql(
        "select messages, split, text, gold from distillation join problems using (problem)"
    )

    assert len(examples) == finished.value("select count(*) from trials where correct") > 0
    for example in examples:
        question, reply = example["messages"]
        assert example["split"] == "train"
        assert question == {"role": "user", "content": example["text"]}
        assert reply["content"].endswith(f"Answer: {example['gold']}")


def test_a_growing_run_is_never_stale_and_an_open_connection_keeps_its_snapshot(lab, monkeypatch):
    monkeypatch.setattr(slices, "SLICE_EVENTS", 25)
    lab.server.script = lambda asked: Status(500) if asked.model == "m-c" else None
    lab.fails(3, "run", "experiment.toml", "--set=retries=0")
    early = queries.connect(lab.ledger)
    lab.server.script = lambda asked: None
    lab.run()

    assert lab.value("select count(*) from messages") == 18
    assert lab.value("select count(*) from requests") == 36
    assert early.sql("select count(*) from messages").fetchall() == [(12,)]


def test_the_cache_is_private_and_disposable(finished, monkeypatch, tmp_path):
    monkeypatch.setenv("SAT_CACHE", str(tmp_path / "it's=mine"))
    before = finished.sql("from accuracy")
    [file] = tmp_path.rglob("accuracy.*.parquet")
    file.unlink()

    assert finished.sql("from accuracy") == before
    if os.name == "posix":  # Windows has no permission bits
        assert cache.cache_root().stat().st_mode & 0o077 == 0


def test_parquet_export_writes_every_view(finished):
    finished.ok("export", "--parquet", "out")

    assert {file.stem for file in (finished.folder / "out").iterdir()} == set(public_views())
    calls = duckdb.read_parquet(str(finished.folder / "out" / "calls.parquet"))
    assert len(calls) == finished.value("select calls from runs")
