"""Measure sat, DSPy and Inspect AI on one debate workload, side by side.

    python tests/benchmarks/peers/bench.py --sat .venv/bin/sat

With --tools, the workload is one model that calls a Python function four times and then answers.
docs/performance.md gives the method. Each peer is installed into a venv of its own, under
$SAT_PEERS_CACHE.
"""

import argparse
import contextlib
import json
import os
import platform
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
CACHE = Path(
    os.environ.get("SAT_PEERS_CACHE") or Path(tempfile.gettempdir(), "sat-peers")
).resolve()
PINS = {"dspy": ["dspy==3.5.1"], "inspect": ["inspect-ai==0.3.299", "openai==3.77.0"]}
WORD = "triangle"
URL = "{url}"  # in a command, stands for the mock's base URL
EXPERIMENT = """\
name = "bench"
seed = 1
concurrency = 64
{team}
[[benchmarks]]
name = "w"
path = "problems.jsonl"

[evaluate]
methods = ["debate"]
"""
MEMBER = '\n[[team]]\nname = "{}"\nmodel = "m{}"\nbase_url = "{}"\n'
WITH_TOOLS = """\
name = "bench"
concurrency = 64
tools = {{ look_up = "{workload}:look_up" }}
{member}tools = ["look_up"]

[[benchmarks]]
name = "w"
path = "problems.jsonl"

[evaluate]
methods = []
"""

Numbers = dict[str, float]
Steps = dict[str, list[str]]


@dataclass(frozen=True)
class Contender:
    name: str
    help: list[str]
    steps: Steps  # run in this order, in one folder
    shareable: str = ""  # glob of the file one would send to a colleague


def note(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def install(name: str) -> Path:
    """Return the bin folder of a venv that holds the pinned peer."""
    venv, pins = CACHE / name, PINS[name]
    python, stamp = venv / "bin" / "python", venv / "pins.txt"
    if not (python.exists() and stamp.exists() and stamp.read_text().split() == pins):
        note(f"installing {' '.join(pins)} into {venv}")
        uv = shutil.which("uv")
        create = [sys.executable, "-m", "venv", "--clear", str(venv)]
        subprocess.run(create + (["--without-pip"] if uv else []), check=True)
        pip = [uv, "pip"] if uv else [str(python), "-m", "pip"]
        into = ["--python", str(python)] if uv else []
        subprocess.run([*pip, "install", "-q", *into, *pins], check=True, stdout=2)
        stamp.write_text("\n".join(pins))
    return python.parent


def peer(name: str, tools: bool) -> Contender:
    folder = install(name)
    script = [str(folder / "python"), str(HERE / f"peer_{name}.py")]
    steps = {mode: [*script, mode, URL, *["--tools"] * tools] for mode in ("record", "replay")}
    if name == "dspy":  # no command line of its own: time the import of dspy.LM
        return Contender(name, [*script, "--help"], steps)
    steps["query_cold"] = steps["query_warm"] = [*script, "query", WORD]
    return Contender(name, [str(folder / "inspect"), "--help"], steps, "record/*.eval")


def sat(executable: str) -> Contender:
    sql = f"select count(*) from messages where text ilike '%{WORD}%'"
    ledger = ["--ledger", "L.db"]
    steps = {
        "record": [executable, "run", "experiment.toml", *ledger],
        "replay": [executable, "replay", *ledger],
        "export": [executable, "export", "bundle.sat", *ledger],
    }
    query = [executable, "sql", sql, *ledger, "--format", "json"]
    steps["query_cold"] = steps["query_warm"] = query
    return Contender("sat", [executable, "--help"], steps, "bundle.sat")


def environment(scratch: Path) -> dict[str, str]:
    """No telemetry hooks, downloads or real keys; cached bytecode for everyone."""
    drop = ("INSPECT_", "DSPY_", "OPENAI_", "PYTHONDONTWRITEBYTECODE")
    return {k: v for k, v in os.environ.items() if not k.startswith(drop)} | {
        "OPENAI_API_KEY": "mock",
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        "DO_NOT_TRACK": "1",
        "NO_PROXY": "127.0.0.1",
        "no_proxy": "127.0.0.1",
        "PYTHONPYCACHEPREFIX": str(CACHE / "bytecode"),
        "XDG_CACHE_HOME": str(scratch / "xdg-cache"),
        "XDG_DATA_HOME": str(scratch / "xdg-data"),
    }


def run(command: list[str], work: Path) -> Numbers:
    """Run one whole process. CPU includes the children it waited for.

    On Linux, peak RSS never reads below this script's own (about 20 MiB).
    """
    env, log = environment(work.parent), work.parent / "output"
    with log.open("w") as out:
        start = time.perf_counter()
        process = subprocess.Popen(
            command, cwd=work, env=env, stdin=subprocess.DEVNULL, stdout=out, stderr=out
        )
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - start
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        tail = log.read_text(errors="replace")[-3000:]
        sys.exit(f"exit {process.returncode}: {' '.join(command)}\n{tail}")
    rss = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return {"cpu_s": usage.ru_utime + usage.ru_stime, "wall_s": wall, "rss_mib": rss}


@contextlib.contextmanager
def mock(latency: float) -> Iterator[int]:
    command = [sys.executable, str(HERE / "mock.py"), "--latency", str(latency)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout
            yield int(process.stdout.readline())
        finally:
            process.terminate()


def stats(port: int) -> Any:
    with contextlib.closing(HTTPConnection("127.0.0.1", port, timeout=30)) as http:
        http.request("GET", "/stats")
        return json.load(http.getresponse())


def size(folder: Path, pattern: str = "**/*") -> int:
    return sum(p.stat().st_size for p in folder.glob(pattern) if p.is_file())


def trial(who: Contender, n: int, latency: float, tools: bool) -> dict[str, Any]:
    """Run every step in an empty folder against a fresh mock, so on the same text."""
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch, mock(latency) as port:
        work, url = Path(scratch, "work"), f"http://127.0.0.1:{port}/v1"
        work.mkdir()
        run([sys.executable, str(HERE / "workload.py"), str(n)], work)
        team = "".join(MEMBER.format(x, i, url) for i, x in enumerate("abc", 1))
        alone = WITH_TOOLS.format(member=MEMBER.format("a", 1, url), workload=HERE / "workload.py")
        (work / "experiment.toml").write_text(alone if tools else EXPERIMENT.format(team=team))
        result: dict[str, Any] = {"help": run(who.help, work)}
        for step, command in who.steps.items():
            before = size(work)
            result[step] = run([url if a == URL else a for a in command], work)
            result[step]["disk_bytes"] = size(work) - before
            now = stats(port)
            if not result.setdefault("mock", now)["calls"]:
                sys.exit(f"{who.name} {step} made no calls")
            if extra := now["calls"] - result["mock"]["calls"]:
                sys.exit(f"{who.name} {step} made {extra} calls; it must make none")
        result["shareable_bytes"] = size(work, who.shareable) if who.shareable else 0
        return result


def summarise(small: list[dict[str, Any]], big: list[dict[str, Any]]) -> Numbers:
    """Each figure is the least of its repeats; all but CPU/call are at the big size."""

    def least(step: str, key: str, trials: list[dict[str, Any]] = big) -> float:
        return float(min(t[step][key] for t in trials))

    calls, reply = least("mock", "calls"), least("mock", "reply_bytes")
    extra_calls = calls - least("mock", "calls", small)
    if extra_calls <= 0:
        sys.exit("the big size made no more calls than the small one")
    out = {
        "calls": calls,
        "request KB/call": least("mock", "request_bytes") / calls / 1e3,
    }
    for step in ("record", "replay"):
        extra_cpu = least(step, "cpu_s") - least(step, "cpu_s", small)
        out[f"{step} CPU ms/call"] = 1e3 * extra_cpu / extra_calls
        out[f"{step} wall s"] = least(step, "wall_s")
        out[f"{step} peak RSS MiB"] = least(step, "rss_mib")
        out[f"{step} disk/reply byte"] = least(step, "disk_bytes") / reply
    if shareable := min(t["shareable_bytes"] for t in big):
        out["log or bundle/reply byte"] = shareable / reply
    for step in ("query_cold", "query_warm", "help"):
        if step in big[0]:
            out[f"{step.replace('_', ' ')} CPU s"] = least(step, "cpu_s")
            out[f"{step.replace('_', ' ')} wall s"] = least(step, "wall_s")
    return out


def ratios(results: dict[str, Numbers]) -> dict[str, Numbers]:
    """Peer over sat: above 1, sat is ahead."""
    ours = results.get("sat", {})
    return {
        f"{name}/sat": {k: v / ours[k] for k, v in theirs.items() if ours.get(k, 0) > 0}
        for name, theirs in results.items()
        if ours and name != "sat"
    }


def table(columns: dict[str, Numbers]) -> str:
    lines = [" " * 26 + "".join(f"{name:>13}" for name in columns)]
    for key in max(columns.values(), key=len):
        cells = (f"{c[key]:.2f}" if key in c else "-" for c in columns.values())
        lines.append(f"{key:26}" + "".join(f"{cell:>13}" for cell in cells))
    return "\n".join(lines)


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--sat", metavar="EXECUTABLE", help="also measure this sat")
    add("--only", metavar="dspy,inspect,sat", help="contenders to measure")
    add("--sizes", default="40,240", metavar="SMALL,BIG", help="default 40,240")
    add("--repeat", type=int, default=3, help="runs per size, default 3")
    add("--latency", type=float, default=0.0, metavar="SECONDS", help="of the mock")
    add("--tools", action="store_true", help="the workload with a tool; DSPy is left out")
    add("--json", action="store_true", help="print JSON, with every raw trial")
    args = parser.parse_args()
    known = [*PINS, "sat"] if args.sat else [*PINS]
    known = [name for name in known if not (args.tools and name == "dspy")]
    args.only = args.only.split(",") if args.only else known
    if set(args.only) - set(known):
        parser.error("--only takes dspy, inspect and (with --sat) sat")
    args.sizes = [int(n) if n.isdecimal() else 0 for n in args.sizes.split(",")]
    if len(args.sizes) != 2 or not 0 < args.sizes[0] < args.sizes[1]:
        parser.error("--sizes takes two increasing positive numbers, such as 40,240")
    if args.repeat < 1:
        parser.error("--repeat must be at least 1")
    if args.sat:
        found = shutil.which(args.sat) or parser.error(f"cannot execute {args.sat}")
        args.sat = str(Path(found).absolute())
    return args


def main() -> None:
    args = arguments()
    CACHE.mkdir(parents=True, exist_ok=True)
    results, trials = {}, {}
    for name in args.only:
        who = sat(args.sat) if name == "sat" else peer(name, args.tools)
        trial(who, 2, 0.0, args.tools)  # warm-up: fills the bytecode and page caches
        small, big = [], []
        for i in range(args.repeat):
            note(f"{name}: run {i + 1} of {args.repeat}")
            small.append(trial(who, args.sizes[0], args.latency, args.tools))
            big.append(trial(who, args.sizes[1], args.latency, args.tools))
        results[name] = summarise(small, big)
        trials[name] = {"small": small, "big": big}
    setup = {
        "python": platform.python_version(),
        "cores": os.cpu_count(),
        "pins": [pin for name in args.only for pin in PINS.get(name, [])],
        "sizes": args.sizes,
        "latency": args.latency,
        "corpus": big[0]["mock"]["corpus"],
    }
    if args.json:
        report = {"results": results, "ratios": ratios(results), "trials": trials}
        print(json.dumps(setup | report, indent=1))
    else:
        print(json.dumps(setup), table(results | ratios(results)), sep="\n")


if __name__ == "__main__":
    main()
