"""Typed forms for models to fill in, as JSON: the schema that is sent, and the check on a reply.

What a field may hold often depends on the moment, such as which strategies exist. The field names
an *offer*, whose value is given when the form is sent.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, ClassVar, get_origin

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    GetCoreSchemaHandler,
    GetJsonSchemaHandler,
    ValidationInfo,
    model_validator,
)
from pydantic_core import CoreSchema, PydanticCustomError, core_schema

from sat.providers.exchange import Schema

Offers = Mapping[str, Any]

# In JSON, an unescaped \boxed or \frac reads as a control character, and escapes can spell
# characters that cannot be stored.
_MENDED = {8: "\\b", 12: "\\f"} | dict.fromkeys([0, *range(0xD800, 0xE000)], "\ufffd")
Words = Annotated[str, AfterValidator(lambda text: text.translate(_MENDED).strip())]


class Form(BaseModel):
    """Fields are filled in order, so reasons come before conclusions."""

    model_config = ConfigDict(strict=True, frozen=True, defer_build=True)
    schema_name: ClassVar[str]
    offers: ClassVar[Offers] = {}  # the offers that are the same for every request

    @model_validator(mode="before")
    @classmethod
    def _is_complete(cls, value: Any) -> Any:
        return _with_keys(value, cls.model_fields)


def at_most(bound: int | str, *, fewest: int = 0) -> Any:
    """A limit on characters or items. It is not enforced, since some providers never see it."""

    def add(schema: dict[str, Any]) -> None:
        listed = schema["type"] == "array"
        schema |= {"minItems": fewest, "maxItems": bound} if listed else {"maxLength": bound}

    return Field(min_length=fewest or None, json_schema_extra=add)


@dataclass(frozen=True)
class Among:
    """A value must be one of those on offer. On a mapping, its keys must be all of them."""

    offer: str

    def __get_pydantic_core_schema__(self, kind: Any, build: GetCoreSchemaHandler) -> CoreSchema:
        if get_origin(kind) is dict:
            return core_schema.with_info_before_validator_function(self._keys, build(kind))
        return core_schema.with_info_after_validator_function(self._value, build(kind))

    def __get_pydantic_json_schema__(self, core: CoreSchema, build: GetJsonSchemaHandler) -> Any:
        schema = build(core)
        return schema | {"required" if schema["type"] == "object" else "enum": self.offer}

    def _keys(self, value: Any, info: ValidationInfo[Offers]) -> Any:
        return _with_keys(value, info.context[self.offer])

    def _value(self, value: Any, info: ValidationInfo[Offers]) -> Any:
        if value not in (choices := info.context[self.offer]):
            raise PydanticCustomError("fault_choice", "", {"choices": ", ".join(map(str, choices))})
        return value


def _with_keys(value: Any, keys: Any) -> Any:
    if not isinstance(value, dict):
        return value
    if missing := [key for key in keys if key not in value]:
        raise PydanticCustomError("fault_missing", "", {"key": missing[0]})
    return {key: value[key] for key in keys}


def schema_of(form: type[Form], offers: Offers) -> Schema:
    """The form's JSON schema, as strict decoders need it: no references, and every key required."""
    whole = _json_schema(form)

    def plain(node: dict[str, Any]) -> dict[str, Any]:
        node = whole["$defs"][node["$ref"].rpartition("/")[2]] if "$ref" in node else node
        kept = {
            key: offers[value] if isinstance(value := node[key], str) else value
            for key in ("minItems", "maxItems", "maxLength", "enum", "required")
            if key in node
        }
        if node["type"] == "array":
            kept = {"items": plain(node["items"]), **kept}
        if node["type"] == "object":
            inner = node.get("properties") or dict.fromkeys(
                kept["required"], node["additionalProperties"]
            )
            properties = {name: plain(each) for name, each in inner.items()}
            kept = {"properties": properties, **kept, "additionalProperties": False}
        return {"type": node["type"], **kept}

    return Schema(form.schema_name, plain(whole))


@cache
def _json_schema(form: type[Form]) -> dict[str, Any]:
    return form.model_json_schema()
