"""Tools that members may call. The names here are those that users' own code needs."""

from sat.tools.errors import ToolError
from sat.tools.sandbox import Execution, run_python

__all__ = ["Execution", "ToolError", "run_python"]
