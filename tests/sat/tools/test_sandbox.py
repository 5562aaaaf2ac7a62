"""The sandbox, on real bubblewrap. Container engines are judged by the command that they get."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
import venv
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from uuid import uuid4

import psutil
import pytest

import cli
from sat.core.pending import Faulted
from sat.tools import run_python
from sat.tools.sandbox import SandboxOptions, execute
from tests.scripted import using

bubblewrap = pytest.mark.skipif(not shutil.which("bwrap"), reason="bubblewrap is not installed")
posix = pytest.mark.skipif(sys.platform == "win32", reason="it needs a POSIX system")


def running(marker):
    processes = psutil.process_iter(["cmdline"])
    return [each for each in processes if marker in (each.info["cmdline"] or ())]


def eventually(condition):
    deadline = time.monotonic() + 20
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


def unique_seconds():
    """An argument for `sleep` by which its processes can be found."""
    return f"60.{uuid4().int % 10**9}"


@bubblewrap
def test_ordinary_code_computes_with_numpy_and_sympy_and_several_processes():
    code = """
import multiprocessing, numpy, sympy
def square(n): return n * n
with multiprocessing.Pool(2) as pool:
    print(numpy.dot([1, 2], [3, 4]), sympy.factorint(91), pool.map(square, [2, 3]), input())
"""
    assert run_python(code, stdin="é\n") == ("11 {7: 1, 13: 1} [4, 9] é\n", "", None)


@bubblewrap
def test_code_sees_no_planted_file_variable_process_or_server(lab, monkeypatch):
    monkeypatch.setenv("PLANTED", "planted-value")
    lab.write("secret.txt", "planted-text")
    code = f"""
import glob, os, socket
print([open(file).read() for file in glob.glob("/proc/*/environ") + glob.glob("/proc/*/cmdline")])
print(glob.glob("/proc/[0-9]*"))
for path in {[str(lab.folder / "secret.txt"), cli.__file__, __file__]}:
    print(os.path.exists(path))
print(socket.socket().connect_ex(("127.0.0.1", {lab.server.server_port})) != 0)
"""
    with subprocess.Popen(["sleep", marker := unique_seconds()]) as planted:
        stdout, _, failure = run_python(code)
        planted.kill()

    assert failure is None
    assert "planted-value" not in stdout and marker not in stdout
    assert stdout.endswith("['/proc/1', '/proc/2']\nFalse\nFalse\nFalse\nTrue\n")


@bubblewrap
def test_nothing_carries_over_and_only_the_scratch_folder_can_be_written():
    write = "import sysconfig, site; open({} + '/left', 'w')".format

    assert run_python(write("'.'")).failure is None
    assert run_python("open('left')").failure
    for folder in ("''", "sysconfig.get_path('stdlib')", "__import__('sys').path[-1]"):
        assert "Read-only file system" in run_python(write(folder)).stderr


@bubblewrap
def test_a_project_that_holds_its_environment_and_is_installed_editable_stays_hidden(tmp_path):
    venv.create(tmp_path, symlinks=True)
    [packages] = tmp_path.glob("lib/*/site-packages")
    (packages / "library.py").write_text("")
    (packages / "project.pth").write_text(str(tmp_path))
    (tmp_path / "mine.py").write_text("")
    code = f"import library, os; print(os.path.exists({str(tmp_path / 'mine.py')!r})); import mine"
    outer = f"import mine, sat.tools; print(*sat.tools.run_python({code!r}))"

    printed = subprocess.check_output(
        [tmp_path / "bin" / "python", "-c", outer],
        env=os.environ | {"PYTHONPATH": str(Path(cli.__file__).parent)},
        text=True,
    )

    assert printed.startswith("False\n") and "No module named 'mine'" in printed


@bubblewrap
@pytest.mark.parametrize(
    ("code", "said"),
    [
        ("while True: pass", "stopped after 1 s"),
        ("bytearray(2**30)", "MemoryError"),
        ("os.fork(); os.fork(); held = b'x' * 40 * 2**20; time.sleep(9)", "100 MB of memory"),
        ("for n in range(4): open(f'{n}', 'wb').write(bytes(2**25))\ntime.sleep(9)", "of memory"),
        ("open('big', 'wb').truncate(2**30)", "File too large"),
        ("while True: print('x' * 999)", "printed more than 1 MB"),
        ("for _ in range(100): start()\ntime.sleep(9)", "too many processes"),
        ("os.kill(os.getpid(), 9)", "Ended by signal 9"),
        ("os._exit(137)", "Exit code 137"),
        ("raise KeyboardInterrupt", "KeyboardInterrupt"),
        ("x = (", "SyntaxError"),
    ],
)
def test_code_that_overruns_ends_as_a_result_and_leaves_nothing_running(code, said):
    marker = unique_seconds()
    start = f"subprocess.Popen(['sleep', '{marker}'], start_new_session=True)"
    options = SandboxOptions(
        timeout_s=1 if "after" in said else 30, memory_mb=1024 if "processes" in said else 100
    )

    ran = execute(options, f"import os, subprocess, time\nstart = lambda: {start}\nstart()\n{code}")

    assert ran.failure and said in ran.stderr + ran.failure
    assert len(ran.stdout) <= 2**20
    eventually(lambda: not running(marker))


@bubblewrap
@pytest.mark.parametrize(
    ("generations", "sent"),
    [(0, "SIGTERM"), (0, "SIGINT"), (0, "SIGKILL"), (1, "SIGKILL"), (2, "SIGTERM")],
)
def test_a_signal_from_outside_to_any_of_its_processes_is_no_result(generations, sent):
    marker = unique_seconds()
    with ThreadPoolExecutor() as threads:
        ran = threads.submit(run_python, f"import subprocess as s; s.run(['sleep', '{marker}'])")
        [sleeper] = eventually(lambda: running(marker))
        sleeper.parents()[generations].send_signal(getattr(signal, sent))

        with pytest.raises(Faulted, match="signal from outside"):
            ran.result()
    eventually(lambda: not running(marker))


@bubblewrap
def test_the_sandbox_ends_when_sat_is_killed():
    code = f"import subprocess as s; s.run(['sleep', '{(marker := unique_seconds())}'])"
    outer = [sys.executable, "-c", f"import sat.tools; sat.tools.run_python({code!r})"]
    with subprocess.Popen(outer, cwd=Path(cli.__file__).parent) as process:
        eventually(lambda: running(marker))
        process.kill()

    eventually(lambda: not running(marker))


def test_with_no_sandbox_code_still_gets_no_variables_and_has_its_limits(monkeypatch):
    monkeypatch.setenv("PLANTED", "planted-value")
    none = SandboxOptions("none")

    assert execute(none, "import os; print(os.getenv('PLANTED'), input())", "é") == (
        "None é\n",
        "",
        None,
    )
    assert "ZeroDivisionError" in execute(none, "1 / 0").stderr
    assert "after 0.3 s" in execute(none._replace(timeout_s=0.3), "while True: pass").failure
    assert "more than 1 MB" in execute(none, "while True: print('x' * 999)").failure


def test_importing_the_tools_package_loads_no_library():
    check = "import sys, sat.tools; print({'pydantic', 'httpx', 'orjson'} & set(sys.modules))"
    root = Path(cli.__file__).parent

    assert subprocess.check_output([sys.executable, "-c", check], cwd=root).strip() == b"set()"


def install(lab, monkeypatch, program, script):
    """Put a stand-in for a program on the PATH, and nothing else."""
    lab.write(program, f"#!{sys.executable}\nimport json, os, sys\n{script}")
    (lab.folder / program).chmod(0o755)
    monkeypatch.setenv("PATH", str(lab.folder))


@posix
@pytest.mark.parametrize(
    ("sandbox", "program", "advice"),
    [
        ({}, "other", "apt install bubblewrap"),
        ({}, "bwrap", "no user namespaces"),
        ({"kind": "docker", "image": "python:3.12"}, "docker", "docker pull python:3.12"),
    ],
)
def test_with_no_working_sandbox_nothing_is_paid_for(lab, monkeypatch, sandbox, program, advice):
    install(lab, monkeypatch, program, "sys.exit('no user namespaces')")
    lab.every_member(tools=["python"])
    lab.configure(sandbox=sandbox)

    said = lab.fails(2, "run", "experiment.toml")

    assert advice in said or (not sandbox and sys.platform != "linux")
    assert not lab.server.asked


@pytest.mark.parametrize("sandbox", [{"kind": "docker"}, {"image": "python:3.12"}])
def test_a_container_and_its_image_go_together(lab, sandbox):
    lab.configure(sandbox=sandbox)

    assert "need an `image`" in lab.fails(2, "run", "experiment.toml")


@posix
@pytest.mark.parametrize("engine", ["docker", "podman"])
def test_a_container_is_given_no_network_mount_or_privilege(lab, monkeypatch, engine):
    log = lab.folder / "log"
    script = f"""
print(json.dumps(sys.argv[1:]), file=open({str(log)!r}, "a"), flush=True)
if sys.argv[1] == "run":
    os.execv(sys.executable, [sys.executable, *sys.argv[sys.argv.index("an-image") + 1:]])
"""
    install(lab, monkeypatch, engine, script)
    options = SandboxOptions(engine, "an-image", memory_mb=200)

    assert execute(options, "print(6 * 7)") == ("42\n", "", None)
    assert "1 MB" in execute(options, "while True: print('x' * 999)").failure

    finished, stopped, kill = map(json.loads, log.read_text().splitlines())
    flags = set(finished[: finished.index("an-image")])
    assert flags >= {"run", "--rm", "--network=none", "--read-only", "--cap-drop=ALL"}
    assert flags >= {"--user=65534:65534", "--memory=400m", "--pids-limit=128", "--env=HTTP_PROXY="}
    assert not any(flag.startswith(("-v", "--volume", "--mount", "--privileged")) for flag in flags)
    assert kill[0] == "kill" and f"--name={kill[1]}" in stopped


@bubblewrap
def test_members_get_what_the_python_tool_prints_and_its_errors(lab):
    codes = {"m-a": "print({})", "m-b": "print('x' * 99_999); {} / 0", "m-c": "{}"}
    lab.server.script = using("python", lambda a: {"code": codes[a.model].format(a.truth)})
    lab.every_member(tools=["python"])
    lab.run("benchmarks.sums.limit=1")

    a, b, c = lab.sql("select result, is_error from tool_calls order by member")
    assert a == {"result": f"{lab.server.asked[0].truth}\n", "is_error": False}
    assert b["is_error"] and "ZeroDivisionError" in b["result"]
    assert "printed nothing" in c["result"]
    assert not lab.fork("benchmarks.sums.limit=1")
    assert lab.column("select reused from tool_calls where run = 'fork'") == [True] * 3
