"""Events, state, sessions, artifacts, profiles and playbooks."""

from uuid import UUID

from fastapi import APIRouter, Response

from contract.base import Record
from deck import shapes
from deck.api.openapi.described import ABOUT_A_USER, described
from deck.api.sherpa_requests import ForSherpa
from deck.sherpa import inputs
from deck.sherpa.events import artifacts, record, sessions, timeline
from deck.sherpa.state import playbooks
from deck.sherpa.state.current import standing
from deck.web.caller import json_reply

router = APIRouter(tags=["Events and state"])


class EventList(Record):
    events: list[shapes.Event]


class RecommendationList(Record):
    recommendations: list[shapes.Recommendation]


class SessionList(Record):
    sessions: list[shapes.Session]


class ArtifactList(Record):
    artifacts: list[shapes.ArtifactSummary]


class PlaybookList(Record):
    playbooks: list[playbooks.Playbook]


@router.post("/events", response_model=shapes.Captured)
@described(
    inputs.NewEvent,
    example={
        "event_type": "user_goal_declared",
        "payload": {"goal_text": "Cumplir la NOM-035 este trimestre"},
    },
    fails=ABOUT_A_USER,
)
async def capture_event(caller: ForSherpa) -> Response:
    """Record an event.

    State and signals follow in the same transaction. An `event_id` makes a retry safe.
    """
    return json_reply(await record.capture(caller.sherpa, *await caller.about(inputs.NewEvent)))


@router.get("/events", response_model=EventList)
@described(inputs.Timeline, fails=ABOUT_A_USER)
async def list_events(caller: ForSherpa) -> Response:
    """List events, newest first."""
    found = await timeline.page(caller.sherpa.database, *await caller.about(inputs.Timeline))
    return json_reply({"events": found})


@router.get("/state/{user_id}", response_model=shapes.State)
@described(inputs.Moment, fails=ABOUT_A_USER)
async def get_state(caller: ForSherpa) -> Response:
    """Get a user's goal, progress, levels and next best action."""
    subject, asked = await caller.about(inputs.Moment)
    return json_reply((await standing(caller.sherpa, subject, asked.at)).shown_to(subject))


@router.get("/recommendations/{user_id}", response_model=RecommendationList)
@described(inputs.Moment, fails=ABOUT_A_USER)
async def list_recommendations(caller: ForSherpa) -> Response:
    """List what to offer a user next, most pressing first."""
    subject, asked = await caller.about(inputs.Moment)
    advice = (await standing(caller.sherpa, subject, asked.at)).advice
    return json_reply({"recommendations": [each.recommendation() for each in advice]})


@router.post("/session/start", response_model=shapes.StartedSession)
@described(
    inputs.SessionStart,
    example={"sherpa_id": "nom035", "playbook_id": "sherpa-nom035-v1"},
    fails=ABOUT_A_USER,
)
async def start_session(caller: ForSherpa) -> Response:
    """Start a session."""
    return json_reply(await sessions.start(caller.sherpa, *await caller.about(inputs.SessionStart)))


@router.post("/session/end", response_model=shapes.EndedSession)
@described(
    inputs.SessionEnd,
    example={"session_id": "6e1b9c35-8d27-4f40-a5c6-2f9d0e7a4b18"},
    fails=ABOUT_A_USER,
)
async def end_session(caller: ForSherpa) -> Response:
    """End a session, and keep its summary as a memory.

    Ending it again gives the same answer.
    """
    return json_reply(await sessions.end(caller.sherpa, *await caller.about(inputs.SessionEnd)))


@router.get("/sessions", response_model=SessionList)
@described(inputs.Page, fails=ABOUT_A_USER)
async def list_sessions(caller: ForSherpa) -> Response:
    """List sessions, newest first."""
    return json_reply({"sessions": await _page(caller, "sessions")})


@router.post("/artifacts", response_model=shapes.AddedArtifact)
@described(
    inputs.NewArtifact,
    example={
        "artifact_type": "checklist",
        "title": "Diagnóstico",
        "content": ["Aplicar el cuestionario"],
    },
    fails=ABOUT_A_USER,
)
async def add_artifact(caller: ForSherpa) -> Response:
    """Keep a plan, checklist or the like."""
    artifact_id = await artifacts.add(caller.sherpa, *await caller.about(inputs.NewArtifact))
    return json_reply({"artifact_id": artifact_id})


@router.get("/artifacts", response_model=ArtifactList)
@described(inputs.Page, fails=ABOUT_A_USER)
async def list_artifacts(caller: ForSherpa) -> Response:
    """List artifacts, newest first."""
    return json_reply({"artifacts": await _page(caller, "artifacts")})


@router.get("/artifacts/{artifact_id}", response_model=shapes.Artifact)
@described(inputs.About, fails=ABOUT_A_USER)
async def get_artifact(caller: ForSherpa, artifact_id: UUID) -> Response:
    """Get an artifact with its content."""
    subject, _ = await caller.about(inputs.About)
    return json_reply(await artifacts.find(caller.sherpa, subject, artifact_id))


@router.delete("/artifacts/{artifact_id}", response_model=shapes.DeletedArtifact)
@described(inputs.About, fails=ABOUT_A_USER)
async def delete_artifact(caller: ForSherpa, artifact_id: UUID) -> Response:
    """Delete an artifact."""
    subject, _ = await caller.about(inputs.About)
    await artifacts.delete(caller.sherpa, subject, artifact_id)
    return json_reply({"artifact_id": artifact_id, "status": "deleted"})


@router.get("/users/{user_id}", response_model=shapes.UserProfile)
@described(inputs.About, fails=ABOUT_A_USER)
async def get_profile(caller: ForSherpa) -> Response:
    """Get a user's profile."""
    subject, _ = await caller.about(inputs.About)
    return json_reply(await caller.ledger.users.profile(subject.user_id))


@router.patch("/users/{user_id}", response_model=shapes.UserProfile)
@described(inputs.Profile, example={"profile": {"language": "es"}}, fails=ABOUT_A_USER)
async def edit_profile(caller: ForSherpa) -> Response:
    """Change a user's name or profile.

    `profile` is merged into the one that the user has. A null removes its key.
    """
    subject, body = await caller.about(inputs.Profile)
    users = caller.ledger.users
    await users.describe(subject.user_id, body.name, body.profile)
    return json_reply(await users.profile(subject.user_id))


@router.post("/playbooks", response_model=playbooks.Playbook)
@described(
    playbooks.Playbook,
    example={
        "id": "onboarding",
        "stages": [{"id": "start", "modules": [{"id": "welcome", "title": "Welcome"}]}],
    },
    fails=[403, 429],
)
async def add_playbook(caller: ForSherpa) -> Response:
    """Load a playbook.

    For the owner. The body may be YAML too. It replaces one with the same id.
    """
    caller.require_owner()
    return json_reply(await playbooks.add(caller.sherpa.database, await caller.body()))


@router.get("/playbooks", response_model=PlaybookList)
@described(fails=[429])
async def list_playbooks(caller: ForSherpa) -> Response:
    """List the playbooks."""
    return json_reply({"playbooks": await playbooks.every(caller.sherpa.database)})


async def _page(caller: ForSherpa, query: str) -> object:
    subject, page = await caller.about(inputs.Page)
    window = {"limit": page.limit, "offset": page.offset}
    return await caller.sherpa.database.all(subject.user_id, query, **window, **subject.key)
