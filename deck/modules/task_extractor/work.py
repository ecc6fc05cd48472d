"""TASK_EXTRACTOR. A language model only points at a date's words: DECK works out the day."""

import asyncio
import re
from collections.abc import Iterator
from datetime import date
from typing import Final

import numpy as np

from contract.boundary import clean_text
from contract.errors import CostRefusal, NotFound, PolicyRefusal, TargetFailure
from contract.json_schema import record_schema
from contract.modules.embeddings import DEFAULT_EMBEDDING_MODEL, EMBEDDINGS, Vectors
from contract.modules.task_extractor import Task, TaskOptions, Tasks
from contract.request import Context, Request
from deck.alfred.outcome import Outcome
from deck.alfred.run import Run
from deck.alfred.steps import Steps
from deck.config.schema import Config
from deck.modules.task_extractor.acts import Array
from deck.modules.task_extractor.due_dates import Calendar, due_in
from deck.modules.task_extractor.headings import as_of_writing
from deck.modules.task_extractor.tasks import Embedded, TaskFinder, task_of
from deck.modules.text_work import TextWork
from deck.requests import Json
from media.text.folding import fold_aligned
from media.text.keywords import languages, words
from media.text.lines import statements

_INSTRUCTION = (
    "List the tasks that someone has yet to do, or none. For each: `source` is its sentence, "
    "copied; `task` is the action, briefly, in the text's language; `owner` is the name of who is "
    "to do it, or null; `due` is the words that say when, copied exactly and never turned into a "
    "date, or null."
)
_MODEL = {"model": DEFAULT_EMBEDDING_MODEL}
_TEXT, _MAYBE_TEXT = {"type": "string"}, {"type": ["string", "null"]}
_TASK = {"source": _TEXT, "task": _TEXT, "owner": _MAYBE_TEXT, "due": _MAYBE_TEXT}
_FIELDS = {"tasks": {"type": "array", "items": record_schema(_TASK)}}


class TaskWork(TextWork[TaskOptions]):
    def __init__(self, request: Request, options: TaskOptions, config: Config) -> None:
        super().__init__(request, options, config)
        self._is_day_given = bool(request.payload.options.get("today"))

    def replay_terms(self, run: Run) -> object:
        return [super().replay_terms(run), self._is_day_given]

    async def by_own_method(self, run: Run, steps: Steps) -> Outcome:
        when = await self._calendar(run.request.context)
        finders = await steps.compute(lambda: self._finders(when), model="grammar")
        clauses = dict.fromkeys(clause for each in finders for clause in each.to_embed)
        vectors = await self._vectors(steps, list(clauses))
        tasks = await steps.compute(
            lambda: [task for each in finders for task in each.tasks(vectors or {})],
            model="speech acts",
        )
        method: Final = "rules" if vectors is None else "embeddings"
        return steps.outcome(Tasks(tasks=tasks, today=when.today, method=method))

    def _finders(self, when: Calendar) -> list[TaskFinder]:
        """An attachment has a writer and a date of its own."""
        own, *attached = self.document.prose_parts()
        finders = [TaskFinder(each, self._dated(each, when)) for each in attached]
        return [TaskFinder(self._headed(own), when), *finders]

    def _headed(self, text: str) -> str:
        fields = self.document.metadata if self.document.text else {}
        names = [name for name in ("from", "to", "date") if name in fields]
        return "".join(f"{name.title()}: {fields[name]}\n" for name in names) + text

    def _dated(self, text: str, when: Calendar) -> Calendar:
        return when if self._is_day_given else as_of_writing(text, when)

    async def _vectors(self, steps: Steps, clauses: list[str]) -> Embedded | None:
        """None if grammar has to do alone. The weights fit the default model and no other."""
        method, size = self.options.method, self.limits.texts_per_call
        if method == "rules" or (method == "auto" and not steps.can_run(EMBEDDINGS, _MODEL)):
            return None
        vectors: dict[str, Array] = {}
        try:
            for first in range(0, len(clauses), size):
                texts = clauses[first : first + size]
                outcome = await steps.child(EMBEDDINGS, "structured", texts, _MODEL)
                vectors.update(zip(texts, np.array(outcome.as_(Vectors).embeddings), strict=True))
        except (CostRefusal, NotFound, PolicyRefusal, TargetFailure):
            if method == "embeddings":
                raise
            return None
        return vectors

    async def by_language_model(self, run: Run, steps: Steps) -> Outcome:
        when = await self._calendar(run.request.context)
        answers = await self.ask_in_parts(steps, _INSTRUCTION, self.text, _FIELDS)
        found = (task for part, answer in answers for task in _grounded(answer, part, when))
        tasks = await steps.compute(lambda: _distinct(found), model="rules")
        return steps.outcome(Tasks(tasks=tasks, today=when.today, method="language_model"))

    async def _calendar(self, context: Context) -> Calendar:
        today = self.options.today or date.today()
        language, *region = re.split(
            r"[-_.]", (context.ambiente.locale or context.lang or "").lower()
        )
        if region or language not in ("", "auto", "en"):
            when = Calendar(today, day_first=[language, *region[:1]] != ["en", "us"])
        else:
            is_spanish = await asyncio.to_thread(languages, self.text) == ["es"]
            when = Calendar(today, day_first=is_spanish or None)
        return self._dated(self._headed(self.text), when)


def _distinct(tasks: Iterator[Task]) -> list[Task]:
    return list({(fold_aligned(t.task), t.owner, t.due_date): t for t in tasks}.values())


def _grounded(answer: Json, part: str, when: Calendar) -> Iterator[Task]:
    """Keeps only the sentences, owners and dates that the text really has."""
    said = {sentence: set(words(sentence)) for sentence in statements(part)}
    names = set(words(part))
    for each in answer["tasks"]:
        quoted = set(words(f"{each['source']} {each['task']}"))
        source = max(
            said, key=lambda one: len(said[one] & quoted) / len(said[one] | quoted or {""})
        )
        action, owner, due = (
            clean_text(each[name] or "").strip() for name in ("task", "owner", "due")
        )
        if not (action and said[source] & quoted):
            continue
        is_named = owner and set(words(owner)) <= names
        # The model says which date is this task's. If its words name none, the sentence's stands.
        dated = _as_written(due, source) or _as_written(due, part)
        dated = dated if due_in(dated, when) or not due else source
        yield task_of(action, owner if is_named else None, dated, source, when)


def _as_written(phrase: str, text: str) -> str:
    """With the word before it, without which "por la mañana" could be quoted as tomorrow."""
    start = fold_aligned(text).find(fold_aligned(phrase)) if phrase else -1
    if start < 0:
        return ""
    return text[text.rfind(" ", 0, max(start - 1, 0)) + 1 : start + len(phrase)]
