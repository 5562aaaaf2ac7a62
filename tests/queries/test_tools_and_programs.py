"""Tool calls, pictures, a problem's context and a program's calls, wherever a run is read."""

import json
import subprocess
import sys
from base64 import b64encode
from io import BytesIO

import pytest
from PIL import Image

from ledger.texts import hash_of
from tests.lab import Lab
from tests.scripted import Call, Server

Image.new("RGB", (2, 2), "red").save(buffer := BytesIO(), "png")
PICTURE = f"data:image/png;base64,{b64encode(buffer.getvalue()).decode()}"
STAND_IN = f"[picture {hash_of(buffer.getvalue()).hex()[:8]}]"
CONVERSATION = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": "Hello."},
    {"role": "assistant", "content": "Good day."},
    {"role": "user", "content": "What is 1000 + 1?"},
]
TOOLS = '''
def add(x: int, y: int) -> int:
    """Add two numbers."""
    return x + y
'''
METHOD = """
async def copy(task):
    return f"Answer: {task.openings[1].answer}"
"""
AGENT = """
import json, os, urllib.request

def ask(**body):
    key = {"authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
    request = urllib.request.Request(
        os.environ["OPENAI_BASE_URL"] + "/chat/completions",
        json.dumps({"model": "b", **body}).encode(),
        key | {"content-type": "application/json"},
    )
    return json.load(urllib.request.urlopen(request))["choices"][0]["message"]

said = [{"role": "user", "content": "What is 1000 + 1?"}]
tools = [{"type": "function", "function": {"name": "look", "parameters": {"type": "object"}}}]
reply = ask(messages=said, tools=tools)
said += reply, {"role": "tool", "tool_call_id": reply["tool_calls"][0]["id"], "content": "1001"}
print("I looked.", ask(messages=said, tools=tools)["content"], sep="\\n")
"""
READ_LOGS = """
import json, sys
from inspect_ai.log import list_eval_logs, read_eval_log
logs = (read_eval_log(info, resolve_attachments=True) for info in list_eval_logs(sys.argv[1]))
print(json.dumps({log.eval.solver: log.samples[0].model_dump(mode="json") for log in logs}))
"""


def script(asked):
    if asked.results:
        return f"Answer: {asked.results[-1]}"
    if "look" in asked.tools:
        return Call("look", {"up": "sums"})
    if "add" in asked.tools:
        return [Call("add", "{oops"), Call("add", {"x": 1000, "y": 1})]
    return "Answer: 1001" if len(asked.body["messages"]) > 4 else "Answer: 7"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """One problem. `a` adds with its tool in each turn, and `b` comes round to its answer."""
    with Server() as server:
        lab = Lab(tmp_path_factory.mktemp("tools"), server)
        server.script = script
        lab.problems([{"id": "p", "messages": CONVERSATION, "image": PICTURE, "answer": 1001}])
        lab.write("tools.py", TOOLS)
        lab.write("own.py", METHOD)
        lab.write("agent.py", AGENT)
        lab.experiment["team"][0]["tools"] = ["add"]
        lab.bank(
            {"name": "s", "phases": [{"participants": [0, 1], "instruction": "Go."}]},
            methods=["sat", "mine", "copy"],
        )
        mine = {"command": [sys.executable, "-S", "agent.py"]}
        lab.configure(tools={"add": "tools.py:add"}, methods={"mine": mine, "copy": "own.py:copy"})
        lab.run()
        yield lab


def test_a_turn_with_tools_is_two_calls_and_one_message(run):
    [turn] = run.sql("select path, answer, correct from messages where (member, phase) = ('a', 0)")
    calls = run.sql(
        f"select tool, arguments, is_error, result from tool_calls where path = '{turn['path']}' "
        "order by position"
    )

    assert (turn["answer"], turn["correct"]) == ("1001", True)
    assert [(c["tool"], c["is_error"]) for c in calls] == [("add", True), ("add", False)]
    assert (calls[0]["arguments"], calls[1]["result"]) == ("{oops", "1001")
    assert run.column("select calls, unknown_cost_attempts from runs") == [len(run.server.asked), 0]
    assert run.value("select calls from costs where method = 'member:a'") == 2
    assert run.column("select member, peers_agreeing from flips") == ["b", 1]


def test_a_programs_calls_and_output_are_one_conversation(run):
    said = run.json("show", "p", "--method", "mine")[3:]

    assert [(each["kind"], each["member"], each["answer"]) for each in said] == [
        ("call", "b", None),
        ("call", "b", None),
        ("output", None, "1001"),
    ]
    [call] = said[0]["tool_calls"]
    assert (call["tool"], json.loads(call["arguments"])) == ("look", {"up": "sums"})
    conversations = run.sql("select method, turns, openings, correct from conversations")
    assert [list(row.values()) for row in conversations] == [
        ["copy", 2, 1, False],  # with the one opening that it read
        ["mine", 3, 0, True],
        ["sat", 6, 3, True],
    ]


def test_show_and_why_give_the_context_and_the_calls(run):
    shown, why = run.ok("show", "p", "--sent"), run.ok("why", "--problem", "p")

    for text in ("Be brief.", "Earlier turn, assistant", "Good day.", STAND_IN):
        assert text in shown.partition("opening")[0]
        assert text in why
    assert shown.count(STAND_IN) > 3  # in the requests too
    assert "called add x: 1000 y: 1 which returned 1001" in " ".join(shown.split())
    assert "opening, repeat 0: a called add 2 times, and got 1 error." in why
    assert "mine, repeat 0: 2 calls to b." in why


def test_inspect_reads_tools_pictures_and_programs(inspect_python, run):
    run.ok("export", "--inspect", "logs")

    read = subprocess.check_output([inspect_python, "-c", READ_LOGS, run.folder / "logs"])
    alone, mine, copy = map(json.loads(read).get, ("member:a", "mine", "copy"))

    roles = ["system", "user", "assistant", "user", "assistant", "tool", "tool", "assistant"]
    assert [message["role"] for message in alone["messages"]] == roles
    assert alone["input"][-1]["content"][0]["image"] == PICTURE
    first, failed, added, last = alone["events"]
    assert [tool["name"] for tool in first["tools"]] == ["add"]
    assert PICTURE in [part.get("image") for part in first["input"][-1]["content"]]
    assert failed["error"]
    assert (added["arguments"], added["result"]) == ({"x": 1000, "y": 1}, "1001")
    assert [message["role"] for message in last["input"]] == roles[:-1]
    assert [event["input"][-1]["role"] for event in mine["events"]] == ["user", "tool"]
    assert mine["output"]["choices"][0]["message"]["content"].startswith("I looked.")
    assert [event["role"] for event in copy["events"]] == ["b"]
