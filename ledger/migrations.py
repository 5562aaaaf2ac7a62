"""The ledger's tables, as numbered migrations that sqlite-utils applies and records."""

import sqlite3
from pathlib import Path

from sqlite_utils import Database, Migrations

from ledger.notes import first_notes
from ledger.schema import APPLICATION_ID, PAGE_BYTES

migrations = Migrations("ledger")


def migrate(db: sqlite3.Connection) -> None:
    """Apply each missing migration once. The caller keeps other processes out."""
    db.execute(f"pragma page_size = {PAGE_BYTES}")
    db.execute("pragma journal_mode = wal")
    migrations.apply(Database(db, execute_plugins=False))


@migrations()
def m001_append_only_tables(db: Database) -> None:
    db.create_table("runs", {"id": int, "name": str}, pk="id", not_null=["name"])
    db.table("runs").create_index(["name"], unique=True)
    columns = {"id": int, "hash": bytes, "text": str}
    db.create_table("texts", columns, pk="id", not_null=["hash", "text"])
    db.table("texts").create_index(["hash"], unique=True)
    db.execute(  # by hand, for `without rowid` and the partial index
        """create table events (
            run integer not null references runs,
            seq integer not null,
            type text not null,
            version integer not null,
            path text not null,
            outcome integer not null,
            payload text not null,
            texts text not null,
            hash blob not null,
            primary key (run, seq)
        ) without rowid"""
    )
    db.execute("create unique index outcomes on events (run, path) where outcome")
    _append_only(db, "runs", "exists (select 1 from runs where id = new.id or name = new.name)")
    _append_only(db, "texts", "exists (select 1 from texts where id = new.id or hash = new.hash)")
    _append_only(
        db,
        "events",
        """exists (select 1 from events where run = new.run and seq = new.seq)
        or new.outcome and exists (
            select 1 from events indexed by outcomes
            where run = new.run and path = new.path and outcome
        )""",
    )
    db.execute(f"pragma application_id = {APPLICATION_ID}")
    db.execute("pragma user_version = 1")


@migrations()
def m002_notes_and_fingerprints(db: Database) -> None:
    notes = db.create_table(
        "notes",
        {
            "run": int,
            "hidden": int,
            "sweep": str,
            "settings": str,
            "indexed_to": int,
            "totals": str,
        },
        pk="run",
        foreign_keys=[("run", "runs", "id")],
        defaults={"hidden": 0, "indexed_to": 0},
    )
    [(_, _, file), *_] = db.execute("pragma database_list").fetchall()
    for run, first in first_notes(db.conn, Path(file)).items():
        notes.insert({"run": run, "indexed_to": first.indexed_to})
    db.execute(
        """create table fingerprints (
            prefix integer, run integer, seq integer, primary key (prefix, run, seq)
        ) without rowid"""
    )
    db.execute("pragma user_version = 2")


@migrations()
def m003_blobs_among_the_texts(db: Database) -> None:
    """No table changes. The number keeps out earlier releases, which take every value for text."""
    db.execute("pragma user_version = 3")


def _append_only(db: Database, table: str, clash: str) -> None:
    """INSERT OR REPLACE deletes a row without firing a delete trigger, so inserts are guarded."""
    # FAIL, here and in our inserts: ABORT makes SQLite copy pages to a journal for every row.
    refuse = "begin select raise(fail, 'the ledger is append-only'); end"
    db.execute(f"create trigger {table}_update before update on {table} {refuse}")
    db.execute(f"create trigger {table}_delete before delete on {table} {refuse}")
    db.execute(f"create trigger {table}_replace before insert on {table} when {clash} {refuse}")
