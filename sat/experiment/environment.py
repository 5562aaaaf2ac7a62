"""The environment's keys, and the `.env` beside an experiment file that may supply them."""

import io
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from ledger.errors import BadInput
from sat.core.secrets import scrub
from sat.experiment.files import read_text
from sat.problems.problem import Problem
from sat.providers.catalog import PROVIDERS

# Users' tools and graders have keys of their own, which no setting names.
_LOOKS_SECRET = re.compile(r"(API_?KEY|_TOKEN|SECRET|SECRET_\w*KEY|PASSWORD)$", re.IGNORECASE)
_SHORTEST_SECRET = 16

_supplied: dict[str, str] = {}


def supply_variables(folder: Path) -> None:
    """Set the variables that are not set, in place of those from another experiment's folder."""
    values: dict[str, str | None] = {}
    if (file := folder / ".env").is_file():
        from dotenv import dotenv_values

        values = dotenv_values(stream=io.StringIO(read_text(file)), interpolate=False)
        values.pop("SAT_LEDGER", None)  # commands that read no experiment would not see it
    while _supplied:
        name, value = _supplied.popitem()
        if os.environ.get(name) == value:
            del os.environ[name]
    _supplied.update({name: text for name, text in values.items() if text and not os.getenv(name)})
    os.environ.update(_supplied)


def protect_keys(settings: Mapping[str, object]) -> None:
    """From now on, scrub every key that these settings name, and any other that looks like one."""
    names = {"SAT_SERVE_KEY", *(provider.key_variable for provider in PROVIDERS.values())}
    names |= {text for key, text in _texts(settings, "") if re.search(r"_env(\.|\[|$)", key)}
    for name, value in os.environ.items():
        if name in names or (_LOOKS_SECRET.search(name) and len(value) >= _SHORTEST_SECRET):
            scrub.add([value.strip(), value.strip().rpartition(" ")[2]])  # and without "Bearer"


def refuse_keys(settings: Mapping[str, object], origin: str) -> None:
    """Settings are recorded, so none may hold the value of a key, whatever it is called."""
    protect_keys(settings)
    for key, text in _texts(settings, ""):
        if scrub.finds_key_in(f"{key} {text}"):
            raise BadInput(
                f"{origin}: {scrub(key)} holds the value of a key, and settings are recorded. "
                "Name the key's variable in api_key_env or headers_env instead."
            )


def refuse_keys_in(problem: Problem) -> None:
    """A problem is recorded and sent to models, so it may hold no key either."""
    texts = [problem.statement, problem.row or "", *(each.text for each in problem.context)]
    if any(map(scrub.finds_key_in, texts)):
        raise BadInput(
            f"Problem {scrub(problem.id)} of {problem.benchmark} holds the value of a key. It "
            "would be recorded and sent to the models, so take the key out."
        )


def _texts(value: object, key: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, Mapping):
        for name, inner in value.items():
            if name != "rows":  # a benchmark's problems
                yield from _texts(inner, f"{key}.{name}" if key else str(name))
    elif isinstance(value, list | tuple):
        for index, inner in enumerate(value):
            yield from _texts(inner, f"{key}[{index}]")
    else:
        yield key, value if isinstance(value, str) else ""
