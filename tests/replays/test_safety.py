"""What must never reach a ledger, a model or a score."""

import json
import subprocess
import sys

import pytest
import zstandard

from tests.lab import posix_only, sums
from tests.scripted import PASSED, Cut, Status

KEY = "sk-live-4f9a0c7e1b2d8a6c5e3f"


def test_a_key_echoed_by_the_server_appears_nowhere(lab, monkeypatch):
    monkeypatch.setenv("MY_KEY", KEY)
    monkeypatch.setenv("SAT_CACHE", str(lab.folder / "cache"))
    lab.every_member(api_key_env="MY_KEY")
    lab.server.script = lambda asked: (
        Status(401, f"Bad key {KEY}") if asked.model == "m-c" else f"You sent {KEY}.\nAnswer: 1"
    )

    said = lab.fails(3, "run", "experiment.toml")
    said += lab.ok("sql", "from events") + lab.ok("sql", "from messages") + lab.ok("report")
    lab.ok("export", "run.sat")

    unpacked = zstandard.ZstdDecompressor().stream_reader((lab.folder / "run.sat").read_bytes())
    stored = [file.read_bytes() for file in lab.folder.rglob("*") if file.is_file()]
    assert "Bad key" in said
    assert "You sent" in said
    assert not any(KEY.encode() in blob for blob in (said.encode(), unpacked.read(), *stored))


@pytest.mark.parametrize(
    "setting",
    [{"base_url": f"http://u:{KEY}@127.0.0.1/v1"}, {"extra": {"api_key": KEY}}, {"api_key": KEY}],
)
def test_a_key_in_the_experiment_file_is_refused_without_being_repeated(lab, setting):
    lab.every_member(**setting)

    message = lab.fails(2, "run", "experiment.toml")

    assert "api_key_env" in message
    assert KEY not in message


def test_every_missing_key_and_price_is_reported_before_any_call(lab):
    lab.configure(budget_usd=1.0)
    arguments = ("--set=team.a.api_key_env=NO_KEY_1", "--set=team.b.api_key_env=NO_KEY_2")

    message = lab.fails(2, "run", "experiment.toml", *arguments)

    assert all(
        part in message for part in ("NO_KEY_1", "NO_KEY_2", "a price for m-c", "max_tokens")
    )
    assert not lab.server.asked
    assert not lab.ledger.exists()


def test_nul_and_lone_surrogates_pass_through_everything(lab):
    def hostile(asked):
        if asked.kind == "audit":
            return json.dumps(PASSED).replace('"reason": ""', r'"reason": "a \ud800 \u0000 \boxed"')
        return None if asked.kind else f"odd \0 \ud800 {asked.chance()}\nAnswer: {asked.truth}"

    lab.learning(rounds=1)
    lab.server.script = hostile
    lab.run()
    lab.ok("export", "run.sat")

    assert lab.column("select distinct text[:7] from messages where kind = 'turn'") == [
        "odd \ufffd \ufffd"
    ]
    assert lab.column("select distinct reason from audits") == ["a \ufffd \ufffd \\boxed"]
    assert "replayed exactly" in lab.ok("check", "run.sat")


def test_empty_and_cut_off_replies_are_outcomes_that_earn_nothing(lab):
    lab.problems(sums(1))
    lab.configure(evaluate={"methods": ["debate"]})
    replies = {"m-a": "", "m-b": Cut("So far I have 1000"), "m-c": "Answer: 7"}
    lab.server.script = lambda asked: replies[asked.model]

    lab.run()
    lab.run()

    assert len(lab.server.asked) == 9
    assert "Agent 0:\n[no reply]" in [a for a in lab.server.asked if a.model == "m-c"][-1].last
    assert lab.sql(
        "select answer, correct, unanswered_reason as why from answers order by method"
    ) == [
        {"answer": "7", "correct": False, "why": None},
        {"answer": None, "correct": False, "why": "empty"},
        {"answer": None, "correct": False, "why": "length"},
        {"answer": "7", "correct": False, "why": None},
    ]
    assert "Unanswered, and counted as wrong: a alone 1, b alone 1" in lab.ok("results")


def test_a_failed_attempt_is_recorded_and_never_graded(lab):
    lab.problems(sums(1))
    faults = [Status(200, "Answer: 1000")]
    lab.server.script = lambda asked: (
        faults.pop() if asked.model == "m-a" and faults else "Answer: 1"
    )

    lab.run()

    assert lab.column("select member from failures") == ["a"]
    assert lab.value("select oracle from oracle") == 0


@pytest.mark.skipif(sys.platform != "linux", reason="caps the address space")
@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda lab: lab.problems([{"problem": "x" * 2**21, "answer": 1}]), "1 MB"),
        (
            lambda lab: lab.configure(
                team=[
                    {"name": f"m{n}", "model": "m", "base_url": lab.server.url} for n in range(33)
                ]
            ),
            "at most 32",
        ),
        (
            lambda lab: (lab.folder / "sums.jsonl").write_bytes(
                b'{"problem": "x", "answer": 1}\n' * 1_000_001
            ),
            "1,000,000",
        ),
    ],
)
@posix_only
def test_input_past_a_limit_is_refused_quickly_in_little_memory(lab, write, message):
    import resource

    def capped():
        resource.setrlimit(resource.RLIMIT_DATA, (400 * 2**20,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (5, 5))

    write(lab)
    with lab.spawn(
        "run", "experiment.toml", preexec_fn=capped, stdin=subprocess.DEVNULL
    ) as process:
        assert message in process.stderr.read()

    assert process.returncode == 2
    assert not lab.ledger.exists()


@pytest.mark.parametrize("payload", ["nonsense", "[]", '{"prompts": {}}'])
def test_a_start_that_makes_no_sense_is_refused_in_words(lab, payload):
    lab.run()
    with lab.tampering(rechain=True) as db:
        db.execute("update events set payload = ? where seq = 1", (payload,))

    for command in ("results", "runs", "replay", "verify"):
        assert "Run 'sums' cannot be read" in lab.fails(1, command)
