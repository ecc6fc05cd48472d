"""Reading a user's facts from their events, and keeping their state in step with them."""

from dataclasses import asdict, dataclass, replace
from datetime import datetime
from typing import Any

from contract.base import Sensitivity
from deck.sherpa.events.catalogue import CATEGORIES, COMMERCIAL, LEVEL_SIGNALS
from deck.sherpa.events.timeline import Event, append
from deck.sherpa.identity import Subject
from deck.sherpa.sherpa import Sherpa
from deck.sherpa.state import playbooks, rules
from deck.sherpa.state.advice import Advice, advise, position
from deck.sherpa.state.rules import Facts, Levels, Occurrence
from ledger.db.database import Row, Transaction, as_json


@dataclass(frozen=True)
class Standing:
    at: datetime
    facts: Facts
    playbook: playbooks.Playbook | None
    updated_at: datetime | None = None

    @property
    def progress(self) -> int:
        return rules.progress_score(self.facts, self.playbook)

    @property
    def levels(self) -> Levels:
        return rules.levels(self.facts, self.progress, self.at)

    @property
    def advice(self) -> list[Advice]:
        return advise(self.facts, self.playbook, self.at)

    def columns(self) -> dict[str, Any]:
        facts, best = self.facts, self.advice[0]
        return {
            "active_goal": facts.goal,
            "current_stage": position(facts, self.playbook)[0].id if self.playbook else None,
            "progress_score": self.progress,
            **asdict(self.levels),
            "next_best_action": best.step or best.action,
            "next_best_action_payload": {"message": best.title} | best.payload,
            "last_event_id": facts.last_event_id,
        }

    def shown_to(self, subject: Subject) -> dict[str, Any]:
        shown = subject.key | {"playbook_id": self.facts.playbook_id} | self.columns()
        shown["updated_at"] = self.updated_at or self.at
        if subject.shielded and self.facts.goal_sensitivity == Sensitivity.HIGH:
            return shown | {"active_goal": None, "withheld": ["active_goal"]}
        return shown


async def standing(sherpa: Sherpa, subject: Subject, at: datetime | None = None) -> Standing:
    """The present, or as the events up to `at` leave things then. That changes nothing."""
    async with sherpa.database.transaction(subject.user_id) as transaction:
        if at:
            return await _read(transaction, subject, at)
        held = await LockedState.open(transaction, subject, sherpa)
        return await held.settle()


class LockedState:
    """One transaction's hold on a user's state, which puts that user's writers in line."""

    def __init__(self, transaction: Transaction, subject: Subject, row: Row, now: datetime) -> None:
        self._transaction = transaction
        self.subject = subject
        self._review_at: datetime | None = row.pop("review_at")
        self._levels = Levels(**row)
        self.now = now

    @classmethod
    async def open(
        cls, transaction: Transaction, subject: Subject, sherpa: Sherpa
    ) -> "LockedState":
        row = await transaction.one("lock_state", **subject.key)
        return cls(transaction, subject, row, sherpa.now())

    async def catch_up(self) -> None:
        """Give the signals that time has brought, each at its moment, whenever this is called."""
        while self._review_at and self._review_at <= self.now:
            await self._settle_at(self._review_at)

    async def settle(self) -> Standing:
        await self.catch_up()
        return await self._settle_at(self.now)

    async def review_later(self, moment: datetime) -> None:
        await self._transaction.run("review_state_at", review_at=moment, **self.subject.key)

    async def _settle_at(self, at: datetime) -> Standing:
        found = await _read(self._transaction, self.subject, at)
        for event_type, payload in rules.transitions(self._levels, found.levels):
            await append(self._transaction, self.subject, Event(event_type, payload, at, True))
            if event_type == "engagement_drop_detected":
                found.facts.dropped_at = at
        self._levels, self._review_at = found.levels, rules.next_change(found.facts, at)
        columns = found.columns()
        columns["next_best_action_payload"] = as_json(columns["next_best_action_payload"])
        saved = await self._transaction.one(
            "save_state", at=at, review_at=self._review_at, **columns, **self.subject.key
        )
        return replace(found, updated_at=saved["updated_at"])


async def _read(transaction: Transaction, subject: Subject, at: datetime) -> Standing:
    asked = subject.key | {"at": at}
    rows = await transaction.all("latest_of_each_type", types=list(CATEGORIES), **asked)
    latest = {row["kind"]: row for row in rows}
    activity = next((row for row in rows if row["kind"] not in LEVEL_SIGNALS), {})
    goal = latest.get("user_goal_declared", {})
    spans = {"week_ago": at - rules.WEEK, "long_session": rules.LONG_SESSION}
    blocked = "blocker_detected" in latest
    blockers = await transaction.all("open_blockers", **asked) if blocked else []
    facts = Facts(
        active_at=activity.get("at"),
        last_event_id=activity.get("event_id"),
        goal=goal.get("goal"),
        goal_sensitivity=goal.get("sensitivity"),
        module_completed_at=latest.get("module_completed", {}).get("at"),
        blocked_at=latest.get("blocker_detected", {}).get("at"),
        dropped_at=latest.get("engagement_drop_detected", {}).get("at"),
        open_blockers=[Occurrence(**row) for row in blockers],
        interests=[Occurrence(**row) for row in rows if row["kind"] in COMMERCIAL],
        **await transaction.one("setting_of_events", **spans, **asked),
    )
    playbook = await playbooks.find(transaction, facts.playbook_id) if facts.playbook_id else None
    if playbook:
        wanted = {"modules": [each.id for each in playbook.modules], "playbook_id": playbook.id}
        completed = await transaction.all("completed_modules", **wanted, **asked)
        facts.completed_modules = {row["module_id"] for row in completed}
    return Standing(at, facts, playbook)
