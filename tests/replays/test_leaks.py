"""A key that users' code returns or raises, or that a setting holds, gets nowhere."""

import signal

import httpx
import pytest
import zstandard

from sat.experiment.spec import Benchmark, Evaluate, Experiment, Learn, Model
from tests.lab import LEARN, posix_only, sums

KEY = "k3y-Zq81mN0pLx7VtR42"
OWN = """
import os
from sat.methods import quote
from sat.tools import ToolError

def key(): return os.environ["MODEL_KEY"]
def fail(): raise ValueError("x" * 280 + key())

async def mine(task):
    found = await task.step("found", lambda: {key(): [key()]})
    turn = await task.chat(task.agents[0]).say("round1", f"{found} {key()} ", task.problem.text)
    forged = turn._replace(text=key())
    await task.resume(forged).say("round2", quote([forged]))
    return turn._replace(answer=key())

async def plain(task): return f"Answer: {key()}"
async def failing_step(task): await task.step("s", fail)
async def failing(task): fail()
async def named(task): await task.step(key(), int)

def grade(problem, reply): return False, "y" * 990 + key()
def failing_grader(problem, reply): fail()
def odd_grader(problem, reply): return "z" * 70 + key()
"""


@pytest.fixture
def keyed(lab, monkeypatch):
    monkeypatch.setenv("MODEL_KEY", KEY)
    lab.every_member(api_key_env="MODEL_KEY")
    lab.problems(sums(3))
    lab.write("own.py", OWN)
    names = "mine", "plain", "failing_step", "failing", "named"
    lab.configure(methods=dict.fromkeys(names, "own.py"))
    return lab


def assert_nowhere(lab, *said):
    files = [file for file in lab.folder.iterdir() if file.suffix in (".db", ".db-wal", ".html")]
    everything = [*map(str, said), *(str(asked.body) for asked in lab.server.asked)]
    everything += (file.read_bytes().decode("latin-1") for file in files)
    for bundle in lab.folder.glob("*.sat"):
        everything.append(zstandard.ZstdDecompressor().stream_reader(bundle.read_bytes()).read())
    assert KEY[:8] not in str(everything)


def graded_by(function):
    return {
        "graders": {"g": {"function": f"own.py:{function}", "concurrency": 1}},
        "benchmarks": [{"name": "sums", "path": "sums.jsonl", "grader": "g"}],
    }


def test_a_key_that_code_returns_is_redacted(keyed):
    learn = LEARN | {"problems": 1, "rounds": 1}
    keyed.configure(evaluate={"methods": ["mine", "plain"]}, learn=learn, **graded_by("grade"))

    said = [keyed.run(), keyed.ok("export", "run.sat"), keyed.ok("report")]
    said.append(keyed.ok("sql", "select * from messages"))

    assert "[redacted]" in keyed.value("select any_value(result) from steps")
    assert keyed.server.of_kind("mutations")
    assert_nowhere(keyed, *said)
    assert "replayed exactly" in keyed.ok("replay", "--experiment=experiment.toml")


@pytest.mark.parametrize(
    "settings",
    [
        *({"evaluate": {"methods": [name]}} for name in ("failing_step", "failing", "named")),
        *map(graded_by, ("failing_grader", "odd_grader")),
    ],
)
def test_a_key_that_code_raises_is_redacted_even_where_the_text_is_cut(keyed, settings):
    keyed.configure(**settings)

    result = keyed.sat("run", "experiment.toml")

    assert result.code in (2, 3)
    assert_nowhere(keyed, result, keyed.ok("export", "run.sat"))


def test_a_key_that_code_raises_as_it_loads_is_redacted(keyed):
    keyed.write("own.py", f"{OWN}\nraise ValueError(key())")

    for settings in {"evaluate": {"methods": ["mine"]}}, graded_by("grade") | {"evaluate": None}:
        keyed.configure(**settings)
        assert_nowhere(keyed, keyed.fails(2, "run", "experiment.toml", "--set=evaluate.bank=math"))


@posix_only
def test_a_client_of_the_server_is_told_nothing_of_an_exception(keyed):
    keyed.configure(evaluate={"methods": ["failing_step", "failing"]})
    with keyed.spawn("serve", "experiment.toml", "--port=0") as server:
        url, messages = server.stdout.readline().strip(), [{"role": "user", "content": "Hi?"}]
        replies = [
            httpx.post(f"{url}/chat/completions", json={"model": name, "messages": messages})
            for name in ("failing_step", "failing")
        ]
        server.send_signal(signal.SIGINT)
        log = server.stderr.read()

    assert [reply.status_code >= 500 for reply in replies] == [True, True]
    assert not any("ValueError" in reply.text for reply in replies)
    assert "ValueError" in log
    assert_nowhere(keyed, log)


def test_any_setting_that_holds_a_key_is_refused(keyed):
    tables = {"": Experiment, "team.a.": Model, "benchmarks.0.": Benchmark}
    tables |= {"learn.": Learn, "evaluate.": Evaluate}
    keys = [at + name for at, table in tables.items() for name in table.model_fields]
    keys = [key for key in keys if key not in ("team", "benchmarks.0.rows", "team.a.api_key_env")]
    keys += ["team.a.query.code", "team.a.headers.x-jwt"]
    keys += ["team.a.extra.user", f"team.a.extra.{KEY}", "sweep.guidance"]
    keyed.write("prompt.txt", f"Use {KEY}.")

    for key in keys:
        refusal = keyed.fails(2, "run", "experiment.toml", f"--set={key}=with {KEY}")
        assert "holds the value of a key" in refusal, key
        assert_nowhere(keyed, refusal)
    assert "a key" in keyed.fails(2, "run", "experiment.toml", "--set=prompts.system=prompt.txt")
    assert len(keys) > 40
    assert not keyed.ledger.exists()


def test_a_problem_or_a_question_that_holds_a_key_is_refused(keyed):
    for spoiled in {"problem": f"Is {KEY} valid?"}, {"remark": KEY}:
        keyed.problems([row | {"remark": "None."} for row in sums(2, 1)] + [sums(1)[0] | spoiled])
        assert "value of a key" in keyed.fails(2, "run", "experiment.toml")

    assert_nowhere(
        keyed, keyed.fails(2, "solve", f"Is {KEY} valid?", "--experiment=experiment.toml")
    )
