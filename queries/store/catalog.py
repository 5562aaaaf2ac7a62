"""The views. Each is one SQL file over one run; its header gives question, grain and columns."""

import re
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from queries.store.staging import WantedEvents

FOLDER = Path(__file__).parents[1] / "views"
# Events of these kinds make up nearly all of a run. Each kind is copied from the ledger by itself,
# and only for a query that needs it. The view `log` holds all the other kinds.
FREQUENT = ("request_sent", "reply_received", "answer_extracted", "graded", "tool_called")
# `sweeps` reads notes, which can change while the run does not. The others are quicker to compute
# than to store.
UNCACHED = ("sweeps", "received", "calls")


@dataclass(frozen=True)
class View:
    name: str
    sql: str
    public: bool
    of_one_event: bool

    @property
    def question(self) -> str:
        return self.sql.partition("\n")[0].removeprefix("-- ")

    @property
    def grain(self) -> list[str]:
        [key] = re.findall(r"^-- Grain: one row per \((.*)\)", self.sql, re.MULTILINE)
        return ["run", *filter(None, key.split(", "))]

    @property
    def columns(self) -> dict[str, str]:
        """Each column's meaning."""
        unwrapped = self.sql.replace("\n--     ", " ")
        described = re.findall(r"^--   (\w+): (.*)", unwrapped, re.MULTILINE)
        return {"run": "the run's name", **dict(described)}

    @cached_property
    def answers_in_full(self) -> str:
        """SQL that puts long answers in place of their stand-ins, for `select * replace`."""
        answers = [name for name in self.columns if re.fullmatch(r"(\w+_)?answer", name)]
        return ", ".join(f"in_full({name}) as {name}" for name in answers)

    @cached_property
    def sources(self) -> set[str]:
        return sources_of(self.sql) - {self.name}

    @cached_property
    def fetches_texts(self) -> bool:
        return bool(re.search(r"\b(texts?_of|in_full)\(", self.sql))

    @property
    def cached(self) -> bool:
        return not (self.fetches_texts or self.of_one_event or self.name in UNCACHED)


@cache
def copied_events() -> dict[str, WantedEvents]:
    """The views that are copied straight from the ledger, and the events that each one needs."""
    rare = [name for name, view in views().items() if view.of_one_event and name not in FREQUENT]
    return {
        **{name: WantedEvents((event_type(name),)) for name in FREQUENT},
        "log": WantedEvents(tuple(map(event_type, rare))),
        "quotations": WantedEvents(("RequestSent",), quotations=True),
        "events": WantedEvents(),
    }


def event_type(view: str) -> str:
    return view.title().replace("_", "")


@cache
def views() -> dict[str, View]:
    return {
        file.stem: View(
            file.stem,
            file.read_text(encoding="utf-8"),
            public=file.parent == FOLDER,
            of_one_event=file.parent.name == "events",
        )
        for file in sorted(FOLDER.rglob("*.sql"))
    }


def public_views() -> dict[str, View]:
    return {name: view for name, view in views().items() if view.public}


@cache
def needs_texts(name: str) -> bool:
    view = views().get(name)
    return view is not None and (view.fetches_texts or any(map(needs_texts, view.sources)))


def sources_of(query: str) -> set[str]:
    """The views that one of our own queries reads."""
    lists = re.findall(r"\b(?:from|join) (\w+(?:, \w+)*)", re.sub("--.*", "", query))
    return mentioned_in(" ".join(lists))


def mentioned_in(query: str) -> set[str]:
    """The views that a query may read. A column of the same name costs only an unused view."""
    return set(re.findall(r"\w+", query.lower())) & {*views(), "head"}
