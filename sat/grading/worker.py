"""A process that answers one line of JSON with another, for work that may hang or crash."""

import json
import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any


class WorkerEnded(Exception):
    def __init__(self, code: int, *, started: bool) -> None:
        self.code, self.started = code, started


class Worker:
    """Starts at the first question, and again at the first after it has ended.

    One thread asks, and any may `kill`. Plain pipes serve every event loop; asyncio's do not.
    """

    def __init__(self, script: Path, greeting: object) -> None:
        self._script, self._greeting = script, greeting
        self._process: subprocess.Popen[bytes] | None = None
        self._starting = threading.Lock()
        self._closed = False

    def start(self) -> Any:
        """What a new process says to the greeting, or None if one is running."""
        if self._process and self._process.poll() is None:
            return None
        self.reap()
        with self._starting:
            if self._closed:
                raise WorkerEnded(-signal.SIGTERM, started=False)
            self._process = subprocess.Popen(
                [sys.executable, "-P", self._script],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                # Out of the terminal's process group, where Ctrl-C would reach it.
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
            )
        return self.ask(self._greeting)

    def ask(self, question: object) -> Any:
        process = self._process
        assert process and process.stdin and process.stdout
        with suppress(OSError):
            process.stdin.write(json.dumps(question).encode() + b"\n")
            process.stdin.flush()
            if (line := process.stdout.readline()).endswith(b"\n"):
                return json.loads(line)
        self.reap()
        raise WorkerEnded(process.returncode, started=question is not self._greeting)

    def kill(self, *, for_good: bool = False) -> None:
        """Ends whatever the process started, too."""
        with self._starting:
            self._closed |= for_good
            if (process := self._process) and process.returncode is None:
                with suppress(OSError):
                    if sys.platform == "win32":
                        _kill_tree(process.pid)
                    else:
                        os.killpg(process.pid, signal.SIGKILL)

    def reap(self) -> None:
        if self._process:
            with suppress(OSError), self._process:  # Leaving the block closes the pipes and waits.
                pass
            self._process = None


def _kill_tree(pid: int) -> None:
    """Windows has no process groups to signal."""
    import psutil

    with suppress(psutil.Error):
        for process in [*(root := psutil.Process(pid)).children(recursive=True), root]:
            with suppress(psutil.Error):
                process.kill()
