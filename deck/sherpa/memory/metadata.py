"""The people, topics and action items of a text, by rule."""

from datetime import date
from typing import Any

from deck.modules.people import people_in
from deck.modules.summarizer.extractive import topics
from deck.modules.task_extractor.due_dates import Calendar
from deck.modules.task_extractor.rules import find_tasks
from media.text.folding import fold
from media.text.keywords import words
from media.text.passages import sentences

MOST_ITEMS = 10


def extract(text: str) -> dict[str, Any]:
    said = [span.of(text) for span in sentences(text)]
    people = list(dict.fromkeys(name for each in said for name in people_in(each)))[:MOST_ITEMS]
    tasks = find_tasks(text, Calendar(date.today()))
    actions = list(dict.fromkeys(task.source[:300] for task in tasks))
    named = {word for name in people for word in words(name)}
    about = [each for each in topics(text, 5 + len(named)) if fold(each) not in named]
    lists = {"people": people, "topics": about[:5], "action_items": actions[:MOST_ITEMS]}
    return lists | {"type": kind_of(lists), "extracted_by": "rules"}


def kind_of(lists: dict[str, list[str]]) -> str:
    return "task" if lists["action_items"] else "person_note" if lists["people"] else "observation"
