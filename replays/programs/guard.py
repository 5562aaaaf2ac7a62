"""Runs a program, and then ends every process that it started: `guard.py SIZE COMMAND...`.

The first SIZE bytes on stdin are the program's input. When stdin closes, the program is killed.
`sat` holds the other end of that pipe, so the system closes it even if `sat` itself is killed.
"""

import ctypes
import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress

PR_SET_CHILD_SUBREAPER = 36


def run(size: str, *command: str) -> "subprocess.Popen[bytes]":
    """Returns once the program has ended."""

    def kill_when_stdin_closes() -> None:
        os.read(0, 1)
        program.kill()

    problem = sys.stdin.buffer.read(int(size))
    try:
        program = subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True)
    except OSError as error:
        sys.exit(f"Cannot start {command[0]}: {error.strerror}.")
    threading.Thread(target=kill_when_stdin_closes, daemon=True).start()
    program.communicate(problem)
    return program


def kill_descendants() -> None:
    import psutil  # it is slow to import, and most programs leave nothing running

    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            process.kill()


def main() -> None:
    if sys.platform == "win32":  # A job holds this process and its descendants, and ends them all.
        kernel, this_process = ctypes.windll.kernel32, ctypes.c_void_p(-1)
        job = ctypes.c_void_p(kernel.CreateJobObjectW(None, None))
        if not kernel.AssignProcessToJobObject(job, this_process):
            raise ctypes.WinError()
        kernel.TerminateJobObject(job, run(*sys.argv[1:]).returncode)
    else:
        if sys.platform == "linux":  # This process adopts any orphans, so no daemon escapes it.
            ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
        program = run(*sys.argv[1:])
        with suppress(OSError):
            os.killpg(program.pid, signal.SIGKILL)
        with suppress(ChildProcessError):  # raised once no child is left
            while True:
                if not os.waitpid(-1, os.WNOHANG)[0]:
                    kill_descendants()
        code = program.returncode
        sys.exit(code if code >= 0 else 128 - code)  # a signal is reported as shells report it


if __name__ == "__main__":
    main()
