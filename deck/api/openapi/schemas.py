"""JSON Schemas for the document, from the types that DECK itself uses."""

import functools
import json
from collections.abc import Iterable
from typing import Any

from pydantic import BaseModel, TypeAdapter
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaMode

from deck.alfred.requests import Json

_COMPONENTS = "#/components/schemas/"


def merged(base: Json, changes: Json) -> Json:
    result = dict(base)
    for key, value in changes.items():
        both = isinstance(value, dict) and isinstance(base.get(key), dict)
        result[key] = merged(base[key], value) if both else value
    return result


class _Generator(GenerateJsonSchema):
    def normalize_name(self, name: str) -> str:
        return super().normalize_name(name).lstrip("_")

    def field_title_should_be_set(self, schema: object) -> bool:
        return False


class Schemas:
    """Made in one go, so that two types with one name are told apart."""

    def __init__(self, read: Iterable[object], given: Iterable[object]) -> None:
        inputs: list[tuple[Any, JsonSchemaMode]] = [(each, "validation") for each in read]
        inputs += [(kind, "serialization") for each in given for kind in _kinds(each)]
        adapters: list[tuple[object, JsonSchemaMode, TypeAdapter[Any]]] = [
            (kind, mode, TypeAdapter(kind)) for kind, mode in dict.fromkeys(inputs)
        ]
        self._roots, definitions = TypeAdapter.json_schemas(
            adapters, ref_template=_COMPONENTS + "{model}", schema_generator=_Generator
        )
        self._definitions: Json = definitions["$defs"]

    def given(self, kind: object) -> Json:
        if isinstance(kind, dict):
            fields = {name: self.given(each) for name, each in kind.items()}
            return {"type": "object", "properties": fields, "required": list(fields)}
        return self._roots[kind, "serialization"]

    def read(self, model: type[BaseModel]) -> Json:
        return self._roots[model, "validation"]

    def fields(self, models: Iterable[type[BaseModel]]) -> Json:
        """One object with the fields of all. The first says what becomes of other fields."""
        first, *others = (self._definitions[_name(self.read(each)["$ref"])] for each in models)
        further = ({"properties": each["properties"]} for each in others)
        joined: Json = functools.reduce(merged, further, first)
        return {key: value for key, value in joined.items() if key not in ("title", "description")}

    def used_by(self, document: object) -> Json:
        used: Json = {}
        text = json.dumps(document)
        while more := {
            name: schema
            for name, schema in self._definitions.items()
            if name not in used and f'"{_COMPONENTS}{name}"' in text
        }:
            used, text = used | more, json.dumps(more)
        return dict(sorted(used.items()))


def _kinds(given: object) -> Iterable[object]:
    return given.values() if isinstance(given, dict) else [given]


def _name(ref: str) -> str:
    return ref.removeprefix(_COMPONENTS)
