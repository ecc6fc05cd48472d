"""The people, topics and action items of a text, by rule."""

from datetime import date
from typing import Any

from deck.modules.people import People
from deck.modules.summarizer.extractive import topics
from deck.modules.task_extractor.due_dates import Calendar
from deck.modules.task_extractor.tasks import find_tasks
from media.text.folding import fold
from media.text.keywords import words
from media.text.lines import lines
from media.text.passages import sentences

MOST_ITEMS = 10


def extract(text: str) -> dict[str, Any]:
    known, said = People(lines(text)), [span.of(text) for span in sentences(text)]
    names = (name.of(each) for each in said for name in known.find(each))
    people = list(dict.fromkeys(names))[:MOST_ITEMS]
    tasks = find_tasks(text, Calendar(date.today()))
    actions = list(dict.fromkeys(task.source[:300] for task in tasks))
    named = {word for name in people for word in words(name)}
    about = [each for each in topics(text, 5 + len(named)) if fold(each) not in named]
    lists = {"people": people, "topics": about[:5], "action_items": actions[:MOST_ITEMS]}
    return lists | {"type": kind_of(lists), "extracted_by": "rules"}


def kind_of(lists: dict[str, list[str]]) -> str:
    return "task" if lists["action_items"] else "person_note" if lists["people"] else "observation"
