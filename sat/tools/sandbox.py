"""Running code that a model wrote. Graders import this, so it needs only the standard library."""

import json
import os
import secrets
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import IO, NamedTuple

from sat.core.pending import Faulted
from sat.tools import confinement, launcher

SETTINGS_VARIABLE = "SAT_SANDBOX"  # how a grader's process learns the experiment's settings
MAX_OUTPUT_BYTES = 2**20
_CONTAINERS = ("docker", "podman")
_START_S = 60  # far more than a container takes
_LAUNCHER = Path(launcher.__file__).read_text(encoding="utf-8")


class SandboxOptions(NamedTuple):
    """The `[sandbox]` table, without pydantic."""

    kind: str = "bubblewrap"
    image: str = ""
    timeout_s: float = 30
    memory_mb: int = 1024


class Execution(NamedTuple):
    stdout: str
    stderr: str
    failure: str | None  # a sentence, if the code ended in an error or passed a limit


def run_python(code: str, stdin: str = "") -> Execution:
    """Run the code in a new Python process, in the sandbox, and return what it printed.

    If the sandbox itself fails, this raises. Let that pass: the grade then stays pending.
    """
    options = json.loads(os.environ.get(SETTINGS_VARIABLE, "{}"))
    return execute(SandboxOptions(**options), code, stdin)


def execute(options: SandboxOptions, code: str, stdin: str = "") -> Execution:
    source = code.encode(errors="replace")
    try:
        with ExitStack() as stack:
            given, *outputs = (stack.enter_context(TemporaryFile()) for _ in range(3))
            given.write(source + stdin.encode(errors="replace"))
            given.seek(0)
            with ExitStack() as running:
                process = _start(options, len(source), [given, *outputs], running)
                verdict = _wait(process, options, outputs)
            stdout, stderr = map(_read, outputs)
    except OSError as error:
        raise Faulted(f"The sandbox could not start: {error}. {_advice(options)}") from None
    failures = {
        launcher.FINISHED: None,
        launcher.FAILED: "The code ended in an error.",
        launcher.TOO_LONG: f"The code was stopped after {options.timeout_s:g} s.",
        launcher.TOO_MUCH_MEMORY: f"The code was stopped at {options.memory_mb} MB of memory.",
        launcher.TOO_MANY_PROCESSES: "The code was stopped: it started too many processes.",
        launcher.TOO_MUCH_OUTPUT: "The code was stopped: it printed more than 1 MB.",
    }
    if verdict in failures:
        return Execution(stdout, stderr, failures[verdict])
    if verdict < 0 or verdict > 128 or verdict == launcher.SIGNALLED:
        raise Faulted("The sandbox was ended by a signal from outside. Run again.")
    said = " ".join(stderr.split())[-300:].rstrip(".")
    raise Faulted(f"The sandbox could not start: {said}. {_advice(options)}")


def _start(
    options: SandboxOptions, size: int, streams: list[IO[bytes]], stack: ExitStack
) -> subprocess.Popen[bytes]:
    """Whatever this starts is ended when `stack` closes."""
    name, folder, packages = f"sat-{secrets.token_hex(8)}", None, []
    if options.kind in _CONTAINERS:
        command = confinement.container(options.kind, options.image, name, options.memory_mb)
        environment = dict(os.environ)  # for the engine's client; the container gets none of it
    elif options.kind == "none":
        command = [sys.executable, *confinement.PYTHON_FLAGS]
        folder = stack.enter_context(TemporaryDirectory(ignore_cleanup_errors=True))
        needed = {key: os.environ[key] for key in ("PATH", "SYSTEMROOT") if key in os.environ}
        environment = confinement.ENVIRONMENT | needed | {"HOME": folder}
        packages = confinement.package_folders()
    else:
        command, environment, packages = confinement.bubblewrap(), {}, confinement.package_folders()
    if not (program := shutil.which(command[0])):
        raise FileNotFoundError(f"{command[0]} is not installed")
    limits = map(str, (size, options.timeout_s, options.memory_mb * 2**20))
    process = subprocess.Popen(
        [program, *command[1:], "-c", _LAUNCHER, *limits, *packages],
        stdin=streams[0],
        stdout=streams[1],
        stderr=streams[2],
        env=environment,
        cwd=folder,
        # Out of the terminal's process group, where Ctrl-C would look like the code's failure.
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
    )

    @stack.callback
    def stop() -> None:
        if options.kind in _CONTAINERS and process.poll() not in launcher.VERDICTS:
            subprocess.run([program, "kill", name], capture_output=True, check=False)
        if sys.platform == "win32":
            process.kill()
        else:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
        process.wait()

    return process


def _wait(
    process: subprocess.Popen[bytes], options: SandboxOptions, outputs: Sequence[IO[bytes]]
) -> int:
    """The launcher's exit code. It keeps the time itself, except on Windows."""
    is_unwatched = options.kind == "none" and sys.platform == "win32"
    start = time.monotonic()
    while True:
        code, elapsed = process.poll(), time.monotonic() - start
        if sum(os.fstat(file.fileno()).st_size for file in outputs) > MAX_OUTPUT_BYTES:
            return launcher.TOO_MUCH_OUTPUT
        if code is not None:
            return (launcher.FAILED if code else launcher.FINISHED) if is_unwatched else code
        if is_unwatched and elapsed > options.timeout_s:
            return launcher.TOO_LONG
        if elapsed > options.timeout_s + _START_S:
            raise TimeoutError("it did not respond")
        time.sleep(min(0.002 + elapsed / 20, 0.05))


def _read(file: IO[bytes]) -> str:
    file.seek(0)
    return file.read(MAX_OUTPUT_BYTES).decode(errors="replace").replace("\r\n", "\n")


def _advice(options: SandboxOptions) -> str:
    if options.kind in _CONTAINERS:
        return f"Install and start {options.kind}, then run `{options.kind} pull {options.image}`."
    if sys.platform != "linux":
        return 'Bubblewrap needs Linux. In [sandbox], set kind = "docker" or "podman", and `image`.'
    return (
        "Install bubblewrap with `sudo apt install bubblewrap` or `sudo dnf install bubblewrap`. "
        'It needs user namespaces. Where those are off, set [sandbox] kind = "docker" or "podman".'
    )
