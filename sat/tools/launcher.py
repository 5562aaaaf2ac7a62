"""The first process in a sandbox. It runs the code in a child process, and watches that.

Its text is passed to `python -c`, so it imports nothing of `sat`, and as little else as it can.
Arguments: the size of the code, the time and memory limits, and folders of packages.
The code comes first on stdin.
"""
# Importing pathlib would slow every start.
# ruff: noqa: PTH123, PTH208

import mmap
import os
import signal
import site
import sys
import time

# Exit codes. Any other means that the sandbox itself failed.
VERDICTS = range(100, 107)
FINISHED, FAILED, SIGNALLED = VERDICTS[:3]
TOO_LONG, TOO_MUCH_MEMORY, TOO_MUCH_OUTPUT, TOO_MANY_PROCESSES = VERDICTS[3:]
MAX_PROCESSES = 64  # threads count too
MAX_FILE_BYTES = 64 * 2**20
_STOP_SIGNALS = (1, 2, 9, 15)  # HUP, INT, KILL and TERM


def run(code: bytes) -> int:
    """Run the code as Python runs a script, and return its exit code."""
    module = type(sys)("__main__")
    sys.modules["__main__"], sys.argv = module, ["<code>"]
    site.setquit()
    try:
        exec(compile(code, "<code>", "exec"), vars(module))
    except (Exception, KeyboardInterrupt) as error:
        import linecache
        import traceback

        linecache.cache["<code>"] = (0, None, code.decode().splitlines(True), "<code>")
        frames = error.__traceback__
        traceback.print_exception(type(error), error, frames and frames.tb_next)
        return 1
    return 0


def limit(memory_bytes: int, is_confined: bool) -> None:
    import resource

    limits = {resource.RLIMIT_CORE: 0, resource.RLIMIT_FSIZE: MAX_FILE_BYTES}
    if sys.platform == "linux":
        limits[resource.RLIMIT_DATA] = memory_bytes
    if is_confined:  # A backstop for `watch`. The kernel does not apply it to root.
        limits[resource.RLIMIT_NPROC] = 64 * MAX_PROCESSES
    for kind, most in limits.items():
        _, hard = resource.getrlimit(kind)
        most = most if hard == resource.RLIM_INFINITY else min(most, hard)
        resource.setrlimit(kind, (most, most))


def usage() -> "tuple[int, int]":
    """The threads and bytes in use in the whole sandbox. Its files are held in memory too."""
    disks = map(os.statvfs, ("/tmp", "/dev/shm"))
    threads, used = 0, sum((disk.f_blocks - disk.f_bfree) * disk.f_frsize for disk in disks)
    for pid in filter(str.isdigit, os.listdir("/proc")):
        try:
            with open(f"/proc/{pid}/stat", "rb") as file:
                fields = file.read().rpartition(b")")[2].split()
            threads += int(fields[17])
            used += int(fields[21]) * os.sysconf("SC_PAGE_SIZE")
        except (OSError, IndexError):  # it has just ended
            continue
    return threads, used


def watch(child: int, seconds: float, memory_bytes: int, is_confined: bool) -> int:
    """The child's exit code, or minus the signal that ended it. Exits if it passes a limit."""
    start = time.monotonic()
    while (ended := os.waitpid(-1, os.WNOHANG))[0] != child:
        elapsed = time.monotonic() - start
        threads, used = usage() if is_confined else (0, 0)
        for is_over, verdict in (
            (threads > MAX_PROCESSES, TOO_MANY_PROCESSES),
            (used > memory_bytes, TOO_MUCH_MEMORY),
            (elapsed > seconds, TOO_LONG),
        ):
            if is_over:
                os.kill(child, signal.SIGKILL)
                os._exit(verdict)
        time.sleep(min(0.001 + elapsed / 20, 0.01))
    return os.waitstatus_to_exitcode(ended[1])


def main() -> None:
    size, seconds, memory_bytes = int(sys.argv[1]), float(sys.argv[2]), int(sys.argv[3])
    sys.path += sys.argv[4:]
    code = b""
    while len(code) < size and (more := os.read(0, size - len(code))):
        code += more
    if sys.platform == "win32":
        sys.exit(run(code))

    # When process 1 exits, the kernel ends all the others, and they cannot signal it.
    is_confined = os.getpid() == 1
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    has_sent_signal = mmap.mmap(-1, 1)  # one byte that both processes share

    def audit(event: str, arguments: object) -> None:
        if event in ("os.kill", "os.killpg", "signal.pthread_kill"):
            has_sent_signal[0] = True

    if not (child := os.fork()):
        limit(memory_bytes, is_confined)
        sys.addaudithook(audit)
        sys.exit(run(code))
    status = watch(child, seconds, memory_bytes, is_confined)
    # Code that kills itself has failed. Code that is killed from outside deserves another try.
    if -status in _STOP_SIGNALS and not has_sent_signal[0]:
        os._exit(SIGNALLED)
    if status not in (0, 1):
        said = f"Exit code {status}." if status > 0 else f"Ended by signal {-status}."
        print(said, file=sys.stderr, flush=True)
    os._exit(FAILED if status else FINISHED)


if __name__ == "__main__":
    main()
