"""How the settings that two runs recorded differ."""

import json
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from sat.problems.spec import SELECTING

if TYPE_CHECKING:
    from sat.experiment.spec import Experiment

# These change how a run is carried out, never what it finds.
OPERATIONAL = {
    "max_unusable",
    "concurrency",
    "retries",
    "budget_usd",
    "timeout_s",
    "price",
    "api_key_env",
    "headers",
    "headers_env",
    "api",
    "batch",
    "flex",
}
# These say where something is kept. What they hold is compared instead.
LOCATIONS = {*SELECTING, "grader", "bank"}


def result_settings(experiment: "Experiment", *, moved: bool) -> dict[str, Any]:
    """The settings that bear on a run's results."""
    per_model = OPERATIONAL | ({"base_url", "query"} if moved else set())
    return experiment.model_dump(
        mode="json",
        exclude={
            **dict.fromkeys([*OPERATIONAL, "name", "prompts", "methods"], True),
            "team": {"__all__": per_model},
            "models": {"__all__": per_model},
            "benchmarks": {"__all__": LOCATIONS},
            "graders": {"__all__": {*OPERATIONAL, "function", "prompt"}},
            "evaluate": LOCATIONS,
        },
    )


def changed_settings(before: Any, after: Any) -> Iterator[tuple[str, str, str]]:
    """Each dotted key whose value differs, with both values."""
    old, new = dict(_flatten(before, "")), dict(_flatten(after, ""))
    for key in old | new:
        if old.get(key) != new.get(key):
            yield key, _shown(old.get(key)), _shown(new.get(key))


def _flatten(value: Any, key: str) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _flatten(inner, f"{key}.{name}" if key else name)
    elif isinstance(value, list) and all(isinstance(v, dict) and "name" in v for v in value):
        yield key, [entry["name"] for entry in value]
        for entry in value:
            settings = {name: inner for name, inner in entry.items() if name != "name"}
            yield from _flatten(settings, f"{key}.{entry['name']}")
    else:
        yield key, value


def _shown(value: Any) -> str:
    return "unset" if value is None else json.dumps(value, ensure_ascii=False)
