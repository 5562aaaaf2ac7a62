"""What reading costs: time, memory with long replies, the cache's size, and a run that is watched.

    python -m tests.benchmarks.reading speed FOLDER
    python -m tests.benchmarks.reading viewer FOLDER
    python -m tests.benchmarks.reading live FOLDER [LATENCY_S]
    python -m tests.benchmarks.reading memory FOLDER CALLS [open]
    python -m tests.benchmarks.reading cache FOLDER

The first three read the run that `commands` records, and record it if FOLDER has none. The others
record their own, and at 70,000 calls `memory` needs 10 GB of disk.
"""

import os
import shutil
import subprocess
import sys
import time
import tomllib
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from urllib.parse import urlencode

import psutil
import tomli_w
from playwright.sync_api import sync_playwright

import queries
from ledger.store import reading
from tests.benchmarks import harness
from tests.benchmarks.commands import record, report
from tests.benchmarks.harness import Usage, measure, query

BANKED = {"methods": ["sat", "linearized", "debate", "vote"], "bank": "math"}
OPEN = {
    "graders": {"mine": "grade.py:passes"},
    "benchmarks": [{"name": "sums", "path": "sums.jsonl", "grader": "mine", "response": "open"}],
}
CALLS_PER_PROBLEM = 172
SEARCH = ["sql", "select count(*) from messages where text ilike '%triangle%'"]
READINGS = [
    ["runs"],
    ["results"],
    ["why", "{strategy}"],
    ["why", "--problem", "p20"],
    ["show", "p20", "--sent"],
    ["diff", "paper:vote", "paper:sat"],
    ["diff", "paper", "voted", "--turns"],
    SEARCH,
    ["sql", "from messages", "--format", "csv"],
    ["sql", "from conversations", "--format", "csv"],
    ["report"],
    ["report", "--figures", "out/figures"],
    ["bank"],
    ["extract", "--out", "out/files"],
    ["verify"],
    ["replay"],
    ["export", "out/run.sat"],
    ["check", "out/run.sat"],
    ["export", "--inspect", "out/logs"],
    ["export", "--parquet", "out/views"],
]
REPEATS = 3
WINDOW_S = 8


def speed(folder):
    """The median of a few times each, with an empty cache and then with what that left."""
    for arguments in everyday(recorded(folder)):
        report(f"{' '.join(arguments)[:21]}: cold, warm", *cold_and_warm(folder, arguments))


def recorded(folder):
    if not (folder / "sat.db").exists():
        record(folder)
    return folder


def everyday(folder):
    why = ["why", a_strategy(folder)]
    problem = ["why", "--problem", "sums/p20"]
    return [["results"], ["runs"], why, problem, ["show", "sums/p20"], SEARCH]


def a_strategy(folder):
    return query(folder, "select strategy from bank where run = 'paper' and rank = 1")[0][
        "strategy"
    ]


def cold_and_warm(folder, arguments, repeats=REPEATS):
    cold, warm = [], []
    for _ in range(repeats):
        shutil.rmtree(folder / "cache", ignore_errors=True)
        cold.append(measure(folder, *arguments))
        warm.append(measure(folder, *arguments))
    return [Usage(*map(median, zip(*usages, strict=True))) for usages in (cold, warm)]


def memory(folder, calls, response="short"):
    if not (folder / "sat.db").exists():
        with harness.server("--chars", 30_000) as url:
            problems = int(calls) // CALLS_PER_PROBLEM + 1
            graded = OPEN if response == "open" else {}
            harness.write_experiment(folder, url, problems, evaluate=BANKED, **graded)
            (folder / "grade.py").write_text("def passes(p, reply): return p.gold in reply[-99:]")
            measure(folder, "run", "experiment.toml")
        changes = ["--set=name=voted", "--set=judge.mode=vote"]
        measure(folder, "fork", "paper", "experiment.toml", "--offline", *changes)
        measure(folder, "hide", "voted")
    strategy = a_strategy(folder)
    (folder / "out").mkdir(exist_ok=True)
    for words in READINGS:
        arguments = [word.format(strategy=strategy) for word in words]
        shutil.rmtree(folder / "cache", ignore_errors=True)
        report(" ".join(arguments)[:32], measure(folder, *arguments))
    shutil.rmtree(folder / "out")
    with browsing(folder, "paper") as (page, server):
        open_conversations(page, conversations(folder))
        page.evaluate(SEARCH_TWICE_AT_ONCE)
        server.terminate()
        print(f"view, with two searches: {os.wait4(server.pid, 0)[2].ru_maxrss / 2**10:.0f} MiB")


def cache(folder):
    """Short replies, which leave the ledger at its smallest beside the cache."""
    os.environ.update(harness.environment(folder))
    with harness.server("--chars", 200, "--latency", 6) as url:
        harness.write_experiment(folder, url, 10, evaluate=BANKED)
        with started(folder, "run", "experiment.toml") as run:
            while not harness.stats(url):
                time.sleep(0.5)
            connections = [(queries.connect(folder / "sat.db"), run.poll()) for _ in range(30)]
            run.wait()
        for number in range(3):
            measure(folder, "fork", "paper", "experiment.toml", "--set", f"name=fork{number}")
    queries.connect(folder / "sat.db")
    kept = sum(file.stat().st_size for file in (folder / "cache").rglob("*") if file.is_file())
    print(f"{sum(code is None for _, code in connections)} connections while it ran")
    print(
        f"cache {kept / 2**20:.1f} MiB, ledger {(folder / 'sat.db').stat().st_size / 2**20:.1f} MiB"
    )


def viewer(folder):
    with browsing(recorded(folder), "paper") as (page, _):
        open_conversations(page, conversations(folder))


def conversations(folder):
    """Two on each of eleven problems."""
    return query(
        folder,
        """select benchmark, problem as id, method, strategy from certificates
           where run = 'paper' and method = 'sat' and rank <= 2 order by problem, rank limit 22""",
    )


def open_conversations(page, rows):
    """From following a link until its turns are on the page."""
    seconds = [page.evaluate(TIME_TO_OPEN, f"#problem?{urlencode(row)}") for row in rows]
    print(f"the first conversation: {seconds[0]:.2f} s")
    for what, times in (("on another problem", seconds[2::2]), ("on the same", seconds[3::2])):
        print(f"one {what}: median {median(times):.2f} s, slowest {max(times):.2f} s")


def live(folder, latency_s=0.5):
    """The commands and the viewer, on a fork that has all the run's calls and is making more."""
    commands, rows = everyday(recorded(folder)), conversations(folder)
    with growing(folder, latency_s) as (busy, url):
        for arguments in commands[:4]:
            report(f"{' '.join(arguments)[:21]}: cold, warm", *cold_and_warm(busy, arguments))
        with browsing(busy, "more") as (page, server):
            open_conversations(page, rows)
            home, delays = page.url.partition("#")[0], []
            paces = {"unwatched": [], "overview": [], "conversation": []}
            for what in [*paces] * 2:
                page.goto("about:blank" if what == "unwatched" else home)
                began, replies, cpu_s = (
                    time.monotonic(),
                    harness.stats(url)["replies"],
                    _cpu(server),
                )
                while time.monotonic() < began + WINDOW_S:
                    delays += follow(page, busy) if what == "conversation" else []
                    page.wait_for_timeout(100)
                used = harness.stats(url)["replies"] - replies, _cpu(server) - cpu_s
                paces[what].append((time.monotonic() - began, *used))
    print(f"{len(delays)} new replies: median {median(delays):.2f} s, slowest {max(delays):.2f} s")
    for what, windows in paces.items():
        seconds, replies, cpu_s = map(sum, zip(*windows, strict=True))
        print(f"{what}: {replies / seconds:.1f} calls/s, viewer {cpu_s / seconds:.0%} of a core")


@contextmanager
def growing(folder, latency_s):
    """A fork with a second benchmark. It is taken as far as it goes offline once, and kept."""
    kept, busy = folder / "more", folder / "busy"
    experiment = tomllib.loads((folder / "experiment.toml").read_text()) | {"name": "more"}
    experiment["benchmarks"].append({"name": "more", "path": "more.jsonl"})
    if not kept.exists():
        shutil.copytree(folder, kept, ignore=shutil.ignore_patterns("cache", "busy", "*.sat"))
        problems = (folder / "sums.jsonl").read_text()
        (kept / "more.jsonl").write_text(problems.replace("depot", "mill"))
        (kept / "more.toml").write_text(tomli_w.dumps(experiment))
        with started(kept, "fork", "paper", "more.toml", "--offline") as fork:
            fork.wait()
    shutil.copytree(kept, busy, dirs_exist_ok=True)
    try:
        with harness.server("--latency", latency_s) as url:
            for member in experiment["team"]:
                member["base_url"] = f"{url}/v1"
            (busy / "more.toml").write_text(tomli_w.dumps(experiment))
            with started(busy, "run", "more.toml", "--moved") as run:
                while run.poll() is None and harness.stats(url).get("replies", 0) < 500:
                    time.sleep(0.5)
                print(query(busy, "select status, calls from runs where run = 'more'"))
                yield busy, url
                assert run.poll() is None, "The run ended too soon."
    finally:
        shutil.rmtree(busy)


def follow(page, folder):
    """Open the latest conversation. How long after the ledger has each new reply is it shown?"""
    [(benchmark, id, strategy, path)] = _ask(folder, LATEST_CONVERSATION)
    place = {"benchmark": benchmark, "id": id, "method": "sat", "strategy": strategy}
    under = path.partition(strategy)[0] + strategy
    page.evaluate(TIME_TO_OPEN, f"#problem?{urlencode(place)}")
    known = {path for (path,) in _ask(folder, REPLIES_UNDER, under)}
    waiting, delays, until = {}, [], time.monotonic() + WINDOW_S
    while waiting or time.monotonic() < until:
        for (path,) in _ask(folder, REPLIES_UNDER, under) if time.monotonic() < until else ():
            if path not in known:
                known.add(path)
                waiting[path] = time.monotonic()
        shown = page.evaluate("[...document.querySelectorAll('.turn .address')].map(a => a.title)")
        delays += [time.monotonic() - waiting.pop(path) for path in shown if path in waiting]
        page.wait_for_timeout(50)
    return delays


LATEST_CONVERSATION = """
    select payload->>'$.place.benchmark', payload->>'$.place.problem',
        payload->>'$.place.strategy', path
    from events where run = ? and type = 'ReplyReceived' and path like '%/sat/%/phase1/round1/%'
    order by seq desc limit 1"""
REPLIES_UNDER = """
    select path from events indexed by outcomes
    where run = ?1 and outcome and path > ?2 || '/' and path < ?2 || '0' and type = 'ReplyReceived'
"""


def _ask(folder, sql, *values):
    with reading(folder / "sat.db") as ledger:
        return ledger.db.execute(sql, (ledger.run("more").id, *values)).fetchall()


def _cpu(process):
    return sum(psutil.Process(process.pid).cpu_times()[:2])


SEARCH_TWICE_AT_ONCE = """() => Promise.all(["triangle", "eta"].map(async (word) => {
    const response = await fetch(`/part/list?run=paper&terms=["${word}", "${word}"]`);
    return (await response.json()).total;
}))"""
TIME_TO_OPEN = """async (address) => {
    const began = performance.now();
    document.querySelector("#view").replaceChildren();
    location.hash = address;
    while (!document.querySelector(".ready .turn")) await new Promise(requestAnimationFrame);
    return (performance.now() - began) / 1000;
}"""


@contextmanager
def started(folder, *arguments):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
    command = [*harness.SAT, *arguments]
    with subprocess.Popen(command, cwd=folder, env=harness.environment(folder), **options) as sat:
        try:
            yield sat
        finally:
            sat.terminate()


@contextmanager
def browsing(folder, run):
    with (
        started(folder, "view", run, "--port", "0", "--no-browser") as view,
        sync_playwright() as playwright,
    ):
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(view.stdout.readline().strip())
        page.wait_for_selector("body.ready", timeout=120_000)
        yield page, view


if __name__ == "__main__":
    job = {job.__name__: job for job in (speed, viewer, live, memory, cache)}[sys.argv[1]]
    job(Path(sys.argv[2]).resolve(), *sys.argv[3:])
