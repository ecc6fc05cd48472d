"""An example of a JSON Schema's value, from the examples and types of its fields."""

from deck.requests import Json

_BY_FORMAT = {
    "uuid": "0b9d1f0e-6a52-4c1e-9a56-3f2c8f1d7e10",
    "date-time": "2026-03-24T09:30:00Z",
    "date": "2026-03-24",
}
_BY_TYPE: dict[str | None, object] = {"string": "text", "boolean": False, "null": None, None: {}}


def example_of(schema: Json, components: Json) -> object:
    if "$ref" in schema:
        return example_of(components[schema["$ref"].rpartition("/")[2]], components)
    if "const" in schema:
        return schema["const"]
    if values := schema.get("examples") or schema.get("enum"):
        return values[0]
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        return example_of(choices[0], components)
    match schema.get("type"):
        case "object":
            fields = schema.get("properties", {})
            return {name: example_of(each, components) for name, each in fields.items()}
        case "array":
            items = schema.get("prefixItems") or [schema.get("items", {})]
            return [example_of(each, components) for each in items]
        case "integer" | "number":
            return schema.get("minimum", 1)
        case kind:
            return _BY_FORMAT.get(schema.get("format", ""), _BY_TYPE[kind])
