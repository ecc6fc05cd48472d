"""Starting and ending sessions."""

import asyncio
from datetime import datetime, timedelta
from uuid import UUID, uuid4

from contract.errors import BadInput
from deck.sherpa.events import events_table, record, sessions_table
from deck.sherpa.events.events_table import Event
from deck.sherpa.events.sessions_table import Session, SessionEnding, StartedSession
from deck.sherpa.events.summaries import summarise
from deck.sherpa.handling import labels, requested, storable, strictest
from deck.sherpa.identity import Subject
from deck.sherpa.inputs import NewSession, SessionEnd
from deck.sherpa.memory import memories, memories_table
from deck.sherpa.memory.memories_table import Draft
from deck.sherpa.sherpa import Sherpa
from deck.sherpa.state.current import LockedState


class EndedSession(SessionEnding):
    duration_seconds: int


async def start(sherpa: Sherpa, subject: Subject, body: NewSession) -> StartedSession:
    at = sherpa.when(body.started_at, "started_at")
    handling = storable(requested(body), sherpa.config)
    async with sherpa.database.transaction(subject.user_id) as transaction:
        state = await LockedState.open(transaction, subject, sherpa)
        session = Session(
            session_id=uuid4(),
            user_id=subject.user_id,
            product=subject.product,
            sherpa_id=body.sherpa_id,
            playbook_id=body.playbook_id,
            metadata=body.metadata,
            started_at=at,
            active_at=at,
            written_at=state.now,
            **labels(handling),
        )
        await sessions_table.add(transaction, session)
        event = Event(
            event_type="session_started",
            payload={"sherpa_id": body.sherpa_id},
            created_at=at,
            derived=True,
            session_id=session.session_id,
            playbook_id=body.playbook_id,
            **labels(handling),
        )
        await record.record(sherpa, transaction, state, event)
    return StartedSession(session_id=session.session_id, started_at=at)


async def end(sherpa: Sherpa, subject: Subject, body: SessionEnd) -> EndedSession:
    """Ending it again gives the same answer."""
    ended_at = sherpa.when(body.ended_at, "ended_at") if body.ended_at else None
    session = await _close(sherpa, subject, body.session_id, ended_at, abandoned=False)
    duration_s = _duration_s(session, session.ended_at or session.active_at)
    return EndedSession(duration_seconds=duration_s, **dict(session))


async def close_abandoned(sherpa: Sherpa) -> None:
    now, idle = sherpa.now(), idle_limit(sherpa)
    quiet_since = now - min(idle, record.IMPORT_PAUSE)
    async with sherpa.database.transaction("all") as transaction:
        abandoned = await sessions_table.abandoned(transaction, now - idle, quiet_since)
    for session in abandoned:
        subject = Subject(await sherpa.users.by_id(session.user_id))
        await _close(sherpa, subject, session.session_id, None, abandoned=True)


def idle_limit(sherpa: Sherpa) -> timedelta:
    return timedelta(minutes=sherpa.config.sherpa.session_idle_minutes)


def _duration_s(session: Session, ended_at: datetime) -> int:
    return round((ended_at - session.started_at).total_seconds())


async def _close(
    sherpa: Sherpa, subject: Subject, session_id: UUID, ended_at: datetime | None, abandoned: bool
) -> Session:
    # A second request to end the session waits here, instead of paying for a second summary.
    async with sherpa.closing.setdefault(session_id, asyncio.Lock()):
        for _ in range(3):
            subject, session = await record.find_session(sherpa, subject, session_id)
            idle = sherpa.now() - session.active_at > idle_limit(sherpa)
            if session.ended_at or (abandoned and not idle):
                return session
            if ended_at and ended_at < session.started_at:
                raise BadInput("ended_at is before the session's start")
            last = session.active_at
            at = max(last, ended_at or (last if idle else sherpa.now()))
            if closed := await _end_with_summary(sherpa, subject, session, at, abandoned):
                await sherpa.wake("embed")
                return closed
    raise BadInput("The session is still receiving events", code="SESSION_BUSY")


async def _end_with_summary(
    sherpa: Sherpa, subject: Subject, session: Session, at: datetime, abandoned: bool
) -> Session | None:
    """None if the session changed while its summary was being made."""
    async with sherpa.database.transaction(subject.user_id) as transaction:
        events = await events_table.of_session(transaction, session)
        earlier = await memories_table.get(transaction, subject.user_id, session.memory_id)
    handling = strictest(each.handling for each in (session, earlier, *events) if each)
    summary = await summarise(sherpa.models, subject.user, handling, session, events)
    spoken = {"spoken": True} if session.is_spoken else {}
    replaced = None if session.summary_method == "edited" else session.memory_id
    draft = Draft(
        summary.content,
        handling,
        at,
        {"kind": "session", "summary_method": summary.method} | spoken,
        given=summary.metadata | {"type": "session_summary"},
        source_session_id=session.session_id,
        memory_id=replaced or uuid4(),
        kind="conversation",
    )
    if replaced and earlier:
        draft = draft.with_choices_of(earlier)
    analysis = await memories.analyse(draft)
    async with sherpa.database.transaction(subject.user_id, limit_s=60) as transaction:
        state = await LockedState.open(transaction, subject, sherpa)
        if await sessions_table.get(transaction, subject.user_id, session.session_id) != session:
            return None
        # A session that was opened and left is not worth remembering.
        used = any(not each.event_type.startswith("session_") for each in events)
        remembered = used or not (abandoned or spoken)
        if remembered:
            await memories.put(sherpa, transaction, subject, draft, analysis)
        event = Event(
            event_type="session_ended",
            payload={"duration_seconds": _duration_s(session, at), "abandoned": abandoned},
            created_at=at,
            derived=True,
            session_id=session.session_id,
            **labels(handling),
        )
        await record.record(sherpa, transaction, state, event)
        ending = SessionEnding(
            ended_at=at,
            summary=summary.text,
            summary_method=summary.method,
            memory_id=draft.memory_id if remembered else None,
        )
        ended = session.model_copy(update=dict(ending, abandoned=abandoned))
        await sessions_table.save_ending(transaction, ended)
        return ended
