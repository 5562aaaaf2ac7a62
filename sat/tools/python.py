"""The built-in `python` tool, and an experiment's `[sandbox]` settings put to use."""

import json
import os
from threading import BoundedSemaphore

from ledger.errors import BadInput
from sat.core.code import Code, revision
from sat.core.pending import Faulted
from sat.core.secrets import scrub
from sat.tools.errors import ToolError
from sat.tools.function import FunctionTool
from sat.tools.sandbox import SETTINGS_VARIABLE, SandboxOptions, execute
from sat.tools.settings import PYTHON, Sandbox

# Code that had to share a core could pass its time limit through no fault of its own.
_CORES = BoundedSemaphore(os.cpu_count() or 1)
_STDOUT_CHARS, _STDERR_CHARS = 12_000, 3_000  # so that an error survives the cut at 16 KB


def python_tool(sandbox: Sandbox) -> FunctionTool:
    check_sandbox(sandbox)

    def python(code: str) -> str:
        """Run Python code, and return what it prints. Nothing is kept between calls."""
        with _CORES:
            stdout, stderr, failure = execute(_options(sandbox), code)
        stdout, stderr = scrub(stdout), scrub(stderr)[-_STDERR_CHARS:]
        if failure:
            parts = (stdout[:_STDOUT_CHARS].rstrip(), stderr.rstrip(), failure)
            raise ToolError("\n".join(filter(None, parts)))
        return stdout + stderr or "The code printed nothing. Use print() to see a value."

    tool = FunctionTool(PYTHON, Code(python, sandbox_revision(sandbox)), timeout_s=None)
    tool.is_reusable = True  # the revision covers what it closes over
    return tool


def check_sandbox(sandbox: Sandbox) -> None:
    """Refuse a run whose sandbox does not work, before any call is paid for."""
    try:
        execution = execute(_options(sandbox)._replace(timeout_s=60), "print(6 * 7)")
    except Faulted as fault:
        raise BadInput(str(fault)) from None
    if execution.stdout != "42\n":
        raise BadInput(f"Python does not work in the sandbox. {execution.stderr[-300:]}")


def sandbox_revision(sandbox: Sandbox) -> str:
    options = _options(sandbox)
    return revision(PYTHON, [options.image, f"{options.timeout_s:g}", str(options.memory_mb)])


def sandbox_variable(sandbox: Sandbox) -> dict[str, str]:
    """The environment variable that gives `run_python` these settings in another process."""
    return {SETTINGS_VARIABLE: json.dumps(_options(sandbox)._asdict())}


def _options(sandbox: Sandbox) -> SandboxOptions:
    return SandboxOptions(**sandbox.model_dump(exclude_none=True))
