"""Ways to answer a problem. A method is an async function from a `Task` to a `Turn`, or to text.

The names here are all that a user's own method needs, and all that the baselines use.
"""

from collections.abc import Awaitable, Callable

from sat.teamwork.chat import Chat
from sat.teamwork.judging import judge
from sat.teamwork.task import Task
from sat.teamwork.turn import Turn, quote
from sat.teamwork.voting import vote

Method = Callable[[Task], Awaitable[Turn | str]]

__all__ = ["Chat", "Method", "Task", "Turn", "judge", "quote", "vote"]
