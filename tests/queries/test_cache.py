import gc
import os
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import queries
from ledger import locks
from queries.store import reader as reading
from queries.store import slices, staging
from queries.store.catalog import copied_events
from queries.store.reader import read

OLD_RUNS = Path(__file__).parents[1] / "recordings" / "format1"


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SAT_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_readers_share_a_cold_cache(finished, cache, monkeypatch):
    def sizes(_):
        with read(finished.ledger) as reader:
            return reader.column("select test_sizes from setup")

    def dating(*arguments, utime=os.utime):
        expired.extend(f for f in cache.glob("*/*/*/lease") if f.stat().st_mtime < time.time())
        utime(*arguments)

    expired = []  # what another reader would have cleared away, had it looked just then
    monkeypatch.setattr(os, "utime", dating)

    with ThreadPoolExecutor(4) as readers:
        assert list(readers.map(sizes, range(4))) == [[{"sums": 6}]] * 4
    assert not expired


@pytest.mark.parametrize("damage", ["cut short", "zeroed in silence"])
def test_a_damaged_cache_is_rebuilt(finished, cache, damage):
    query = "select path, text from messages order by path"
    before = finished.sql(query)
    for file in cache.rglob("*.parquet"):
        content, dates = file.read_bytes(), file.stat()
        file.write_bytes(
            content[:40] + (b"" if damage == "cut short" else bytes(40) + content[80:])
        )
        if damage != "cut short":
            os.utime(file, (dates.st_atime, dates.st_mtime))

    assert finished.sql(query) == before


@pytest.fixture
def small_slices(monkeypatch):
    """So that a small run is read as a large one is."""

    def shrink():
        monkeypatch.setattr(slices, "SLICE_EVENTS", 400)
        monkeypatch.setattr(slices, "GROWING_SLICE_EVENTS", 150)
        monkeypatch.setattr(staging, "EVENTS_AT_ONCE", 70)

    return shrink


@pytest.fixture
def stopped(lab):
    """An unfinished run of an earlier release, whose events must be upcast."""
    lab.ok("import", OLD_RUNS / "unfinished.sat")
    with read(lab.ledger) as reader:
        return lab.ledger, reader.runs[0].name


def contents(ledger):
    names = ("messages", "requests", "certificates", "flips", "events", "audits", "scores")
    with read(ledger) as reader:
        sums = ("select * replace (round(cost_usd, 9) as cost_usd) from costs", "from unusable")
        asked = (*(f"from {name}" for name in names), *sums)
        return [reader.rows(f"{query} order by all") for query in asked]


def test_slices_give_the_same_rows_at_rest_and_while_running(stopped, cache, small_slices):
    ledger, name = stopped
    whole = contents(ledger)
    assert len(whole[0]) > 50
    small_slices()

    with locks.writing_run(ledger, name):
        assert contents(ledger) == whole


def test_a_finished_run_in_slices_reads_the_same(finished_once, cache, small_slices, monkeypatch):
    whole = contents(finished_once.ledger)
    small_slices()
    monkeypatch.setattr(slices, "SLICE_EVENTS", 3000)
    monkeypatch.setenv("SAT_CACHE", str(cache / "another"))

    assert contents(finished_once.ledger) == whole


def test_connections_to_an_unfinished_run_leave_only_its_whole_slices(stopped, cache, small_slices):
    ledger, name = stopped
    small_slices()

    with locks.writing_run(ledger, name):
        assert queries.connect(ledger).sql("select status from runs").fetchall() == [("running",)]
    assert queries.connect(ledger).sql("select status from runs").fetchall() == [("stopped",)]

    kept = {file.name.partition(".")[0] for file in cache.rglob("*.parquet")}
    assert kept == set(copied_events())


def test_a_connection_reads_texts_from_a_bundle_that_the_cache_never_holds(lab, cache):
    lab.server.script = lambda asked: os.urandom(20_000).hex() + "\nAnswer: 1"
    lab.run()
    lab.ok("export", "run.sat")

    db = queries.connect(lab.folder / "run.sat")
    gc.collect()

    assert db.sql("select count(*), min(len(text)) from messages").fetchall() == [(18, 40_010)]
    assert sum(file.stat().st_size for file in cache.rglob("*.parquet")) < 18 * 20_000 / 2


def test_a_query_that_cannot_keep_to_the_memory_limit_says_so_and_goes_on(lab, monkeypatch):
    lab.run()
    query = "select len(list(repeat(text, 50000))) as n from messages"
    lab.sql("from messages")
    monkeypatch.setattr(reading, "MEMORY_MIB", 16)

    code, out, err = lab.sat("sql", query, "--format", "csv")

    assert (code, out) == (0, "n\n18\n")
    assert "needs over 16 MiB" in err
    assert "set memory_limit" in lab.fails(2, "sql", f"select 1; {query}")
