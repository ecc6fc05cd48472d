"""Plans, checklists and the like that a Sherpa has made for a user."""

from datetime import datetime
from typing import Any
from uuid import UUID, uuid4

from contract.base import Record
from contract.errors import NotFound
from deck.sherpa.events import record
from deck.sherpa.events.events_table import Event
from deck.sherpa.handling import labels, requested, storable
from deck.sherpa.identity import Subject
from deck.sherpa.inputs import NewArtifact, Page
from deck.sherpa.memory import purging
from deck.sherpa.sherpa import Sherpa
from deck.sherpa.state.current import LockedState
from ledger.db.database import as_json

_EVENTS = {
    "plan": "plan_generated",
    "summary": "summary_generated",
    "checklist": "checklist_generated",
    "framework": "framework_applied",
    "report": "summary_generated",
}


class AddedArtifact(Record):
    artifact_id: UUID


class ArtifactSummary(AddedArtifact):
    session_id: UUID | None
    artifact_type: str
    title: str | None
    created_at: datetime


class Artifact(ArtifactSummary):
    user_id: UUID
    product: str
    content: dict[str, Any] | list[Any] | str


async def add(sherpa: Sherpa, subject: Subject, body: NewArtifact) -> AddedArtifact:
    subject, session = await record.in_session(sherpa, subject, body.session_id)
    handling, artifact_id = storable(requested(body, session), sherpa.config), uuid4()
    async with sherpa.database.transaction(subject.user_id) as transaction:
        state = await LockedState.open(transaction, subject, sherpa)
        given = body.model_dump(include={"session_id", "artifact_type", "title"})
        stored = {"content": as_json(body.content), "created_at": state.now}
        await transaction.run(
            "add_artifact", artifact_id=artifact_id, **given, **stored, **subject.key
        )
        event = Event(
            event_type=_EVENTS[body.artifact_type],
            # The event outlives the artifact, so it holds none of its words.
            payload={"artifact_id": str(artifact_id), "artifact_type": body.artifact_type},
            created_at=state.now,
            session_id=body.session_id,
            **labels(handling),
        )
        await record.record(sherpa, transaction, state, event)
    return AddedArtifact(artifact_id=artifact_id)


async def page(sherpa: Sherpa, subject: Subject, asked: Page) -> list[ArtifactSummary]:
    async with sherpa.database.transaction(subject.user_id) as transaction:
        return await transaction.rows(
            ArtifactSummary, "artifacts", limit=asked.limit, offset=asked.offset, **subject.key
        )


async def find(sherpa: Sherpa, subject: Subject, artifact_id: UUID) -> Artifact:
    async with sherpa.database.transaction(subject.user_id) as transaction:
        found = await transaction.row(Artifact, "artifact", artifact_id=artifact_id, **subject.key)
    if found is None or not subject.reaches(found.product):
        raise NotFound("That user has no such artifact", code="ARTIFACT_NOT_FOUND")
    return found


async def delete(sherpa: Sherpa, subject: Subject, artifact_id: UUID) -> None:
    await find(sherpa, subject, artifact_id)
    async with sherpa.database.transaction(subject.user_id) as transaction:
        await transaction.run("delete_artifact", artifact_id=artifact_id, **subject.key)
        await purging.queue(transaction, "artifacts")
    await sherpa.wake("purge")
