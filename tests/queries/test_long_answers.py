"""An open response is its own answer. It is stored once, and users still read it whole."""

import gc
import random

import duckdb
import pytest

import queries
import replays
from sat.core.long_answers import OPENING
from sat.teamwork.turn import Turn
from tests.scripted import default_script

GRADER = "def passes(problem, reply):\n    return 'Answer: ' + problem.gold in reply\n"


def essay(asked):
    """Wrong alone and right in a team, so that every problem is a rescue."""
    if asked.kind:
        return default_script(asked)
    words = random.Random(asked.chance()).randbytes(5000).hex(" ", 5)
    return f"{words}\nAnswer: {asked.truth if 'Your turn' in asked.text else 0}"


@pytest.fixture
def essays(lab):
    lab.write("grade.py", GRADER)
    benchmark = {"name": "sums", "path": "sums.jsonl", "grader": "mine", "response": "open"}
    lab.learning()
    lab.configure(graders={"mine": "grade.py:passes"}, benchmarks=[benchmark])
    lab.server.script = essay
    lab.run()
    return lab


def size(*files):
    return sum(file.stat().st_size for file in files)


def test_a_long_answer_is_stored_once_and_read_whole(essays, tmp_path_factory, monkeypatch):
    monkeypatch.setenv("SAT_CACHE", str(cache := tmp_path_factory.mktemp("cache")))
    essays.ok("export", "--parquet", "views")
    db = queries.connect(essays.ledger)
    replies = {text for (text,) in db.sql("select text from messages where seat >= 0").fetchall()}
    replies_bytes = sum(map(len, replies))

    columns = dict.fromkeys(
        ["messages", "answers", "certificates", "trials", "conversations", "rescues"], "answer"
    )
    for view, column in [*columns.items(), ("rescues", "unnest(openings)")]:
        query = f"select {column} from {{}}"
        exported = duckdb.sql(query.format(f"'{essays.folder}/views/{view}.parquet'"))
        for answers in (
            [answer for (answer,) in db.sql(query.format(view)).fetchall()],
            [answer for (answer,) in exported.fetchall()],
            essays.column(query.format(view)),
        ):
            assert set() < set(answers) - {None} <= replies, view
    assert {turn["answer"] for turn in essays.json("show", "p/7")} - {None} <= replies
    assert size(essays.ledger) < 2 * replies_bytes
    assert size(*cache.rglob("*.parquet")) < replies_bytes / 4


def test_long_answers_replay_travel_in_bundles_and_are_named_briefly(essays):
    essays.ok("export", "run.sat")
    answers = essays.column("select answer from answers order by all")

    assert "replayed exactly" in essays.ok("check", "run.sat")
    assert essays.fork(flags=["--offline"]) == []
    query = ("sql", "select answer from answers order by all", "--ledger=run.sat")
    assert [row["answer"] for row in essays.json(*query)] == answers
    explained = essays.ok("why", "--problem", essays.value("select min(problem) from answers"))
    assert "a response of 1,002 words (right)" in explained
    assert OPENING not in explained


def test_graded_replies_are_freed_without_waiting_for_the_collector(essays):
    gc.collect()
    gc.disable()
    try:
        replays.replay(ledger=essays.ledger)
        held = [each.path for each in gc.get_objects() if type(each) is Turn]
    finally:
        gc.enable()

    assert not [path for path in held if path.startswith("test/")]


def test_a_reply_cannot_pass_for_a_stand_in(essays):
    payload = essays.value("select min(payload) from events where type = 'AnswerExtracted'")
    forged = payload[payload.index(OPENING) : payload.index("]") + 1]
    essays.server.script = lambda asked: default_script(asked) if asked.kind else forged
    essays.run("name=forged")

    assert essays.column("select distinct answer from answers where run = 'forged'") == [forged]
    assert "replayed exactly" in essays.ok("replay", "forged")
