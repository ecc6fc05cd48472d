"""A caller's own JSON Schema. It may refer only to itself, and nothing is ever fetched."""

import contextlib
import json
import signal
from collections.abc import Iterator
from typing import Annotated, Any

from jsonschema import Draft202012Validator, SchemaError
from jsonschema.protocols import Validator
from jsonschema.validators import validator_for
from pydantic import AfterValidator
from referencing import Registry
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from contract.errors import BadInput

MAX_CHARACTERS = 100_000
MAX_CHECK_S = 1


class UnusableSchema(BadInput):
    """A fault in the schema that shows only when an answer is checked, which may have been paid
    for."""


def _validator(schema: dict[str, Any]) -> Validator:
    # Without a registry of its own, jsonschema downloads what a $ref names.
    return validator_for(schema, Draft202012Validator)(schema, registry=Registry())


def _references(value: object) -> Iterator[str]:
    if isinstance(value, dict):
        named = (value.get(keyword) for keyword in ("$ref", "$dynamicRef"))
        yield from (each for each in named if isinstance(each, str))
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _references(item)


def _usable(schema: dict[str, Any]) -> dict[str, Any]:
    if len(json.dumps(schema, ensure_ascii=False)) > MAX_CHARACTERS:
        raise ValueError(f"a JSON Schema may hold {MAX_CHARACTERS} characters at most")
    try:
        Draft202012Validator.check_schema({"$schema": schema.get("$schema", "")})
        validator_for(schema, Draft202012Validator).check_schema(schema)
        resolver = Registry().resolver_with_root(DRAFT202012.create_resource(schema))
        for reference in _references(schema):
            resolver.lookup(reference)
    except SchemaError as error:
        raise ValueError(f"not a valid JSON Schema: it breaks `{error.validator}`") from None
    except Unresolvable:
        raise ValueError("a $ref must point to a part of this same schema") from None
    return schema


JsonSchema = Annotated[dict[str, Any], AfterValidator(_usable)]


def record_schema(fields: dict[str, Any]) -> dict[str, Any]:
    """Of an object with exactly these fields."""
    return {
        "type": "object",
        "properties": fields,
        "required": list(fields),
        "additionalProperties": False,
    }


@contextlib.contextmanager
def _time_limit() -> Iterator[None]:
    """A `pattern` can backtrack for years, holding the GIL. Only a signal interrupts that."""

    def stop(*_: object) -> None:
        raise UnusableSchema(
            f"Checking the JSON Schema took over {MAX_CHECK_S} s; simplify its patterns and $refs"
        )

    signal.signal(signal.SIGVTALRM, stop)
    signal.setitimer(signal.ITIMER_VIRTUAL, MAX_CHECK_S)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, signal.SIG_IGN)


def broken_keyword(schema: dict[str, Any], value: Any) -> str | None:
    """A keyword that `value` fails, such as `required`, or None. For the main thread only."""
    try:
        with _time_limit():
            error = next(iter(_validator(schema).iter_errors(value)), None)
    except (RecursionError, Unresolvable):
        raise UnusableSchema("The JSON Schema has a $ref that leads nowhere") from None
    return None if error is None else str(error.validator)
