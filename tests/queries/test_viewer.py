"""What only `sat view` has: every run, live progress, two runs together, SQL, and its guards."""

import re
import signal
import socket
import threading
from contextlib import contextmanager
from urllib.parse import urlencode

import duckdb
import pytest
from playwright.sync_api import expect

import replays
from ledger.errors import BadInput
from queries.store.reader import read
from queries.web.viewer import sql_box
from tests.lab import posix_only, sums
from tests.queries.browsing import at, get, served


@pytest.fixture(scope="module")
def origin(finished_once):
    with served(finished_once.ledger) as origin:
        yield origin


@posix_only
def test_the_command_prints_its_address_serves_a_bundle_and_stops_cleanly(finished):
    finished.ok("export", "run.sat")

    with finished.spawn("view", "sums", "--port", "0", "--no-browser", "--ledger=run.sat") as sat:
        try:
            origin, page = re.match(r"(http://127.0.0.1:\d+)(.*)", sat.stdout.readline()).groups()
            assert page == "/run?name=sums"
            assert "Accuracy in percent" in get(origin, "/part/overview?run=sums")[1]
        finally:
            sat.send_signal(signal.SIGTERM)
    assert sat.returncode == 0


def test_a_wrong_run_or_a_busy_port_is_refused_with_the_next_step(finished_once):
    assert "Did you mean" in finished_once.fails(2, "view", "sumz", "--no-browser")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert "--port 0" in finished_once.fails(2, "view", "--port", port, "--no-browser")


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"Host": "localhost:9"}, 200),
        ({"Sec-Fetch-Site": "same-origin"}, 200),
        ({"Host": "other.test"}, 403),
        ({"Host": "127.0.0.1.other.test:80"}, 403),
        ({"Host": ""}, 403),
        ({"Origin": "http://other.test"}, 403),
        ({"Origin": "null"}, 403),
        ({"Referer": "http://127.0.0.1:1/"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
    ],
    ids=str,
)
def test_only_its_own_pages_under_its_own_name_are_answered(origin, headers, status):
    assert get(origin, "/part/pulse?run=sums", **headers)[0] == status


@pytest.mark.parametrize(
    "path",
    [
        "/../pyproject.toml",
        "/run",
        "/run?name=x",
        "/run?name=sums&ledger=x",
        "/part/words?run=sums",
        "/part/words?run=sums&sources=[[1,99999999,null]]",
        "/part/list?run=sums&shown=x",
        "/part/list?run=sums&terms=x",
        "/part/list?run=sums&terms=[%22(%22,%22(%22]",
        "/open?run=sums&path=x",
        "/part/picture?run=sums&id=x",
        "/part/picture?run=sums&id=1",
        "/beside?first=sums&problem=p&left=/sql&right=/sql",
    ],
)
def test_a_bad_address_is_not_found(origin, path):
    assert get(origin, path)[0] == 404


def test_it_changes_nothing(finished):
    def files():
        found = finished.folder.rglob("*")  # SQLite's side files come and go with any reader
        return {f: f.read_bytes() for f in found if f.is_file() and "sat.db-" not in f.name}

    before = files()
    with served(finished.ledger) as origin:
        for path in ("/", "/part/overview?run=sums", "/compare?first=sums&second=sums"):
            assert get(origin, path)[0] == 200
        assert get(origin, "/", "POST")[0] == 405
    assert files() == before


@pytest.mark.parametrize(
    "query",
    [
        "from read_text('FOLDER/sums.jsonl')",
        "from 'FOLDER/sums.jsonl'",
        "from glob('FOLDER/*')",
        "from query('from read_blob(''FOLDER/sat.db'')')",
        "copy (from runs) to 'FOLDER/new.csv'",
        "explain analyze copy (from runs) to 'FOLDER/new.csv'",
        "select 1; attach 'FOLDER/new.csv'",
        "set enable_external_access = true",
    ],
)
def test_a_confined_query_reaches_no_file(finished_once, query):
    query = query.replace("FOLDER", str(finished_once.folder))
    with (
        read(finished_once.ledger) as reader,
        pytest.raises(BadInput, match=r"Permission|Only one"),
    ):
        reader.confine(query)
        list(reader.table(query).rows)
    assert not (finished_once.folder / "new.csv").exists()


def test_a_confined_reader_cannot_be_unlocked(finished_once):
    with read(finished_once.ledger) as reader, pytest.raises(duckdb.Error, match="locked"):
        reader.confine("from runs")
        reader.db.execute("set memory_limit = '100GB'")


def test_the_sql_box_is_confined_and_stops_a_long_query(finished_once, origin, monkeypatch):
    def ask(query):
        return get(origin, f"/sql?{urlencode({'q': query})}")[1]

    assert "Permission Error" in ask(f"from '{finished_once.folder}/sums.jsonl'")
    monkeypatch.setattr(sql_box, "SECONDS", 0.1)
    assert "stopped after 0.1 seconds" in ask("select sum(hash(range)) from range(10000000000000)")


def test_a_row_of_sql_leads_to_its_turn(finished_once, tab):
    query = "select path, text, '<img src=x>' from messages where kind = 'certificate' order by 1"
    first = finished_once.sql(query)[0]
    page = tab.open(f"{tab.origin(finished_once)}/sql")

    page.get_by_role("textbox").fill(query)
    page.get_by_role("textbox").press("Control+Enter")
    expect(page.locator(".rows tbody tr").first).to_contain_text("<img src=x>")
    page.get_by_role("link", name="Read").first.click()

    expect(page.locator(".sought .address")).to_have_attribute("title", first["path"])
    expect(page.locator(".sought")).to_contain_text(first["text"].splitlines()[0])


def test_the_sql_box_shows_values_as_the_command_does(finished_once, tab):
    query = (
        "select 7000003/1 a, 1/3 b, 1e-7 c, true d, ['x'] e, {'k': 1.5} f, 2.50 g -- " + 9000 * "x"
    )
    printed = finished_once.ok("sql", query).splitlines()[-1]

    page = tab.open(f"{tab.origin(finished_once)}/sql?{urlencode({'q': query})}")

    assert " ".join(page.locator(".rows td").all_inner_texts()).split() == printed.split()


def test_with_no_ledger_it_waits_for_the_first_run(lab, tab):
    page = tab.open(tab.origin(lab))
    expect(page.locator("h1")).to_have_text("Waiting for a run")
    assert not lab.ledger.exists()

    lab.problems(sums(1))
    lab.run()

    expect(page.locator(".runs tbody th")).to_have_text(["sums"])


@contextmanager
def held_run(lab):
    """Runs the experiment, with member c silent until the block ends."""
    begun, released = threading.Event(), threading.Event()

    def script(asked):
        if asked.model == "m-c":
            begun.set()
            released.wait(60)
        return f"Plainly.\nAnswer: {asked.truth}"

    lab.problems(sums(1))
    lab.server.script = script
    file = lab.folder / "experiment.toml"
    run = threading.Thread(target=replays.run, args=(file,), kwargs={"ledger": lab.ledger})
    run.start()
    try:
        assert begun.wait(60)
        yield
    finally:
        released.set()
        run.join()


def test_a_running_run_shows_its_new_replies_and_progress_unasked(lab, tab):
    with held_run(lab):
        expect(tab.open(tab.origin(lab)).locator(".runs .running")).to_be_visible()
        page = tab.open(tab.viewer(lab, "sums"))
        expect(page.locator("#top .running")).to_be_visible()
        address = at("problem", benchmark="sums", id="p/0", method="opening", q="plainly")
        tab.open(tab.viewer(lab, "sums") + address)
        expect(page.locator("#progress")).to_contain_text("running: 2 calls")

    expect(page.locator(".turn b")).to_have_text(["a", "b", "c"])
    page.locator("[href='#top']").click()
    expect(page.locator("#top .finished")).to_be_visible()
    expect(page.locator("#old")).to_be_hidden()


def test_a_list_that_is_in_use_is_marked_as_old_and_updated_when_asked(lab, tab):
    with held_run(lab):
        page = tab.open(tab.viewer(lab, "sums") + at("problems", method="vote", outcome="right"))
        expect(page.locator(".status")).to_have_text("0 problems.")
        page.get_by_role("searchbox").focus()

    expect(page.locator("#old")).to_be_visible()
    expect(page.locator(".status")).to_have_text("0 problems.")
    page.get_by_role("button", name="Update").click()
    expect(page.locator(".status")).to_have_text("1 problem.")
    expect(page.locator("#old")).to_be_hidden()


def test_a_sweeps_tables_keep_up_with_its_runs(lab, tab):
    lab.configure(sweep={"seed": [1]})
    with held_run(lab):
        page = tab.open(f"{tab.origin(lab)}/sweep?name=sums")
        vote = page.locator("#results table").first.locator("tr", has_text="vote")
        expect(vote).not_to_contain_text("100.0")

    expect(vote).to_contain_text("100.0")
    expect(page.locator(".facts")).to_contain_text("1 of 1 finished")
