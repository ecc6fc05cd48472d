"""The people, topics and action items of a text, by rule."""

import re
from datetime import date
from typing import Any

from deck.modules.summarizer.extractive import topics
from deck.modules.task_extractor.due_dates import Calendar
from deck.modules.task_extractor.rules import find_tasks
from media.text.keywords import STOP_WORDS, fold, words
from media.text.passages import sentences

MOST_ITEMS = 10

_NAME = r"[A-ZÁÉÍÓÚÑ][a-záéíóúüñ]+"
_NAMES = re.compile(rf"(?<![\w-]){_NAME}(?: (?:de |del )?{_NAME}){{0,3}}(?![\w-])")
# What stands before a place or a thing, and not before a person.
_BEFORE_THINGS = frozenset(
    words("in at on the into near en el la los las un una desde hacia al del plan módulo module")
)
_NOT_NAMES = frozenset(
    words(
        """monday tuesday wednesday thursday friday saturday sunday january february march june july
        august september october november december lunes martes miércoles jueves viernes sábado
        domingo today tomorrow yesterday hoy mañana ayer hello hi hey hola thanks gracias sherpa
        english spanish mr mrs ms dr dra sr sra lic ing premium everyone someone nobody nadie"""
    )
).union(*STOP_WORDS.values())
# At the start of a sentence every word has a capital, so there a name needs one of these after it.
_AFTER_PEOPLE = re.compile(
    r":| (?:said|says|told|asked|wants|needs|likes|prefers|lives|works|called|will|and I|dijo|dice"
    r"|pidió|quiere|necesita|prefiere|vive|trabaja|llamó|va a|y yo)\b"
)


def extract(text: str) -> dict[str, Any]:
    said = [span.of(text) for span in sentences(text)]
    people = list(dict.fromkeys(name for each in said for name in _people(each)))[:MOST_ITEMS]
    tasks = find_tasks(text, Calendar(date.today()))
    actions = list(dict.fromkeys(task.source[:300] for task in tasks))
    named = {word for name in people for word in words(name)}
    about = [each for each in topics(text, 5 + len(named)) if fold(each) not in named]
    lists = {"people": people, "topics": about[:5], "action_items": actions[:MOST_ITEMS]}
    return lists | {"type": kind_of(lists), "extracted_by": "rules"}


def kind_of(lists: dict[str, list[str]]) -> str:
    return "task" if lists["action_items"] else "person_note" if lists["people"] else "observation"


def _people(sentence: str) -> list[str]:
    found = []
    for match in _NAMES.finditer(sentence):
        lead = sentence[max(0, match.start() - 30) : match.start()]
        before, parts = words(lead), match[0].split()
        opens = not before or lead.endswith(": ")
        while parts and fold(parts[0]) in _NOT_NAMES:
            before, opens = words(parts.pop(0)), False
        if opens and not _AFTER_PEOPLE.match(sentence, match.end()):
            parts = parts[1:] if len(parts) != 2 or _is_order(parts[0]) else parts
        if parts and not _BEFORE_THINGS.intersection(before[-1:]):
            found.append(" ".join(parts))
    return found


def _is_order(word: str) -> bool:
    return fold(word) in ("call", "email", "ask", "tell", "meet", "met", "remind", "visit", "send")
