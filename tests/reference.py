"""Writes docs/reference from the code: python -m tests.reference"""

import ast
import inspect
import json
import textwrap
from itertools import pairwise
from pathlib import Path
from typing import Literal, get_args, get_origin

import typer

import cli
import queries
import replays
from queries.store.catalog import public_views
from sat.banks import Bank
from sat.core.settings import Decides, Settings
from sat.experiment.spec import Experiment
from sat.labelling import LabelFile

FOLDER = Path(__file__).parents[1] / "docs" / "reference"
GENERATED = "<!-- Generated from the code by `python -m tests.reference`. -->\n"
COMMANDS = typer.main.get_command(cli.app).commands


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "".join(
        f"| {' | '.join(c.replace('|', chr(92) + '|') for c in row)} |\n" for row in lines
    )


def commands():
    yield f"# Commands\n\n{inspect.cleandoc(cli.EPILOG).replace(chr(8) + chr(10), '')}\n"
    for name, command in COMMANDS.items():
        is_option = {each: each.opts[0].startswith("-") for each in command.params}
        arguments = [each.metavar for each in command.params if not is_option[each]]
        yield f"## `{' '.join(['sat', name, *arguments])}`\n\n{inspect.cleandoc(command.help)}\n"
        rows = []
        for each in command.params:
            flags = "/".join([*each.opts, *each.secondary_opts]) if is_option[each] else ""
            choices = getattr(each.type_descriptor.annotation, "__members__", ())
            value = each.metavar or "|".join(choices)
            if each.help and each.name != "ledger":
                rows.append([f"`{f'{flags} {value}'.strip()}`", each.help])
        if rows:
            yield table(["Option", "Meaning"], rows)


def meanings(settings):
    """By field, the docstring that stands under it."""
    [source] = ast.parse(textwrap.dedent(inspect.getsource(settings))).body
    inherited = {} if settings.__base__ is Settings else meanings(settings.__base__)
    return inherited | {
        field.target.id: " ".join(below.value.value.split())
        for field, below in pairwise(source.body)
        if isinstance(field, ast.AnnAssign) and isinstance(below, ast.Expr)
    }


def within(annotation):
    yield annotation
    for inner in get_args(annotation) if get_origin(annotation) is not Literal else ():
        yield from within(inner)


def tables_of(settings, key, seen):
    """A table of settings, and then each that it holds."""
    rows, below, explained = [], [], meanings(settings)
    for name, field in settings.model_fields.items():
        kinds = list(within(field.annotation))
        inner = [k for k in kinds if isinstance(k, type) and issubclass(k, Settings)]
        holder = f"{key}.{name}".lstrip(".") + (".NAME" if get_origin(kinds[0]) is dict else "")
        below += [(each, holder) for each in inner if each not in seen]
        seen.update(inner)
        choices = [
            f"`{json.dumps(c)}`" for k in kinds if get_origin(k) is Literal for c in get_args(k)
        ]
        meaning = explained[name] + (f" One of {', '.join(choices)}." if choices else "")
        default = "required" if field.is_required() else ""
        if not (field.default_factory or default or field.default in (None, ())):
            default = f"`{json.dumps(field.default)}`"
        marks = [mark.value for mark in field.metadata if isinstance(mark, Decides)]
        rows.append([f"`{name}`", default, meaning, *marks])
    heading = f"### `{key}`\n\n" if key else ""
    yield heading + table(["Key", "Default", "Meaning", "It decides"][: len(rows[0])], rows)
    for each, holder in below:
        yield from tables_of(each, holder, seen)


def keys():
    yield (
        "# Keys\n\nEach setting of an experiment decides one thing, and "
        "[Concepts](../concepts.md#what-resuming-forking-and-reuse-keep) says what follows from "
        'that. A setting that decides "nothing" only names or locates something. What it locates, '
        "such as a prompt's text or a file's problems, is compared instead.\n"
    )
    seen = set()
    for title, settings in ("experiment", Experiment), ("bank", Bank), ("labelling", LabelFile):
        yield f"## The {title} file\n"
        yield from tables_of(settings, "", seen)


def views():
    yield "# Views\n\n[Views](../views.md) has the rules that hold for all of them.\n"
    for name, view in public_views().items():
        yield f"## `{name}`\n\n{view.question} One row per `{'`, `'.join(view.grain)}`.\n"
        columns = [
            [f"`{column}`", text] for column, text in view.columns.items() if column != "run"
        ]
        yield table(["Column", "Meaning"], columns)


def python():
    yield "# Python functions\n\n`ledger` defaults to `$SAT_LEDGER`, or else `sat.db`.\n"
    for package in replays, queries:
        for name in package.__all__:
            if inspect.isfunction(function := getattr(package, name)):
                whole = inspect.signature(function)
                bare = [
                    each.replace(
                        annotation=each.empty,
                        default=...
                        if callable(each.default) and each.default is not each.empty
                        else each.default,
                    )
                    for each in whole.parameters.values()
                ]
                call = f"{package.__name__}.{name}{inspect.Signature(bare)}".replace(
                    "Ellipsis", "..."
                )
                yield f"## `{package.__name__}.{name}`\n\n```text\n{call}\n```\n"
                yield f"{inspect.getdoc(function)}\n"


def pages():
    writers = commands, keys, views, python
    return {FOLDER / f"{each.__name__}.md": "\n".join([GENERATED, *each()]) for each in writers}


if __name__ == "__main__":
    for file, text in pages().items():
        file.write_text(text, encoding="utf-8")
