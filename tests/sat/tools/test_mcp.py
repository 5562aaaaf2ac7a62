"""MCP servers, written with the official package."""

import socket
import subprocess
import sys

import psutil
import pytest

from tests.sat.tools.test_sandbox import eventually
from tests.sat.tools.test_tools import KEY, terms
from tests.scripted import Call, using

pytest.importorskip("mcp", reason="the mcp package is not installed")

SERVER = '''
import os, pathlib, sys, time
from mcp.server.mcpserver import Context, MCPServer
from adding import total

server = MCPServer("sums")
with open("pids.txt", "a") as pids:
    print(os.getpid(), file=pids)

@server.tool(name="sums.add")
def add(a: int, b: int) -> str:
    """Add two numbers."""
    if pathlib.Path("crash").exists():
        os._exit(1)
    if pathlib.Path("hang").exists():
        time.sleep(600)
    return str(total(a, b))

@server.tool()
def surroundings(context: Context) -> str:
    """What the server was given."""
    headers = context.headers or {}
    return f"{os.getenv('MY_KEY')} {os.getenv('OWN_API_KEY')} {headers.get('authorization')}"

if sys.argv[1:]:
    server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1]))
else:
    server.run()
'''


def connect(lab, mcp=(sys.executable, "server.py"), **more):
    lab.write("server.py", SERVER)
    lab.write("adding.py", "def total(a, b): return a + b")
    member = lab.experiment["team"][0] | {"tools": ["sums"]}
    lab.configure(team=[member], tools={"sums": {"mcp": mcp} | more})
    lab.server.script = using("sums_add", terms)


def started(lab):
    return [int(pid) for pid in (lab.folder / "pids.txt").read_text().split()]


def test_a_sweep_shares_one_server_which_gets_only_its_own_key_and_is_stopped(lab, monkeypatch):
    monkeypatch.setenv("MY_KEY", KEY)
    monkeypatch.setenv("OWN_API_KEY", "the-servers-own-key-0123")
    connect(lab)
    lab.every_member(api_key_env="MY_KEY")
    lab.configure(sweep={"seed": [1, 2]})
    calls = [Call("sums_add", {"a": 1, "b": 2}), Call("surroundings", "")]
    calls += [Call("sums_add", {"a": "many"}), Call("sums_add", '{"a": "\\ud83d"}')]
    lab.server.script = lambda asked: None if asked.results else calls
    lab.run("benchmarks.sums.limit=1")

    rows = lab.sql("select distinct position, result, is_error from tool_calls order by position")
    assert [row["result"] for row in rows[:2]] == ["3", "None [redacted] None"]
    assert [row["is_error"] for row in rows] == [False, False, True, True]
    [pid] = started(lab)
    assert not psutil.pid_exists(pid)
    (lab.folder / "server.py").unlink()
    assert "replayed exactly" in lab.ok("replay")


def test_a_lost_server_is_pending_and_a_fork_notices_an_edit_to_what_it_imports(lab):
    connect(lab)
    lab.write("crash", "")

    assert "MCP server of the tool 'sums_add' failed" in lab.fails(3, "run", "experiment.toml")
    (lab.folder / "crash").unlink()
    lab.run()
    assert len(lab.server.asked) == 2 * 6
    lab.write("adding.py", "def total(a, b): return 0")
    lab.fork()

    found = lab.sql("select run, accuracy from accuracy where method = 'vote' order by run")
    assert found == [{"run": "fork", "accuracy": 0}, {"run": "sums", "accuracy": 1}]


def test_a_server_that_hangs_is_pending_and_is_stopped(lab):
    connect(lab)
    lab.write("hang", "")

    assert "no result within" in lab.fails(3, "run", "experiment.toml", "--set=tool_timeout_s=0.2")
    assert not any(map(psutil.pid_exists, started(lab)))


def test_a_server_over_http_gets_its_header_and_may_be_lost(lab, monkeypatch):
    monkeypatch.setenv("SUMS_TOKEN", "Bearer token-0123456789")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    connect(lab, f"http://127.0.0.1:{port}/mcp", headers_env={"Authorization": "SUMS_TOKEN"})
    command = [sys.executable, "server.py", str(port)]

    with subprocess.Popen(command, cwd=lab.folder, stderr=subprocess.DEVNULL) as server:
        try:
            process = psutil.Process(server.pid)
            eventually(lambda: any(c.status == "LISTEN" for c in process.net_connections()))
            lab.server.script = using("surroundings", lambda asked: {})
            lab.run()
            lab.write("crash", "")
            lab.server.script = using("sums_add", terms)
            lost = lab.fails(3, "run", "experiment.toml", "--set=name=lost", "--set=seed=2")
        finally:
            server.kill()

    assert lab.column("select distinct result from tool_calls") == ["None None [redacted]"]
    assert "Check the server" in lost and "Traceback" not in lost


@pytest.mark.parametrize(
    ("mcp", "said"),
    [
        (["no-such-program"], "did not answer"),
        ([sys.executable, "-c", "raise SystemExit('No database.')"], "It printed: No database."),
        ("python server.py", "a command as a list"),
        ("http://127.0.0.1/mcp?api_key=0123456789", "no password or key"),
    ],
)
def test_a_server_that_cannot_be_reached_is_refused_before_any_call(lab, mcp, said):
    connect(lab, mcp)

    assert said in lab.fails(2, "run", "experiment.toml")
    assert not lab.server.asked


def test_an_address_where_nothing_listens_is_refused(lab):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        connect(lab, f"http://127.0.0.1:{closed.getsockname()[1]}/mcp")

        assert "did not answer" in lab.fails(2, "run", "experiment.toml")


def test_two_tools_of_one_name_are_refused(lab):
    connect(lab)
    lab.write("mine.py", "def surroundings():\n 'Mine.'")
    lab.configure(tools=lab.experiment["tools"] | {"surroundings": "mine.py:surroundings"})
    lab.every_member(tools=["sums", "surroundings"])

    assert "both have a tool called 'surroundings'" in lab.fails(2, "run", "experiment.toml")


def test_without_the_package_the_message_says_how_to_install_it(lab, monkeypatch):
    connect(lab)
    monkeypatch.setitem(sys.modules, "mcp", None)
    monkeypatch.delitem(sys.modules, "sat.tools.mcp_server", raising=False)

    assert "pip install -U mcp" in lab.fails(2, "run", "experiment.toml")
