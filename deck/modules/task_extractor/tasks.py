"""The tasks of a text. A later clause may take one on, move its date or call it off."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from contract.modules.task_extractor import Task
from deck.modules.people import People
from deck.modules.task_extractor.acts import TASKS, Act, Array, act_odds
from deck.modules.task_extractor.clauses import Clause, clauses
from deck.modules.task_extractor.due_dates import Calendar, due_in, without_dates
from deck.modules.task_extractor.grammar import DATE, NAME, word_class
from deck.modules.task_extractor.owners import assignee_in, named_in
from media.text.keywords import stems, words
from media.text.lines import lines

Embedded = Mapping[str, Array]

# Over a half, because a false task costs more than a missed one. Grammar alone is seldom as sure.
_LEAST_ODDS, _LEAST_ODDS_BY_GRAMMAR = 0.7, 0.55
_SURE = 0.97
# How many clauses later, and how many tasks later, a text may come back to a task.
_CLAUSES_IN_MIND, _TASKS_IN_MIND = 3, 50
_PRONOUNS = frozenset({"he", "she", "él", "ella"})
_OBJECTS = frozenset({"it", "that", "this", "them", "him", "her", "lo", "la", "los", "las", "le"})
_MARKED = re.compile(r"\d+|(?<=[a-zà-ÿ] )[A-ZÀ-Þ]\w+")
# With these, speakers correct themselves, though someone else has spoken since.
_SECOND_THOUGHT = re.compile(r"(?i)actually|sorry|wait|perd[oó]n|espera|en realidad|mejor dicho")
_DATE_FIELDS = frozenset({"due", "deadline", "fecha", "plazo", "vence", "when"})


@dataclass
class _Found:
    task: Task
    roots: set[str]
    act: Act
    asker: str | None
    said_at: int
    """The last clause that spoke of it."""
    is_listed: bool = False


class TaskFinder:
    def __init__(self, text: str, when: Calendar) -> None:
        written = lines(text)
        self._people, self._when = People(written), when
        self._clauses = list(clauses(written, self._people))
        self._speakers = {each.speaker for each in self._clauses} - {None}
        doubted = (self._as_embedded(each) for each in self._clauses if _in_doubt(each))
        self.to_embed = list(dict.fromkeys(doubted))

    def _as_embedded(self, clause: Clause) -> str:
        text = self._people.recased(clause.text)
        return text[:1].upper() + text[1:] if clause.text.isupper() else text

    def tasks(self, vectors: Embedded) -> list[Task]:
        """A clause that has no vector is judged by its grammar alone."""
        found: list[_Found] = []
        subject = None
        for at, clause in enumerate(self._clauses):
            act = _act(clause, vectors.get(self._as_embedded(clause)))
            last = found[-1] if found and at - found[-1].said_at <= _CLAUSES_IN_MIND else None
            if last and act is Act.NEW_DATE and _SECOND_THOUGHT.match(clause.source):
                recent = (
                    each for each in found[::-1][:3] if at - each.said_at <= 2 * _CLAUSES_IN_MIND
                )
                last = next((each for each in recent if each.asker == clause.speaker), last)
            if last and act in (Act.TAKEN, Act.NEW_DATE) and _is_further_promise(clause, last):
                act = Act.PROMISE
            if last and act is Act.CANCEL and at - last.said_at <= 2 and not last.is_listed:
                found.pop()
            elif last and not clause.is_listed and self._amends(last, clause, act, at):
                last.said_at = at
            elif act in TASKS or (act is Act.TAKEN and len(clause.tokens) > 2):
                new = self._new(at, act, subject, last)
                if (new.task.owner or not clause.needs_owner) and not self._is_past(new):
                    _add(found, new)
            if NAME in clause.tokens[:2]:
                subject = named_in(clause.text, self._people).owner
            elif _opens_with_stranger(clause):
                subject = None
        return [each.task for each in found]

    def _is_past(self, found: _Found) -> bool:
        """A form's line, such as "Sevilla, a 5 de octubre de 2026", is nobody's deadline."""
        day = found.task.due_date
        has_year = day and str(day.year) in (found.task.due_text or "")
        is_nobodys = not (found.task.owner or found.is_listed or found.task.source.endswith("."))
        return bool(day and has_year and is_nobodys and day <= self._when.today)

    def _amends(self, last: _Found, clause: Clause, act: Act, at: int) -> bool:
        """Whether the clause speaks of the last task. If so, that gets its owner and its date."""
        is_reply = clause.speaker not in (None, last.asker)
        is_asked = is_reply and last.act is Act.REQUEST
        is_answer = is_asked and at - last.said_at <= 2
        is_theirs = not last.task.owner or _is_called(last.task.owner, clause.speaker or "")
        is_echo = _is_echo(clause, last, is_reply)
        is_promised = act is Act.PROMISE and is_theirs and (is_echo or is_answer)
        is_taken = is_promised or (act is Act.TAKEN and (is_theirs or is_asked))
        is_dated = DATE in clause.tokens and (
            clause.tokens[0] in _DATE_FIELDS if last.is_listed else act is Act.NEW_DATE
        )
        if is_taken or (act is Act.YES and is_answer and is_theirs):
            last.task.owner, last.act = clause.speaker or last.task.owner, Act.TAKEN
        elif assignee := assignee_in(clause.text, self._people):
            last.task.owner = assignee
        elif act in TASKS and is_echo and not last.task.owner:
            last.task.owner = named_in(clause.text, self._people).owner
        elif not is_dated:
            return False
        if due := due_in(clause.text, self._when):
            last.task.due_date, last.task.due_text = due.day, clause.text[due.start : due.end]
        return True

    def _new(self, at: int, act: Act, subject: str | None, last: _Found | None) -> _Found:
        clause = self._clauses[at]
        before = self._clauses[at - 1] if at else None
        owner, action = named_in(clause.text, self._people)
        owner, label = clause.owner or owner, clause.label
        is_continued = (
            before and before.source == clause.source and not _opens_with_stranger(clause)
        )
        if act in (Act.PROMISE, Act.TAKEN) and clause.speaker:
            owner = clause.speaker
        elif not owner and clause.is_listed and label and next(self._people.find(label), None):
            owner = label
        elif not owner and clause.tokens[:1] and clause.tokens[0] in _PRONOUNS:
            owner = subject
        elif not owner and last and is_continued and act is last.act:
            owner = last.task.owner
        elif not owner and act is Act.REQUEST:
            owner = self._listener(at)
        if act is Act.TAKEN and before:
            action = f"{before.text} {clause.text}"
        task = task_of(action, owner, clause.text, clause.source, self._when)
        return _Found(task, _roots(action), act, clause.speaker, at, clause.is_listed)

    def _listener(self, at: int) -> str | None:
        """Whoever was just called by name, or else the other one of two speakers."""
        clause = self._clauses[at]
        for earlier in reversed(self._clauses[max(0, at - 2) : at]):
            is_call = earlier.tokens[:1] == [NAME] and earlier.tokens[1:2] in ([], [","], ["?"])
            if is_call and earlier.line == clause.line:
                return named_in(earlier.text, self._people).owner
        if (
            clause.label
            and clause.speaker
            and len(others := self._speakers - {clause.speaker}) == 1
        ):
            return others.pop()
        return clause.listener


def find_tasks(text: str, when: Calendar) -> list[Task]:
    """By grammar alone."""
    return TaskFinder(text, when).tasks({})


def task_of(action: str, owner: str | None, dated: str, source: str, when: Calendar) -> Task:
    """`dated` is the text in which to look for its date."""
    due = due_in(dated, when)
    return Task(
        task=action.strip(" .,;!?¿¡"),
        owner=owner,
        due_date=due.day if due else None,
        due_text=dated[due.start : due.end] if due else None,
        source=source,
    )


def _opens_with_stranger(clause: Clause) -> bool:
    """With a capital that is no known person's: a company, or a name that the lists lack."""
    first = next(iter(clause.tokens), DATE)
    return clause.text[:1].isupper() and word_class(first).startswith("<")


def _in_doubt(clause: Clause) -> bool:
    """Grammar alone settles many clauses, and those need no embedding."""
    return max(act_odds(clause.features).values()) < _SURE


def _act(clause: Clause, vector: Array | None) -> Act:
    odds = act_odds(clause.features, vector)
    likeliest, task = max(odds, key=odds.__getitem__), max(TASKS, key=odds.__getitem__)
    if clause.is_listed:
        return Act.PROMISE if likeliest is Act.PROMISE else Act.TASK
    least = _LEAST_ODDS_BY_GRAMMAR if vector is None else _LEAST_ODDS
    if sum(odds[each] for each in (*TASKS, Act.TAKEN)) >= least:
        return Act.TAKEN if likeliest is Act.TAKEN else task
    return Act.NONE if likeliest in (*TASKS, Act.TAKEN) else likeliest


def _is_echo(clause: Clause, last: _Found, is_reply: bool) -> bool:
    """Whether it names nothing new to do, as "Yo lo llamo", or repeats what was asked."""
    if _differ(last.task.task, clause.text):
        return False
    roots = _roots(" ".join(each for each in clause.tokens if each not in (DATE, NAME)))
    # After a promise of one's own, another verb is another promise.
    is_own = last.act is Act.PROMISE and not is_reply
    verbs = 0 if is_own or _OBJECTS.isdisjoint(clause.tokens) else 1
    return len(roots - last.roots) <= verbs or (
        is_reply and 2 * len(roots & last.roots) >= len(roots)
    )


def _is_further_promise(clause: Clause, last: _Found) -> bool:
    """As "I'll pay it on Friday" is, after "I'll call the bank"."""
    is_own = last.act is Act.PROMISE and clause.speaker == last.asker
    odds = act_odds(clause.features)
    is_undertaken = odds[Act.PROMISE] + odds[Act.TAKEN] > 0.5
    return is_own and is_undertaken and not _is_echo(clause, last, is_reply=False)


def _is_called(name: str | None, speaker: str) -> bool:
    return bool(name) and set(words(name or "")) <= set(words(speaker))


def _roots(text: str) -> set[str]:
    """The starts of the words that say what is to be done, whatever their endings."""
    said = words(without_dates(text, " "))
    found = stems([word for word in said if word_class(word).startswith("<")])
    return {min(sorted(each), key=len)[:5] for each in found}


def _differ(first: str, second: str) -> bool:
    """Whether each has a number or a name that the other lacks: invoices 12 and 13."""

    def has_own(one: str, other: str) -> bool:
        marked = _MARKED.findall(without_dates(one, " "))
        return not set(words(" ".join(marked))) <= set(words(other))

    return has_own(first, second) and has_own(second, first)


def _add(found: list[_Found], new: _Found) -> None:
    """Minutes list their tasks again at the end, and a meeting closes by going over them."""
    for old in reversed(found[-_TASKS_IN_MIND:]):
        shared, every = len(old.roots & new.roots), len(old.roots | new.roots)
        fewer = min(len(old.roots), len(new.roots))
        is_apart = new.said_at - old.said_at > 1 and not old.is_listed
        is_alike = shared == every > 0 or (is_apart and shared > 1 and shared / fewer >= 0.6)
        first, second = old.task.owner, new.task.owner
        is_theirs = not (first and second) or _is_called(first, second) or _is_called(second, first)
        days = {old.task.due_date, new.task.due_date} - {None}
        if is_alike and is_theirs and len(days) < 2 and not _differ(old.task.task, new.task.task):
            old.task.owner = first or second
            old.task.due_date = old.task.due_date or new.task.due_date
            old.task.due_text = old.task.due_text or new.task.due_text
            return
    found.append(new)
