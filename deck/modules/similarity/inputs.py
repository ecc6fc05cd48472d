"""Reading the texts and vectors that SIMILARITY compares."""

from dataclasses import dataclass
from typing import Any

from contract.errors import BadInput, LimitExceeded
from contract.payload import read_json, read_text
from contract.request import PayloadType
from media.documents.document import Document
from media.text.clean import cleaned


@dataclass(frozen=True)
class Vector:
    values: list[float]
    space: str | None


def read_items(data: bytes, kind: PayloadType, space: str | None, most: int) -> list[str | Vector]:
    if kind == "text":
        return _counted(_items(_lines(read_text(data)), space), most)
    return _counted(_items(read_json(data), space), most)


def document_items(document: Document, most: int) -> list[str | Vector]:
    """The files of an archive, or the lines of any other document."""
    if document.format == "zip":
        return _counted(_items([each.prose() for each in document.attachments], None), most)
    return _counted(list(_lines(document.whole_text)), most)


def _lines(text: str) -> list[str]:
    return [line for line in text.splitlines() if line.strip()]


def _counted(items: list[str | Vector], most: int) -> list[str | Vector]:
    if len(items) < 2:
        raise BadInput("SIMILARITY takes two or more texts or vectors: a list, or one a line")
    if len(items) > most:
        raise LimitExceeded(f"SIMILARITY takes {most} items at most (limits.texts_per_call)")
    return items


def _items(given: Any, space: str | None) -> list[str | Vector]:
    """The texts and vectors in order, from lists, from objects and from results of EMBEDDINGS."""
    if isinstance(given, str):
        if text := cleaned(given):
            return [text]
        raise BadInput("One of the texts is empty", code="EMPTY_INPUT")
    if isinstance(given, dict):
        if not isinstance(space := given.get("space") or space, str | None):
            raise BadInput("A space must be a text")
        names = sorted(given, key=lambda name: name != "query")
        given = [given[name] for name in names if name not in ("space", "dimensions", "id")]
    elif isinstance(given, list) and given and all(type(each) in (int, float) for each in given):
        return [Vector(given, space)]
    if not isinstance(given, list) or not given:
        raise BadInput("Each item must be a text or a vector of numbers")
    return [item for each in given for item in _items(each, space)]
