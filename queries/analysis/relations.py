"""The tables of `sat results` and `sat diff` as DuckDB relations, for use from Python."""

import json
from typing import Any

import duckdb

from ledger.store import FilePath
from queries.analysis import diff as comparing
from queries.analysis.result_tables import result_tables
from queries.store.reader import read
from queries.tables import Format, Table

TYPES = {bool: "boolean", int: "bigint", float: "double", str: "varchar", list: "varchar[]"}


def results(
    run: str | None = None, *others: str, by: str | None = None, ledger: FilePath | None = None
) -> duckdb.DuckDBPyRelation:
    """The rows of `sat results --format json` for these runs or sweeps, or else the latest."""
    with read(ledger, run, *others, sweeps=True) as reader:
        return _relation(*result_tables(reader, Format.json, by))


def diff(
    a: str,
    b: str | None = None,
    *,
    problems: bool = False,
    turns: bool = False,
    ledger: FilePath | None = None,
) -> duckdb.DuckDBPyRelation:
    """The rows of `sat diff --format json`. Each side is `RUN` or `RUN:METHOD`."""
    return _relation(*comparing.diff(ledger, a, b, Format.json, problems=problems, turns=turns))


def _relation(table: Table) -> duckdb.DuckDBPyRelation:
    """It is on DuckDB's default connection, so it can be joined with others and with frames."""
    rows = [dict(zip(table.columns, row, strict=True)) for row in table.rows]
    types = {name: _type_of([row[name] for row in rows]) for name in table.columns}
    relation = duckdb.sql(
        "select unnest(from_json($rows, $types), max_depth := 2)",
        params={"rows": json.dumps(rows), "types": json.dumps([types])},
    )
    assert relation is not None
    return relation


def _type_of(values: list[Any]) -> str:
    """A column that is all null is taken for figures that are not known."""
    if not values:
        return "varchar"
    kinds = {type(value) for value in values if value is not None}
    return "double" if float in kinds or not kinds else TYPES.get(kinds.pop(), "json")
