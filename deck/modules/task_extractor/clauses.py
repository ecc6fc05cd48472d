"""A text as the clauses that may each set one task, with who said them and in what list."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property
from itertools import islice

from deck.modules.people import People, is_attendance, is_field
from deck.modules.task_extractor.grammar import (
    DATE,
    NAME,
    features,
    tokens,
    without_openers,
    word_class,
)
from deck.modules.task_extractor.headings import is_framing, parties
from media.text.folding import fold
from media.text.keywords import words
from media.text.lines import Line, statements

_TASK_HEADING = re.compile(
    r"(?:(?:agreed|open|new|my|summary of|resumen de|lista de|acuerdos y|decisions and) )?"
    r"(?:tareas?|pendientes?|accion(?:es)?|compromisos?|(?:proximos|siguientes) pasos|por hacer"
    r"|to ?dos?|tasks?|actions?|next steps|follow ups?|plan de accion)"
    r"(?: (?:items?|points?|list|agreed|pendientes|asignad[oa]s|acordad[oa]s|adquiridos"
    r"|a realizar|a seguir|y responsables|y compromisos|y tareas|and owners|next steps|\d+))?"
)
_PAST_HEADING = re.compile(
    r"agenda|orden del dia|done|completed(?: \w+)?|hecho|(?:\w+ )?(?:completad|realizad)[oa]s"
)
_COLUMNS = {
    "task": re.compile(r"(?:task|action|what|item|tarea|accion|actividad|compromiso|acuerdo|que)"),
    "owner": re.compile(r"(?:owner|who|assign|responsib|lead|responsable|quien|encargad|asignad)"),
    "due": re.compile(r"(?:due|deadline|when|by\b|date|fecha|plazo|cuando|para cuando|vence)"),
}
_IS_DONE = re.compile(
    r"(?:^|[(|\t:\u2013—-])\s*(?:done|completed?|closed|cancel+ed|none|n/a|hech[oa]|ningun[oa]"
    r"|(?:completad|cerrad|terminad|cancelad|realizad)[oa])\W*$",
    re.IGNORECASE,
)
_CELL_END = re.compile(r" ?\| ?|\t")
_JOINT = re.compile(r"(?i)[,;]? (?:and|but|so|y|pero|así que) |[,;] | [\u2013—] ")
_MOST_JOINTS, _LONGEST_CELL = 12, 1000
_SUBJECTS = frozenset({"i", "we", "you", "he", "she", "yo", "tú", "vos", "ella", "hay", "let"})
_CONDITIONS = frozenset({"if", "once", "when", "unless", "si", "cuando", "aunque", "ojalá"})
_NOT_VERBS = frozenset(
    words("and y or o by on in at for from with about de del en para con the el")
)
_OBJECTS = frozenset({"me", "te", "se", "le", "les", "os", "lo"})


class _Section(Enum):
    TASKS = auto()
    PAST = auto()
    """An agenda, or what is done. Its items read like orders, and are not."""
    OTHER = auto()


@dataclass(frozen=True)
class Clause:
    text: str
    source: str
    tokens: list[str]
    line: int
    label: str | None = None
    speaker: str | None = None
    is_listed: bool = False
    """The layout says that it is a task: an open checkbox, or an item under "Tareas"."""
    needs_owner: bool = False
    owner: str | None = None
    """What a table's column of owners says."""
    listener: str | None = None
    """The one person whom a mail is written to."""

    @cached_property
    def features(self) -> set[str]:
        return features(self.tokens)


def clauses(lines: list[Line], people: People) -> Iterator[Clause]:
    section, has_items = _Section.OTHER, None
    columns: list[str | None] = []
    for number, (line, mail) in enumerate(zip(lines, parties(lines, people), strict=True)):
        if not (line.text or line.label):
            section = _Section.OTHER if has_items is False else section
            continue
        cells = [each.strip() for each in _CELL_END.split(line.text.strip("| "))]
        if cells[1:] and (columns or _is_header(cells)):
            if columns:
                yield from _in_row(line, cells, columns, number, people)
            columns = columns or [_column(each) for each in cells]
            continue
        columns = []
        if heading := _heading(line, lines[number + 1 : number + 3]):
            section, has_items = heading, None
            continue
        has_items = line.is_item if has_items is None else has_items
        if has_items and not line.is_item and not _column(line.label or ""):
            section = _Section.OTHER
        if (
            line.is_ticked
            or is_framing(line)
            or is_attendance(line.label)
            or people.is_list(line.text)
        ):
            continue
        is_inline = bool(line.label and _TASK_HEADING.fullmatch(" ".join(words(line.label))))
        is_detail = _column(line.label or "") in ("owner", "due")
        is_listed = is_inline or line.is_ticked is False or section is _Section.TASKS
        is_spoken = line.label and not line.is_item and not has_items and section is _Section.TASKS
        if is_spoken and len(statements(line.text)) > 2:
            section, is_listed = _Section.OTHER, False
        if is_listed and _IS_DONE.search(line.text[-40:]):
            continue
        for index, clause in enumerate(_in_line(line, is_detail, number, people)):
            yield replace(
                clause,
                is_listed=is_listed and not is_detail and not index,
                needs_owner=section is _Section.PAST and line.is_item,
                speaker=clause.speaker or mail.writer,
                listener=None if clause.speaker else mail.reader,
            )


def _heading(line: Line, following: list[Line]) -> _Section | None:
    if line.label and line.text:
        return None
    name = " ".join(words((line.label or line.text)[:100]))
    if _TASK_HEADING.fullmatch(name):
        return _Section.TASKS
    if _PAST_HEADING.fullmatch(name) or is_attendance(name):
        return _Section.PAST
    # "2. Review the budget" above a paragraph names a point of the meeting.
    below = next((each for each in following if each.text), None)
    is_point = line.is_item and line.is_ticked is None and len(name.split()) <= 5
    is_point = is_point and bool(below and not below.is_item and len(below.text) > 80)
    return _Section.OTHER if line.is_title or is_point or is_field(line.label) else None


def _column(name: str) -> str | None:
    return next((kind for kind, each in _COLUMNS.items() if each.match(fold(name))), None)


def _is_header(cells: list[str]) -> bool:
    kinds = {_column(each) for each in cells if len(each.split()) <= 3}
    return "task" in kinds and bool(kinds & {"owner", "due"})


def _in_row(
    line: Line, cells: list[str], columns: list[str | None], number: int, people: People
) -> Iterator[Clause]:
    row = {kind: cell for kind, cell in zip(columns, cells, strict=False) if words(cell)}
    # On a page, an empty cell leaves no trace, and two close ones become one.
    if "due" not in row and DATE in tokens(row.get("owner", "")[:_LONGEST_CELL], people):
        row["due"] = row.pop("owner")
    if "task" in row and not any(map(_IS_DONE.match, cells)):
        text = ", ".join(row[kind][:_LONGEST_CELL] for kind in ("task", "due") if kind in row)
        said = tokens(text, people)
        yield Clause(text, line.text, said, number, is_listed=True, owner=row.get("owner"))


def _in_line(line: Line, is_detail: bool, number: int, people: People) -> Iterator[Clause]:
    label, text = line.label, line.text
    speaker = label if label and people.may_speak(label) else None
    # In "Paula will ask them: by when?" the colon ends no label.
    if label and (is_detail or not (speaker or is_field(label) or label.istitle())):
        label, text = None, f"{label}: {text}"
    for sentence in filter(words, statements(text)):
        for part in _parts(without_openers(sentence), people):
            yield Clause(part, sentence, tokens(part, people), number, label, speaker)


def _parts(sentence: str, people: People) -> Iterator[str]:
    """A further clause starts where it has a subject or a date of its own."""
    start = 0
    for joint in islice(_JOINT.finditer(sentence), _MOST_JOINTS):
        if joint.start() < start:
            continue
        before, after = sentence[start : joint.start()], without_openers(sentence[joint.end() :])
        if _are_clauses(tokens(before, people), joint[0], tokens(after, people)):
            yield before
            start = len(sentence) - len(after)
    yield sentence[start:]


def _are_clauses(before: list[str], joint: str, after: list[str]) -> bool:
    if min(len(before), len(after)) < 3 or before[0] in _CONDITIONS:
        return False
    is_request = joint != ", " and (after[0] == "please" or after[:2] == ["por", "favor"])
    if joint == "; " or after[0] in _SUBJECTS or is_request:
        return True
    if after[0] == NAME:
        return after[1] not in (*_NOT_VERBS, DATE, ",", "?") and before[-2:] != [",", NAME]
    is_verb = after[0] in _OBJECTS or word_class(after[0]).startswith("<future")
    both_dated = DATE in before and DATE in after
    return (joint != ", " and both_dated) or (is_verb and joint == ", " and NAME not in before)
