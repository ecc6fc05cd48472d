"""A module's options as form fields, made from their schema."""

import functools
from dataclasses import dataclass
from typing import Any, Literal

from contract.modules import MODULES
from deck.console.language import _
from deck.console.option_texts import CHOICES, OPTIONS
from deck.console.wording import words

Schema = dict[str, Any]


@dataclass(frozen=True)
class Option:
    name: str
    kind: Literal["choice", "switch", "number", "text"]
    default: object
    choices: list[str]

    @property
    def texts(self) -> list[str]:
        """Its label, and any help."""
        return [_(text) for text in OPTIONS.get(self.name, ())] or [words(self.name)]

    @property
    def named_choices(self) -> list[tuple[str, str]]:
        return [(each, _(CHOICES[each]) if each in CHOICES else each) for each in self.choices]


@functools.cache
def options_of(module: str) -> list[Option]:
    properties = MODULES[module].options.model_json_schema()["properties"]
    return [_option(name, schema) for name, schema in properties.items()]


def _option(name: str, schema: Schema) -> Option:
    forms = [form for form in schema.get("anyOf", [schema]) if form.get("type") != "null"]
    only = forms[0] if len(forms) == 1 else {}
    default, choices = schema.get("default"), only.get("enum", [])
    if isinstance(default, bool):
        return Option(name, "switch", default, [])
    if choices or only.get("type") == "boolean":
        return Option(name, "choice", default, choices or ["true", "false"])
    return Option(
        name, "number" if only.get("type") in ("integer", "number") else "text", default, []
    )
