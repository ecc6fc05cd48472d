"""Recording what a user did, with all that follows from it, in one transaction."""

import asyncio
from dataclasses import replace
from datetime import timedelta
from uuid import UUID, uuid4

from contract.base import validate
from contract.errors import BadInput, NotFound
from deck.sherpa.care import Care
from deck.sherpa.events import signals
from deck.sherpa.events.catalogue import COMMERCIAL, PAYLOADS, text_of
from deck.sherpa.events.timeline import Event, append
from deck.sherpa.identity import Subject
from deck.sherpa.inputs import NewEvent
from deck.sherpa.sherpa import CLOCK_SKEW, Sherpa
from deck.sherpa.state.current import LockedState
from ledger.db.database import Row, Transaction

IMPORT_PAUSE = timedelta(seconds=30)
"""An import counts as finished once it has been quiet for this long."""
NEWS = timedelta(days=1)
"""An older commercial signal is history, and the CRM is not told of it."""


async def find_session(sherpa: Sherpa, subject: Subject, session_id: UUID) -> tuple[Subject, Row]:
    """The session, and the subject within that session's product."""
    key = {"session_id": session_id, "user_id": subject.user_id}
    session = await sherpa.database.first(subject.user_id, "session", **key)
    if session is None or not subject.reaches(session["product"]):
        raise NotFound("That user has no such session", code="SESSION_NOT_FOUND")
    return replace(subject, named_product=session["product"]), session


async def in_session(
    sherpa: Sherpa, subject: Subject, session_id: UUID | None
) -> tuple[Subject, Row | None]:
    return await find_session(sherpa, subject, session_id) if session_id else (subject, None)


async def capture(sherpa: Sherpa, subject: Subject, body: NewEvent) -> dict[str, object]:
    known = validate(PAYLOADS[body.event_type], body.payload, "payload")
    subject, session = await in_session(sherpa, subject, body.session_id)
    event = Event(
        body.event_type,
        body.payload,
        sherpa.when(body.created_at, "created_at"),
        session_id=body.session_id,
        playbook_id=body.playbook_id or known.playbook_id or (session or {}).get("playbook_id"),
        module_id=body.module_id or known.module_id,
        care=Care.asked(body, session).for_keeping(sherpa.config),
        event_id=body.event_id,
    )
    message = text_of(event.payload) if event.event_type == "user_message_submitted" else ""
    detected = await asyncio.to_thread(signals.detect, message) if message else []
    async with sherpa.database.transaction(subject.user_id) as transaction:
        held = await LockedState.open(transaction, subject, sherpa)
        twin = await transaction.first("is_same_event", **event.columns(subject))
        if twin and not twin["same"]:
            raise BadInput("Another event already has that event_id", code="EVENT_ID_REUSED")
        recorded = [] if twin else await record(sherpa, transaction, held, event, detected)
    await sherpa.wake("embed")
    if any(each.event_type in COMMERCIAL for each in recorded):
        await sherpa.wake("notify")
    return {
        "event_id": event.event_id,
        "status": "duplicate" if twin else "created",
        "state_updated": not twin,
        "signals": [each.event_type for each in recorded[1:]],
    }


async def record(
    sherpa: Sherpa,
    transaction: Transaction,
    held: LockedState,
    event: Event,
    detected: list[signals.Signal] | None = None,
) -> list[Event]:
    """Returns the event, then those that its message gave rise to."""
    subject, age = held.subject, held.now - event.created_at
    imported = age > CLOCK_SKEW
    if not imported:
        await held.catch_up()
    recorded = [event]
    for signal in detected or []:
        if signal.event_type == "blocker_resolved":
            blockers = await transaction.all("open_blockers", at=event.created_at, **subject.key)
            if signal.payload["blocker_type"] not in (each["kind"] for each in blockers):
                continue
        payload = signal.payload | {"source_event_id": str(event.event_id)}
        derived = replace(event, event_id=uuid4(), derived=True)
        recorded.append(replace(derived, event_type=signal.event_type, payload=payload))
    tells_crm = sherpa.config.sherpa.webhook is not None and age <= NEWS
    for each in recorded:
        await append(transaction, subject, each, notify=tells_crm and each.event_type in COMMERCIAL)
    if event.session_id:
        times = {"at": event.created_at, "now": held.now}
        await transaction.run("touch_session", session_id=event.session_id, **times, **subject.key)
    if imported:
        # Half a history would give false signals, so wait for the rest, or for someone to ask.
        await held.review_later(held.now + IMPORT_PAUSE)
    else:
        await held.settle()
    return recorded
