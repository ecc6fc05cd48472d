"""Labels and labelled examples, read from the shapes in which people write them."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import product
from typing import Any

from contract.boundary import check_json
from contract.errors import BadInput
from media.text.clean import cleaned
from media.text.folding import fold

_LABEL = (
    "label",
    "etiqueta",
    "category",
    "categoria",
    "class",
    "clase",
    "intent",
    "output",
    "salida",
)
_NAME = (*_LABEL, "name", "nombre", "codigo", "code", "term", "termino", "tag")
_DESCRIPTION = ("description", "descripcion", "definition", "definicion", "keywords")
_CHILDREN = ("subcategories", "subcategorias", "subcategory", "subcategoria", "children")
_TEXT = ("text", "texto", "input", "entrada", "content", "contenido", "example", "ejemplo")
_TEXTS = ("examples", "ejemplos", "texts", "textos")
_LISTS = ("labels", "etiquetas", "categories", "categorias", "taxonomy", "taxonomia")
_CATCH_ALL = re.compile(
    r"others?|none(?: of .*)?|misc(?:ellaneous)?|unknown|otr[oa]s?|ningun[oa](?: de .*)?|varios"
)
_BULLET = re.compile(r"^(?:[-*•#]+|\d+[.)])\s+")
_ARROW = re.compile(r"\s*(?:[-=]>|→|\t| \| )\s*")


@dataclass
class Label:
    name: str
    description: str = ""
    children: list["Label"] = field(default_factory=list)
    examples: list[str] = field(default_factory=list)

    @property
    def is_catch_all(self) -> bool:
        return bool(_CATCH_ALL.fullmatch(_key(self.name))) and not (self.children or self.examples)

    def phrases(self) -> list[str]:
        """The texts to embed for it. "Health/fitness" is either of the two."""
        # Models know "finanzas" well, and "FINANZAS" hardly at all.
        name = (self.name.lower() if self.name.isupper() else self.name).replace("_", " ")
        own = [name, *re.split(r"/| & ", name), self.description]
        below = [phrase for child in self.children for phrase in child.phrases()]
        return list(dict.fromkeys(filter(None, map(str.strip, [*own, *below])))) or [self.name]


def read_labels(sources: Iterable[Any]) -> list[Label]:
    labels = _merged(label for source in sources for label in _labels(source))
    # A lone label is a heading, as in "Categories: work, home".
    if len(labels) == 1 and len(inner := labels[0].children or _labels(labels[0].description)) > 1:
        return _merged(inner)
    return labels


def add_examples(labels: list[Label], sources: Iterable[Any]) -> int:
    """With no labels, the examples bring theirs. Gives the number that fit none of the labels."""
    below = {_key(child.name): [label, child] for label in labels for child in label.children}
    places = below | {_key(label.name): [label] for label in labels}
    is_open, strays = not labels, 0
    for source in sources:
        for text, name in _examples(_parsed(source), set(places)):
            if is_open and _key(name) not in places:
                labels.append(Label(name))
                places[_key(name)] = labels[-1:]
            strays += _key(name) not in places
            for label in places.get(_key(name), []):
                label.examples.append(text)
    return strays


def _key(name: str) -> str:
    return " ".join(fold(name).replace("_", " ").rstrip(".").split())


def _merged(labels: Iterable[Label]) -> list[Label]:
    by_name: dict[str, Label] = {}
    for label in (each for each in labels if any(map(str.isalnum, each.name))):
        first = by_name.setdefault(_key(label.name), Label(label.name))
        first.description = first.description or label.description
        first.children += label.children
    for label in by_name.values():
        label.children = _merged(label.children)
    return list(by_name.values())


def _parsed(source: Any) -> Any:
    """A text that holds JSON, JSON Lines or a table with a header, as that value."""
    if not isinstance(source, str):
        return source
    text = re.sub(r"\A```\w*\n|\n```\Z", "", cleaned(source))
    lines = text.split("\n")
    try:
        if re.match(r'\{\s*"|\[\s*["{[]', text):
            is_lines = len(lines) > 1 and lines[0].endswith("}")
            value = json.loads(f"[{','.join(filter(None, lines))}]" if is_lines else text)
            check_json(value, "A dataset", named_levels=0)
            return value
        # An export may have a title or comments above its header.
        for (index, line), mark in product(enumerate(lines[:-1][:10]), ",;\t"):
            header = {_key(name.strip('" ')) for name in line.split(mark)}
            if header & {*_NAME} and header & {*_TEXT, *_DESCRIPTION, *_CHILDREN}:
                table = io.StringIO("\n".join(lines[index:]))
                rows = csv.DictReader(table, delimiter=mark, skipinitialspace=True)
                return [_whole(row) for row in rows if any(row.values())]
    except (csv.Error, RecursionError, ValueError):
        raise BadInput(
            "Labels or examples are not valid JSON or CSV. In CSV, quote a text that has a comma",
            code="INVALID_DATASET",
        ) from None
    return text


def _whole(row: dict[Any, Any]) -> dict[str, Any]:
    if any(row.pop(None, ())):
        raise ValueError("more cells than columns")
    return row


def _field(record: dict[str, Any], names: tuple[str, ...]) -> Any:
    fields = {_key(name): value for name, value in record.items()}
    return next((fields[name] for name in names if fields.get(name) not in (None, "")), None)


def _word(value: Any) -> str:
    return cleaned(str(value)).strip("\"'“”«» ") if isinstance(value, str | int) else ""


def _labels(source: Any) -> list[Label]:
    value = _parsed(source)
    if isinstance(value, str):
        return _written_labels(value)
    if isinstance(value, list):
        return [
            label
            for each in value
            for label in (_labels(each) if isinstance(each, dict | list) else [Label(_word(each))])
        ]
    if not isinstance(value, dict):
        return []
    if isinstance(listed := _field(value, _LISTS), dict | list):
        return _labels(listed)
    if (name := _word(_field(value, _NAME))) and (len(value) == 1 or _is_record(value)):
        return [_described(name, value)]
    return [_described(_word(name), about) for name, about in value.items()]


def _is_record(value: dict[str, Any]) -> bool:
    return any(
        _key(name) in (*_DESCRIPTION, *_CHILDREN, *_TEXTS, "id", "name") for name in value
    ) or (sum(_key(name) in _NAME for name in value) > 1)


def _described(name: str, about: Any) -> Label:
    if isinstance(about, dict) and any(
        _key(each) in (*_DESCRIPTION, *_CHILDREN, *_NAME) for each in about
    ):
        description = _field(about, _DESCRIPTION)
        parts = description if isinstance(description, list) else [description]
        return Label(name, ", ".join(map(_word, parts)), _labels(_field(about, _CHILDREN)))
    return Label(name, _word(about), _labels(about) if isinstance(about, dict | list) else [])


def _written_labels(text: str) -> list[Label]:
    """One a line, or all on one. An indented line, or `A > B`, is a subcategory."""
    lines = [line for line in text.split("\n") if line.strip()]
    if len(lines) == 1:
        listed = re.search("[;|]", text) or ":" in text
        marks = r"[;|]|(?<=\.) (?=[^.:]{1,40}:)" if listed else r",(?![^(]{0,200}\))"
        lines = [each.strip() for each in re.split(marks, text)]
    labels: list[Label] = []
    margin, is_heading = 0, False
    for line in lines:
        indent, entry = len(line) - len(line.lstrip()), line.strip()
        is_bullet, entry = bool(_BULLET.match(entry)), _BULLET.sub("", entry)
        path, *about = re.split(r":| [-=\u2013—] |\t| \(", entry, maxsplit=1)
        name, _, child = (_word(each).strip("*.") for each in path.partition(">"))
        label = Label(child or name, "".join(about).strip(" *)"))
        # As in "FINANZAS: FACTURA, NOMINA".
        if label.description.isupper() and label.name.isupper():
            label.children = [
                Label(_word(each)) for each in label.description.strip("[]").split(",")
            ]
            label.description = ""
        if child:
            labels.append(Label(name, children=[label]))
        elif labels and (indent > margin or (is_heading and is_bullet)):
            labels[-1].children.append(label)
        else:
            labels.append(label)
            margin, is_heading = indent, entry.endswith(":") and not is_bullet
    return labels


def _examples(value: Any, known: set[str]) -> list[tuple[str, str]]:
    """Pairs of a text and its label."""
    if isinstance(value, str):
        value = [line for line in value.split("\n") if line.strip()]
    if isinstance(value, dict) and not _field(value, _TEXT):
        if isinstance(listed := _field(value, (*_TEXTS, "data")), list) and not _is_labelled(value):
            return _examples(listed, known)
        value = [{"label": k, "texts": v} if type(v) is list else [k, v] for k, v in value.items()]
    found: list[tuple[str, str]] = []
    unsided: list[tuple[str, str]] = []
    for position, each in enumerate(value if isinstance(value, list) else [value], 1):
        is_record = isinstance(each, dict)
        pairs = list(_in_record(each)) if is_record else [_pair(each, known)]
        if not all(first and second for first, second in pairs):
            raise BadInput(
                f"Example {position} needs a text and a label, as in `text -> label` or "
                '{"text": ..., "label": ...}',
                code="INVALID_DATASET",
            )
        (found if is_record else unsided).extend(pairs)
    # The labels are on the side that has known ones; failing that, on the shorter side.
    first, second = (
        (sum(_key(pair[side]) in known for pair in unsided), -sum(len(p[side]) for p in unsided))
        for side in (0, 1)
    )
    return found + [(right, left) if first > second else (left, right) for left, right in unsided]


def _is_labelled(value: dict[str, Any]) -> bool:
    """Whether `examples` or `data` is one of several labels, or the texts of one."""
    return bool(_field(value, _LABEL)) or sum(type(each) is list for each in value.values()) > 1


def _in_record(record: dict[str, Any]) -> Iterator[tuple[str, str]]:
    label = _field(record, _NAME)
    name = _word(_field(label, _NAME) if isinstance(label, dict) else label)
    texts = _field(record, _TEXTS)
    for text in texts if isinstance(texts, list) else [_field(record, _TEXT)]:
        yield _word(text), name


def _pair(example: Any, known: set[str]) -> tuple[str, str]:
    if isinstance(example, str):
        line = _BULLET.sub("", cleaned(example))
        example = _ARROW.split(line)
        if len(example) != 2:
            cuts = [cut(mark)[::2] for mark in ":;," for cut in (line.partition, line.rpartition)]
            fitting = (cut for cut in cuts if all(cut) and known & {_key(_word(x)) for x in cut})
            example = next(fitting, cuts[0])
    if not isinstance(example, list | tuple) or len(example) != 2:
        return "", ""
    return _word(example[0]), _word(example[1])
