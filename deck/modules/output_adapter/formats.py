"""A JSON value as JSON, YAML, CSV or Markdown. Its texts stay text in each."""

import contextlib
import csv
import io
import json
import re
from collections.abc import Iterator
from typing import Any

import yaml

from contract.errors import BadInput, LimitExceeded
from contract.modules.output_adapter import Adapted, AdapterOptions
from contract.payload import read_json, read_text
from contract.request import PayloadType

MAX_CELLS = 4_000_000
_MOST_WARNING_CODES = 50

_WARNING_CODE = re.compile(r"[A-Z][A-Z_]{2,39}")
_FORMULA = re.compile(r"[\t\r\n]|[\s\ufeff\u200b]*[=+\-@\uff1d\uff0b\uff0d\uff20]")
_SIGNED_NUMBER = re.compile(r"[+-]\d[\d.,]*")
# An underscore inside a word starts no emphasis.
_MARKUP = re.compile(r"[\\`*\[\]|~$#{}]|(?<![^\W_])_|_(?![^\W_])")
_BLOCK_START = re.compile(r"^(\d+(?=[.)](?:\s|$))|(?=[-+=](?!\d)))")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})


class _Dumper(yaml.CSafeDumper):
    """Also quotes the texts that other readers take for numbers or booleans, such as 1e3 and n."""


_Dumper.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"([-+]?\.?\d[\d._]*([eE][-+]?\d+)?|0o\d+|[yYnN])$"), None
)


def adapted(data: bytes, kind: PayloadType, options: AdapterOptions) -> tuple[Adapted, list[str]]:
    """The file, and the codes of the warnings that the content came with."""
    whole = _parsed(data, kind)
    value, warnings = _field(whole, options.field), _warnings_in(whole)
    # Picking a field leaves the warnings behind. JSON and CSV have no place to put them back.
    notes = [] if options.field in (None, "warnings") else list(map(_note, warnings))
    match options.format:
        case "json":
            text, media_type = f"{as_json(value)}\n", "application/json"
        case "yaml":
            text, media_type = as_yaml(value), "application/yaml"
            text += "".join(f"# {note}\n" for note in notes)
        case "csv":
            text, media_type = as_csv(value, options.delimiter), "text/csv"
        case "markdown":
            text, media_type = as_markdown(value), "text/markdown"
            text += "".join(f"\n> {_escaped(note)}\n" for note in notes)
    codes = list(dict.fromkeys(each["code"] for each in warnings))[:_MOST_WARNING_CODES]
    return Adapted(content=text, format=options.format, media_type=media_type), codes


def _parsed(data: bytes, kind: PayloadType) -> Any:
    value: Any = read_text(data) if kind == "text" else read_json(data)
    if kind == "text" and value.lstrip().startswith(("[", "{")):
        with contextlib.suppress(BadInput):
            value = read_json(data)
    return value


def _field(value: Any, field: str | None) -> Any:
    if field is None:
        return value
    if not isinstance(value, dict) or field not in value:
        raise BadInput("payload.options.field: the content has no such field")
    return value[field]


def _warnings_in(value: Any) -> list[dict[str, str]]:
    """Those in DECK's own form, as `deck run` writes them beside a result's data."""
    listed = value.get("warnings") if isinstance(value, dict) else None
    return [
        each
        for each in (listed if isinstance(listed, list) else [])
        if isinstance(each, dict)
        and isinstance(each.get("message"), str)
        and isinstance(each.get("code"), str)
        and _WARNING_CODE.fullmatch(each["code"])
    ]


def _note(warning: dict[str, str]) -> str:
    """On one line, so that it cannot break out of a comment."""
    message = "".join(each if each.isprintable() else " " for each in warning["message"])
    return f"Warning: {message} ({warning['code']})"


def as_json(value: Any, indent: int | None = 2) -> str:
    try:
        return json.dumps(value, ensure_ascii=False, indent=indent, allow_nan=False)
    except ValueError:
        raise BadInput("A number is too large for JSON", code="INVALID_JSON") from None


def as_yaml(value: Any) -> str:
    return yaml.dump(value, Dumper=_Dumper, allow_unicode=True, sort_keys=False)


def as_csv(value: Any, delimiter: str) -> str:
    written = io.StringIO()
    csv.writer(written, delimiter=delimiter).writerows(map(_cell, row) for row in _table(value))
    return written.getvalue()


def as_markdown(value: Any) -> str:
    if _is_table(value):
        rows = [[_escaped(cell) for cell in row] for row in _table(value)]
        rows.insert(1, ["---"] * len(rows[0]))
        return "".join(f"| {' | '.join(row)} |\n" for row in rows)
    if not isinstance(value, dict):
        return "".join(_outline(value, "")) if _has_items(value) else f"{_escaped(value)}\n"
    tables = {name: each for name, each in value.items() if _is_table(each)}
    rest = {name: each for name, each in value.items() if name not in tables}
    sections = [f"## {_escaped(name)}\n\n{as_markdown(each)}" for name, each in tables.items()]
    return "\n".join(filter(None, ["".join(_outline(rest, "")), *sections]))


def _has_items(value: Any) -> bool:
    return isinstance(value, list | dict) and bool(value)


def _is_table(value: Any) -> bool:
    kinds = set(map(type, value)) if isinstance(value, list) else set()
    return kinds in ({dict}, {list}) and any(value)


def _table(value: Any) -> list[list[Any]]:
    """Records get a header with every field that any of them has."""
    if isinstance(value, dict) and len(value) == 1 and _is_table(*value.values()):
        (value,) = value.values()
    rows = value if isinstance(value, list) else [value]
    if not _is_table(rows):
        return [[each] for each in rows]
    are_records = isinstance(rows[0], dict)
    records = rows if are_records else [dict(enumerate(row)) for row in rows]
    columns = list(dict.fromkeys(name for record in records for name in record))
    if len(columns) * len(records) > MAX_CELLS:
        raise LimitExceeded(f"A table may have {MAX_CELLS:,} cells at most")
    body = [[record.get(name) for name in columns] for record in records]
    return [columns, *body] if are_records else body


def _text(value: Any) -> str:
    return "" if value is None else value if isinstance(value, str) else as_json(value, None)


def _cell(value: Any) -> str:
    is_formula = isinstance(value, str) and _FORMULA.match(value)
    return f"'{value}" if is_formula and not _SIGNED_NUMBER.fullmatch(value) else _text(value)


def _escaped(value: Any) -> str:
    text = _MARKUP.sub(r"\\\g<0>", _text(value).strip()).translate(_ENTITIES)
    return _BLOCK_START.sub(r"\1\\", "<br>".join(text.splitlines()))


def _outline(value: list[Any] | dict[str, Any], indent: str) -> Iterator[str]:
    for name, each in value.items() if isinstance(value, dict) else enumerate(value, 1):
        named = isinstance(value, dict) or _has_items(each)
        lead = f"{indent}- **{_escaped(name)}**:" if named else f"{indent}-"
        if _has_items(each):
            yield f"{lead}\n"
            yield from _outline(each, f"{indent}  ")
        else:
            yield f"{lead} {_escaped(each)}".rstrip() + "\n"
