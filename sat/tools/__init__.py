"""Tools that members may call. The names here are those that users' own code needs."""

from sat.tools.errors import ToolError

__all__ = ["ToolError"]
