"""Events, state, sessions, artifacts, profiles and playbooks."""

from typing import Literal
from uuid import UUID

from fastapi import APIRouter

from contract.base import Record
from deck.api.openapi.described import ABOUT_A_USER, described
from deck.api.sherpa_requests import ForSherpa
from deck.sherpa import inputs
from deck.sherpa.events import artifacts, events_table, record, sessions, sessions_table
from deck.sherpa.events.events_table import ListedEvent
from deck.sherpa.events.sessions_table import ListedSession, StartedSession
from deck.sherpa.state import playbooks
from deck.sherpa.state.advice import Recommendation
from deck.sherpa.state.current import snapshot
from deck.sherpa.state.state_table import State
from ledger.users import UserProfile

router = APIRouter(tags=["Events and state"])


class EventList(Record):
    events: list[ListedEvent]


class RecommendationList(Record):
    recommendations: list[Recommendation]


class SessionList(Record):
    sessions: list[ListedSession]


class ArtifactList(Record):
    artifacts: list[artifacts.ArtifactSummary]


class DeletedArtifact(artifacts.AddedArtifact):
    status: Literal["deleted"] = "deleted"


class PlaybookList(Record):
    playbooks: list[playbooks.Playbook]


@router.post("/events")
@described(
    inputs.NewEvent,
    example={
        "event_type": "user_goal_declared",
        "payload": {"goal_text": "Cumplir la NOM-035 este trimestre"},
    },
    fails=ABOUT_A_USER,
)
async def capture_event(caller: ForSherpa) -> record.Captured:
    """Record an event.

    State and signals follow in the same transaction. An `event_id` makes a retry safe.
    """
    return await record.capture(caller.sherpa, *await caller.about(inputs.NewEvent))


@router.get("/events")
@described(inputs.Timeline, fails=ABOUT_A_USER)
async def list_events(caller: ForSherpa) -> EventList:
    """List events, newest first."""
    subject, asked = await caller.about(inputs.Timeline)
    async with caller.sherpa.database.transaction(subject.user_id) as transaction:
        return EventList(events=await events_table.page(transaction, subject, asked))


@router.get("/state/{user_id}")
@described(inputs.Moment, fails=ABOUT_A_USER)
async def get_state(caller: ForSherpa) -> State:
    """Get a user's goal, progress, levels and next best action."""
    subject, asked = await caller.about(inputs.Moment)
    return (await snapshot(caller.sherpa, subject, asked.at)).visible_state


@router.get("/recommendations/{user_id}")
@described(inputs.Moment, fails=ABOUT_A_USER)
async def list_recommendations(caller: ForSherpa) -> RecommendationList:
    """List what to offer a user next, most pressing first."""
    subject, asked = await caller.about(inputs.Moment)
    advice = (await snapshot(caller.sherpa, subject, asked.at)).advice
    return RecommendationList(recommendations=[each.recommendation() for each in advice])


@router.post("/session/start")
@described(
    inputs.NewSession,
    example={"sherpa_id": "nom035", "playbook_id": "sherpa-nom035-v1"},
    fails=ABOUT_A_USER,
)
async def start_session(caller: ForSherpa) -> StartedSession:
    """Start a session."""
    return await sessions.start(caller.sherpa, *await caller.about(inputs.NewSession))


@router.post("/session/end")
@described(
    inputs.SessionEnd,
    example={"session_id": "6e1b9c35-8d27-4f40-a5c6-2f9d0e7a4b18"},
    fails=ABOUT_A_USER,
)
async def end_session(caller: ForSherpa) -> sessions.EndedSession:
    """End a session, and keep its summary as a memory.

    Ending it again gives the same answer.
    """
    return await sessions.end(caller.sherpa, *await caller.about(inputs.SessionEnd))


@router.get("/sessions")
@described(inputs.Page, fails=ABOUT_A_USER)
async def list_sessions(caller: ForSherpa) -> SessionList:
    """List sessions, newest first."""
    subject, page = await caller.about(inputs.Page)
    async with caller.sherpa.database.transaction(subject.user_id) as transaction:
        return SessionList(sessions=await sessions_table.page(transaction, subject, page))


@router.post("/artifacts")
@described(
    inputs.NewArtifact,
    example={
        "artifact_type": "checklist",
        "title": "Diagnóstico",
        "content": ["Aplicar el cuestionario"],
    },
    fails=ABOUT_A_USER,
)
async def add_artifact(caller: ForSherpa) -> artifacts.AddedArtifact:
    """Keep a plan, checklist or the like."""
    return await artifacts.add(caller.sherpa, *await caller.about(inputs.NewArtifact))


@router.get("/artifacts")
@described(inputs.Page, fails=ABOUT_A_USER)
async def list_artifacts(caller: ForSherpa) -> ArtifactList:
    """List artifacts, newest first."""
    subject, page = await caller.about(inputs.Page)
    return ArtifactList(artifacts=await artifacts.page(caller.sherpa, subject, page))


@router.get("/artifacts/{artifact_id}")
@described(inputs.UserScope, fails=ABOUT_A_USER)
async def get_artifact(caller: ForSherpa, artifact_id: UUID) -> artifacts.Artifact:
    """Get an artifact with its content."""
    subject, _ = await caller.about(inputs.UserScope)
    return await artifacts.find(caller.sherpa, subject, artifact_id)


@router.delete("/artifacts/{artifact_id}")
@described(inputs.UserScope, fails=ABOUT_A_USER)
async def delete_artifact(caller: ForSherpa, artifact_id: UUID) -> DeletedArtifact:
    """Delete an artifact."""
    subject, _ = await caller.about(inputs.UserScope)
    await artifacts.delete(caller.sherpa, subject, artifact_id)
    return DeletedArtifact(artifact_id=artifact_id)


@router.get("/users/{user_id}")
@described(inputs.UserScope, fails=ABOUT_A_USER)
async def get_profile(caller: ForSherpa) -> UserProfile:
    """Get a user's profile."""
    subject, _ = await caller.about(inputs.UserScope)
    return await caller.ledger.users.profile(subject.user_id)


@router.patch("/users/{user_id}")
@described(inputs.ProfileEdit, example={"profile": {"language": "es"}}, fails=ABOUT_A_USER)
async def edit_profile(caller: ForSherpa) -> UserProfile:
    """Change a user's name or profile.

    `profile` is merged into the one that the user has. A null removes its key.
    """
    subject, body = await caller.about(inputs.ProfileEdit)
    users = caller.ledger.users
    await users.describe(subject.user_id, body.name, body.profile)
    return await users.profile(subject.user_id)


@router.post("/playbooks")
@described(
    playbooks.Playbook,
    example={
        "id": "onboarding",
        "stages": [{"id": "start", "modules": [{"id": "welcome", "title": "Welcome"}]}],
    },
    fails=[403, 429],
)
async def add_playbook(caller: ForSherpa) -> playbooks.Playbook:
    """Load a playbook.

    For the owner. The body may be YAML too. It replaces one with the same id.
    """
    caller.require_owner()
    return await playbooks.add(caller.sherpa.database, await caller.body())


@router.get("/playbooks")
@described(fails=[429])
async def list_playbooks(caller: ForSherpa) -> PlaybookList:
    """List the playbooks."""
    return PlaybookList(playbooks=await playbooks.every(caller.sherpa.database))
