"""Recording what a user did, with all that follows from it, in one transaction."""

import asyncio
from dataclasses import replace
from datetime import timedelta
from typing import Literal
from uuid import UUID, uuid4

from contract.base import Record, validate
from contract.errors import BadInput, NotFound
from deck.sherpa.events import events_table, sessions_table, signals
from deck.sherpa.events.catalogue import COMMERCIAL, PAYLOADS, text_of
from deck.sherpa.events.events_table import Event
from deck.sherpa.events.sessions_table import Session
from deck.sherpa.handling import labels, requested, storable
from deck.sherpa.identity import Subject
from deck.sherpa.inputs import NewEvent
from deck.sherpa.sherpa import CLOCK_SKEW, Sherpa
from deck.sherpa.state import state_table
from deck.sherpa.state.current import LockedState
from ledger.db.database import Transaction

IMPORT_PAUSE = timedelta(seconds=30)
"""An import counts as finished once it has been quiet for this long."""
OLDEST_NOTIFIED = timedelta(days=1)
"""An older commercial signal is imported history, and is not sent to the webhook."""


class Captured(Record):
    event_id: UUID
    status: Literal["created", "duplicate"]
    state_updated: bool
    signals: list[str]


async def find_session(
    sherpa: Sherpa, subject: Subject, session_id: UUID
) -> tuple[Subject, Session]:
    """The subject within the session's product, and the session."""
    async with sherpa.database.transaction(subject.user_id) as transaction:
        session = await sessions_table.get(transaction, subject.user_id, session_id)
    if session is None or not subject.reaches(session.product):
        raise NotFound("That user has no such session", code="SESSION_NOT_FOUND")
    return replace(subject, named_product=session.product), session


async def in_session(
    sherpa: Sherpa, subject: Subject, session_id: UUID | None
) -> tuple[Subject, Session | None]:
    return await find_session(sherpa, subject, session_id) if session_id else (subject, None)


async def capture(sherpa: Sherpa, subject: Subject, body: NewEvent) -> Captured:
    known = validate(PAYLOADS[body.event_type], body.payload, "payload")
    subject, session = await in_session(sherpa, subject, body.session_id)
    sessions_playbook = session.playbook_id if session else None
    event = Event(
        event_id=body.event_id,
        event_type=body.event_type,
        payload=body.payload,
        created_at=sherpa.when(body.created_at, "created_at"),
        session_id=body.session_id,
        playbook_id=body.playbook_id or known.playbook_id or sessions_playbook,
        module_id=body.module_id or known.module_id,
        **labels(storable(requested(body, session), sherpa.config)),
    )
    message = text_of(event.payload) if event.event_type == "user_message_submitted" else ""
    detected = await asyncio.to_thread(signals.detect, message) if message else []
    async with sherpa.database.transaction(subject.user_id) as transaction:
        state = await LockedState.open(transaction, subject, sherpa)
        is_retry = await events_table.matches_stored(transaction, subject, event)
        if is_retry is False:
            raise BadInput("Another event already has that event_id", code="EVENT_ID_REUSED")
        recorded = [] if is_retry else await record(sherpa, transaction, state, event, detected)
    await sherpa.wake("embed")
    if any(each.event_type in COMMERCIAL for each in recorded):
        await sherpa.wake("notify")
    return Captured(
        event_id=event.event_id,
        status="duplicate" if is_retry else "created",
        state_updated=not is_retry,
        signals=[each.event_type for each in recorded[1:]],
    )


async def record(
    sherpa: Sherpa,
    transaction: Transaction,
    state: LockedState,
    event: Event,
    detected: list[signals.Signal] | None = None,
) -> list[Event]:
    """Returns the event, then the signals that were found in its message."""
    subject, age = state.subject, state.now - event.created_at
    imported = age > CLOCK_SKEW
    if not imported:
        await state.catch_up()
    recorded = [event]
    for signal in detected or []:
        if signal.event_type == "blocker_resolved":
            blockers = await state_table.open_blockers(transaction, subject, event.created_at)
            if signal.payload["blocker_type"] not in (each.kind for each in blockers):
                continue
        changes = {
            "event_id": uuid4(),
            "event_type": signal.event_type,
            "payload": signal.payload | {"source_event_id": str(event.event_id)},
            "derived": True,
        }
        recorded.append(event.model_copy(update=changes))
    notifies = sherpa.config.sherpa.webhook is not None and age <= OLDEST_NOTIFIED
    for each in recorded:
        notify = notifies and each.event_type in COMMERCIAL
        await events_table.append(transaction, subject, each, notify=notify)
    if event.session_id:
        await sessions_table.note_activity(
            transaction, subject.user_id, event.session_id, event.created_at, state.now
        )
    if imported:
        # A partly imported history would give false signals. The state is worked out when the
        # import pauses, or when it is next read.
        await state_table.review_at(transaction, subject, state.now + IMPORT_PAUSE)
    else:
        await state.update()
    return recorded
