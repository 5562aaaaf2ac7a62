"""The DuckDB read model: views, statistics, audits and the report."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from queries.store.reader import connect

__all__ = ["connect"]


def __getattr__(name: str) -> Any:
    """DuckDB is imported on first use, so commands that only print a table start at once."""
    if name == "connect":
        from queries.store.reader import connect

        return connect
    raise AttributeError(name)
