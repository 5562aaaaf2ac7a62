import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import PureWindowsPath

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ledger import locks
from ledger.appending import Chain, Entry, transaction
from ledger.chain import verify
from ledger.errors import BadInput, CheckFailed
from ledger.files import sqlite_uri
from ledger.store import reading, writing
from ledger.texts import Text


def note(path, *texts):
    return Entry("Noted", 1, path, True, '{"n":1}', [Text(text) for text in texts])


def start(ledger, name="run"):
    with transaction(ledger.db):
        chain = Chain.begin(ledger, name)
        chain.extend([note("a", "one", "two"), note("b", "two"), note("c")])
    return chain


@pytest.fixture
def file(tmp_path):
    with writing(tmp_path / "sat.db") as ledger:
        start(ledger)
    return tmp_path / "sat.db"


@pytest.mark.parametrize(
    "statement",
    [
        "update events set payload = '{}'",
        "delete from events",
        "update texts set text = 'x'",
        "delete from texts",
        "update runs set name = 'x'",
        "delete from runs",
        "insert or replace into events values (1, 1, 'T', 1, 'new', 0, '{}', '[]', x'00')",
        "insert or replace into events values (1, 9, 'T', 1, 'a', 1, '{}', '[]', x'00')",
        "insert or replace into texts values (1, x'00', 'x')",
        "insert or replace into texts select null, hash, 'x' from texts",
        "insert or replace into runs (name) values ('run')",
    ],
)
def test_nothing_stored_can_be_changed(file, statement):
    with (
        closing(sqlite3.connect(file)) as db,
        pytest.raises(sqlite3.IntegrityError, match="append-only"),
    ):
        db.execute(statement)


def test_a_text_is_stored_once_as_plain_text_across_runs(file):
    with writing(file) as ledger:
        start(ledger, "another")

    with closing(sqlite3.connect(file)) as db:
        assert db.execute("select text from texts").fetchall() == [("one",), ("two",)]
        assert db.execute("pragma journal_mode").fetchone() == ("wal",)


def test_the_one_file_is_enough_even_while_a_reader_stays_connected(file, tmp_path):
    with closing(sqlite3.connect(file)) as bystander:
        bystander.execute("select * from runs").fetchall()
        with writing(file) as ledger:
            assert ledger.db.execute("pragma synchronous").fetchone() == (2,)
            start(ledger, "another")
        shutil.copyfile(file, tmp_path / "copy.db")

    with reading(tmp_path / "copy.db") as copy:
        assert verify(copy.run("another")).events == 3


@given(st.sampled_from(["type", "path", "payload", "texts", "hash"]), st.integers(1, 3), st.data())
def test_any_changed_byte_of_an_event_is_found_and_placed(tmp_path_factory, column, seq, data):
    with writing(tmp_path_factory.getbasetemp() / "flipped.db") as ledger:
        run = ledger.find("run") or start(ledger).run
        db = ledger.db
        [(stored,)] = db.execute(f"select cast({column} as blob) from events where seq = ?", (seq,))
        changed = bytearray(stored)
        changed[data.draw(st.integers(0, len(stored) - 1))] ^= data.draw(st.integers(1, 255))
        db.executescript("begin; drop trigger events_update; drop index outcomes")
        value = "?" if column == "hash" else "cast(? as text)"
        db.execute(f"update events set {column} = {value} where seq = ?", (changed, seq))
        try:
            with pytest.raises(CheckFailed, match=f"at event {seq}"):
                verify(run)
        finally:
            db.execute("rollback")


def test_only_a_published_digest_exposes_a_shortened_chain(file):
    with writing(file) as ledger:
        published = ledger.run().digest
        ledger.db.executescript("drop trigger events_delete; delete from events where seq = 3")

        assert verify(ledger.run()).events == 2
        with pytest.raises(CheckFailed, match=f"not {published}"):
            verify(ledger.run(), published)


def test_a_run_has_one_writer_and_others_go_on(file):
    with locks.writing_run(file, "run"), locks.writing_run(file, "another"):
        assert locks.is_being_written(file, "run")
        with pytest.raises(BadInput, match="Another process"), locks.writing_run(file, "run"):
            pass
    assert not locks.is_being_written(file, "run")


@pytest.mark.parametrize("commits_in_wal", [False, True])
def test_a_ledger_in_a_read_only_folder_is_read_whole(file, tmp_path, monkeypatch, commits_in_wal):
    folder = tmp_path / "archive"
    folder.mkdir()
    with writing(file) as ledger:
        start(ledger, "late")
        if commits_in_wal:
            shutil.copy(f"{file}-wal", folder)
            shutil.copy(file, folder)
    if not commits_in_wal:
        shutil.copy(file, folder)
    before = sorted(folder.iterdir())
    monkeypatch.setattr(os, "access", lambda *_: False)  # permissions do not bind root

    with reading(folder / "sat.db") as ledger:
        assert [run.name for run in ledger.runs()] == ["run", "late"]
        assert sorted(folder.iterdir()) == before


def sql(statement):
    def change(file):
        with closing(sqlite3.connect(file)) as db:
            db.execute(statement)

    return change


@pytest.mark.parametrize(
    ("damage", "code", "message"),
    [
        (lambda file: file.write_text("id,problem\n" * 99), 2, "is not a ledger"),
        (lambda file: file.write_bytes(file.read_bytes()[:40_000]), 1, "damaged or incomplete"),
        (sql("pragma user_version = 99"), 2, "format 99"),
        (sql("pragma application_id = 0"), 2, "not a ledger"),
    ],
)
@pytest.mark.parametrize("command", [["run", "experiment.toml"], ["verify"], ["results"]])
def test_an_unusable_ledger_is_explained_and_left_untouched(
    file, lab, damage, code, message, command
):
    damage(file)
    before = file.read_bytes()

    assert message in lab.fails(code, *command)
    assert file.read_bytes() == before
    assert not lab.server.asked


def test_a_windows_share_gets_a_uri_that_sqlite_takes():
    assert sqlite_uri(PureWindowsPath(r"\\host\share\a b.db")) == "file:////host/share/a%20b.db"
    assert sqlite_uri(PureWindowsPath(r"C:\runs\sat.db")) == "file:///C:/runs/sat.db"


def test_commits_ask_for_a_full_sync(tmp_path):
    with writing(tmp_path / "sat.db") as ledger:
        assert ledger.db.execute("pragma fullfsync").fetchone() == (1,)


def test_a_wrong_argument_is_not_reported_as_damage(file):
    with pytest.raises(sqlite3.ProgrammingError), reading(file) as ledger:
        ledger.db.execute("select ?", [object()])
