"""Running a program on one problem: what it is given, and when it is stopped."""

import asyncio
import os
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from replays.programs.endpoint import ProgramEndpoint, open_endpoint
from sat.core.commands import command_files
from sat.core.messages import Image
from sat.core.pending import Faulted, Pending
from sat.core.secrets import scrub
from sat.core.steps import Step
from sat.experiment.spec import Command
from sat.problems.problem import Problem
from sat.teamwork.task import Task
from sat.tools.variables import without_model_keys

MAX_OUTPUT_BYTES = 8 * 2**20
STDERR_CHARS = 1000
POLL_S = 0.1
FINISHING_S = 2.0  # once the run has stopped, a program with no call in flight gets this long
_GUARD = Path(__file__).with_name("guard.py")
_UNLESS_SET = {
    "PYTHONIOENCODING": "utf-8",
    "PYTHONHASHSEED": "0",  # or a set in a prompt would change its order on every run
    "OPENAI_AGENTS_DISABLE_TRACING": "1",  # its traces go to OpenAI, whatever the base URL
}


class GuardedProcess:
    """A program under `guard.py`. Threads read its pipes, since they serve every event loop."""

    def __init__(self, command: Sequence[str], folder: Path, env: dict[str, str], stdin: bytes):
        self.stdout, self.stderr = b"", deque[bytes](maxlen=2)
        self._loop, self.ended = asyncio.get_running_loop(), asyncio.Event()
        self.guard = subprocess.Popen(
            [sys.executable, "-P", _GUARD, str(len(stdin)), *command],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            cwd=folder,
            env=env,
            # Out of the terminal's process group, where Ctrl-C would reach it.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        threading.Thread(target=self._attend, args=[stdin], daemon=True).start()

    def kill(self) -> None:
        assert self.guard.stdin
        with suppress(OSError):
            self.guard.stdin.close()

    def _attend(self, stdin: bytes) -> None:
        guard = self.guard
        assert guard.stdin and guard.stdout and guard.stderr
        blocks = iter(partial(guard.stderr.read, 8 * STDERR_CHARS), b"")
        (reader := threading.Thread(target=self.stderr.extend, args=[blocks], daemon=True)).start()
        with guard:
            with suppress(OSError, ValueError):  # it has been killed already
                guard.stdin.write(stdin)
                guard.stdin.flush()
            self.stdout = guard.stdout.read(MAX_OUTPUT_BYTES + 1)
            self.kill()
            reader.join()
        self._loop.call_soon_threadsafe(self.ended.set)


class ProgramRunner:
    def __init__(self, name: str, command: Sequence[str], folder: Path, settings: Command) -> None:
        self._name, self._command, self._folder = name, command, folder
        self._timeout_s = settings.timeout_s
        self._copies = asyncio.Semaphore(settings.concurrency)
        self._saved_at = {file: _saved_at(file) for file in command_files(settings.command, folder)}

    async def run(self, task: Task, step: Step) -> str:
        """What the program printed. It is pending unless the program and all its calls succeed."""
        async with self._copies:
            if stopped := _stopped(step):
                raise Pending(stopped)
            self._refuse_if_edited()
            with _image_files(_images(task.problem)) as images:
                async with open_endpoint(task) as endpoint:
                    env = _environment(task, endpoint) | {"SAT_IMAGES": images}
                    process = GuardedProcess(self._command, self._folder, env, _input(task))
                    try:
                        in_time = await self._watch(process, endpoint, step)
                    finally:
                        process.kill()
                        await process.ended.wait()
        self._refuse_if_edited()
        if not in_time:
            fault = f"took more than timeout_s = {self._timeout_s:g}. Mend it or raise that"
        elif len(process.stdout) > MAX_OUTPUT_BYTES:
            fault = "printed more than 8 MB. Send all but its reply to stderr"
        elif process.guard.returncode:
            fault = f"exited with code {process.guard.returncode}. Mend it if need be"
        else:
            return _as_text(process.stdout)
        ending = _as_text(b"".join(process.stderr))[-STDERR_CHARS:]
        told = f" Its stderr ended:\n{ending}\n" if ending else ""
        raise Faulted(f"The program {self._name!r} {fault}, then run again.{told}")

    def _refuse_if_edited(self) -> None:
        """Each problem starts the program afresh, and its output is credited to one revision."""
        for file, saved_at in self._saved_at.items():
            if _saved_at(file) != saved_at:
                raise Faulted(
                    f"{file} is part of the program {self._name!r}, and has changed since sat "
                    "started. Start sat again. If the program itself writes that file, leave it "
                    "out of the command."
                )

    async def _watch(self, process: GuardedProcess, endpoint: ProgramEndpoint, step: Step) -> bool:
        """Wait until it ends or a call fails. False if its time ran out first."""
        began = busy_at = time.monotonic()
        while endpoint.is_open and not process.ended.is_set():
            if (now := time.monotonic()) - began > self._timeout_s:
                return False
            if endpoint.in_flight or not (stopped := _stopped(step)):
                busy_at = now
            elif now - busy_at > FINISHING_S:
                raise Pending(stopped)
            with suppress(TimeoutError):
                await asyncio.wait_for(process.ended.wait(), POLL_S)
        return True


def _saved_at(file: Path) -> int | None:
    return file.stat().st_mtime_ns if file.exists() else None


def _stopped(step: Step) -> str | None:
    return step.services.dispatcher.stopped if step.services.dispatcher else None


def _input(task: Task) -> bytes:
    """The problem, after any instructions, worked examples and earlier turns."""
    prompts, problem, numbers = task.team.prompts, task.problem, count(1)

    def turn(role: str, text: str, images: Sequence[Image]) -> str:
        marks = "".join(f"[picture {next(numbers)}] " for _ in images)
        return prompts.text(f"from_{role}", text=marks + text)

    text = problem.statement
    if said := [turn(each.role, each.text, each.images) for each in problem.context]:
        last = turn("user", text, problem.images)
        text = prompts.text("conversation", earlier="\n\n".join(said), last=last)
    return f"{text}\n\n{task.answer_format}\n".encode()


def _images(problem: Problem) -> list[Image]:
    return [*(image for each in problem.context for image in each.images), *problem.images]


@contextmanager
def _image_files(images: Sequence[Image]) -> Iterator[str]:
    with ExitStack() as stack:
        folder = stack.enter_context(TemporaryDirectory(prefix="sat-")) if images else ""
        files = []
        for number, image in enumerate(images, 1):
            files.append(Path(folder, f"{number}.{image.media_type.removeprefix('image/')}"))
            files[-1].write_bytes(image)
        yield os.pathsep.join(map(str, files))


def _environment(task: Task, endpoint: ProgramEndpoint) -> dict[str, str]:
    """With a model's key, a program could spend past the cap."""
    env = without_model_keys(list(task.team.experiment.all_models.values()))
    direct = ",".join(filter(None, [env.get("no_proxy") or env.get("NO_PROXY"), "127.0.0.1"]))
    env |= dict.fromkeys(["NO_PROXY", "no_proxy"], "*" if direct.startswith("*,") else direct)
    env |= dict.fromkeys(["OPENAI_BASE_URL", "OPENAI_API_BASE"], endpoint.base_url)
    return _UNLESS_SET | env | {"OPENAI_API_KEY": endpoint.api_key}


def _as_text(printed: bytes) -> str:
    return scrub(printed.decode(errors="replace")).replace("\r\n", "\n").strip()
