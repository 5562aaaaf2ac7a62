"""Problems held in a temporary database, so that a million take no more memory than ten."""

import json
import pickle
import sqlite3
from collections.abc import Collection, Iterator, Sequence
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

from sat.problems.groups import DECLARED, join_links
from sat.problems.problem import Problem

# The problems have a table of their own, so that sorting and sampling move only short rows.
_SCHEMA = """
    pragma journal_mode = off;
    create table bodies (problem blob);
    create table entries (
        benchmark text, id text, body integer, content text, gold text, place text,
        sample_rank integer, order_rank integer, group_name text,
        primary key (benchmark, id)
    ) without rowid;
    create index members on entries (benchmark, group_name, sample_rank)
        where group_name is not null;
    create table links (
        benchmark text, id text, link text, is_universal integer default 0,
        primary key (benchmark, id, link)
    ) without rowid;
    create table reserved (content_or_link text primary key) without rowid;
    create table tests (
        benchmark text, order_rank integer, id text, body integer, group_name text,
        primary key (benchmark, order_rank, id)
    ) without rowid;
"""

Spooled = tuple[Problem, str | None]
"""A problem as it was added, and the name of its group."""


class Earlier(NamedTuple):
    place: str
    content_hash: str
    gold: str | None


class Spool:
    def __init__(self) -> None:
        self._db = sqlite3.connect("", check_same_thread=False)
        self._db.executescript(_SCHEMA)

    def close(self) -> None:
        self._db.close()

    def add(
        self, problem: Problem, links: Collection[str], place: str, ranks: tuple[int, int]
    ) -> Earlier | None:
        """Adds the problem, or returns the earlier one that has its id."""
        key = (problem.benchmark, problem.id)
        if links:
            rows = [(*key, link) for link in links]
            self._db.executemany("insert or ignore into links values (?, ?, ?, 0)", rows)
        body = self._db.execute("insert into bodies values (?)", [pickle.dumps(problem)]).lastrowid
        if self._db.execute(
            "insert or ignore into entries values (?, ?, ?, ?, ?, ?, ?, ?, null)",
            (*key, body, problem.content_hash, problem.gold, place, *ranks),
        ).rowcount:
            return None
        earlier = "select place, content, gold from entries where benchmark = ? and id = ?"
        return Earlier(*self._db.execute(earlier, key).fetchone())

    def remove(self, benchmark: str, ids: Collection[str]) -> None:
        for table in ("entries", "links"):
            statement = f"delete from {table} where benchmark = ? and id = ?"
            self._db.executemany(statement, [(benchmark, id) for id in ids])

    def form_groups(self, benchmark: str) -> tuple[int, int]:
        """Names the groups. Returns how many problems are in one, and how many there are."""
        # A passage or picture that every problem has is part of the task, and relates none.
        self._db.execute(
            """update links set is_universal = 1 where benchmark = :benchmark and link in (
                select link from links where benchmark = :benchmark and instr(link, :declared) != 1
                group by link
                having count(*) > 1
                    and count(*) = (select count(*) from entries where benchmark = :benchmark)
            )""",
            {"benchmark": benchmark, "declared": DECLARED},
        )
        shared = """select id, link from links where benchmark = :benchmark and link in (
                select link from links where benchmark = :benchmark and not is_universal
                group by link having count(*) > 1
            ) order by id"""
        by_problem = groupby(self._db.execute(shared, {"benchmark": benchmark}), itemgetter(0))
        names = join_links([link for _, link in rows] for _, rows in by_problem)
        self._db.executemany(
            "update entries set group_name = ? where benchmark = ? and id = ?",
            (
                (names[link], benchmark, id)
                for id, link in self._db.execute(shared, {"benchmark": benchmark})
            ),
        )
        counts = """select count(*), count(distinct group_name) from entries
            where benchmark = ? and group_name is not null"""
        members, groups = self._db.execute(counts, [benchmark]).fetchone()
        return members, groups

    def draw(self, benchmark: str, size: int, among: Sequence[str] | None) -> list[Spooled]:
        """The first problems by sample rank that differ in content.

        A group is used up before the next is begun, since the rest of it cannot be tested.
        """
        rows = self._db.execute(
            """select content, body, group_name from entries as entry
            where benchmark = :benchmark
                and (:among is null or id in (select value from json_each(:among)))
            order by coalesce((
                select min(sample_rank) from entries
                where benchmark = :benchmark and group_name = entry.group_name
            ), sample_rank), sample_rank, id""",
            {"benchmark": benchmark, "among": among and json.dumps(among)},
        )
        drawn: dict[str, tuple[int, str | None]] = {}
        while len(drawn) < size and (row := rows.fetchone()):
            drawn.setdefault(row[0], row[1:])
        rows.close()
        return [(self._problem(body), group) for body, group in drawn.values()]

    def reserve(self, content_hashes: Collection[str]) -> None:
        """Marks these problems, and whatever links them to others, as not to be tested."""
        self._db.executemany("insert or ignore into reserved values (?)", zip(content_hashes))
        self._db.execute(
            """insert or ignore into reserved
            select link from links join entries using (benchmark, id)
            where content in reserved and not is_universal"""
        )

    def remove_reserved(self, benchmark: str) -> set[str]:
        """Removes the reserved problems with all of their groups, and returns their ids."""
        removed = self._db.execute(
            """with touched as materialized (
                select id, group_name from entries where benchmark = :benchmark and (
                    content in reserved or id in (
                        select id from links where benchmark = :benchmark and link in reserved
                    )
                )
            )
            delete from entries where benchmark = :benchmark and (
                id in (select id from touched) or group_name in (select group_name from touched)
            ) returning id""",
            {"benchmark": benchmark},
        )
        return {id for (id,) in removed}

    def sample_tests(self, benchmark: str, limit: int | None) -> int:
        """Makes the first problems by sample rank the test set, and counts them."""
        sample = "order by sample_rank, id limit :limit" if limit else ""
        return self._db.execute(
            f"""insert into tests select * from (
                select benchmark, order_rank, id, body, group_name from entries
                where benchmark = :benchmark {sample}
            ) order by order_rank""",
            {"benchmark": benchmark, "limit": limit},
        ).rowcount

    def tests(self, benchmark: str) -> Iterator[Spooled]:
        rows = self._db.execute(
            "select body, group_name from tests where benchmark = ? order by order_rank, id",
            [benchmark],
        )
        return ((self._problem(body), group) for body, group in rows)

    def _problem(self, body: int) -> Problem:
        [stored] = self._db.execute("select problem from bodies where rowid = ?", [body]).fetchone()
        problem: Problem = pickle.loads(stored)  # This process wrote it, in a file with no name.
        return problem
