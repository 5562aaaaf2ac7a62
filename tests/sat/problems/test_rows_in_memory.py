"""A benchmark whose `rows` are given from Python."""

import json

import pytest
from arro3.core import Table
from pydantic import ValidationError

from ledger.errors import BadInput
from sat.problems.spec import Benchmark

pandas, polars = pytest.importorskip("pandas"), pytest.importorskip("polars")

ROWS = [
    {"id": "a", "question": "Which?", "options": ["x", "y"], "answer": "B", "level": 0.1},
    {"id": "b", "question": "How many?", "options": None, "answer": "025", "level": None},
]


def in_pandas():
    frame = pandas.DataFrame(ROWS).convert_dtypes().astype({"level": "float32"})
    frame.at[0, "options"] = pandas.Series(["x", "y"]).to_numpy()
    return frame.set_index("id")


@pytest.mark.parametrize(
    "table",
    [
        lambda: ROWS,
        in_pandas,
        lambda: polars.DataFrame(ROWS, schema_overrides={"level": polars.Float32}),
        lambda: Table.from_arrow(polars.DataFrame(ROWS)),
    ],
    ids=["list", "pandas", "polars", "arrow"],
)
def test_a_table_gives_the_problems_that_its_file_would(load, table):
    assert load(rows=table()) == load("p.json", json.dumps(ROWS))


def test_a_recorded_benchmark_holds_no_rows_and_says_so_if_it_is_run(load):
    recorded = Benchmark(name="mine", rows=ROWS).model_dump(mode="json", exclude_defaults=True)

    assert recorded == {"name": "mine", "rows": "<table>"}
    assert Benchmark(**recorded).model_dump(mode="json", exclude_defaults=True) == recorded
    with pytest.raises(BadInput, match="Give them again"):
        load(rows=recorded["rows"])


def test_bad_rows_are_refused(load):
    with pytest.raises(ValidationError, match="a list of dicts"):
        load(rows={"question": ["q"], "answer": [1]})
    with pytest.raises(BadInput, match=r"benchmarks\.mine\.rows, row 2: 'answer' is empty"):
        load(rows=[ROWS[0], ROWS[1] | {"answer": float("nan")}])
