"""The CPU that recording and replaying add to each call of a program, beside other recorders.

    python -m tests.benchmarks.recorders PEERS_ENVIRONMENT [--dialogues N] [--repeats N]

That environment needs `timefork`, `vcrpy` and `httpx`. One program holds dialogues of ten turns
with a loopback server, alone and under each recorder. CPU is that of the whole process tree,
without the server. The same run with one dialogue is subtracted, so that start-up does not count.
"""

import argparse
import os
import shutil
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from tests.benchmarks.harness import SAT, measure, server, stats, write_experiment

TURNS = 10
PROGRAM = f"""
import contextlib, os, sys, httpx

def cassette(number):
    if "VCR" not in os.environ:
        return contextlib.nullcontext()
    import vcr
    serializer, mode = os.environ["VCR"].split()
    options = dict(serializer=serializer, record_mode=mode, match_on=["method", "uri", "raw_body"])
    return vcr.use_cassette(f"cassettes/{{number}}.{{serializer}}", **options)

headers = {{"authorization": "Bearer " + os.environ.get("OPENAI_API_KEY", "none")}}
with httpx.Client(base_url=os.environ["OPENAI_BASE_URL"], headers=headers, timeout=600) as client:
    for number in range(int(sys.argv[1])):
        messages = [{{"role": "system", "content": f"Dialogue {{number}}."}}]
        with cassette(number):
            for turn in range({TURNS}):
                messages.append({{"role": "user", "content": f"What is {{turn}} + 1?"}})
                body = {{"model": "m-a", "messages": messages}}
                reply = client.post("chat/completions", json=body)
                text = reply.json()["choices"][0]["message"]["content"]
                messages.append({{"role": "assistant", "content": text}})
print(text)
"""


def cpu_s(folder, url, peers, dialogues):
    """For each recorder and mode, the CPU of one whole run."""
    program = [str(peers / "bin/python"), "program.py", str(dialogues)]
    timefork = [str(peers / "bin/timefork")]
    own = {"methods": {"mine": {"command": program}}, "evaluate": {"methods": ["mine"]}}
    write_experiment(folder, url, 1, **own)
    (folder / "program.py").write_text(PROGRAM)
    commands = {
        ("alone", ""): program,
        ("sat", "record"): [*SAT, "run", "experiment.toml"],
        ("sat", "replay"): [*SAT, "replay", "--experiment=experiment.toml"],
        ("Timefork", "init"): [*timefork, "init"],
        ("Timefork", "record"): [*timefork, "record", "--", *program],
        ("Timefork", "replay"): [*timefork, "replay", "last", "--on-diverge=block", "--", *program],
        # A cassette for each dialogue keeps vcrpy's search short. YAML is its default.
        ("vcrpy, YAML", "record"): ["env", "VCR=yaml once", *program],
        ("vcrpy, YAML", "replay"): ["env", "VCR=yaml none", *program],
        ("vcrpy, JSON", "record"): ["env", "VCR=json once", *program],
        ("vcrpy, JSON", "replay"): ["env", "VCR=json none", *program],
    }
    found = {}
    for (name, mode), command in commands.items():
        before = stats(url).get("replies", 0)
        found[name, mode] = measure(folder, program=command).cpu_s
        bought = stats(url).get("replies", 0) - before
        assert bought == 0 if mode in ("init", "replay") else bought >= dialogues * TURNS
    del found["Timefork", "init"]
    shutil.rmtree(folder)
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peers", type=Path)
    parser.add_argument("--dialogues", type=int, default=100)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    calls, rounds = options.dialogues * TURNS, []
    with server() as url, TemporaryDirectory() as scratch:
        upstreams = ["TIMEFORK_UPSTREAM_OPENAI", "TIMEFORK_UPSTREAM_DEFAULT"]
        os.environ.update(dict.fromkeys(upstreams, url), OPENAI_BASE_URL=f"{url}/v1")
        for _ in range(options.repeats):
            few, many = (
                cpu_s(Path(scratch, "run"), url, options.peers.absolute(), dialogues)
                for dialogues in (1, 1 + options.dialogues)
            )
            rounds.append({key: 1000 * (many[key] - few[key]) / calls for key in many})
    alone = median(each.pop(("alone", "")) for each in rounds)
    print(f"The program alone takes {alone:.2f} ms of CPU for each of {calls:,} calls. Added:")
    for name, mode in rounds[0]:
        added = sorted(each[name, mode] - alone for each in rounds)
        print(f"{name:13}{mode:7}{median(added):6.2f} ms ({added[0]:.2f} to {added[-1]:.2f})")


if __name__ == "__main__":
    main()
