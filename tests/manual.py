"""The manual, read closely enough to tell whether it documents a name.

A name counts only where it stands whole, as code, in a passage that also names its owner. A passage
is a paragraph, a list item, a table's row, or a line of a code block. A heading owns its section.
"""

import re
from pathlib import Path
from typing import get_args

from sat.core.settings import Settings

ROOT = Path(__file__).parents[1]
FENCED = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
SHELLS = ("sh", "console", "text")


class Manual:
    def __init__(self, pages):
        self.pages = pages

    @classmethod
    def read(cls):
        files = (ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")))
        return cls({file.name: file.read_text(encoding="utf-8") for file in files})

    def blocks(self, language, *pages):
        text = "\n".join(self.pages[page] for page in pages or self.pages)
        return [code for kind, code in FENCED.findall(text) if kind == language]

    def passages(self, *pages):
        """Each as the set of names that it and its heading give as code."""
        for page in pages or self.pages:
            text = FENCED.sub(_as_paragraphs, self.pages[page])
            for section in re.split(r"\n(?=#+ )", text):
                heading, _, body = section.partition("\n")
                for passage in re.split(r"\n\n|\n(?=\| |- |\d+\. )", body):
                    yield _names(heading) | _names(passage)

    def lacking(self, wanted, *pages):
        """Those of `wanted`, each a list of ways to be documented, that no passage covers."""
        passages = list(self.passages(*pages))
        return [
            name
            for name, ways in wanted.items()
            if not any(way <= passage for way in ways for passage in passages)
        ]


def _as_paragraphs(block):
    """A command line documents its flags. Other examples show a name, and do not explain it."""
    lines = block[2].splitlines() if block[1] in SHELLS else []
    return "".join(f"\n`{line}`\n" for line in lines if re.match(r"(\$ )?sat ", line))


def _names(text):
    code = " ; ".join(re.findall(r"`([^`]+)`", text.replace("\n", " ")))
    tables = re.findall(r"\[[\w.]*?(\w+)\]", code)
    return {*re.findall(r"[\w-]+(?:\.[\w-]+)*", code), *re.findall(r"\bsat [a-z]+", code), *tables}


def tables_in(annotation):
    if isinstance(annotation, type) and issubclass(annotation, Settings):
        yield annotation
    for inner in get_args(annotation):
        yield from tables_in(inner)


def keys_of(table, apart=(), within=None):
    """Each key at any depth, with its ways. The tables in `apart` are documented elsewhere."""
    for key, field in table.model_fields.items():
        key = field.alias or key
        inner = [each for each in tables_in(field.annotation) if each not in apart]
        if within:
            yield f"{within}.{key}", [{f"{within}.{key}"}, {within, key}]
        elif not inner:
            yield key, [{key}, {f"{key}.NAME"}, {f"{key}.KEY"}]
        for each in inner:
            yield from keys_of(each, apart, key)
