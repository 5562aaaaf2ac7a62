import gc
import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import queries
from ledger import locks
from queries.analysis.results import results
from queries.store import building, staging
from queries.store import cache as caching
from queries.store import reader as reading
from queries.store.catalog import views
from queries.store.reader import read
from queries.tables import Format
from tests.scripted import Status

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
        monkeypatch.setattr(building, "SMALL_EVENTS", 0)
        monkeypatch.setattr(caching, "SLICE_EVENTS", 400)
        monkeypatch.setattr(caching, "GROWING_SLICE_EVENTS", 150)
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


@pytest.mark.parametrize("bundle", sorted(OLD_RUNS.glob("*.sat")), ids=lambda file: file.stem)
def test_looking_up_gives_the_same_rows_in_an_earlier_releases_run(bundle, cache, small_slices):
    def figures():
        shutil.rmtree(cache, ignore_errors=True)
        with read(bundle) as reader:
            names = [name for name, view in views().items() if view.looks_under]
            found = [reader.rows(f"from {name} order by all") for name in names]
            [one] = reader.rows("from problems order by split, problem limit 1")
        with read(bundle) as reader:
            reader.narrow(one["benchmark"], one["problem"])
            said = reader.rows("from messages where problem = $id order by all", id=one["problem"])
        return found, said

    whole = figures()
    small_slices()

    assert figures() == whole


def test_looking_up_gives_the_rows_that_reading_all_does(lab, cache, small_slices, monkeypatch):
    def run(is_down):
        lab.server.script = lambda asked: Status(500) if is_down(asked) else None
        lab.sat("run", "experiment.toml", "--set=retries=0")

    def figures():
        with read(lab.ledger) as reader:
            names = [name for name, view in views().items() if view.looks_under]
            return {name: reader.rows(f"from {name} order by all") for name in names}

    lab.bank(2, repeats=2, openings="fresh")
    run(lambda asked: asked.truth == 1008 or (asked.truth == 1016 and "Go 1" in asked.text))
    run(lambda asked: (asked.truth == 1016 and asked.kind == "verdict") or asked.truth == 1008)
    whole = figures()
    assert any(row["faulted"] for row in whole["prefixes"])
    small_slices()
    monkeypatch.setenv("SAT_CACHE", str(cache / "another"))

    assert figures() == whole


def test_results_keep_only_sums_over_the_replies(finished_once, cache, small_slices, monkeypatch):
    def figures():
        with read(finished_once.ledger) as reader:
            return [table.rows for table in results(reader, Format.table)]

    whole = figures()
    small_slices()
    monkeypatch.setenv("SAT_CACHE", str(cache / "another"))

    assert figures() == whole  # from the ledger,
    assert figures() == whole  # and from the cache
    assert len(list((cache / "another").rglob("usage.parquet"))) > 1
    assert not list((cache / "another").rglob("reply_received.parquet"))


def test_one_problem_is_read_without_the_others_and_spoils_no_later_reader(
    finished_once, cache, small_slices, monkeypatch
):
    def rows(only=None):
        with read(finished_once.ledger) as reader:
            if only:
                reader.narrow("sums", only)
            names = ("messages", "pools", "given", "changes")
            return [reader.rows(f"from {name} order by all") for name in names]

    whole = rows()
    problem = whole[-1][0]["problem"]
    small_slices()
    monkeypatch.setattr(caching, "SLICE_EVENTS", 3000)
    monkeypatch.setenv("SAT_CACHE", str(cache / "another"))

    assert rows(problem) == [[row for row in each if row["problem"] == problem] for each in whole]
    assert rows() == whole


def test_a_finished_run_in_slices_reads_the_same(finished_once, cache, small_slices, monkeypatch):
    whole = contents(finished_once.ledger)
    small_slices()
    monkeypatch.setattr(caching, "SLICE_EVENTS", 3000)
    monkeypatch.setenv("SAT_CACHE", str(cache / "another"))

    assert contents(finished_once.ledger) == whole


def test_connections_to_an_unfinished_run_leave_only_its_whole_slices(stopped, cache, small_slices):
    ledger, name = stopped
    small_slices()

    with locks.writing_run(ledger, name):
        assert queries.connect(ledger).sql("select status from runs").fetchall() == [("running",)]
    assert queries.connect(ledger).sql("select status from runs").fetchall() == [("unfinished",)]

    kept = {file.stem for file in cache.rglob("*.parquet")}
    assert kept == set(building.excerpts())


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
