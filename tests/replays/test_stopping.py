"""Runs that stop short, are held up or are spoiled: what they keep, and what they then say."""

import json
import os
import re
import signal
import sys
import threading
from functools import partial
from pathlib import Path

import pytest

from tests.lab import posix_only, sums, wait_until
from tests.scripted import Cut, Status, chance


def number(asked):
    return (asked.truth - 1000) // 8


@pytest.fixture
def held(lab):
    """Replies for which `held.when(asked)` is true wait until the test ends or sets `release`."""

    class Held:
        release = threading.Event()
        when = staticmethod(lambda asked: True)

    def script(asked):
        if Held.when(asked):
            Held.release.wait()

    lab.server.script = script
    yield Held
    Held.release.set()


def test_quick_problems_do_not_flatter_a_run_that_is_going(lab, held):
    lab.problems(sums(12))
    lab.configure(evaluate={"methods": ["debate"]}, concurrency=64)
    order = lab.in_seeded_order()
    held.when = lambda asked: f"p/{number(asked)}" == order[4] and "teammates" in asked.text
    with lab.spawn("run", "experiment.toml") as process:
        wait_until(lambda: lab.replies("sums") == 12 * 9 - 6)
        given = "select count(*) from answers where method = 'debate'"
        wait_until(lambda: lab.value(given) == 11)

        counted = lab.column(f"{given.replace('count(*)', 'problem')} and counted")
        [figure] = (
            f for f in lab.json("results") if (f["method"], f["benchmark"]) == ("debate", "sums")
        )
        said, status = lab.ok("results"), lab.column("select status from runs")
        failures = lab.sql("from failures")
        held.release.set()
        process.communicate()

    assert sorted(counted) == sorted(order[:4])
    assert (figure["n"], figure["pending"]) == (4, 8)
    assert (status, failures) == (["running"], [])
    assert "still going" in said
    assert "resume" not in said


@pytest.mark.parametrize(
    ("failing", "n", "faulted"), [({2}, 9, 1), ({0, 9}, 8, 2), ({5, 6, 7}, 5, 1), ({0, 1, 2}, 0, 0)]
)
def test_at_most_a_fifth_of_a_figures_problems_are_skipped_for_a_fault(lab, failing, n, faulted):
    lab.problems(sums(10))
    lab.configure(evaluate={"methods": ["mixture"]}, retries=0)
    order = lab.in_seeded_order()
    lab.server.script = lambda asked: (
        Status(500)
        if order.index(f"p/{number(asked)}") in failing and "proposed" in asked.text
        else None
    )

    lab.fails(3, "run", "experiment.toml")

    figure = lab.sql("select n, faulted from accuracy where method = 'mixture'")
    assert figure == [{"n": n, "faulted": faulted}]


def test_a_budget_goes_on_whole_problems_though_the_hard_ones_are_slower_and_dearer(lab):
    def hard(asked):
        return chance(asked.truth) < 0.5

    lab.problems(sums(200))
    lab.every_member(price={"input": 0, "output": 1000}, max_tokens=100)
    lab.configure(evaluate={"methods": ["debate"]}, concurrency=64, budget_usd=10)
    lab.server.delay = lambda asked: 0.02 if hard(asked) else 0.002
    lab.server.script = lambda asked: f"Answer: {asked.truth + hard(asked)}".rjust(
        400 if hard(asked) else 40
    )

    assert "budget" in lab.fails(3, "run", "experiment.toml")

    [debate] = lab.sql(
        "from accuracy join costs using (run, benchmark, method) where method = 'debate'"
    )
    first = [int(id[2:]) for id in lab.in_seeded_order()[: debate["n"]]]
    assert debate["correct"] == sum(chance(1000 + 8 * n) >= 0.5 for n in first)
    assert debate["cost_usd"] > 0.7 * lab.value("select cost_usd from runs") > 6


@pytest.mark.parametrize("capped", [False, True])
def test_a_slow_opening_delays_only_its_problem_and_what_needs_the_best_member(lab, held, capped):
    lab.write("own.py", "async def own(task):\n    return await task.solve(task.best_member, 'x')")
    lab.bank(1, methods=["sat", "debate", "self_reflection", "own"])
    lab.every_member(price={"input": 1, "output": 1}, max_tokens=100)
    lab.configure(methods={"own": "own.py"}, budget_usd=100 if capped else None)
    held.when = lambda asked: number(asked) == 3
    with lab.spawn("run", "experiment.toml") as process:
        wait_until(lambda: lab.replies("sums") == 5 * (3 + 2 + 6))
        watch = lab.spawn("runs", "--watch")
        watched = [watch.stderr.readline() for _ in range(2)]
        held.release.set()
        assert process.wait() == watch.wait() == 0
        watch.communicate()

    assert watched[0].startswith("sums: 55 calls")
    assert re.match(r"  a: 1 in flight; the oldest, \d+ s, is test/sums/p%2F3/", watched[1])
    assert lab.replies("sums") == len(lab.server.asked) == 6 * (3 + 2 + 6 + 5 + 1)
    assert "replayed exactly:" in lab.ok("replay", "--method=own=own.py")


def test_a_lasting_refusal_in_training_is_named_and_holds_up_no_baseline(lab):
    lab.learning(rounds=1)
    lab.server.script = lambda asked: Status(400) if asked.kind == "mutations" else None

    message = lab.fails(3, "run", "experiment.toml")

    assert re.search(r"rejects the request.*train/sums/p%2F\d/repeat0/reflection/round1", message)
    assert lab.value("select pending from accuracy where method = 'vote'") == 0


@pytest.mark.parametrize(
    ("spoiled", "reply", "setting", "cause"),
    [
        (None, Cut(""), "max_tokens", "length"),
        (
            None,
            Status(400, "maximum context length is 9 tokens"),
            "context_tokens",
            "context_overflow",
        ),
        ("audit", "Looks fine to me.", "learn.reflector", "malformed"),
        ("verdict", "The first one.", "judge.model", "malformed"),
    ],
)
def test_a_spoiled_run_stops_and_names_the_setting(lab, spoiled, reply, setting, cause):
    lab.learning(rounds=3) if spoiled == "audit" else lab.bank(3)
    lab.problems(sums(10 if spoiled == "audit" else 60))
    lab.configure(concurrency=2)
    lab.server.script = lambda a: (
        reply if a.kind == spoiled and (a.kind or a.model == "m-b") else None
    )

    assert setting in lab.fails(3, "run", "experiment.toml", "--smoke")
    assert setting in lab.fails(3, "run", "experiment.toml")
    bought = len(lab.server.asked)
    assert "max_unusable" in lab.fails(3, "run", "experiment.toml")

    assert len(lab.server.asked) == bought
    [counts] = (row for row in lab.json("results") if row["method"] == "unusable")
    assert (counts["kind"], counts["cause"]) == (spoiled or "turn", cause)
    assert 10 < counts["unusable"] <= counts["replies"] < 40
    assert cause in lab.ok("results", "--format=csv")
    assert "finished" in lab.run("max_unusable=1", "concurrency=16")


def test_a_run_that_is_spoiled_by_its_very_last_reply_does_not_finish(lab):
    lab.problems(sums(20))
    lab.configure(team=lab.experiment["team"][:1])
    lab.server.script = lambda asked: Cut("")

    assert "20 of a's 20 turns were cut off" in lab.fails(3, "run", "experiment.toml")


def test_the_smoke_test_sends_the_schema_that_the_run_will(lab):
    lab.learning(rounds=1)
    lab.ok("run", "experiment.toml", "--smoke")
    lab.run()

    assert len({json.dumps(asked.schema) for asked in lab.server.of_kind("mutations")}) == 1


@pytest.mark.parametrize(("served", "said"), [("other-1", True), ("vendor/M-a-2026-01-02", False)])
def test_it_is_said_when_another_model_answers(lab, served, said):
    lab.server.serves = {"m-a": served}

    outputs = [lab.sat("run", "experiment.toml", *flags).err for flags in (["--smoke"], [])]
    outputs += [lab.ok("results"), lab.ok("results", "--format=csv")]

    assert [served in output for output in outputs] == [said] * 4


@posix_only
@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP", "SIGINT"])
def test_a_signal_keeps_the_replies_in_flight_though_nobody_is_listening(lab, held, name):
    lab.configure(concurrency=4)
    heeding = partial(signal.signal, signal.SIGHUP, signal.SIG_DFL)  # the suite may be under nohup
    with lab.spawn("run", "experiment.toml", preexec_fn=heeding) as process:
        wait_until(lambda: len(lab.server.asked) == 4)
        process.stdout.close()
        process.stderr.close()
        process.send_signal(getattr(signal, name))
        if sys.platform == "linux":  # it has begun to stop once it finds its pipe closed
            wait_until(lambda: Path(f"/proc/{process.pid}/fd/2").readlink() == Path(os.devnull))
        process.send_signal(signal.SIGTERM)
        held.release.set()

    assert process.returncode == 130
    assert not lab.ledger.with_name("sat.db-wal").exists()
    assert lab.replies("sums") == len(lab.server.asked) >= 4


@posix_only
def test_a_check_that_passes_exits_0_though_nobody_reads_it(lab):
    lab.run()
    lab.ok("export", "run.sat")
    with lab.spawn("check", "run.sat") as process:
        assert "replayed exactly" in process.stdout.readline()
        process.stdout.close()

    assert process.returncode == 0


@pytest.mark.parametrize("where", ["sys.exit(0)", "await task.together([leave(), leave()])"])
def test_a_method_that_exits_is_an_error_and_loses_no_reply(lab, where):
    lab.write("own.py", f"import sys\nasync def leave(): sys.exit(0)\nasync def own(task): {where}")
    lab.configure(methods={"own": "own.py"}, evaluate={"methods": ["own", "debate"]})

    assert "Method 'own' raised" in lab.fails(2, "run", "experiment.toml")
    assert lab.replies("sums") == len(lab.server.asked) > 0
