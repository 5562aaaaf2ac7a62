"""Fitting a JSON schema to the subset that a provider accepts."""

from sat.providers.wire.format import Json

_IN_WORDS = {
    "minItems": "At least {} items.",
    "maxItems": "At most {} items.",
    "maxLength": "At most {} characters.",
}


def restrict(schema: Json, unsupported: frozenset[str]) -> Json:
    """A copy in the same order, in which unsupported bounds have become descriptions."""
    kept = {keyword: value for keyword, value in schema.items() if keyword not in unsupported}
    if bounds := [_IN_WORDS[key].format(schema[key]) for key in schema if key in unsupported]:
        kept["description"] = " ".join([schema.get("description", ""), *bounds]).strip()
    if "items" in schema:
        kept["items"] = restrict(schema["items"], unsupported)
    if "properties" in schema:
        kept["properties"] = {
            name: restrict(inner, unsupported) for name, inner in schema["properties"].items()
        }
    return kept
