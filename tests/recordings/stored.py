"""Reading a folder of recordings that a release wrote."""

import json
import shutil
from hashlib import sha256

import zstandard

import queries
from queries.store.catalog import public_views


def restore(lab, stored):
    shutil.copytree(stored, lab.folder, dirs_exist_ok=True)
    lab.ledger.write_bytes(zstandard.decompress((stored / "ledger.db.zst").read_bytes()))
    return lab


def expectations(ledger):
    db = queries.connect(ledger)
    digests = dict(db.execute("select run, digest from runs").fetchall())
    columns = {view: db.table(view).columns for view in public_views()}
    return {"digests": digests, "columns": columns, "rows": _summaries(db, columns, digests)}


def views_that_differ(ledger, expected):
    """As pairs of a run and a view. Only the columns that the release had are compared."""
    now = _summaries(queries.connect(ledger), expected["columns"], expected["rows"])
    return {
        (run, view)
        for run in now
        for view in now[run]
        if now[run][view] != expected["rows"][run][view]
    }


def _summaries(db, columns, runs):
    summaries = {run: {} for run in runs}
    for view, names in columns.items():
        lines = {run: [] for run in runs}
        for row in db.table(view).select(*(f'"{name}"' for name in names)).fetchall():
            rounded = [round(value, 9) if type(value) is float else value for value in row]
            lines[row[0]].append(json.dumps(rounded, default=str))
        for run, rows in lines.items():
            digest = sha256("".join(sorted(rows)).encode()).hexdigest()
            summaries[run][view] = f"{len(rows)} {digest[:12]}"
    return summaries
