"""Addresses within a run's page. `report/assets/router.js` reads them."""

from urllib.parse import urlencode

from queries.store.reader import Record


def link(view: str, /, **parameters: object) -> str:
    query = urlencode({key: value for key, value in parameters.items() if value not in (None, "")})
    return f"#{view}?{query}" if query else f"#{view}"


def link_to(row: Record) -> str:
    """The narrowest page that a row names: a turn, a conversation, a pool or a problem."""
    place = {key: row.get(key) for key in ("method", "repeat", "strategy")}
    return link(
        "problem", benchmark=row["benchmark"], id=row["problem"], **place, turn=row.get("path")
    )
