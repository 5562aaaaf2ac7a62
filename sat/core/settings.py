"""The base of every table that users write, and the marks that say what each setting decides."""

from collections.abc import Callable
from enum import Enum
from typing import Any

from pydantic import BaseModel, ConfigDict, GetPydanticSchema
from pydantic_core import core_schema


class Decides(Enum):
    """Each setting of an experiment carries one of these. `sameness.py` reads them."""

    NOTHING = "nothing"  # a name, or the place of something whose content is compared instead
    OPERATION = "how the run is operated"
    ADDRESS = "which model replies"
    REPLIES = "what a model replies"
    SCORES = "how a reply is scored"


NOTHING, OPERATION, ADDRESS, REPLIES, SCORES = Decides


class Settings(BaseModel):
    """Frozen, and strict about unknown keys, so that a misspelling never passes unnoticed."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


Reference = str | Callable[..., Any]
"""A user's code: "FILE.py:FUNCTION", or in a mapping from Python, the function itself."""


def or_table(table: type[Settings] | None) -> GetPydanticSchema:
    """Annotates a setting that takes a `Reference` or else this table."""

    def check(value: object) -> object:
        if isinstance(value, str) or callable(value):
            return value
        if table is None or not isinstance(value, dict | table):
            raise ValueError('write "FILE.py:FUNCTION"')
        return table.model_validate(value)

    def record(value: object) -> object:
        if isinstance(value, Settings):
            return value.model_dump(mode="json")
        return f"<function {getattr(value, '__name__', '')}>" if callable(value) else value

    schema = core_schema.no_info_plain_validator_function(
        check, serialization=core_schema.plain_serializer_function_ser_schema(record)
    )
    return GetPydanticSchema(lambda *_: schema)
