import json
import random
import re
import shlex
import signal
import threading
import time
from collections import Counter
from itertools import count

import pytest

from ledger.schema import FORMAT
from tests.lab import posix_only, sums, wait_until
from tests.scripted import Status


def test_identical_requests_are_separate_steps_that_keep_their_own_replies(lab):
    numbers = count()
    lab.server.script = lambda asked: f"Answer: {next(numbers)}"
    lab.problems(sums(1))
    lab.every_member(model="same")
    lab.configure(evaluate={"methods": ["self_consistency"]})

    lab.run()
    first = lab.findings("sums")
    lab.run()

    assert len({asked.text for asked in lab.server.asked}) == 1
    assert len(lab.server.asked) == len({row["text"] for row in first["messages"]}) == 13
    assert lab.findings("sums") == first
    assert "13 calls" in lab.ok("replay")


def test_a_run_killed_again_and_again_ends_as_an_uninterrupted_one(lab):
    lab.learning()
    lab.configure(concurrency=4)
    lab.run("name=calm")
    needed, kills, chance = len(lab.server.asked), 6, random.Random(1)
    lab.server.asked.clear()

    for kill in range(1, kills + 1):
        with lab.spawn("run", "experiment.toml") as process:
            wait_until(lambda due=kill * needed / (kills + 2): len(lab.server.asked) >= due)
            time.sleep(chance.random() / 200)
            process.kill()
        assert "stopped short" in lab.ok("replay", "sums")
    lab.run()

    assert lab.findings("sums") == lab.findings("calm")
    interrupted = lab.value("select count(*) from failures where reason = 'interrupted'")
    assert len(lab.server.asked) - needed <= interrupted <= kills * 4
    assert interrupted > 0
    assert lab.column("select calls from runs") == [needed, needed]


def test_resuming_a_finished_run_calls_nothing_and_appends_nothing(finished):
    digest = finished.value("select digest from runs")

    assert digest in finished.run("concurrency=2", "retries=0", "team.a.api_key_env=NOT_SET")
    assert not finished.server.asked


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (lambda lab: lab.configure(seed=2), "seed: 1 → 2"),
        (lambda lab: lab.every_member(temperature=0.2), "team.a.temperature: unset → 0.2"),
        (lambda lab: lab.configure(prompts={"system": "system.txt"}), "prompts.system"),
        (lambda lab: lab.problems(sums(7)), "problems only here"),
        (
            lambda lab: lab.problems([{**sums(1)[0], "answer": 1}, *sums(5, 1)]),
            "gold of p/0 in sums",
        ),
        (lambda lab: lab.every_member(base_url=f"{lab.server.url}2"), "--moved"),
    ],
)
def test_a_changed_experiment_is_refused_with_the_change_and_the_fork_to_use(lab, change, named):
    lab.run()
    lab.write("system.txt", "Be bold.")
    change(lab)

    message = lab.fails(2, "run", "experiment.toml")

    assert named in message
    assert "sat fork sums experiment.toml --set name=sums-2" in message
    assert len(lab.server.asked) == 18


def test_the_suggested_fork_works_as_printed(lab):
    run = ("run", "experiment.toml", "--ledger", "my own.db")
    lab.ok(*run)

    suggestion = lab.fails(2, *run, "--set", "seed=2").splitlines()[-1]

    assert "'sums-2' finished: 18 calls, " in lab.ok(*shlex.split(suggestion)[1:])


def test_an_outage_at_the_judge_does_not_flatter_the_team(lab):
    lab.problems(sums(20))
    lab.bank(3)
    lab.server.script = lambda asked: Status(500) if asked.kind == "verdict" else None
    lab.fails(3, "run", "experiment.toml", "--set=retries=0")

    figures = {row["method"]: row for row in lab.json("results") if row["benchmark"] == "sums"}

    assert figures["sat"]["accuracy"] is None
    assert figures["sat"]["pending"] == 20
    assert lab.value("select avg(correct::int) from answers where method = 'sat'") > 0.8


def test_reordered_rows_are_the_same_experiment(lab):
    digest = lab.run().split()[-1]
    lab.problems(sums(6)[::-1])

    assert lab.run().split()[-1] == digest


def test_a_server_that_moved_carries_on(lab):
    lab.configure(retries=0)
    lab.server.script = lambda asked: Status(500) if asked.model == "m-c" else None
    lab.fails(3, "run", "experiment.toml")
    lab.every_member(base_url=f"{lab.server.url}2")
    lab.server.script = lambda asked: None

    lab.ok("run", "experiment.toml", "--moved")

    assert "finished" in lab.run()
    assert lab.value("select calls from runs") == 18


def test_an_outage_leaves_answers_pending_and_resume_buys_only_those(lab):
    lab.configure(retries=0)
    lab.server.script = lambda asked: (
        Status(500) if "1002" in asked.text and asked.model == "m-b" else None
    )

    assert "To resume: sat run experiment.toml" in lab.fails(3, "run", "experiment.toml")
    assert lab.sql("select n, pending from accuracy where method = 'vote'") == [
        {"n": 5, "pending": 1}
    ]
    assert re.search(r"oracle .* n=5", lab.ok("results"))
    assert lab.value("select best_member from oracle") is None
    assert lab.value("select count(*) from failures") == 1
    assert "vote 1 of 6" in lab.ok("results")
    [listed] = lab.json("runs")
    assert listed["status"] == "stopped"
    assert "scripted failure" in listed["stopped_because"]

    lab.server.script, lab.server.asked = lambda asked: None, []
    lab.run()
    assert [asked.model for asked in lab.server.asked] == ["m-b"]


def test_an_outage_during_learning_sways_no_selection_and_holds_up_no_baseline(lab):
    lab.learning()
    lab.run("name=calm")
    lab.server.script = lambda asked: (
        Status(500) if asked.kind == "audit" and asked.chance(1) < 0.3 else None
    )

    lab.fails(3, "run", "experiment.toml", "--set", "retries=0")
    assert lab.value("select count(*) from bank where run = 'sums'") == 0
    assert lab.column(
        "select pending from accuracy "
        "where run = 'sums' and method in ('sat', 'vote') order by method"
    ) == [6, 0]

    lab.server.script = lambda asked: None
    lab.run()
    assert lab.findings("sums") == lab.findings("calm")


def test_a_budget_is_a_hard_cap_across_resumes_and_leaves_whole_problems(lab):
    lab.problems(sums(60))
    lab.every_member(price={"input": 0, "output": 1000}, max_tokens=20)
    lab.configure(concurrency=4, evaluate={"methods": ["debate"]})

    for budget in (3.0, 4.0):
        assert "budget" in lab.fails(3, "run", "experiment.toml", "--set", f"budget_usd={budget}")
        assert 0.8 * budget <= lab.value("select cost_usd from runs") <= budget
    begun = lab.value("select count(distinct problem) from calls where method = 'debate'")
    whole = lab.value("select n from accuracy where method = 'debate'")
    assert 20 < whole <= begun <= whole + 4

    lab.run("budget_usd=10")
    assert len(lab.server.asked) == 60 * 9


def test_a_cap_added_later_counts_what_was_bought_before_there_was_a_price(lab):
    lab.every_member(max_tokens=10)
    lab.server.script = lambda asked: Status(500) if asked.model == "m-c" else "x" * 40
    lab.fails(3, "run", "experiment.toml", "--set=retries=0")  # 12 replies of 10 tokens
    lab.every_member(price={"input": 0, "output": 1000})
    lab.server.asked.clear()

    assert "budget" in lab.fails(3, "run", "experiment.toml", "--set=budget_usd=0.125")
    assert not lab.server.asked


def test_a_run_gives_the_part_of_its_cost_that_is_known(lab):
    lab.server.script = lambda asked: "Answer: 1".rjust(40)  # ten tokens

    assert "cost over $0.60," in lab.run("team.a.price={input = 0, output = 10000}")


def test_attempts_of_unknown_cost_count_against_the_budget_after_a_resume(lab):
    lab.every_member(price={"input": 0, "output": 1000}, max_tokens=100)  # $0.10 a call at worst
    lab.configure(concurrency=4, budget_usd=0.35)
    release = threading.Event()
    lab.server.script = lambda asked: release.wait() and None
    with lab.spawn("run", "experiment.toml") as process:
        wait_until(lambda: len(lab.server.asked) == 3)
        process.kill()
    release.set()

    assert "budget" in lab.fails(3, "run", "experiment.toml")
    assert len(lab.server.asked) == 3
    assert lab.value("select unknown_cost_attempts from runs") == 3


@posix_only
@pytest.mark.parametrize(("interrupts", "kept"), [(1, 4), (2, 0)])
def test_one_ctrl_c_keeps_the_replies_in_flight_and_two_exit_at_once(lab, interrupts, kept):
    lab.configure(concurrency=4)
    release = threading.Event()
    lab.server.script = lambda asked: release.wait() and None
    with lab.spawn("run", "experiment.toml") as process:
        wait_until(lambda: len(lab.server.asked) == 4)
        assert lab.json("runs")[0]["status"] == "running"
        assert "Another process" in lab.fails(2, "run", "experiment.toml")
        process.send_signal(signal.SIGINT)
        assert any("Stopping" in line for line in process.stderr)
        if interrupts == 2:
            process.send_signal(signal.SIGINT)
            process.wait()
        release.set()
        message = process.stderr.read()

    assert process.returncode == 130
    assert "To resume: sat run experiment.toml" in message
    assert len(lab.server.asked) == 4
    lab.ledger.with_name("sat.db-wal").unlink(missing_ok=True)  # the one file must be enough
    assert lab.value("select calls from runs") == kept


@posix_only
def test_a_full_disk_stops_the_calls_and_loses_nothing_committed(lab):
    import resource

    lab.problems(sums(60))
    lab.configure(concurrency=4)
    lab.run("name=calm")
    lab.server.asked.clear()
    limit = lab.ledger.stat().st_size + 500_000

    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))

    with lab.spawn("run", "experiment.toml", preexec_fn=small_disk) as process:
        message = process.stderr.read()

    assert process.returncode == 3
    assert "free some disk space" in message
    assert "Traceback" not in message
    assert 0 < len(lab.server.asked) < 180
    lab.ok("verify")
    lab.run()
    assert lab.findings("sums") == lab.findings("calm")
    assert len(lab.server.asked) <= 180 + 4


def test_several_processes_create_and_write_one_ledger_while_another_reads(lab):
    lab.problems(sums(30))
    writers = [lab.spawn("run", "experiment.toml", "--set", f"name=r{n}") for n in range(3)]
    while any(writer.poll() is None for writer in writers):
        seen = lab.sat("verify", "--all")
        assert seen.code == 0 or "no ledger" in seen.err or "no runs" in seen.err

    said = [writer.communicate()[1].splitlines()[1:] for writer in writers]  # past how it was read
    assert (said, [writer.returncode for writer in writers]) == ([[]] * 3, [0] * 3)
    assert lab.column("select calls from runs") == [90] * 3
    assert set(Counter(json.dumps(asked.body) for asked in lab.server.asked).values()) == {3}
    with lab.tampering() as db:
        assert db.execute("select count(*) from _sqlite_migrations").fetchone() == (FORMAT,)
