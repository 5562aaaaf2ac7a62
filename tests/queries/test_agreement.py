"""Rules that exist in both Python and SQL give the same results."""

import json
from pathlib import Path

import pytest
import zstandard

from ledger.store import reading
from queries.analysis.listings import summaries
from queries.store.reader import reader_of
from queries.store.texts import text_of
from replays.recording.record import Recording
from sat.core.messages import as_text
from tests.queries.test_tools_and_programs import CONVERSATION, PICTURE

RECORDINGS = Path(__file__).parents[1] / "recordings"


def test_the_list_of_runs_agrees_with_the_view(tmp_path):
    packed = (RECORDINGS / "format2" / "ledger.db.zst").read_bytes()
    (tmp_path / "sat.db").write_bytes(zstandard.decompress(packed))

    with reading(tmp_path / "sat.db") as ledger, reader_of(ledger) as reader:
        listed, viewed = summaries(ledger), {row["run"]: row for row in reader.rows("from runs")}

    assert {run["status"] for run in listed} == {"finished", "stopped"}
    for run in listed:
        row = viewed[run["run"]]
        shared = set(run) & set(row) - {"cost_usd"}
        if run["status"] == "stopped":  # the view counts only a fair sample of its answers
            assert run["answers"] + run["pending"] == row["answers"] + row["pending"]
            shared -= {"answers", "pending"}
        assert {key: run[key] for key in shared} == {key: row[key] for key in shared}
        assert run["cost_usd"] == pytest.approx(row["cost_usd"])


def test_the_views_read_a_problem_as_the_models_were_shown_it(lab):
    shown = [{"type": "image_url", "image_url": {"url": PICTURE}}, {"type": "text", "text": "See."}]
    earlier = [{"role": "user", "content": shown}, *CONVERSATION[2:]]
    rows = [
        {"messages": CONVERSATION, "image": PICTURE, "answer": "A", "options": ["1001", "7"]},
        {"messages": earlier, "answer": "B", "options": ["3", "1001", "5"]},
    ]
    lab.problems(rows)
    lab.write("shots.jsonl", json.dumps({"problem": "What is 1 + 1?", "answer": "2"}))
    lab.configure(benchmarks=[lab.experiment["benchmarks"][0] | {"examples": "shots.jsonl"}])
    lab.run()

    with reading(lab.ledger) as ledger, reader_of(ledger) as reader:
        problems = list(Recording(run := ledger.run()).test())
        statements = reader.column("select statement from problems order by problem")
        viewed = [
            (row["problem"], row["kind"], row["role"], [text_of(run, id) for id in row["part_ids"]])
            for row in reader.rows("from problem_messages order by problem, position")
        ]

    expected = []
    for problem in (problems := sorted(problems, key=lambda each: each.id)):
        said = [("system", "system", [problem.system])] if problem.system else []
        said += [("example", each.role, each.parts) for each in problem.examples]
        said += [("earlier", each.role, each.parts) for each in problem.earlier]
        said += [("pictures", "user", problem.images)] if problem.images else []
        expected += [(problem.id, *about, list(map(as_text, parts))) for *about, parts in said]
    assert viewed == expected
    assert {kind for _, kind, *_ in viewed} == {"system", "example", "earlier", "pictures"}
    assert statements == [problem.statement for problem in problems]
