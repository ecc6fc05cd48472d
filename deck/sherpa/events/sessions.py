"""Starting and ending sessions."""

import asyncio
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID, uuid4

from contract.errors import BadInput
from deck.sherpa.care import Care
from deck.sherpa.events import record
from deck.sherpa.events.summaries import is_spoken, recap
from deck.sherpa.events.timeline import Event
from deck.sherpa.identity import Subject
from deck.sherpa.inputs import SessionEnd, SessionStart
from deck.sherpa.memory import memories
from deck.sherpa.sherpa import Sherpa
from deck.sherpa.state.current import LockedState
from ledger.db.database import Row, as_json


async def start(sherpa: Sherpa, subject: Subject, body: SessionStart) -> dict[str, Any]:
    session_id, at = uuid4(), sherpa.when(body.started_at, "started_at")
    care = Care.asked(body).for_keeping(sherpa.config)
    async with sherpa.database.transaction(subject.user_id) as transaction:
        held = await LockedState.open(transaction, subject, sherpa)
        await transaction.run(
            "add_session",
            session_id=session_id,
            sherpa_id=body.sherpa_id,
            playbook_id=body.playbook_id,
            metadata=as_json(body.metadata),
            started_at=at,
            now=held.now,
            **care.columns,
            **subject.key,
        )
        payload = {"sherpa_id": body.sherpa_id}
        event = Event("session_started", payload, at, True, session_id, body.playbook_id, care=care)
        await record.record(sherpa, transaction, held, event)
    return {"session_id": session_id, "started_at": at}


async def end(sherpa: Sherpa, subject: Subject, body: SessionEnd) -> dict[str, Any]:
    """Ending it again gives the same answer."""
    ended_at = sherpa.when(body.ended_at, "ended_at") if body.ended_at else None
    session = await _close(sherpa, subject, body.session_id, ended_at, abandoned=False)
    return {
        **{name: session[name] for name in ("summary", "summary_method", "memory_id", "ended_at")},
        "duration_seconds": _duration_s(session, session["ended_at"]),
    }


async def close_abandoned(sherpa: Sherpa) -> None:
    now, idle = sherpa.now(), idle_limit(sherpa)
    times = {"idle_since": now - idle, "quiet_since": now - min(idle, record.IMPORT_PAUSE)}
    for row in await sherpa.database.all("all", "abandoned_sessions", **times):
        subject = Subject(await sherpa.ledger.users.by_id(row["user_id"]))
        await _close(sherpa, subject, row["session_id"], None, abandoned=True)


def idle_limit(sherpa: Sherpa) -> timedelta:
    return timedelta(minutes=sherpa.config.sherpa.session_idle_minutes)


def _duration_s(session: Row, ended_at: datetime) -> int:
    return round(float((ended_at - session["started_at"]).total_seconds()))


async def _close(
    sherpa: Sherpa, subject: Subject, session_id: UUID, ended_at: datetime | None, abandoned: bool
) -> Row:
    # Within one DECK, a twin waits instead of paying for a second summary.
    async with sherpa.closing.setdefault(session_id, asyncio.Lock()):
        for _ in range(3):
            subject, session = await record.find_session(sherpa, subject, session_id)
            idle = sherpa.now() - session["active_at"] > idle_limit(sherpa)
            if session["ended_at"] or (abandoned and not idle):
                return session
            if ended_at and ended_at < session["started_at"]:
                raise BadInput("ended_at is before the session's start")
            last = session["active_at"]
            at = max(last, ended_at or (last if idle else sherpa.now()))
            if closed := await _summarise(sherpa, subject, session, at, abandoned):
                await sherpa.wake("embed")
                return closed
    raise BadInput("The session is still receiving events", code="SESSION_BUSY")


async def _summarise(
    sherpa: Sherpa, subject: Subject, session: Row, at: datetime, abandoned: bool
) -> Row | None:
    """None if the session changed while its summary was being made."""
    database, key = sherpa.database, {"session_id": session["session_id"], **subject.key}
    happened = await database.all(subject.user_id, "session_events", **session)
    earlier = await database.all(subject.user_id, "memory", **session)
    care = Care.strictest(map(Care.of, [session, *happened, *earlier]))
    told = await recap(sherpa.models, subject.user, care, session, happened)
    spoken = {"spoken": True} if is_spoken(session) else {}
    replaced = None if session["summary_method"] == "edited" else session["memory_id"]
    memory = memories.Memory(
        told.content,
        care,
        at,
        {"kind": "session", "summary_method": told.method} | spoken,
        given=told.described | {"type": "session_summary"},
        source_session_id=session["session_id"],
        memory_id=replaced or uuid4(),
    )
    columns = await asyncio.to_thread(memory.columns)
    async with database.transaction(subject.user_id, limit_s=60) as transaction:
        held = await LockedState.open(transaction, subject, sherpa)
        latest = await transaction.one("session", **key)
        if latest != session:
            return None
        # A session that was opened and left is not worth remembering.
        used = any(not each["event_type"].startswith("session_") for each in happened)
        remembered = used or not (abandoned or spoken)
        if remembered:
            await memories.put(sherpa, transaction, subject, memory, columns)
        payload = {"duration_seconds": _duration_s(session, at), "abandoned": abandoned}
        event = Event("session_ended", payload, at, True, session["session_id"], care=care)
        await record.record(sherpa, transaction, held, event)
        return await transaction.one(
            "end_session",
            ended_at=at,
            abandoned=abandoned,
            summary=told.summary,
            summary_method=told.method,
            memory_id=memory.memory_id if remembered else None,
            **key,
        )
