"""The `events` table."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any
from uuid import UUID, uuid4

from pydantic import Field

from contract.errors import NotFound
from deck.sherpa.events.catalogue import CATEGORIES, text_of
from deck.sherpa.events.sessions_table import Session
from deck.sherpa.handling import Labelled
from deck.sherpa.identity import Subject
from deck.sherpa.inputs import Timeline
from ledger.db.database import Transaction, as_json


class Event(Labelled):
    event_id: UUID = Field(default_factory=uuid4)
    event_type: str
    session_id: UUID | None = None
    payload: dict[str, Any]
    playbook_id: str | None = None
    module_id: str | None = None
    derived: bool = False
    """Whether DECK worked it out, rather than being told."""
    created_at: datetime


class ListedEvent(Event):
    event_category: str
    sequence: int
    space: str | None


class EventOfProduct(Event):
    product: str


def _columns(subject: Subject, event: Event) -> dict[str, object]:
    stored = {"payload": as_json(event.payload), "event_category": CATEGORIES[event.event_type]}
    return dict(event) | stored | subject.key


async def append(
    transaction: Transaction, subject: Subject, event: Event, *, notify: bool = False
) -> None:
    chores = ["embed", "notify"] if notify else ["embed"]
    await transaction.run("add_event", chores=chores, **_columns(subject, event))


async def matches_stored(transaction: Transaction, subject: Subject, event: Event) -> bool | None:
    """Whether the stored event with this id is the same one. None if there is none."""
    row = await transaction.first("is_same_event", **_columns(subject, event))
    return row["same"] if row else None


async def page(
    transaction: Transaction, subject: Subject, asked: Timeline, offset: int = 0
) -> list[ListedEvent]:
    """Newest first."""
    cursor = {"before": datetime.max.replace(tzinfo=UTC), "before_sequence": 0}
    if asked.before:
        found = await transaction.first("event_cursor", event_id=asked.before, **subject.key)
        if found is None:
            raise NotFound("`before` names no event", code="EVENT_NOT_FOUND")
        cursor = found
    chosen = {"types": list(set(asked.event_type)), "limit": asked.limit, "offset": offset}
    return await transaction.rows(ListedEvent, "latest_events", **chosen, **cursor, **subject.key)


async def count(transaction: Transaction, subject: Subject, types: Sequence[str]) -> int:
    return int((await transaction.one("count_events", types=types, **subject.key))["count"])


async def texts(transaction: Transaction, user_id: UUID, event_ids: list[UUID]) -> dict[UUID, str]:
    rows = await transaction.all("event_payloads", user_id=user_id, event_ids=event_ids)
    return {row["event_id"]: text_of(row["payload"]) for row in rows}


async def of_session(transaction: Transaction, session: Session) -> list[Event]:
    """Oldest first, without those whose summary was edited or forgotten."""
    return await transaction.rows(Event, "session_events", **dict(session))


async def get(transaction: Transaction, user_id: UUID, event_id: UUID | None) -> EventOfProduct:
    row = await transaction.one("event_to_notify", user_id=user_id, event_id=event_id)
    return EventOfProduct(**row)
