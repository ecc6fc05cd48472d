"""The events table: appending to it, and reading it back."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any
from uuid import UUID, uuid4

from contract.errors import NotFound
from deck.sherpa.care import Care
from deck.sherpa.connections import Connections
from deck.sherpa.events.catalogue import CATEGORIES
from deck.sherpa.identity import Subject
from deck.sherpa.inputs import Timeline
from ledger.db.database import Row, Transaction, as_json


@dataclass(frozen=True)
class Event:
    event_type: str
    payload: dict[str, Any]
    created_at: datetime
    derived: bool = False
    """Whether DECK worked it out, rather than being told."""
    session_id: UUID | None = None
    playbook_id: str | None = None
    module_id: str | None = None
    care: Care = field(default_factory=Care)
    event_id: UUID = field(default_factory=uuid4)

    def columns(self, subject: Subject) -> dict[str, object]:
        stored = {"payload": as_json(self.payload), "event_category": CATEGORIES[self.event_type]}
        return vars(self) | stored | self.care.columns | subject.key


async def append(
    transaction: Transaction, subject: Subject, event: Event, *, notify: bool = False
) -> None:
    chores = ["embed", "notify"] if notify else ["embed"]
    await transaction.run("add_event", chores=chores, **event.columns(subject))


async def page(database: Connections, subject: Subject, asked: Timeline) -> list[Row]:
    """Newest first."""
    async with database.transaction(subject.user_id) as transaction:
        cursor: Row | None = {"before": datetime.max.replace(tzinfo=UTC), "before_sequence": 0}
        if asked.before:
            cursor = await transaction.first("event_cursor", event_id=asked.before, **subject.key)
        if cursor is None:
            raise NotFound("`before` names no event", code="EVENT_NOT_FOUND")
        types = list(set(asked.event_type))
        return await transaction.all(
            "latest_events", types=types, limit=asked.limit, **cursor, **subject.key
        )
