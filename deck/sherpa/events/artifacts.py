"""Plans, checklists and the like that a Sherpa has made for a user."""

from uuid import UUID, uuid4

from contract.errors import NotFound
from deck.sherpa.care import Care
from deck.sherpa.events import record
from deck.sherpa.events.timeline import Event
from deck.sherpa.identity import Subject
from deck.sherpa.inputs import NewArtifact
from deck.sherpa.memory import purging
from deck.sherpa.sherpa import Sherpa
from deck.sherpa.state.current import LockedState
from ledger.db.database import Row, as_json

_EVENTS = {
    "plan": "plan_generated",
    "summary": "summary_generated",
    "checklist": "checklist_generated",
    "framework": "framework_applied",
    "report": "summary_generated",
}


async def add(sherpa: Sherpa, subject: Subject, body: NewArtifact) -> UUID:
    subject, session = await record.in_session(sherpa, subject, body.session_id)
    care, artifact_id = Care.asked(body, session).for_keeping(sherpa.config), uuid4()
    async with sherpa.database.transaction(subject.user_id) as transaction:
        held = await LockedState.open(transaction, subject, sherpa)
        given = body.model_dump(include={"session_id", "artifact_type", "title"})
        stored = {"content": as_json(body.content), "created_at": held.now}
        await transaction.run(
            "add_artifact", artifact_id=artifact_id, **given, **stored, **subject.key
        )
        # The event outlives the artifact, so it holds none of its words.
        payload = {"artifact_id": str(artifact_id), "artifact_type": body.artifact_type}
        event_type = _EVENTS[body.artifact_type]
        event = Event(event_type, payload, held.now, session_id=body.session_id, care=care)
        await record.record(sherpa, transaction, held, event)
    return artifact_id


async def find(sherpa: Sherpa, subject: Subject, artifact_id: UUID) -> Row:
    key = {"artifact_id": artifact_id, "user_id": subject.user_id}
    row = await sherpa.database.first(subject.user_id, "artifact", **key)
    if row is None or not subject.reaches(row["product"]):
        raise NotFound("That user has no such artifact", code="ARTIFACT_NOT_FOUND")
    return row


async def delete(sherpa: Sherpa, subject: Subject, artifact_id: UUID) -> None:
    artifact = await find(sherpa, subject, artifact_id)
    async with sherpa.database.transaction(subject.user_id) as transaction:
        await transaction.run("delete_artifact", **artifact)
        await purging.queue(transaction, "artifacts")
    await sherpa.wake("purge")
