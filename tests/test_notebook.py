"""The example notebook, in a real Jupyter kernel."""

import nbformat
from nbclient import NotebookClient

from tests.manual import ROOT

REFUSED = """
try:
    replays.run(experiment | {"graders": {"ending": ends_rightly}})
except replays.BadInput as error:
    print(error)
"""


def test_the_notebook_runs_and_a_cell_is_the_same_function_until_it_is_edited(lab, monkeypatch):
    monkeypatch.setenv("SERVER", lab.server.url)
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    whole = nbformat.read(ROOT / "docs" / "examples" / "notebook.ipynb", as_version=4)

    def outputs(cells):
        book = nbformat.v4.new_notebook(cells=cells)
        NotebookClient(book, resources={"metadata": {"path": lab.folder}}).execute()
        return [str(cell.outputs) for cell in book.cells if cell.cell_type == "code"]

    _, _, ran, table, forked, refusal = outputs([*whole.cells, nbformat.v4.new_code_cell(REFUSED)])

    assert "<progress" in ran and "deployment: 24 of" in ran
    assert "debate" in table
    assert "36 calls (36 reused)" in forked
    assert "graders would change" in refusal
    best = lab.column("select max(accuracy) from accuracy group by run order by run desc")
    assert best[0] > best[1] == 0

    # A restarted kernel has the same revision for the same cell, so this seed pools with the first.
    again = nbformat.v4.new_code_cell('replays.run(experiment | {"name": "two", "seed": 2})')
    outputs([nbformat.v4.new_code_cell("unrelated = 1"), *whole.cells[:6], again])
    assert {row["seeds"] for row in lab.json("results", "sums", "two") if row.get("method")} == {2}
