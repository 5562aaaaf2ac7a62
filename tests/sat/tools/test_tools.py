"""Functions as tools, through the command line."""

import asyncio
import json
import random
import re
import time
from functools import partial

import pytest

import replays
from tests.lab import sums
from tests.replays.test_serving import served
from tests.scripted import Call, mutate, using

ADD = '''
import pathlib

def add(a: int, b: int = 0) -> int:
    """Add two numbers."""
    with pathlib.Path(__file__).with_name("ran.txt").open("a") as log:
        print("add", a, b, file=log)
    return a + b
'''
KEY = "sk-planted-0123456789abcdef"


def terms(asked):
    a, b = re.search(r"What is (\d+) \+ (\d+)", asked.text).groups()
    return {"a": int(a), "b": int(b)}


def give(lab, source=ADD, name="add", **member):
    """Member "a" alone gets the tool."""
    lab.write(f"{name}.py", source)
    a, *others = lab.experiment["team"]
    tools = lab.experiment.get("tools", {}) | {name: f"{name}.py:{name}"}
    lab.configure(team=[a | {"tools": list(tools)} | member, *others], tools=tools)
    lab.server.script = using(name, terms)


def with_body(body, prefix=""):
    imports = "import asyncio, os, sys, time\nfrom sat.tools import ToolError\n"
    return f'{imports}{prefix}def add(a: int, b: int):\n    "Add."\n    {body}\n'


def ran(lab):
    log = lab.folder / "ran.txt"
    return log.read_text().splitlines() if log.exists() else []


def results(lab):
    """What the models were sent."""
    return [result for asked in lab.server.asked for result in asked.results]


def accuracy(lab, method):
    return lab.value(f"select accuracy from accuracy where method = '{method}'")


def test_learning_picks_the_member_with_the_tool_and_beats_a_vote(lab):
    """Alone, the others agree on a wrong answer. They believe Agent 3 only if it speaks up."""
    lab.learning(problems=3, rounds=1, bank_size=1)
    lab.write("add.py", ADD)
    a, b, c = lab.experiment["team"]
    lab.configure(team=[a, b, c | {"tools": ["add"]}], tools={"add": "add.py:add"}, lead="a")

    def script(asked):
        if asked.kind == "mutations":
            proposal = mutate(asked)
            holder = re.search(r"(Agent \d) has: add", asked.text)[1]
            for candidate, speaker in zip(proposal["candidates"], ["Agent 2", holder], strict=True):
                candidate["phases"][0] |= {"participants": [speaker], "flow": "local"}
                candidate["phases"][0]["instruction"] = "Show your evidence."
            return proposal
        if asked.kind == "audit":
            return {"quote": "", "reason": "", "finding": "general advice", "passed": True}
        if asked.kind:
            return None
        if asked.results:
            evidence = "My tool proves it. " * ("Show your evidence" in asked.text)
            return f"{evidence}Answer: {asked.results[0]}"
        if asked.tools:
            return Call("add", terms(asked))
        proved = re.search(r"My tool proves it\. Answer: (\d+)", asked.text)
        return f"Answer: {proved[1] if proved else 1}"

    lab.server.script = script
    lab.run()

    assert (accuracy(lab, "sat"), accuracy(lab, "vote")) == (1, 0)
    assert lab.column("select distinct member from tool_calls") == ["c"]
    assert all("[called add with" in asked.text for asked in lab.server.of_kind("mutations"))
    assert not any("tools" in each.body for each in lab.server.asked if each.model != "m-c")


def test_a_model_is_told_the_docstring_and_the_parameters(lab):
    source = '''
from __future__ import annotations
from typing import Annotated, Literal
from pydantic import BaseModel, Field

class Point(BaseModel):
    x: int

async def add(json: Point, schema: Annotated[Literal["m", "km"], Field(description="Unit")] = "m"):
    """Measure."""
    return {"length": json.x, "unit": schema}
'''
    give(lab, source)
    lab.server.script = using("add", lambda asked: {"json": {"x": 3}})
    lab.run()

    [tool] = next(asked.body["tools"] for asked in lab.server.asked if asked.tools)
    parameters = tool["function"]["parameters"]
    assert tool["function"]["description"] == "Measure."
    assert parameters["required"] == ["json"]
    assert parameters["properties"]["schema"]["description"] == "Unit"
    assert set(results(lab)) == {'{"length":3,"unit":"m"}'}


@pytest.mark.parametrize(
    ("name", "source", "said"),
    [
        ("add", "def add(a: int): return a", "add a docstring"),
        ("add", "def add(a): 'Add.'", "a has no type"),
        ("add", "def add(*a: int): 'Add.'", "a is variadic"),
        ("add", "import socket\ndef add(a: socket.socket): 'Add.'", "a type that JSON can hold"),
        ("add", "def add(a: int):\n 'Add.'\n yield a", "not yield it"),
        ("add", "import missing_package", "failed to load"),
        ("añadir", "def añadir(a: int): 'Add.'", "providers refuse the name"),
    ],
)
def test_a_tool_that_cannot_be_offered_is_refused_before_any_call(lab, name, source, said):
    give(lab, source, name)

    assert said in lab.fails(2, "run", "experiment.toml")
    assert not lab.server.asked


def test_a_run_replays_with_the_tools_file_deleted_and_no_server(lab):
    give(lab)
    lab.configure(evaluate={"methods": ["debate", "self_consistency"], "samples": 2})
    lab.run()
    calls = ran(lab)
    (lab.folder / "add.py").unlink()
    lab.server.shutdown()
    lab.server.server_close()

    assert "replayed exactly" in lab.ok("replay")
    assert ran(lab) == calls and len(calls) == lab.value("select count(*) from tool_calls")


def test_a_fork_runs_only_the_calls_whose_tool_or_arguments_changed(lab):
    give(lab)
    give(lab, ADD.replace("add", "plus"), "plus")
    lab.server.script = lambda a: (
        [Call("add", terms(a)), Call("plus", terms(a))] if a.tools and not a.results else None
    )
    lab.run()
    (lab.folder / "ran.txt").unlink()
    lab.write("plus.py", ADD.replace("add", "plus") + "# edited\n")
    lab.problems([{"id": "p/0", "problem": "What is 1 + 2?", "answer": 3}, *sums(5, start=1)])

    asked = lab.fork()

    assert [line for line in ran(lab) if line.startswith("add")] == ["add 1 2"]
    assert len(ran(lab)) == 1 + 6
    assert {each.truth for each in asked} == {3}  # equal results need no new replies


def test_two_tools_in_one_file_share_its_state(lab):
    source = (
        "seen = []\ndef put(a: int):\n 'Put.'\n seen.append(a)\ndef get():\n 'Get.'\n return seen"
    )
    lab.write("box.py", source)
    lab.configure(team=[lab.experiment["team"][0] | {"tools": ["put", "get"]}])
    lab.configure(tools={"put": "box.py:put", "get": "box.py:get"})
    replies = iter([Call("put", {"a": 5}), Call("get", ""), "Answer: 5"])
    lab.server.script = lambda asked: next(replies)
    lab.run("benchmarks.sums.limit=1")

    assert [asked.results for asked in lab.server.asked] == [[], ["null"], ["[5]"]]


def test_a_sweep_compares_a_member_with_and_without_its_tool(lab):
    give(lab)
    lab.configure(team=lab.experiment["team"][:1], sweep={"team.a.tools": [["add"], []]})
    lab.server.script = lambda asked: using("add", terms)(asked) or "Answer: 1"
    lab.run()

    assert sorted(lab.column("select accuracy from accuracy where method = 'vote'")) == [0, 1]


def test_a_served_team_uses_its_tools(lab):
    give(lab)
    lab.configure(team=lab.experiment["team"][:1])

    with served(lab):
        question = [{"role": "user", "content": "What is 20 + 22?"}]
        reply = lab.client.chat.completions.create(model="vote", messages=question)

    assert "Answer: 42" in reply.choices[0].message.content
    assert ran(lab) == ["add 20 22"]


def test_a_function_itself_is_a_tool_even_inside_a_running_loop(lab, monkeypatch):
    async def add(a: int, b: int, bonus: int) -> int:
        """Add."""
        return a + b + bonus

    async def cell():
        replays.run(lab.experiment | {"tools": {"add": partial(add, bonus=0)}})

    give(lab)
    monkeypatch.chdir(lab.folder)
    asyncio.run(cell())

    assert sorted(map(int, results(lab))) == [*range(1000, 1048, 8)]


def test_a_models_mistakes_go_back_to_it_as_errors(lab):
    give(lab, with_body("raise ToolError('Too large.')"))
    mistakes = {
        "Invalid JSON": Call("add", '{"a": '),
        "a: Input should be a valid integer": Call("add", {"a": "many", "b": 1}),
        "b: Field required": Call("add", {"a": 1}),
        "c: Extra inputs": Call("add", {"a": 1, "b": 1, "c": 1}),
        "no tool named subtract": Call("subtract", {}),
        "Too large.": Call("add", {"a": 1, "b": 1}),
    }
    lab.server.script = lambda a: [*mistakes.values()] if a.tools and not a.results else None
    lab.run("benchmarks.sums.limit=1")

    assert all(said in result for said, result in zip(mistakes, results(lab), strict=True))
    assert lab.column("select is_error from tool_calls") == [True] * 6


@pytest.mark.parametrize(("obeys", "expected"), [(True, 1), (False, 0)])
def test_a_model_that_never_stops_calling_is_made_to_answer(lab, obeys, expected):
    give(lab, max_tool_calls=3)
    lab.configure(team=lab.experiment["team"][:1])
    lab.server.script = lambda a: (
        [Call("add", terms(a))] * 2 if a.tools or not obeys else f"Answer: {a.truth}"
    )
    lab.run("benchmarks.sums.limit=1")

    assert (len(ran(lab)), len(lab.server.asked)) == (3, 3)
    assert accuracy(lab, "vote") == expected


@pytest.mark.parametrize("prefix", ["", "async "])
@pytest.mark.parametrize("body", ["raise OSError('disk')", "sys.exit(4)", "raise StopIteration"])
def test_an_exception_leaves_the_call_pending_and_buys_no_reply_twice(lab, body, prefix):
    give(lab, with_body(f"if os.path.exists('broken'): {body}\n    return a + b", prefix))
    lab.configure(tool_timeout_s=5)
    lab.write("broken", "")

    assert "The tool 'add' raised" in lab.fails(3, "run", "experiment.toml")
    (lab.folder / "broken").unlink()
    lab.run()

    assert len(lab.server.asked) == 6 * 4
    assert sorted(map(int, results(lab))) == [*range(1000, 1048, 8)]


@pytest.mark.parametrize(
    "source", [with_body("time.sleep(600)"), with_body("await asyncio.sleep(600)", "async ")]
)
def test_a_tool_that_hangs_is_pending_and_the_process_exits(lab, source):
    give(lab, source)
    lab.configure(tool_timeout_s=0.2)

    with lab.spawn("run", "experiment.toml") as process:
        _, said = process.communicate(timeout=60)

    assert process.returncode == 3
    assert "gave no result within 0.2 s" in said


def test_a_run_killed_at_any_point_of_a_turn_resumes_and_repeats_nothing_recorded(
    lab, tmp_path_factory
):
    give(lab, ADD.replace("    return", "    __import__('time').sleep(0.02)\n    return"))
    lab.configure(evaluate={"methods": ["debate"]}, concurrency=2)
    whole = lab.copy_to(tmp_path_factory.mktemp("whole"))
    lab.server.script = using("add", terms)
    whole.run()
    lab.server.asked, draw = [], random.Random(1)

    for _ in range(2):
        until = len(lab.server.asked) + draw.randint(8, 16)
        with lab.spawn("run", "experiment.toml") as process:
            while len(lab.server.asked) < until and process.poll() is None:
                time.sleep(0.002)
            time.sleep(draw.random() * 0.03)
            process.kill()
    calls, replies = lab.value("select count(*) from tool_calls"), lab.replies("sums")
    before = len(ran(lab)), len(lab.server.asked)
    lab.run()

    assert 0 < calls < len(ran(whole))
    assert len(ran(lab)) - before[0] == len(ran(whole)) - calls
    assert len(lab.server.asked) - before[1] == whole.replies("sums") - replies
    assert lab.findings("sums") == whole.findings("sums")


@pytest.mark.parametrize(
    ("statement", "code"),
    [("return {{'key': {}}}", 0), ("raise ToolError({})", 0), ("raise OSError('x' * 280 + {})", 3)],
)
def test_a_key_in_a_tools_result_or_exception_goes_nowhere(lab, monkeypatch, statement, code):
    monkeypatch.setenv("MY_KEY", KEY)
    give(lab, with_body(statement.format("os.environ['MY_KEY']")), api_key_env="MY_KEY")

    result = lab.sat("run", "experiment.toml")

    sent = json.dumps([asked.body for asked in lab.server.asked])
    seen = result.out + result.err + sent + json.dumps(lab.sql("from tool_calls"))
    assert result.code == code
    assert "[redacted]" in seen and KEY[:8] not in seen


def test_a_long_result_is_cut_at_16_kb(lab):
    give(lab, with_body("return 'é' * 20_000"))
    lab.server.script = lambda a: Call("add", terms(a)) if a.tools and not a.results else None
    lab.run("benchmarks.sums.limit=1")

    [result] = results(lab)
    assert 16_000 < len(result.encode()) <= 16 * 1024 and result.endswith("[cut at 16 KB]")


def test_what_a_tool_prints_stays_out_of_data(lab):
    give(lab, with_body("print('Adding.'); return a + b"))

    [row] = lab.json("solve", "What is 1 + 2?", "--experiment=experiment.toml", "--method=a")

    assert row["answer"] == "3"
