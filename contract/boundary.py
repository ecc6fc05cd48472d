"""The one rule for JSON that crosses into DECK or the worker.

Postgres can store neither NUL nor half a surrogate pair. A caller's text with either is refused;
a model's is cleaned, since nobody can send that again.
"""

import json
import math
import re
from collections.abc import Callable
from itertools import islice
from typing import Annotated, Any

from pydantic import AfterValidator

from contract.errors import BadInput, LimitExceeded

MAX_NESTING = 64
MAX_VALUES = 4_000_000
"""Parsed, a body of nothing but `{},` would take 25 times its size."""

_BLOCK_BYTES = 2**16
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_UP_TO_A_VALUE = re.compile(rb'(?s)(?:[^",\[{]++|"(?:[^"\\]++|\\.?)*+"?)*+.?')


def may_hold_more_than(values: int, body: bytes) -> bool:
    """Counting is ten times slower than looking, and base64 has no mark to count."""
    if len(body) <= values:
        return False
    blocks = (body[start : start + _BLOCK_BYTES] for start in range(0, len(body), _BLOCK_BYTES))
    return sum(each.count(mark) for each in blocks for mark in b",[{" if mark in each) > values


def parse_json(body: bytes, object_hook: Callable[[dict[str, Any]], object] | None = None) -> Any:
    if may_hold_more_than(MAX_VALUES, body) and next(
        islice(_UP_TO_A_VALUE.finditer(body), MAX_VALUES, None), None
    ):
        raise LimitExceeded(f"JSON may hold {MAX_VALUES} values at most")
    try:
        return json.loads(body, object_hook=object_hook, parse_constant=_refuse_constant)
    except RecursionError:
        raise LimitExceeded(f"JSON may nest {MAX_NESTING} levels deep at most") from None
    except json.JSONDecodeError as error:
        raise BadInput(f"Not valid JSON: {error}", code="INVALID_JSON") from None
    except ValueError:
        raise BadInput("Not valid JSON: bad encoding or number", code="INVALID_JSON") from None


def _refuse_constant(name: str) -> None:
    raise ValueError(name)


def check_json(
    value: object, where: str = "request", max_nesting: int = MAX_NESTING, named_levels: int = 2
) -> None:
    """Refuse unstorable characters and numbers, and deep nesting anywhere in `value`.

    Only the contract's own field names, a request's top two levels, are safe to repeat.
    """
    _check(value, where, 0, max_nesting, named_levels)


def _check(value: object, where: str, depth: int, max_nesting: int, named_levels: int) -> None:
    if isinstance(value, str):
        if _is_unstorable(value):
            raise BadInput(
                f"{where} holds a NUL character or a lone surrogate", code="INVALID_TEXT"
            )
    elif isinstance(value, int | float):
        if not (-(2**63) <= value < 2**64 if isinstance(value, int) else math.isfinite(value)):
            raise BadInput(f"{where} holds a number beyond 64 bits", code="INVALID_JSON")
    elif isinstance(value, dict | list):
        if depth == max_nesting:
            raise LimitExceeded(f"JSON may nest {max_nesting} levels deep at most")
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            if isinstance(key, str) and _is_unstorable(key):
                _check(key, f"A key in {where}", depth, max_nesting, named_levels)
            # The path to a value is built only on failure, since that costs more than the check.
            if item is None or (isinstance(item, str) and not _is_unstorable(item)):
                continue
            place = (
                f"{where}.{key!s:.50}" if isinstance(key, int) or depth < named_levels else where
            )
            _check(item, place, depth + 1, max_nesting, named_levels)


def _is_unstorable(text: str) -> bool:
    """A quick check first, since the pattern takes a tenth of a second on a recording in base64."""
    return "\0" in text if text.isascii() else bool(_UNSTORABLE.search(text))


def clean_text(text: str) -> str:
    return _UNSTORABLE.sub("", text)


Clean = Annotated[str, AfterValidator(clean_text)]
