"""The `state` table, and the queries of events from which a state is worked out."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any
from uuid import UUID

from contract.base import OmittedIfNone, Record
from deck.sherpa.events.catalogue import CATEGORIES, COMMERCIAL, LEVEL_SIGNALS, Level
from deck.sherpa.identity import Subject
from deck.sherpa.state.playbooks import Playbook
from deck.sherpa.state.rules import LONG_SESSION, WEEK, Facts, Levels, Occurrence
from ledger.db.database import Transaction, as_json


class State(Record):
    user_id: UUID
    product: str
    playbook_id: str | None
    active_goal: str | None
    current_stage: str | None
    progress_score: int
    engagement_level: Level
    readiness_level: Level
    risk_level: Level
    next_best_action: str
    next_best_action_payload: dict[str, Any]
    last_event_id: UUID | None
    updated_at: datetime
    withheld: OmittedIfNone[list[str]] = None


@dataclass(frozen=True)
class StateKey:
    user_id: UUID
    product: str


async def lock(transaction: Transaction, subject: Subject) -> tuple[Levels, datetime | None]:
    """The levels as last saved, and the next moment at which time alone could change them."""
    row = await transaction.one("lock_state", **subject.key)
    next_review = row.pop("review_at")
    return Levels(**row), next_review


async def save(transaction: Transaction, state: State, next_review: datetime | None) -> datetime:
    """Returns when the state last changed."""
    columns = dict(state) | {"next_best_action_payload": as_json(state.next_best_action_payload)}
    row = await transaction.one("save_state", at=state.updated_at, review_at=next_review, **columns)
    changed_at: datetime = row["updated_at"]
    return changed_at


async def exists(transaction: Transaction, subject: Subject) -> bool:
    """A product's first event makes its state."""
    return await transaction.first("has_state", **subject.key) is not None


async def active_products(transaction: Transaction, user_id: UUID) -> list[str]:
    """Those that have events, with the most recently active first."""
    rows = await transaction.all("active_products", user_id=user_id, types=list(CATEGORIES))
    return [row["product"] for row in rows]


async def review_at(transaction: Transaction, subject: Subject, moment: datetime) -> None:
    await transaction.run("review_state_at", review_at=moment, **subject.key)


async def due_for_review(transaction: Transaction, now: datetime) -> list[StateKey]:
    return await transaction.rows(StateKey, "states_to_review", now=now)


async def open_blockers(
    transaction: Transaction, subject: Subject, at: datetime
) -> list[Occurrence]:
    return await transaction.rows(Occurrence, "open_blockers", at=at, **subject.key)


async def facts(transaction: Transaction, subject: Subject, at: datetime) -> Facts:
    """All but `completed_modules`, which depend on the playbook."""
    asked = subject.key | {"at": at}
    rows = await transaction.all("latest_of_each_type", types=list(CATEGORIES), **asked)
    latest = {row["kind"]: row for row in rows}
    activity = next((row for row in rows if row["kind"] not in LEVEL_SIGNALS), {})
    goal = latest.get("user_goal_declared", {})
    spans = {"week_ago": at - WEEK, "long_session": LONG_SESSION}
    was_blocked = "blocker_detected" in latest
    return Facts(
        active_at=activity.get("at"),
        last_event_id=activity.get("event_id"),
        goal=goal.get("goal"),
        goal_sensitivity=goal.get("sensitivity"),
        module_completed_at=latest.get("module_completed", {}).get("at"),
        blocked_at=latest.get("blocker_detected", {}).get("at"),
        unblocked_at=latest.get("blocker_resolved", {}).get("at"),
        signalled_at={kind: latest[kind]["at"] for kind in LEVEL_SIGNALS if kind in latest},
        dropped_at=latest.get("engagement_drop_detected", {}).get("at"),
        open_blockers=await open_blockers(transaction, subject, at) if was_blocked else [],
        interests=[Occurrence(**row) for row in rows if row["kind"] in COMMERCIAL],
        **await transaction.one("playbook_and_session_times", **spans, **asked),
    )


async def completed_modules(
    transaction: Transaction, subject: Subject, playbook: Playbook, at: datetime
) -> set[str]:
    modules = [each.id for each in playbook.modules]
    rows = await transaction.all(
        "completed_modules", modules=modules, playbook_id=playbook.id, at=at, **subject.key
    )
    return {row["module_id"] for row in rows}
