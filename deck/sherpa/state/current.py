"""Working out a user's state from their events, and keeping the saved state in step with them."""

from dataclasses import asdict, dataclass, replace
from datetime import datetime
from typing import Self

from contract.base import Sensitivity
from deck.sherpa.events import events_table
from deck.sherpa.events.events_table import Event
from deck.sherpa.identity import Subject
from deck.sherpa.sherpa import Sherpa
from deck.sherpa.state import playbooks, rules, state_table
from deck.sherpa.state.advice import Advice, advise, position
from deck.sherpa.state.rules import Facts, Levels
from deck.sherpa.state.state_table import State
from ledger.db.database import Transaction


@dataclass(frozen=True)
class Snapshot:
    """A user's facts at one moment, and what follows from them."""

    subject: Subject
    at: datetime
    facts: Facts
    playbook: playbooks.Playbook | None
    changed_at: datetime | None = None

    @property
    def progress(self) -> int:
        return rules.progress_score(self.facts, self.playbook)

    @property
    def levels(self) -> Levels:
        return rules.levels(self.facts, self.progress, self.at)

    @property
    def reasons(self) -> dict[str, str]:
        return rules.reasons(self.facts, self.progress, self.at)

    @property
    def advice(self) -> list[Advice]:
        return advise(self.facts, self.playbook, self.at)

    @property
    def state(self) -> State:
        facts, best = self.facts, self.advice[0]
        return State(
            user_id=self.subject.user_id,
            product=self.subject.product,
            playbook_id=facts.playbook_id,
            active_goal=facts.goal,
            current_stage=position(facts, self.playbook)[0].id if self.playbook else None,
            progress_score=self.progress,
            next_best_action=best.step or best.action,
            next_best_action_payload={"message": best.title} | best.payload,
            last_event_id=facts.last_event_id,
            updated_at=self.changed_at or self.at,
            **asdict(self.levels),
        )

    @property
    def visible_state(self) -> State:
        """Without a goal that this caller may not see."""
        if self.subject.withholds_high and self.facts.goal_sensitivity == Sensitivity.HIGH:
            return self.state.model_copy(update={"active_goal": None, "withheld": ["active_goal"]})
        return self.state


async def snapshot(sherpa: Sherpa, subject: Subject, at: datetime | None = None) -> Snapshot:
    """Of the present, which is also saved, or of the moment `at`, which changes nothing."""
    async with sherpa.database.transaction(subject.user_id) as transaction:
        if at or not await state_table.exists(transaction, subject):
            return await _read(transaction, subject, at or sherpa.now())
        return await (await LockedState.open(transaction, subject, sherpa)).update()


async def review_states(sherpa: Sherpa) -> None:
    """Record that a user has gone quiet, even if nobody asks for their state."""
    async with sherpa.database.transaction("all") as transaction:
        due = await state_table.due_for_review(transaction, sherpa.now())
    for each in due:
        await snapshot(sherpa, Subject(await sherpa.users.by_id(each.user_id), each.product))


@dataclass
class LockedState:
    """A transaction's lock on a user's state row, so that their events are written in turn."""

    _transaction: Transaction
    subject: Subject
    _levels: Levels
    _next_review: datetime | None
    now: datetime

    @classmethod
    async def open(cls, transaction: Transaction, subject: Subject, sherpa: Sherpa) -> Self:
        levels, next_review = await state_table.lock(transaction, subject)
        return cls(transaction, subject, levels, next_review, sherpa.now())

    async def catch_up(self) -> None:
        """Record the changes of level that time alone has caused, each dated when it happened."""
        while self._next_review and self._next_review <= self.now:
            await self._update_at(self._next_review)

    async def update(self) -> Snapshot:
        """Work out the present state, record any change of level, and save it."""
        await self.catch_up()
        return await self._update_at(self.now)

    async def _update_at(self, at: datetime) -> Snapshot:
        found = await _read(self._transaction, self.subject, at)
        for event_type, payload in rules.transitions(self._levels, found.levels):
            when = rules.changed_at(event_type, found.facts, found.levels, at)
            signal = Event(event_type=event_type, payload=payload, created_at=when, derived=True)
            await events_table.append(self._transaction, self.subject, signal)
            if event_type == "engagement_drop_detected":
                found.facts.dropped_at = when
        self._levels, self._next_review = found.levels, rules.next_change(found.facts, at)
        changed_at = await state_table.save(self._transaction, found.state, self._next_review)
        return replace(found, changed_at=changed_at)


async def _read(transaction: Transaction, subject: Subject, at: datetime) -> Snapshot:
    facts = await state_table.facts(transaction, subject, at)
    playbook = await playbooks.find(transaction, facts.playbook_id) if facts.playbook_id else None
    if playbook:
        completed = await state_table.completed_modules(transaction, subject, playbook, at)
        facts.completed_modules = completed
    return Snapshot(subject, at, facts, playbook)
