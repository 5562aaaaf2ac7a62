"""Filtering and searching in SQL, as `report/assets/packed.js` does within a report."""

import threading
from contextlib import nullcontext

import duckdb
import orjson

from ledger.errors import BadInput
from queries.store.reader import Reader, Record
from queries.web.report import listing

MOST_SHOWN = 5000
SEARCHING = threading.Lock()  # one search of long replies takes most of the viewer's memory

# `terms` are the patterns that `report/assets/search.js` makes. A problem's statement is a text
# like any other, and the only one without a method.
PASSAGES = """
    with voices as (
        select unnest($benchmarks::varchar[]) as benchmark, unnest($methods::varchar[]) as method,
               unnest($members::varchar[]) as only_member
    ),
    passages as (
        select benchmark, problem, 0 as seq, statement || chr(10) || problem as words
        from problems where {where}
        union all by name
        select benchmark, problem, seq, path, repeat, method, strategy, member,
               concat(text, chr(10), reasoning) as words
        from messages as said
        where {where} and (len($methods::varchar[]) = 0 or exists (
            from voices where benchmark = said.benchmark and method = said.method
                and coalesce(only_member, member) = member
        ))
    )
    select * exclude (words),
           coalesce(nullif(regexp_extract(words, $whole, 0, 'is'), ''),
                    regexp_extract(words, $first, 0, 'is')) as text
    from passages where {matches}"""


def matching_problems(
    reader: Reader,
    shown: str = "100",
    benchmark: str | None = None,
    method: str | None = None,
    outcome: str | None = None,
    terms: str | None = None,
) -> Record:
    """How many problems pass, and the first of them as rows of the list."""
    filters = listing.outcomes(reader)
    if not shown.isdecimal() or outcome not in (None, *filters):
        raise BadInput("The address names a filter that there is not.")
    passing = "$method::varchar is null or split = 'test'"
    if outcome:
        passing = f"""(benchmark, problem) in (
            select (benchmark, problem) from ({filters[outcome].query})
            where method = coalesce($method::varchar, method))"""
    values: Record = {"benchmark": benchmark, "method": method}
    where, found = "benchmark = coalesce($benchmark::varchar, benchmark)", ""
    if terms:
        passages, more = _passages(reader, where, terms, method)
        values |= more
        found = f"""join (
            select benchmark, problem, count(*) as hits, arg_min(passage, seq) as hit
            from ({passages}) as passage group by benchmark, problem
        ) using (benchmark, problem)"""
    rows = _searched(
        reader,
        f"""select * exclude (split), count(*) over () as total
            from (select benchmark, problem, split from problems where {where} and ({passing}))
            {found} order by {listing.ORDER} limit {min(int(shown), MOST_SHOWN)}""",
        values | {"order": listing.benchmark_order(reader)},
    )
    entries = listing.entries(reader, [(row["benchmark"], row["problem"]) for row in rows])
    total = rows[0]["total"] if rows else 0
    crowded = min(total, int(shown)) > MOST_SHOWN
    return {
        "total": total,
        "rows": [row | entry for row, entry in zip(rows, entries, strict=True)],
        "notes": [f"Only {MOST_SHOWN:,} are listed: narrow the search."] if crowded else [],
    }


def matching_texts(
    reader: Reader, benchmark: str, id: str, terms: str, method: str | None = None
) -> list[Record]:
    """Every text of one problem that matches."""
    query, values = _passages(reader, "benchmark = $benchmark and problem = $id", terms, method)
    values |= {"benchmark": benchmark, "id": id}
    return _searched(reader, f"select * from ({query}) order by seq", values)


def _passages(reader: Reader, where: str, terms: str, method: str | None) -> tuple[str, Record]:
    try:
        whole, *each = map(str, orjson.loads(terms))
        first = each[0]
    except (ValueError, TypeError, IndexError):
        raise BadInput("The address holds no search that can be read.") from None
    methods = listing.about(reader)["methods"] if method else []
    voices = [voice for known in methods if known["name"] == method for voice in known["voices"]]
    values: Record = {f"term{number}": term for number, term in enumerate(each)}
    matches = " and ".join(f"regexp_matches(words, ${name}, 'i')" for name in values)
    values |= {"whole": _around(whole), "first": _around(first)}
    for column, name in enumerate(("benchmarks", "methods", "members")):
        values[name] = [voice[column] for voice in voices]
    return PASSAGES.format(where=where, matches=matches), values


def _around(pattern: str) -> str:
    return f".{{0,60}}(?:{pattern}).{{0,200}}"


def _searched(reader: Reader, query: str, values: Record) -> list[Record]:
    try:
        with SEARCHING if "whole" in values else nullcontext():
            return reader.rows(query, **values)
    except duckdb.InvalidInputException as error:
        raise BadInput(f"This search cannot be made: {error}") from None
