import json
from collections.abc import Collection, Iterable
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from typing import Any, NamedTuple

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ledger.errors import BadInput
from sat.problems.problem import Problem
from sat.problems.spec import Benchmark
from sat.problems.splits import draw_splits

Rows = list[dict[str, Any]]


class Drawn(NamedTuple):
    train: list[Problem]
    test: list[Problem]
    notes: list[str]


def sums(numbers: Iterable[int]) -> Rows:
    return [{"id": f"p{n}", "problem": f"What is {n} + 1?", "answer": n + 1} for n in numbers]


def drawn(
    folder: Path,
    files: dict[str, Rows],
    *,
    training: tuple[str, int] | None = None,
    held_out: Collection[str] = (),
    split_seed: int = 1,
    seed: int = 1,
    **keys: Any,
) -> Drawn:
    for name, rows in files.items():
        (folder / f"{name}.jsonl").write_text("\n".join(map(json.dumps, rows)))
    notes: list[str] = []
    with draw_splits(
        [Benchmark(name=name, path=f"{name}.jsonl", **keys) for name in files],
        folder,
        split_seed=split_seed,
        seed=seed,
        training=training,
        held_out=held_out,
        notify=notes.append,
    ) as splits:
        test = list(splits.test())
        assert test == list(splits.test())
        assert sum(splits.test_sizes.values()) == len(test)
        return Drawn(splits.train, test, notes)


@settings(derandomize=True, max_examples=25, deadline=None, database=None)
@given(st.permutations(range(20)), st.integers(0, 99), st.integers(1, 10), st.integers(1, 25))
def test_draws_ignore_row_order_nest_and_survive_being_written_out(
    tmp_path_factory: pytest.TempPathFactory, order: list[int], seed: int, size: int, limit: int
) -> None:
    folder = tmp_path_factory.mktemp("draws")
    keys: dict[str, Any] = {"training": ("a", size), "split_seed": seed, "seed": seed + 1}
    whole = drawn(folder, {"a": sums(range(20))}, **keys)
    sample = drawn(folder, {"a": sums(range(20))}, limit=limit, **keys)
    written: Rows = [
        {"id": p.id, "problem": p.text, "answer": p.gold, "options": [], "answer_type": None}
        for p in sample.test + sample.train
    ]

    assert len({*whole.train, *whole.test}) == len(whole.test) + size == 20
    assert sample.train == whole.train
    assert len(sample.test) == min(limit, 20 - size)
    assert {*sample.test} <= {*drawn(folder, {"a": sums(order)}, limit=limit + 1, **keys).test}
    assert drawn(folder, {"a": sums(order)}, limit=limit, **keys) == sample
    again = drawn(folder, {"a": written}, limit=limit, grader="math", **keys)
    for before, after in zip(sample.train + sample.test, again.train + again.test, strict=True):
        assert replace(after, row=before.row) == before


def test_seed_orders_and_split_seed_samples(tmp_path: Path) -> None:
    files = {"a": sums(range(100))}
    first = drawn(tmp_path, files, limit=10).test
    reordered = drawn(tmp_path, files, limit=10, seed=2).test

    assert first != reordered
    assert {*first} == {*reordered} != {*drawn(tmp_path, files, limit=10, split_seed=2).test}


def test_every_prefix_holds_benchmarks_in_proportion(tmp_path: Path) -> None:
    test = drawn(tmp_path, {"big": sums(range(30)), "small": sums(range(100, 110))}).test

    for size in range(len(test)):
        assert abs(sum(p.benchmark == "small" for p in test[:size]) - size / 4) <= 1


def test_a_training_problem_is_never_tested_under_another_id(tmp_path: Path) -> None:
    disguised = {"id": "other", "problem": "WHAT is 1+1?", "answer": 2}
    files = {"a": sums([1]), "b": [disguised, *sums([5])]}

    train, test, notes = drawn(tmp_path, files, training=("a", 1))

    assert [p.id for p in train + test] == ["p1", "p5"]
    assert "removed 1 of its test problems, such as 'other'" in notes[-1]
    assert drawn(tmp_path, {"b": files["b"]}, held_out=[train[0].content_hash]).test == test


def test_too_few_problems_are_refused(tmp_path: Path) -> None:
    twins = [*sums([1, 2]), {"id": "twin", "problem": "What is 1 + 1?", "answer": 2}]
    with pytest.raises(BadInput, match="needs 3 problems, but a has 2 distinct"):
        drawn(tmp_path, {"a": twins}, training=("a", 3))
    with pytest.raises(BadInput, match="a has no test problems"):
        drawn(tmp_path, {"a": twins}, training=("a", 2))
    with pytest.raises(BadInput, match="b has no test problems"):
        drawn(tmp_path, {"a": twins, "b": sums([1]), "c": sums([9])}, training=("a", 2))


def test_training_problems_named_by_id_stay_when_rows_are_added(tmp_path: Path) -> None:
    few, many = (
        drawn(tmp_path, {"a": sums(range(n))}, training=("a", ["p3", "p1"])) for n in (5, 50)
    )

    assert few.train == many.train
    assert {problem.id for problem in few.train} == {"p1", "p3"}
    with pytest.raises(BadInput, match="no problem with the id 'p9'"):
        drawn(tmp_path, {"a": sums(range(5))}, training=("a", ["p1", "p9"]))


def related(links):
    """A problem for each pair of a passage and a report, either of which may be missing."""
    return [
        row | {"passage": passage and f"Passage {passage}.", "report": report}
        for row, (passage, report) in zip(sums(range(len(links))), links, strict=True)
    ]


def components(rows):
    found = [{row["id"]} for row in rows]
    for a, b in combinations(rows, 2):
        if any(a[key] and a[key] == b[key] for key in ("passage", "report")):
            joined = [ids for ids in found if ids & {a["id"], b["id"]}]
            found = [ids for ids in found if ids not in joined] + [set().union(*joined)]
    return found


LINK = st.none() | st.integers(1, 6)


@settings(derandomize=True, max_examples=30, deadline=None, database=None)
@given(st.lists(st.tuples(LINK, LINK), min_size=3, max_size=12), st.integers(1, 3))
def test_no_group_is_on_both_sides_however_training_is_chosen(tmp_path_factory, links, size):
    folder, rows = tmp_path_factory.mktemp("groups"), related([*links, *[(None, None)] * 4])
    keys = {"columns": {"group": "report"}}
    groups = {id: ids for ids in components(rows) for id in ids}

    learned = drawn(folder, {"a": rows}, training=("a", size), **keys)
    named = drawn(folder, {"a": rows}, training=("a", ["p0", "p2"]), **keys)
    loaded = drawn(folder, {"a": rows}, held_out=[p.content_hash for p in named.train], **keys)

    for train, test, _ in (learned, named):
        assert {p.id for p in test} == groups.keys() - set().union(*(groups[p.id] for p in train))
        for a, b in combinations(train + test, 2):
            assert (a.group is not None and a.group == b.group) == (b.id in groups[a.id])
        assert all((p.group is None) == (len(groups[p.id]) == 1) for p in train + test)
    assert loaded.test == named.test
    assert drawn(folder, {"a": rows[::-1]}, training=("a", size), **keys)[:2] == learned[:2]


def test_training_uses_up_one_group_before_it_takes_from_another(tmp_path):
    rows = related([(n // 10 + 1, None) for n in range(40)])

    train, test, notes = drawn(tmp_path, {"a": rows}, training=("a", 12))

    assert (len(train), len(test)) == (12, 20)
    assert "40 of its problems share a passage, a picture or a `group`, and form 4" in notes[1]
    assert len(drawn(tmp_path, {"a": rows}, training=("a", 12), columns={"group": []}).test) == 28


def test_a_passage_that_was_trained_on_leaves_other_benchmarks_too(tmp_path):
    rows = related([(1, None), (2, None), (1, None), (3, None)])
    test = drawn(tmp_path, {"a": rows[:2], "b": rows[2:]}, training=("a", 2)).test
    assert [problem.id for problem in test] == ["p3"]


def test_instructions_and_what_every_problem_shares_make_no_group(tmp_path):
    rows = [row | {"instruction": "AB"[row["answer"] % 2]} for row in related([(1, None)] * 6)]
    train, test, _ = drawn(tmp_path, {"a": rows}, training=("a", 2))
    assert [problem.group for problem in train + test] == [None] * 6
