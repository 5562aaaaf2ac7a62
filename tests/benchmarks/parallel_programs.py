"""Record many copies of a program at once, then run it again and again against the record.

    python -m tests.benchmarks.parallel_programs [--conversations 64] [--replays 20]

Each copy sends different requests in parallel, in a random order, and then two equal ones. No two
replies are alike, and the program prints them all, so a reply in the wrong place fails the replay.
"""

import argparse
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.benchmarks.harness import measure, write_experiment
from tests.scripted import Server, never_the_same

PROGRAM = """
import json, os, random, sys, time
from concurrent.futures import ThreadPoolExecutor
from urllib.request import Request, urlopen

def ask(text):
    time.sleep(random.random() / 100)
    body = json.dumps({"model": "a", "messages": [{"role": "user", "content": text}]}).encode()
    headers = {"authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
    with urlopen(Request(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body, headers)) as r:
        return json.load(r)["choices"][0]["message"]["content"]

with ThreadPoolExecutor(4) as pool:
    print(*pool.map(lambda n: ask(ask(f"Branch {n}")), range(4)), ask("Again"), ask("Again"))
"""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--conversations", type=int, default=64)
    parser.add_argument("--replays", type=int, default=20)
    options = parser.parse_args()
    count = options.conversations
    with Server() as server, TemporaryDirectory() as scratch:
        folder, server.script = Path(scratch), never_the_same()
        mine = {"command": [sys.executable, "-S", "program.py"], "concurrency": count}
        own = {"methods": {"mine": mine}, "evaluate": {"methods": ["mine"]}}
        write_experiment(folder, server.url.removesuffix("/v1"), count, concurrency=count, **own)
        (folder / "program.py").write_text(PROGRAM)
        measure(folder, "run", "experiment.toml")
        assert len(server.asked) == count * (3 + 10)
        began = time.monotonic()
        for _ in range(options.replays):
            measure(folder, "replay", "--experiment=experiment.toml")  # it exits if one differs
        assert len(server.asked) == count * (3 + 10)
    print(f"{options.replays} replays of {count} agreed, in {time.monotonic() - began:.0f} s.")


if __name__ == "__main__":
    main()
