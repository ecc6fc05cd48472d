"""The `sessions` table."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any
from uuid import UUID

from contract.base import Record
from deck.sherpa.handling import Labelled
from deck.sherpa.identity import Subject
from deck.sherpa.inputs import Page
from ledger.db.database import Transaction, as_json


class StartedSession(Record):
    session_id: UUID
    started_at: datetime


class SessionEnding(Record):
    ended_at: datetime | None = None
    summary: str | None = None
    summary_method: str | None = None
    memory_id: UUID | None = None


class ListedSession(SessionEnding, StartedSession):
    sherpa_id: str
    playbook_id: str | None
    metadata: dict[str, Any]
    abandoned: bool = False


class Session(ListedSession, Labelled):
    user_id: UUID
    product: str
    active_at: datetime
    written_at: datetime
    """When its last event arrived. Later than `active_at` while history is being imported."""
    forgotten_until: datetime | None = None
    """Its next summary leaves out the events up to this time."""

    @property
    def is_spoken(self) -> bool:
        return self.metadata.get("spoken") is True


@dataclass(frozen=True)
class SessionKey:
    session_id: UUID
    user_id: UUID


async def add(transaction: Transaction, session: Session) -> None:
    columns = dict(session) | {"metadata": as_json(session.metadata)}
    await transaction.run("add_session", now=session.written_at, **columns)


async def get(transaction: Transaction, user_id: UUID, session_id: UUID) -> Session | None:
    return await transaction.row(Session, "session", user_id=user_id, session_id=session_id)


async def page(transaction: Transaction, subject: Subject, asked: Page) -> list[ListedSession]:
    return await transaction.rows(
        ListedSession, "sessions", limit=asked.limit, offset=asked.offset, **subject.key
    )


async def abandoned(
    transaction: Transaction, idle_since: datetime, quiet_since: datetime
) -> list[SessionKey]:
    return await transaction.rows(
        SessionKey, "abandoned_sessions", idle_since=idle_since, quiet_since=quiet_since
    )


async def note_activity(
    transaction: Transaction, user_id: UUID, session_id: UUID, at: datetime, now: datetime
) -> None:
    await transaction.run("touch_session", user_id=user_id, session_id=session_id, at=at, now=now)


async def save_ending(transaction: Transaction, session: Session) -> None:
    await transaction.run("end_session", **dict(session))


async def edit_summary(
    transaction: Transaction, user_id: UUID, memory_id: UUID, summary: str
) -> None:
    await transaction.run(
        "rewrite_session_summary", user_id=user_id, memory_id=memory_id, summary=summary
    )


async def forget_summary(transaction: Transaction, user_id: UUID, memory_id: UUID) -> None:
    await transaction.run("forget_session_summary", user_id=user_id, memory_id=memory_id)
