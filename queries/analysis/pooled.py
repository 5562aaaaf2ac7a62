"""The names under which `cli.py` and the pages still import the results."""

from typing import Any

from queries.analysis.result_tables import result_tables as all_results
from queries.analysis.results import Results as Pooled
from queries.analysis.results import results_of as pooled_results

__all__ = ["Pooled", "all_results", "pooled_results", "pooled_tables"]


def pooled_tables(reader: Any, _: Any, format: Any) -> Any:
    return all_results(reader, format)
