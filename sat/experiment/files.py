"""Reading users' TOML into settings, with errors that name the file, the key and the fix."""

import tomllib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from ledger.errors import BadInput, suggest
from ledger.files import refuse_database

M = TypeVar("M", bound=BaseModel)
MAX_FILE_BYTES = 4 * 2**20


def read_text(file: Path) -> str:
    refuse_database(file)
    try:
        if file.stat().st_size > MAX_FILE_BYTES:
            raise BadInput(f"{file} is larger than 4 MB. Check that it is the right file.")
        return file.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise BadInput(f"Cannot read {file}: {error.strerror}. Check the path.") from None
    except UnicodeDecodeError:
        raise BadInput(f"{file} is not UTF-8 text. Save it as UTF-8.") from None


def read_toml(file: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(file))
    except tomllib.TOMLDecodeError as error:
        raise BadInput(
            f"{file} is not valid TOML: {error}. Mend that line; text needs straight quotes."
        ) from None


def override(table: dict[str, Any], assignments: Iterable[str]) -> dict[str, Any]:
    """Apply `--set KEY=VALUE`, and return the values by key. With no value, a key is removed."""
    values = {}
    for assignment in assignments:
        key, equals, text = (piece.strip() for piece in assignment.partition("="))
        if not (key and equals):
            raise BadInput("--set takes KEY=VALUE, as in --set judge.mode=vote.")
        as_text = key.rpartition(".")[2] in ("name", "model") and not key.startswith("sweep.")
        values[key] = _value(text, as_text=as_text) if text else None
        assign(table, key, values[key], "--set")
    return values


def copied(value: Any) -> Any:
    """Only tables and lists are copied. Users' functions and data frames stay as they are."""
    if isinstance(value, Mapping):
        return {key: inner if key == "rows" else copied(inner) for key, inner in value.items()}
    return list(map(copied, value)) if isinstance(value, list) else value


def assign_all(table: dict[str, Any], settings: Mapping[str, Any], origin: str) -> None:
    for key in sorted(settings, key=lambda key: (key == "team", key)):  # the roster comes last
        assign(table, key, copied(settings[key]), origin)


def assign(table: dict[str, Any], key: str, value: Any, origin: str) -> None:
    """An entry of a list goes by name or position: `team.a.model`. `team` also takes names."""
    where = f"{origin} {key}"
    if key == "team" and isinstance(value, list) and all(isinstance(n, str) for n in value):
        return _choose_team(table, value, where)
    *parents, last = key.split(".")
    if parents[:1] == ["sweep"] and key.partition(".")[2] in table.get("sweep", ()):
        parents, last = ["sweep"], key.partition(".")[2]  # the file has it in quotes
    node: Any = table
    for name in parents:
        node = _entry(node, name, where) if isinstance(node, list) else node.setdefault(name, {})
        if not isinstance(node, dict | list):
            raise BadInput(f"{where}: {name} is a value, so it has no keys.")
    if isinstance(node, list):
        raise BadInput(f"{where}: name one of that entry's keys, as in team.a.model.")
    if value is None:
        node.pop(last, None)
    else:
        node[last] = value


def _choose_team(table: dict[str, Any], names: list[str], where: str) -> None:
    """Those left out stay as models, and may still judge or reflect."""
    listed = (table.get(key) for key in ("team", "models"))
    models = [model for entries in listed if isinstance(entries, list) for model in entries]
    table["team"] = [_entry(models, name, where) for name in names]
    table["models"] = [model for model in models if model not in table["team"]]


def _entry(entries: list[Any], name: str, where: str) -> Any:
    named = {entry.get("name"): entry for entry in entries if isinstance(entry, dict)}
    if name in named:
        return named[name]
    if name.isdecimal() and int(name) < len(entries):
        return entries[int(name)]
    raise BadInput(f"{where}: no entry is named {name!r}. {suggest(name, map(str, named))}")


def _value(text: str, *, as_text: bool) -> Any:
    """A TOML value, or else bare text, since shells eat quotes."""
    try:
        value = tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        listed = text.startswith("[") and text.endswith("]")
        return [item.strip() for item in text[1:-1].split(",")] if listed else text
    return text if as_text and not isinstance(value, str) else value


def validate(kind: type[M], table: Mapping[str, Any], origin: str) -> M:
    try:
        return kind.model_validate(table)
    except ValidationError as error:
        # Inputs are left out: one could be a key pasted into the wrong place.
        faults = error.errors(include_input=False)
        # A list whose entries are at fault is also reported as too short.
        faults = [f for f in faults if not any(_follows_from(f, other) for other in faults)]
        raise BadInput("\n".join(f"{origin}: {_explain(kind, f)}" for f in faults)) from None


def _follows_from(fault: ErrorDetails, other: ErrorDetails) -> bool:
    depth = len(fault["loc"])
    return len(other["loc"]) > depth and other["loc"][:depth] == fault["loc"]


def _explain(kind: type[BaseModel], fault: ErrorDetails) -> str:
    location = fault["loc"]
    key = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in location)[1:]
    match fault["type"]:
        case "extra_forbidden":
            return f"unknown key {key}. {_advice(kind, location)}"
        case "missing":
            return f"{key} is missing. Add it."
        case "tuple_type" if key in ("team", "models", "benchmarks", "strategies"):
            return f"{key} must be a list of tables: write [[{key}]] above each."
        case "tuple_type":
            return f"{key} must be a list, such as [a, b]."
        case "dict_type" if key == "methods":
            return "methods is the table of your own code. Choose methods with evaluate.methods."
        case "model_type" | "dict_type":
            return f"{key} must be a table: write [{key}] above its keys."
    message = fault["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    message = message.replace("Tuple should", "it should").replace(" after validation", "")
    return f"{key}{': ' if key else ''}{message}{'' if message[-1] in '.?…' else '.'}"


def _advice(root: type[BaseModel], location: tuple[int | str, ...]) -> str:
    *parents, unknown = (part for part in location if isinstance(part, str))
    if unknown in ("api_key", "key", "token"):
        return "Keys stay out of files: put it in a variable, and name that in api_key_env."
    if unknown in root.model_fields:
        return f"{unknown} belongs at the top of the file, above the first [table]."
    table = root
    for name in parents:
        table = next(_tables(table.model_fields[name].annotation))
    return suggest(unknown, table.model_fields)


def _tables(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _tables(argument)
