"""The check that a file really is a ledger, of a format that this release can read."""

import sqlite3
from pathlib import Path

from ledger.errors import BadInput

APPLICATION_ID = int.from_bytes(b"SATL")
FORMAT = 3  # the number of the last migration
PAGE_BYTES = 16384  # a 4 KB page holds one typical reply and wastes the rest


def stored_format(db: sqlite3.Connection, file: Path) -> int:
    """The file's format version: 0 if it is still empty. Refuses what this release cannot read."""
    application, version, tables = db.execute(
        """select application_id, user_version,
                  (select count(*) from sqlite_master where name not like '%sqlite_migrations%')
           from pragma_application_id, pragma_user_version"""
    ).fetchone()
    if application != APPLICATION_ID and tables:
        raise BadInput(
            f"{file} is a SQLite database, but not a ledger. Name another with --ledger."
        )
    if version > FORMAT:
        raise BadInput(
            f"{file} has ledger format {version}, and this release reads up to {FORMAT}. "
            "Upgrade sat-ledger."
        )
    return int(version)
