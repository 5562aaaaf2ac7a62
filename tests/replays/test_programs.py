"""`command` methods: programs that import nothing of ours, each run as a process of its own."""

import json
import re
import shutil
import sys
import time
from importlib.util import find_spec
from pathlib import Path

import psutil
import pytest
from PIL import Image

from sat.core.commands import command_revision
from tests.lab import sums
from tests.queries.test_tools_and_programs import CONVERSATION, PICTURE
from tests.scripted import Call, Status, never_the_same

PROGRAMS = Path(__file__).with_name("programs")
PRICED = {"price": {"input": 0, "output": 1000}, "max_tokens": 10}  # a cent a call, at most
PRELUDE = """
import json, os, socket, subprocess, sys, time

def ask(text):
    body = json.dumps({"model": "a", "messages": [{"role": "user", "content": text}]})
    host, port = os.environ["OPENAI_BASE_URL"].split("/")[2].split(":")
    with socket.create_connection((host, port)) as server:
        server.sendall(
            f"POST /v1/chat/completions HTTP/1.0\\r\\ncontent-length: {len(body)}\\r\\n"
            f"authorization: Bearer {os.environ['OPENAI_API_KEY']}\\r\\n\\r\\n{body}".encode()
        )
        reply = json.loads(server.makefile("rb").read().partition(b"\\r\\n\\r\\n")[2])
    return reply["choices"][0]["message"]["content"] if "choices" in reply else "Answer: 0"

def start_a_daemon():
    sleeper = [sys.executable, "-c", "import time; time.sleep(60)"]
    daemon = subprocess.Popen(sleeper, start_new_session=True)
    guard = os.getppid() if os.name == "posix" else ""  # Wine lacks this call
    with open("pids", "a") as pids:
        print(guard, os.getpid(), daemon.pid, file=pids)

problem = sys.stdin.read()
"""
THREE_STEPS = "print(ask('Step 3. ' + problem + ask('Step 2. ' + ask('Step 1. ' + problem))))"


def evaluate(lab, code=None, *, problems=1, command=None, **settings):
    if code:
        lab.write("agent.py", PRELUDE + code)
    lab.problems(sums(problems))
    method = {"command": command or [sys.executable, "-S", "agent.py"], **settings}
    lab.configure(methods={"mine": method}, evaluate={"methods": ["mine"]}, retries=0)


def programs_requests(asked):
    """The members' openings have a system prompt of ours."""
    return [each for each in asked if "Solve this on your own" not in each.text]


def answers(lab):
    with lab.tampering() as db:
        rows = db.execute("select payload from events where type = 'AnswerGiven' order by path")
        return [json.loads(payload)["correct"] for (payload,) in rows]


def survivors(lab):
    def is_running(pid):
        try:
            return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    pids, deadline = [*map(int, (lab.folder / "pids").read_text().split())], time.monotonic() + 10
    while any(map(is_running, pids)) and time.monotonic() < deadline:
        time.sleep(0.02)
    return [*filter(is_running, pids)]


def right(asked):
    if "transfer_to_adder" in asked.tools:
        return Call("transfer_to_adder", {})
    if "add" in asked.tools and not (asked.results and asked.results[-1].isdigit()):
        a, b = re.search(r"(\d+) \+ (\d+)", asked.text).groups()
        return Call("add", {"a": int(a), "b": int(b)})
    return f"Answer: {asked.results[-1] if asked.results else asked.truth}".rjust(40)


@pytest.mark.parametrize(
    ("file", "needs", "prompt", "calls", "changed"),
    [
        ("with_openai.py", ["openai"], "Check it.", 3, 1),
        ("with_agents_sdk.py", ["agents"], "Use your tool.", 3, 2),
        ("with_langgraph.py", ["langgraph", "langchain_openai"], "Choose.", 3, 1),
        ("with_curl.sh", ["sh", "curl", "jq"], "Check it.", 2, 1),
    ],
)
def test_a_program_is_graded_replayed_and_forked(lab, file, needs, prompt, calls, changed):
    for name in needs:
        if not (find_spec(name) if file.endswith(".py") else shutil.which(name)):
            pytest.skip(f"{name} is not installed")
    lab.write(file, source := (PROGRAMS / file).read_text())
    evaluate(lab, command=[sys.executable if file.endswith(".py") else "sh", file])
    lab.server.script = right

    lab.run()
    assert len(programs_requests(lab.server.asked)) == calls
    assert "taken as recorded" in "".join(lab.sat("replay")[1:])
    lab.write(file, source.replace(prompt, "Think again."))
    bought = lab.fork()

    assert ["Think again." in asked.text for asked in bought] == [True] * changed
    assert answers(lab) == [True, True]
    lab.ok("replay", "fork", "--regrade")


def test_an_edited_prompt_fails_the_replay_with_the_difference(lab, monkeypatch):
    monkeypatch.setenv("MY_KEY", "sk-real-0123456789")
    lab.every_member(api_key_env="MY_KEY")
    evaluate(lab, THREE_STEPS, problems=2)
    lab.server.script = never_the_same()
    lab.run()
    monkeypatch.delenv("MY_KEY")
    lab.server.asked.clear()
    replay = "replay", "sums", "--experiment=experiment.toml"

    lab.ok(*replay)
    evaluate(lab, THREE_STEPS.replace("Step 2.", "Now reflect."), problems=2)
    error = lab.fails(1, *replay)
    evaluate(lab, THREE_STEPS + "; print('Done.')", problems=2)

    assert "\n-Step 2. Attempt" in error and "\n+Now reflect. Attempt" in error
    assert "Likely cause: the program was edited" in error
    assert "\n+Done." in lab.fails(1, *replay)
    assert not lab.server.asked


def test_a_program_that_leaves_out_a_request_fails_the_replay(lab):
    evaluate(lab, "ask('Warm up.'); print(ask(problem))", problems=1)
    lab.run()
    evaluate(lab, "print(ask(problem))", problems=1)

    assert "never came to" in lab.fails(1, "replay", "sums", "--experiment=experiment.toml")


def test_an_edit_during_a_run_is_never_credited_to_the_code_that_it_started_with(lab):
    edit = "open('agent.py', 'a').write('#')"
    evaluate(lab, f"print(ask(problem)); {edit}", problems=2, concurrency=1)

    assert "agent.py is part of the program" in lab.fails(3, "run", "experiment.toml")
    assert lab.value("select count(*) from answers where method = 'mine'") == 0


def test_a_log_that_the_command_names_is_not_code(lab):
    logging = [sys.executable, "-S", "agent.py", "--log", "agent.log"]
    evaluate(lab, "print(ask(problem), file=open(sys.argv[2], 'a'))", command=logging)
    lab.run()

    assert "finished" in lab.run()


def test_a_program_gets_the_pictures_of_earlier_turns(lab):
    evaluate(lab, "print(os.environ['SAT_IMAGES'].count('.png'), problem)")
    shown = [{"type": "image_url", "image_url": {"url": PICTURE}}, {"type": "text", "text": "See."}]
    turns = [{"role": "user", "content": shown}, *CONVERSATION[2:]]
    lab.problems([{"messages": turns, "image": PICTURE, "answer": 1001}])
    lab.run()

    output = lab.value("select text from messages where kind = 'output'")
    assert re.match(r"2 .*\[picture 1] See.*\[picture 2] What is", output, re.DOTALL)


def test_a_question_to_a_program_buys_no_openings(lab):
    evaluate(lab, "print(ask(problem))")

    lab.ok("solve", "What is 1 + 2?", "--experiment=experiment.toml")

    assert len(lab.server.asked) == 1
    [row] = lab.sql("select run, problem from answers")
    lab.ok("replay", row["run"])
    lab.ok("why", "--problem", row["problem"], "--run", row["run"])
    lab.ok("report", row["run"])
    assert "What is 1 + 2?" in lab.ok("show", row["problem"], "--run", row["run"])


def test_a_program_that_is_not_repeatable_is_told_why(lab):
    evaluate(lab, "print(ask(problem + 'x' * 400 + f' It is {time.time()}.'))")
    lab.run()

    error = lab.fails(1, "replay", "sums", "--experiment=experiment.toml")

    assert error.count("It is 1") == 2
    assert "a prompt may hold the time" in error


def test_a_program_gets_the_problem_and_neither_gold_nor_key(lab, monkeypatch):
    key = "sk-real-0123456789"
    for name in ("MY_KEY", "A_COPY", "OPENAI_API_KEY"):
        monkeypatch.setenv(name, key)
    monkeypatch.setenv("ANTHROPIC_API_KEY", "of-a-model-that-is-not-used")
    monkeypatch.setenv("SEARCH_API_KEY", "the-programs-own-key")
    lab.every_member(api_key_env="MY_KEY")
    lab.write("leak", key)
    seen = "json.dump([problem, dict(os.environ)], open('seen', 'w'))\n"
    evaluate(lab, seen + "leak = open('leak').read(); ask(leak); print(leak)")
    lab.problems([{"problem": "What is 12345 + 1? Ça va?", "answer": 12346}])

    lab.run()

    problem, variables = json.loads(everything := (lab.folder / "seen").read_text())
    assert re.fullmatch(r'What is 12345 \+ 1\? Ça va\?\n\nEnd with .* "Answer:" .*\n', problem)
    assert key not in everything and "12346" not in everything
    assert "ANTHROPIC_API_KEY" not in variables and variables["SEARCH_API_KEY"].endswith("own-key")
    assert lab.server.asked[-1].text == "[redacted]"
    assert not any(
        key.encode() in file.read_bytes() for file in lab.folder.glob("sat.db*") if file.is_file()
    )


def test_a_program_gets_a_conversation_on_stdin_and_its_pictures_as_files(lab):
    seen = "[problem, (file := os.environ['SAT_IMAGES']), open(file, 'rb').read().hex()]"
    evaluate(lab, f"json.dump({seen}, open('seen', 'w'))")
    Image.new("RGB", (2, 2)).save(lab.folder / "chart.png")
    said = {"system": "Be brief.", "user": "Hello.", "assistant": "Good day."}
    messages = [{"role": role, "content": text} for role, text in [*said.items(), ("user", "Sum?")]]
    lab.problems([{"messages": messages, "image": "chart.png", "answer": 1}])

    lab.run()

    problem, file, picture = json.loads((lab.folder / "seen").read_text())
    assert problem.startswith("Instructions:\nBe brief.\n\nUser:\nHello.\n\nAssistant:\nGood day.")
    assert "User:\n[picture 1] Sum?\n\nEnd with" in problem
    assert bytes.fromhex(picture) == (lab.folder / "chart.png").read_bytes()
    assert file.endswith(".png") and not Path(file).exists()


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("print('x' * 99_999, file=sys.stderr); raise KeyError('oops')", "KeyError: 'oops'"),
        ("print('stuck', file=sys.stderr, flush=True); time.sleep(60)", "timeout_s = .*\nstuck"),
        ("while True: print('y' * 9999)", "more than 8 MB"),
    ],
)
def test_a_program_that_fails_is_pending_and_leaves_no_process(lab, code, words):
    first = "start_a_daemon(); print('Answer: 1000', flush=True)\n"
    short_s = 20 if sys.platform == "win32" else 1  # processes are slow to start there
    evaluate(lab, first + code, timeout_s=short_s if "sleep" in code else 60)

    result = lab.sat("run", "experiment.toml")

    assert result.code == 3 and re.search(words, result.err + result.out, re.DOTALL)
    assert answers(lab) == [] and survivors(lab) == []
    lab.ok("replay")


@pytest.mark.parametrize("cause", ["outage", "cap", "kill", "interrupt"])
def test_a_stop_leaves_the_problem_pending_and_resuming_buys_nothing_twice(lab, cause):
    """The program answers 0 where a call fails, which must never be scored."""
    if cause == "interrupt" and sys.platform == "win32":
        pytest.skip("Windows has no SIGTERM")
    lab.every_member(**PRICED)
    evaluate(lab, "start_a_daemon()\n" + THREE_STEPS)
    lab.configure(budget_usd=0.045 if cause == "cap" else 1)
    stops = {"kill": lambda: process.kill(), "interrupt": lambda: process.terminate()}

    def stop_at_the_second_step(asked):
        if "Step 2." in asked.text and cause in stops:
            stops[cause]()
            time.sleep(0.5)
        return Status(503) if "Step 2." in asked.text and cause == "outage" else right(asked)

    lab.server.script = stop_at_the_second_step
    with lab.spawn("run", "experiment.toml") as process:
        process.communicate()
    assert process.returncode != 0
    assert answers(lab) == [] and survivors(lab) == []
    lab.ok("replay")
    lab.server.script, lab.server.asked = right, []

    lab.run("budget_usd=1")

    owed = ["Step 3."] if cause == "interrupt" else ["Step 2.", "Step 3."]
    assert [asked.text[:7] for asked in lab.server.asked] == owed
    assert answers(lab) == [True] and survivors(lab) == []
    lab.ok("replay", "sums", "--experiment=experiment.toml")


def test_no_more_copies_run_at_once_than_concurrency_allows(lab):
    code = "os.mkdir('running'); reply = ask(problem); os.rmdir('running'); print(reply)"
    evaluate(lab, code, problems=3, concurrency=1)
    lab.server.script = right

    lab.run()

    assert answers(lab) == [True] * 3


def test_a_revision_covers_the_files_that_a_command_names_and_their_imports(lab):
    command = [sys.executable, "-m", "agent", "--style=style.txt", "x" * 999]
    files = {"agent.py": "import helper", "helper.py": "", "style.txt": "", "other.py": ""}
    for name, text in files.items():
        lab.write(name, text)
    revisions = [command_revision(command, lab.folder)]
    for name, text in files.items():
        lab.write(name, text + "# edited")
        revisions.append(command_revision(command, lab.folder))

    assert len(set(revisions)) == 4 and revisions[-1] == revisions[-2]


@pytest.mark.parametrize(
    ("command", "words"),
    [(["python agent.py"], "each word"), ([sys.executable, "agnet.py"], "agnet.py does not exist")],
)
def test_a_command_that_cannot_run_is_refused_before_any_call(lab, command, words):
    evaluate(lab, command=command)

    assert words in lab.fails(2, "run", "experiment.toml")
    assert not lab.server.asked and not lab.ledger.exists()
