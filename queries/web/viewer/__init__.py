"""`sat view`: the report's pages, served from a ledger as they are asked for.

`server` answers and guards requests. `parts` gives a run's page its data, `pages` draws what only
the viewer has, and `sql_box` runs the user's SQL.
"""

from queries.web.viewer.server import Viewer, viewing

__all__ = ["Viewer", "viewing"]
