"""The typed views are held to the events' own models."""

import json
import re

from queries.store.catalog import views
from queries.store.reader import read
from sat.core.events import EVENTS
from sat.core.places import Place
from tests.scripted import Status

USUAL = {"split": "test", "repeat": 0, "kind": "turn", "repair": False}


def view_of(event):
    return re.sub(r"(?<=.)([A-Z])", r"_\1", event).lower()


def bare(value):
    """Without the differences between JSON and SQL: nulls, empty lists, and mixed arrays."""
    if isinstance(value, str) and value.startswith("{"):
        value = json.loads(value)
    if isinstance(value, dict):
        return {key: bare(inner) for key, inner in value.items() if inner not in (None, [], {}, "")}
    return [bare(inner) for inner in value] if isinstance(value, list) else str(value)


def test_each_event_has_one_view_with_its_fields_and_values(finished):
    finished.server.script = lambda asked: Status(500) if asked.kind == "verdict" else None
    finished.fails(
        3,
        "fork",
        "sums",
        "experiment.toml",
        "--set=name=x",
        "--set=judge.model=b",
        "--set=retries=0",
    )

    with read(finished.ledger) as reader:
        stored = {(row["run"], row["seq"]): row["payload"] for row in reader.rows("from events")}
        for name, kind in EVENTS.items():
            rows = reader.rows(
                f"from {view_of(name)} qualify row_number() over (partition by run) < 20"
            )
            columns = set(reader.db.table(view_of(name)).columns) - {
                "run",
                "seq",
                "path",
                "text_ids",
            }
            assert columns == set(kind.model_fields), name
            for row in rows:
                event = kind.model_validate_json(stored[row["run"], row["seq"]])
                given = event.model_dump(mode="json", exclude_defaults=True)
                if "place" in given:
                    assert set(row["place"]) == set(Place.__annotations__)
                    given["place"] = USUAL | given["place"]
                defaults = event.model_dump(mode="json", exclude=set(given))
                assert bare({key: row[key] for key in columns}) == bare(defaults | given), name

    assert {view.name for view in views().values() if view.of_one_event} == set(
        map(view_of, EVENTS)
    )
