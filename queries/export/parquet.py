"""The public views as Parquet files."""

from pathlib import Path

from ledger.files import SIGNATURE, refuse_unsigned, replacing
from queries.store.catalog import public_views
from queries.store.reader import Reader
from queries.store.staging import literal


def write_parquet(reader: Reader, folder: Path) -> list[Path]:
    """Every public view, as a file of its name."""
    files = [folder / f"{name}.parquet" for name in public_views()]
    refuse_unsigned(*files)
    reader.publish(public_views())
    reader.db.execute("set preserve_insertion_order = false")  # row_group_size_bytes needs this
    options = f"""format parquet, compression zstd, row_group_size_bytes '32MB',
        string_dictionary_page_size_limit 1000000, kv_metadata {{sat: {literal(SIGNATURE)}}}"""
    for file in files:
        with replacing(file) as draft:
            reader.rows(f"copy (from {file.stem}) to {literal(draft)} ({options})")
    return files
