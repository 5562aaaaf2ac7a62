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

PROGRAM = r"""
import json, os, socket, threading, time  # few imports, since it starts over a thousand times

def ask(text):
    time.sleep(os.urandom(1)[0] / 25_000)
    body = json.dumps({"model": "a", "messages": [{"role": "user", "content": text}]})
    host, port = os.environ["OPENAI_BASE_URL"].split("/")[2].split(":")
    with socket.create_connection((host, port)) as server:
        server.sendall(
            f"POST /v1/chat/completions HTTP/1.0\r\ncontent-length: {len(body)}\r\n"
            f"authorization: Bearer {os.environ['OPENAI_API_KEY']}\r\n\r\n{body}".encode()
        )
        reply = json.loads(server.makefile("rb").read().partition(b"\r\n\r\n")[2])
    return reply["choices"][0]["message"]["content"]

def branch(number):
    replies[number] = ask(ask(f"Branch {number}"))

replies = [None] * 4
threads = [threading.Thread(target=branch, args=[number]) for number in range(4)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
print(*replies, ask("Again"), ask("Again"))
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
        for number in range(1, options.replays + 1):
            measure(folder, "replay", "--experiment=experiment.toml")  # it exits if one differs
            print(f"Replay {number} agreed.", flush=True)
        assert len(server.asked) == count * (3 + 10)
    print(f"{options.replays} replays of {count} agreed, in {time.monotonic() - began:.0f} s.")


if __name__ == "__main__":
    main()
