"""Problems held in a temporary database, so that a million take no more memory than ten."""

import json
import sqlite3
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

from sat.problems.problem import AnswerFormat, Problem, format_for

# Texts have a table of their own, so that sorting and sampling move only short rows.
_SCHEMA = """
    pragma journal_mode = off;
    create table bodies (
        text text, gold text, options text, answer_type text, other_golds text, row text
    );
    create table entries (
        benchmark text, id text, body integer, content text, place text,
        sample_rank integer, order_rank integer,
        primary key (benchmark, id)
    ) without rowid;
    create table reserved (content text primary key) without rowid;
    create table tests (
        benchmark text, order_rank integer, id text, body integer,
        primary key (benchmark, order_rank, id)
    ) without rowid;
"""


class Earlier(NamedTuple):
    place: str
    content_hash: str
    gold: str | None


class Spool:
    def __init__(self) -> None:
        self._db = sqlite3.connect("", check_same_thread=False)
        self._db.executescript(_SCHEMA)
        self.graders: dict[str, tuple[str, bool]] = {}
        """Each benchmark's, and whether its responses are open, once all its problems are in."""

    def close(self) -> None:
        self._db.close()

    def add(
        self, problem: Problem, place: str, sample_rank: int, order_rank: int
    ) -> Earlier | None:
        """Adds the problem, or returns the earlier one that has its id."""
        options = json.dumps(problem.options) if problem.options else None
        others = json.dumps(problem.other_golds) if problem.other_golds else None
        body = self._db.execute(
            "insert into bodies values (?, ?, ?, ?, ?, ?)",
            (problem.text, problem.gold, options, problem.answer_type, others, problem.row),
        ).lastrowid
        key = (problem.benchmark, problem.id)
        if self._db.execute(
            "insert or ignore into entries values (?, ?, ?, ?, ?, ?, ?)",
            (*key, body, problem.content_hash, place, sample_rank, order_rank),
        ).rowcount:
            return None
        earlier = """select place, content, gold from entries join bodies on bodies.rowid = body
            where benchmark = ? and id = ?"""
        return Earlier(*self._db.execute(earlier, key).fetchone())

    def take(self, benchmark: str, size: int, among: Sequence[str] | None) -> list[Problem]:
        """Removes and returns the first problems by sample rank that differ in content."""
        rows = self._db.execute(
            """select id, body, content from entries
            where benchmark = :benchmark
                and (:among is null or id in (select value from json_each(:among)))
            order by sample_rank, id""",
            {"benchmark": benchmark, "among": among and json.dumps(among)},
        )
        drawn: dict[str, tuple[str, int]] = {}
        while len(drawn) < size and (row := rows.fetchone()):
            drawn.setdefault(row[2], row[:2])
        rows.close()
        problems = []
        for identifier, body in drawn.values():
            row = self._db.execute("select * from bodies where rowid = ?", [body]).fetchone()
            problems.append(self._problem(benchmark, (identifier, *row)))
            self._db.execute(
                "delete from entries where benchmark = ? and id = ?", (benchmark, identifier)
            )
        return problems

    def reserve(self, content_hashes: Collection[str]) -> None:
        """Keeps these problems out of every test set."""
        self._db.executemany("insert or ignore into reserved values (?)", zip(content_hashes))

    def overlap(self, benchmark: str) -> tuple[int, str | None]:
        """How many of the benchmark's problems are reserved, and the id of one."""
        count, example = self._db.execute(
            "select count(*), min(id) from entries where benchmark = ? and content in reserved",
            [benchmark],
        ).fetchone()
        return count, example

    def sample_tests(self, benchmark: str, limit: int | None) -> int:
        """Makes the first unreserved problems by sample rank the test set, and counts them."""
        sample = "order by sample_rank, id limit :limit" if limit else ""
        return self._db.execute(
            f"""insert into tests select * from (
                select benchmark, order_rank, id, body from entries
                where benchmark = :benchmark and content not in reserved {sample}
            ) order by order_rank""",
            {"benchmark": benchmark, "limit": limit},
        ).rowcount

    def tests(self, benchmark: str) -> Iterator[Problem]:
        rows = self._db.execute(
            """select id, bodies.*
            from tests cross join bodies on bodies.rowid = body
            where benchmark = ? order by order_rank, id""",
            [benchmark],
        )
        return (self._problem(benchmark, row) for row in rows)

    def _problem(self, benchmark: str, row: Sequence[Any]) -> Problem:
        identifier, text, gold, options, answer_type, others, cells = row
        options, others = (tuple(json.loads(each)) if each else () for each in (options, others))
        grader, is_open = self.graders[benchmark]
        ending: AnswerFormat = "open" if is_open else format_for(grader, options)
        return Problem(
            benchmark, identifier, text, gold, grader, options, answer_type, ending, others, cells
        )
