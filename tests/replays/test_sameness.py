"""One rule says when two things are the same, and everything that asks gets the same answer."""

import importlib
import json
import random
import signal
from functools import partial
from typing import get_args

import httpx
import pytest
from pydantic import BaseModel

import replays
from sat.core.code import revision_of
from sat.core.sameness import mark_of
from sat.experiment.spec import Experiment
from sat.problems.spec import Columns
from sat.providers.model import Price
from tests.lab import Lab, posix_only, sums
from tests.scripted import Server, Status, default_script

OWN = """
from sat.methods import vote
import advice

def hint(text):
    return advice.HINT

async def mine(task):
    said = await task.step("hint", hint, task.problem.text)
    chats = [task.resume(opening) for opening in task.openings]
    return await vote(task, await task.together(c.say("round1", "Again. ", said) for c in chats))
"""
GRADER = """
import rule

def grade(problem, reply):
    return reply.endswith(f"Answer: {problem.gold}") == rule.WANTED
"""


def with_own_code(lab, problems=3):
    for file, text in ("own.py", OWN), ("grade.py", GRADER):
        lab.write(file, text)
    lab.write("advice.py", 'HINT = "Carry."')
    lab.write("rule.py", "WANTED = True")
    lab.problems(sums(problems))
    lab.configure(
        team=lab.experiment["team"][:2],
        methods={"mine": "own.py"},
        graders={"g": {"function": "grade.py:grade", "concurrency": 1}},
        benchmarks=[{"name": "sums", "path": "sums.jsonl", "grader": "g"}],
        evaluate={"methods": ["mine"]},
    )


def edit(lab, file, old, new):
    text = (lab.folder / file).read_text()
    assert old in text
    lab.write(file, text.replace(old, new))


def tables_in(table):
    yield table
    for field in table.model_fields.values():
        unread = [field.annotation]
        while unread:
            kind = unread.pop()
            unread += get_args(kind)
            if isinstance(kind, type) and issubclass(kind, BaseModel):
                yield from tables_in(kind)


def test_every_setting_says_what_it_decides():
    tables = set(tables_in(Experiment)) - set(tables_in(Price))  # which goes by `price`'s mark

    assert {Experiment, Columns} < tables
    for table in tables:
        for name in table.model_fields:
            assert mark_of(table, name), f"{table.__name__}.{name}"


def setting(key, *values):
    return lambda lab, rng: [f"--set={key}={rng.choice(values)}"]


def code(file, old, new):
    return lambda lab, rng: edit(lab, file, old, new) or []


def problem(**change):
    return lambda lab, rng: lab.problems([sums(1)[0] | change, *sums(2, 1)]) or []


# Each change, and what it decides.
CHANGES = {
    "concurrency": (setting("concurrency", 1, 3), "nothing"),
    "timeout": (setting("team.a.timeout_s", 50, 70), "nothing"),
    "comment": (code("grade.py", "import rule", "import rule  # why not"), "revision"),
    "temperature": (setting("team.a.temperature", 0.1, 0.9), "replies"),
    "guidance": (setting("guidance", "Hurry.", "Relax."), "replies"),
    "header": (setting("team.b.headers.x-route", "east", "west"), "replies"),
    "system role": (setting("team.b.system_role", "false"), "replies"),
    "prompt in a method": (code("own.py", "Again. ", "Once more. "), "replies"),
    "import of a step": (code("advice.py", "Carry.", "Check."), "replies"),
    "text of a problem": (problem(problem="What is 5 + 6?", answer=11), "replies"),
    "import of a grader": (code("rule.py", "True", "False"), "scores"),
    "pass mark": (setting("graders.g.pass_at", 0), "scores"),
    "gold": (problem(answer=1001), "scores"),
}


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    with Server() as server:
        lab = Lab(tmp_path_factory.mktemp("sameness"), server)
        with_own_code(lab)
        lab.run()
        lab.ok("solve", "What is 2 + 2?", "--experiment=experiment.toml")
        yield lab


@pytest.mark.parametrize("name", CHANGES)
def test_whatever_changes_all_who_ask_agree_and_each_figure_is_a_fresh_runs(
    recorded, tmp_path, name
):
    lab, (change, decides) = recorded.copy_to(tmp_path), CHANGES[name]
    flags = change(lab, random.Random(name))

    def bought(*command):
        before = len(lab.server.asked)
        lab.ok(*command, *flags)
        return len(lab.server.asked) - before

    resumed = lab.sat("run", "experiment.toml", *flags)
    assert not lab.server.asked
    assert resumed.code == (0 if decides in ("nothing", "revision") else 2), resumed.err
    assert resumed.code == 0 or "sat fork sums" in resumed.err

    asked_again = bought("solve", "What is 2 + 2?", "--experiment=experiment.toml")
    assert bool(asked_again) == (decides == "replies" and "problem" not in name)

    lab.ledger.with_name("copy.db").write_bytes(lab.ledger.read_bytes())
    by_fork = bought("fork", "sums", "experiment.toml", "--set=name=fork")
    by_reuse = bought("run", "experiment.toml", "--reuse", "--set=name=x", "--ledger=copy.db")
    assert by_fork == by_reuse
    assert bool(by_fork) == (decides == "replies")

    assert bought("run", "experiment.toml", "--set=name=fresh") == 12
    answers = "select problem, method, answer, correct from answers where run = '{}' order by all"
    assert lab.sql(answers.format("fork")) == lab.sql(answers.format("fresh"))

    bought("run", "experiment.toml", "--set=name=s", "--set=sweep.seed=[2]")
    pooled = any(row.get("seeds") == 2 for row in lab.json("results", "sums", "s"))
    assert pooled == (decides == "nothing")
    assert "None." not in lab.ok("diff", "sums", "fork")


def test_a_step_is_borrowed_only_for_the_same_function(lab):
    lab.write(
        "own.py",
        """
def wrong(answer): return "0"
def right(answer): return answer

async def answering(task, function):
    turn = task.openings[0]
    return turn._replace(answer=await task.step("search", function, turn.answer))

async def first(task): return await answering(task, right)
async def second(task): return await answering(task, wrong)
async def closure(task):
    turn = task.openings[0]
    return turn._replace(answer=await task.step("run", lambda: turn.answer))
""",
    )
    lab.server.script = lambda asked: f"Answer: {asked.truth * (asked.model != 'dunce')}"
    lab.configure(team=lab.experiment["team"][:1], evaluate={"methods": ["mine"]})
    sweeps = {
        "functions": {"methods.mine": ["own.py:first", "own.py:second"]},
        "models": {"team.a.model": ["m-a", "dunce"]},
    }
    for name, sweep in sweeps.items():
        lab.configure(name=name, methods={"mine": "own.py:closure"}, sweep=sweep)
        lab.run()

        rows = lab.json("results", name)
        assert sorted(r["accuracy"] for r in rows if r["method"] == "mine") == [0, 0, 1, 1]


def test_a_fork_runs_a_step_again_only_once_its_code_is_edited(lab):
    with_own_code(lab)
    edit(lab, "own.py", "    return advice", "    open('ran', 'a').write('x')\n    return advice")
    lab.run()
    lab.fork()
    assert (lab.folder / "ran").read_text() == "xxx"

    edit(lab, "advice.py", "Carry.", "Check.")
    lab.fork("name=mended")

    assert (lab.folder / "ran").read_text() == "xxxxxx"
    assert lab.column("select distinct result from steps where run = 'mended'") == ['"Check."']
    assert "methods.mine" in lab.ok("diff", "sums", "mended")


def test_a_stopped_run_never_mixes_two_graders(lab):
    with_own_code(lab)
    lab.server.script = lambda asked: Status(500) if asked.truth == 1008 else None
    lab.fails(3, "run", "experiment.toml", "--set=retries=0")
    lab.server.script = default_script
    edit(lab, "rule.py", "True", "False")

    assert "graders would change" in lab.fails(2, "run", "experiment.toml")


def test_a_sweep_that_gains_a_seed_never_mixes_two_graders(lab):
    with_own_code(lab)
    lab.run("sweep.seed=[1]")
    edit(lab, "rule.py", "True", "False")

    assert "sat fork" in lab.fails(2, "run", "experiment.toml", "--set=sweep.seed=[1, 2]")


def test_the_variable_in_a_secret_header_is_part_of_the_address(lab, monkeypatch):
    monkeypatch.setenv("EAST", "route-1")
    monkeypatch.setenv("WEST", "route-2")
    lab.configure(team=lab.experiment["team"][:1])
    lab.run("team.a.headers_env.x-route=EAST")

    west = "--set=team.a.headers_env.x-route=WEST"
    assert "--moved" in lab.fails(2, "run", "experiment.toml", west)
    lab.ok("run", "experiment.toml", west, "--reuse", "--set=name=west")
    assert len(lab.server.asked) == 12


def test_an_identity_stands_for_the_address(lab):
    lab.every_member(identity="weights-1")
    lab.run()
    lab.every_member(base_url=lab.server.url.replace("127.0.0.1", "localhost"))

    lab.run()
    lab.ok("run", "experiment.toml", "--reuse", "--set=name=again")

    assert len(lab.server.asked) == 18


def test_only_a_named_parent_lends_an_overflow_or_a_hidden_runs_replies(lab):
    overflow = Status(400, "This model's maximum context length is 8 tokens.")
    lab.configure(max_unusable=1)
    lab.server.script = lambda asked: overflow if asked.truth == 1000 else None
    lab.run()
    lab.server.script, lab.server.asked = default_script, []

    lab.ok("run", "experiment.toml", "--reuse", "--set=name=larger")
    assert {asked.truth for asked in lab.server.asked} == {1000}

    for run in "sums", "larger":
        lab.ok("hide", run)
    assert lab.fork() == []
    lab.ok("hide", "fork")
    lab.ok("run", "experiment.toml", "--reuse", "--set=name=anew")
    assert len(lab.server.asked) == 3 + 18


def ask(url, model, question="What is 2 + 2?"):
    body = {"model": model, "messages": [{"role": "user", "content": question}]}
    return httpx.post(f"{url}/chat/completions", json=body, timeout=60).raise_for_status().json()


@posix_only
def test_servers_buy_a_questions_openings_once_whatever_the_method(lab):
    lab.configure(evaluate={"methods": ["vote", "debate", "mixture"]})
    serve = "serve", "experiment.toml", "--port=0"
    with lab.spawn(*serve) as first, lab.spawn(*serve) as second:
        urls = [server.stdout.readline().strip() for server in (first, second)]
        ask(urls[0], "vote", "Is this thing on?")
        ask(urls[1], "vote", "Is this thing on?")
        lab.server.asked.clear()
        ask(urls[0], "vote")
        ask(urls[0], "debate")
        assert len(lab.server.asked) == 3 + 6
        ask(urls[1], "debate")
        ask(urls[1], "a")
        assert len(lab.server.asked) == 3 + 6
        for server in first, second:
            server.send_signal(signal.SIGINT)


def test_a_cell_of_a_sweep_is_deployed_with_its_own_roster(lab):
    lab.configure(sweep={"team": [["a", "b"], ["c", "b"]]})
    lab.run()
    lab.server.asked.clear()

    lab.ok(
        "solve", "1 + 1?", "--experiment=experiment.toml", "--run=sums@team=c+b", "--method=vote"
    )

    assert sorted(asked.model for asked in lab.server.asked) == ["m-b", "m-c"]


@pytest.mark.parametrize(
    ("reply", "correct"),
    [
        ('Use {"reason": "...", "correct": true}. {"reason": "No.", "correct": false}', None),
        ('Use {"reason": "...", "correct": true}. {"reason": "No, it', None),
        (
            '<think>{"reason": "?", "correct": true}</think>{"reason": "No.", "correct": false}',
            False,
        ),
        (r'{"reason": "It is \sqrt{2}, or \(x\).", "correct": true}', True),
        (r'{"reason": "\(a\)", "correct": true} {"reason": "\(b\)", "correct": false}', None),
    ],
)
def test_a_model_graders_reply_counts_only_if_it_has_one_verdict(lab, reply, correct):
    lab.problems(sums(1))
    graded = [{"name": "sums", "path": "sums.jsonl", "grader": "g"}]
    lab.configure(team=lab.experiment["team"][:1], graders={"g": {"model": "a"}}, benchmarks=graded)
    lab.server.script = lambda asked: reply if asked.kind == "grade" else None

    assert lab.sat("run", "experiment.toml").code == (3 if correct is None else 0)
    grades = lab.column("select payload from events where type = 'Graded'")
    assert {json.loads(grade)["correct"] for grade in grades} == {correct} - {None}


WANTED = True


def always(verdict):
    return lambda problem, reply: verdict


class Always:
    def __init__(self, verdict):
        self.verdict = verdict

    def grade(self, problem, reply):
        return self.verdict


def as_wanted(problem, reply):
    return WANTED


def test_a_functions_revision_covers_the_values_that_it_carries(monkeypatch):
    for make in always, lambda verdict: Always(verdict).grade, lambda v: partial(always, verdict=v):
        assert revision_of(make(True)) == revision_of(make(True)) != revision_of(make(False))
    before = revision_of(as_wanted)
    monkeypatch.setitem(globals(), "WANTED", False)
    assert revision_of(as_wanted) != before


def test_a_grader_from_a_module_sees_values_that_were_set_at_run_time(lab, monkeypatch):
    lab.write("rules.py", "WANTED = True\ndef grade(problem, reply): return WANTED")
    monkeypatch.syspath_prepend(lab.folder)
    rules = importlib.import_module("rules")
    rules.WANTED = False
    graded = [{"name": "sums", "rows": sums(2), "grader": "g"}]

    replays.run(
        lab.experiment | {"benchmarks": graded, "graders": {"g": rules.grade}}, ledger=lab.ledger
    )

    assert lab.value("select max(accuracy) from accuracy") == 0
