"""A module's options as form fields, made from their schema."""

import functools
from dataclasses import dataclass
from typing import Any, Literal

from contract.modules import MODULES

Schema = dict[str, Any]


@dataclass(frozen=True)
class Option:
    name: str
    kind: Literal["choice", "switch", "number", "text"]
    default: object
    help: str
    choices: list[str]


@functools.cache
def options_of(module: str) -> list[Option]:
    properties = MODULES[module].options.model_json_schema()["properties"]
    return [_option(name, schema) for name, schema in properties.items()]


def _option(name: str, schema: Schema) -> Option:
    forms = [form for form in schema.get("anyOf", [schema]) if form.get("type") != "null"]
    only = forms[0] if len(forms) == 1 else {}
    default, choices = schema.get("default"), only.get("enum", [])
    about = (default, schema.get("description", ""))
    if isinstance(default, bool):
        return Option(name, "switch", *about, [])
    if choices or only.get("type") == "boolean":
        return Option(name, "choice", *about, choices or ["true", "false"])
    return Option(
        name, "number" if only.get("type") in ("integer", "number") else "text", *about, []
    )
