"""Copying events from the ledger to DuckDB, and building the views on them."""
