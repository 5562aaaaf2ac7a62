"""Fitting a JSON schema to the subset that a provider accepts."""

from typing import Any

from sat.providers.catalog import Provider

_IN_WORDS = {
    "minItems": "At least {} items.",
    "maxItems": "At most {} items.",
    "maxLength": "At most {} characters.",
}


def restrict(schema: Any, provider: Provider) -> Any:
    """A copy in the same order, in which unsupported keywords have become descriptions."""
    if isinstance(schema, list):
        return [restrict(inner, provider) for inner in schema]
    if not isinstance(schema, dict):
        return schema
    kept: dict[str, Any] = {}
    described = []
    for keyword, value in schema.items():
        if keyword in provider.unsupported_keywords:
            described.append(_IN_WORDS.get(keyword, f"{keyword}: {{}}.").format(value))
        elif keyword in ("properties", "$defs", "definitions") and isinstance(value, dict):
            kept[keyword] = {name: restrict(inner, provider) for name, inner in value.items()}
        elif keyword in ("items", "prefixItems", "anyOf", "allOf", "oneOf"):
            kept[keyword] = restrict(value, provider)
        else:
            kept[keyword] = value
    if described:
        kept["description"] = " ".join([str(schema.get("description", "")), *described]).strip()
    if provider.closes_objects and "properties" in kept:
        kept.setdefault("additionalProperties", False)
    return kept
