"""Texts stay in the ledger. Views fetch them through functions, for just the rows that are kept."""

from threading import Lock

from duckdb import DuckDBPyConnection

from ledger.runs import Run
from queries.store.staging import literal
from sat.core.long_answers import OPENING, in_full

# SQLite answers `typeof` without reading a picture's bytes.
IS_PICTURE = "typeof(text) = 'blob'"
TEXT = f"""
    select iif({IS_PICTURE}, '[picture ' || lower(hex(substr(hash, 1, 4))) || ']', text)
    from texts where id = ?"""


def text_of(run: Run, id: int) -> str:
    """A stored text, or for a picture a stand-in such as `[picture 1a2b3c4d]`."""
    text: str = run.db.execute(TEXT, (id,)).fetchone()[0]
    return text


def is_picture(run: Run, id: int) -> bool:
    return bool(run.db.execute(f"select {IS_PICTURE} from texts where id = ?", (id,)).fetchone()[0])


def add_text_functions(db: DuckDBPyConnection, run: Run) -> None:
    """Define `text_of`, `texts_of` and `in_full`. Any run serves, since a ledger's share texts."""
    lock = Lock()  # DuckDB calls these from its own threads

    def one(id: int) -> str:
        with lock:
            return text_of(run, id)

    def stood_for(answer: str) -> str:
        with lock:
            return in_full(answer, run)

    db.create_function("text_of", one, ["bigint"], "varchar")
    db.create_function("texts_of", lambda ids: "".join(map(one, ids)), ["bigint[]"], "varchar")
    db.create_function("stood_for", stood_for, ["varchar"], "varchar")
    is_stand_in = f"starts_with(answer, {literal(OPENING)})"
    db.execute(f"create macro in_full(answer) as if({is_stand_in}, stood_for(answer), answer)")
