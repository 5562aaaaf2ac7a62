"""The views. Each is one SQL file over one run; its header gives question, grain and columns."""

import re
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

from queries.store.staging import Selection

FOLDER = Path(__file__).parents[1] / "views"
# Every call has one event of each of these kinds, which so make up nearly all of a run. Each is
# copied from the ledger apart, and only for a query that needs it.
# All but the first are outcomes, which the ledger can also look up by their paths.
PER_CALL = ("request_sent", "reply_received", "answer_extracted", "graded")
OUTCOMES = PER_CALL[1:]
# Copied in the same way, for the figures that need only sums over the replies.
SUMMED = "usage"
RARE = "rare_log"
# `sweeps` is made of labels, which may change while the chain does not. The others are quicker to
# compute than to copy.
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
        described = re.findall(r"^--   (\w+): (.*)", self._unwrapped, re.MULTILINE)
        return {"run": "the run's name", **dict(described)}

    @cached_property
    def answers_in_full(self) -> str:
        """What replaces the columns that may hold stand-ins for long answers."""
        answers = [name for name in self.columns if re.fullmatch(r"(\w+_)?answer", name)]
        return ", ".join(f"in_full({name}) as {name}" for name in answers)

    @cached_property
    def looks_under(self) -> str | None:
        """A query for some paths, if the view needs the OUTCOMES of no steps but those below."""
        found = re.search(r"^-- Looks under: (.*)", self._unwrapped, re.MULTILINE)
        return found[1] if found else None

    @cached_property
    def sources(self) -> set[str]:
        return sources_of(self.sql) - {self.name}

    @cached_property
    def fetches_texts(self) -> bool:
        return bool(re.search(r"\b(texts?_of|in_full)\(", self.sql))

    @property
    def cached(self) -> bool:
        """Not if it would hold texts or events over again, or rests on more than the chain."""
        return not (self.fetches_texts or "log" in self.sources or self.name in UNCACHED)

    @property
    def _unwrapped(self) -> str:
        return self.sql.replace("\n--     ", " ")


class Excerpt(NamedTuple):
    """Rows that come straight from some of the events, which `sql` reads as `stored`."""

    events: Selection
    sql: str


@cache
def excerpts() -> dict[str, Excerpt]:
    types = {name: event_type(name) for name in PER_CALL}
    return {
        "log": Excerpt(Selection((), inverted=True), _whole("log")),
        RARE: Excerpt(Selection(tuple(types.values()), inverted=True), _whole("log")),
        SUMMED: Excerpt(Selection(("ReplyReceived",), summed=True), _whole(SUMMED)),
        **{name: Excerpt(Selection((type,)), _whole(name)) for name, type in types.items()},
    }


def _whole(name: str) -> str:
    """A view's query, with those of the views that it reads written into it."""
    view = views()[name]
    sources = ", ".join(f"{source} as ({_whole(source)})" for source in view.sources)
    return f"from ({sources and f'with {sources}'} from (\n{view.sql}))"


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
