"""The DuckDB read model: views, statistics, audits and the report."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from queries.analysis.relations import diff, results
    from queries.store.reader import connect

__all__ = ["connect", "diff", "results"]


def __getattr__(name: str) -> Any:
    """DuckDB is imported on first use, so commands that only print a table start at once."""
    if name not in __all__:
        raise AttributeError(name)
    module = "queries.store.reader" if name == "connect" else "queries.analysis.relations"
    return getattr(import_module(module), name)
