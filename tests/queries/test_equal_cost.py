"""Each method against a vote of the first samples that cost no more."""

from collections import Counter

import pytest

import queries
from tests.lab import Lab, sums
from tests.scripted import Server, using

# By problem, how far each of five samples misses. "0.0" is right, and spelled another way.
SAMPLES = [
    [0, 1, "0.0", 1, 1],  # The first three vote for the right answer, but only if equals pool.
    [1, None, 0, 0, 2],  # The first three tie.
    [None, 2, 2, 0, 0],  # All five tie, and the seed decides.
    [0, 0, 0, 0, 0],
]
OWN = """
async def first(task):
    return task.openings[0]
"""
TOOL_AND_GRADER = """
def echo(number: int) -> int:
    "Gives the number back."
    return number

def grade(problem, reply):
    return problem.gold in reply
"""


@pytest.fixture(scope="module")
def priced(tmp_path_factory):
    """Only input is billed, so an opening of `a` or `b` costs one sample, and one of `c` 1.5."""
    seen = Counter()

    def script(asked):
        if asked.body.get("temperature") != 0.5:
            return f"Answer: {asked.truth + (asked.model != 'm-a' and asked.truth == 1024)}"
        miss = SAMPLES[(asked.truth - 1000) // 8][seen[asked.truth]]
        seen[asked.truth] += 1
        return {None: "No idea.", "0.0": f"Answer: {asked.truth}.0"}.get(miss) or (
            f"Answer: {asked.truth + miss}"
        )

    with Server() as server:
        lab = Lab(tmp_path_factory.mktemp("priced"), server)
        server.script = script
        lab.problems(sums(4))
        lab.write("own.py", OWN)
        prices = ({"price": {"input": price, "output": 0}} for price in (1, 1, 1.5))
        lab.configure(
            team=[a | b for a, b in zip(lab.experiment["team"], prices, strict=True)],
            concurrency=1,
            methods={"first": "own.py:first"},
            evaluate={"methods": ["vote", "debate", "first", "self_consistency"], "samples": 5},
        )
        lab.run()
        yield lab


def test_the_view_agrees_with_a_case_worked_by_hand(priced):
    rows = {row["method"]: row for row in priced.sql("from equal_cost where run = 'sums'")}
    real = rows["self_consistency"]["accuracy"]

    assert real in (2 / 4, 3 / 4)
    assert {
        method: [row[name] for name in ("k", "costs_more", "vote_accuracy", "difference")]
        for method, row in rows.items()
    } == {
        "first": [1, False, 2 / 4, 1 - 2 / 4],
        "vote": [3, False, 2.5 / 4, 3 / 4 - 2.5 / 4],
        "self_consistency": [5, False, real, 0],
        "debate": [5, True, real, 3 / 4 - real],
    }
    assert rows["vote"]["cost"] / rows["vote"]["vote_cost"] == pytest.approx(3.5 / 3)
    assert {row["unit"] for row in rows.values()} == {"usd"}


def test_results_state_it_and_say_when_the_samples_are_too_few(priced):
    shown = priced.ok("results", "sums", "--format", "markdown")
    rows = queries.results("sums", ledger=priced.ledger).filter("compared = 'vote'")

    assert "| vote | sums | 3 of 5 | 75.0 | 62.5 | +12.5 [" in shown
    assert r"| debate | sums | 5 of 5 \* |" in shown
    assert "costs more than all the samples" in shown
    assert "counted in tokens" not in shown
    assert rows.select("k, difference, difference_low < 0").fetchall() == [(3, 0.125, True)]


def test_a_method_is_charged_only_for_the_openings_that_it_reads(priced):
    query = "select method, calls from costs where run = 'sums' and method in ('first', 'vote')"

    assert priced.column(query) == ["first", 4, "vote", 12]


def test_free_models_are_compared_by_tokens(lab):
    lab.problems(sums(2))
    lab.every_member(price={"input": 0, "output": 0})
    lab.server.script = lambda asked: f"Answer: {asked.truth}"
    lab.configure(evaluate={"methods": ["vote", "self_consistency"], "samples": 4})
    lab.run()

    assert lab.column("select unit, k from equal_cost where method = 'vote'") == ["tokens", 3]
    assert "cost is counted in tokens" in lab.ok("results")


def test_every_reply_of_a_turn_with_tools_is_charged_and_a_python_grader_scores_the_vote(lab):
    lab.problems(sums(1))
    lab.write("own.py", TOOL_AND_GRADER)
    lab.every_member(tools=["echo"], price={"input": 1, "output": 1})
    lab.server.script = using("echo", lambda asked: {"number": asked.truth})
    lab.configure(
        tools={"echo": "own.py:echo"},
        graders={"g": {"function": "own.py:grade"}},
        benchmarks=[{"name": "sums", "path": "sums.jsonl", "grader": "g"}],
        evaluate={"methods": ["vote", "self_consistency"], "samples": 4, "repeats": 2},
    )
    lab.run()

    assert lab.value("select calls from costs where method = 'vote'") == 3 * 2 * 2
    query = "select k, cost / vote_cost, vote_accuracy from equal_cost where method = 'vote'"
    assert lab.column(query) == pytest.approx([3, 1, 1])
