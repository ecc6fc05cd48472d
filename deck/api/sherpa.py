"""Events, state, sessions, artifacts, profiles and playbooks."""

from uuid import UUID

from fastapi import APIRouter, Response

from deck import shapes
from deck.api.openapi.described import described
from deck.api.sherpa_requests import Visiting
from deck.sherpa import inputs
from deck.sherpa.events import artifacts, record, sessions, timeline
from deck.sherpa.state import playbooks
from deck.sherpa.state.current import standing
from deck.web.caller import json_reply

router = APIRouter()


@router.post("/events")
@described(inputs.NewEvent, gives=shapes.Captured)
async def capture_event(visit: Visiting) -> Response:
    return json_reply(await record.capture(visit.sherpa, *await visit.about(inputs.NewEvent)))


@router.get("/events")
@described(inputs.Timeline, gives={"events": list[shapes.Event]})
async def list_events(visit: Visiting) -> Response:
    found = await timeline.page(visit.sherpa.database, *await visit.about(inputs.Timeline))
    return json_reply({"events": found})


@router.get("/state/{user_id}")
@described(inputs.Moment, gives=shapes.State)
async def state(visit: Visiting) -> Response:
    subject, asked = await visit.about(inputs.Moment)
    return json_reply((await standing(visit.sherpa, subject, asked.at)).shown_to(subject))


@router.get("/recommendations/{user_id}")
@described(inputs.Moment, gives={"recommendations": list[shapes.Recommendation]})
async def recommendations(visit: Visiting) -> Response:
    subject, asked = await visit.about(inputs.Moment)
    advice = (await standing(visit.sherpa, subject, asked.at)).advice
    return json_reply({"recommendations": [each.recommendation() for each in advice]})


@router.post("/session/start")
@described(inputs.SessionStart, gives=shapes.StartedSession)
async def start_session(visit: Visiting) -> Response:
    return json_reply(await sessions.start(visit.sherpa, *await visit.about(inputs.SessionStart)))


@router.post("/session/end")
@described(inputs.SessionEnd, gives=shapes.EndedSession)
async def end_session(visit: Visiting) -> Response:
    return json_reply(await sessions.end(visit.sherpa, *await visit.about(inputs.SessionEnd)))


@router.get("/sessions")
@described(inputs.Page, gives={"sessions": list[shapes.Session]})
async def list_sessions(visit: Visiting) -> Response:
    return json_reply({"sessions": await _page(visit, "sessions")})


@router.post("/artifacts")
@described(inputs.NewArtifact, gives=shapes.AddedArtifact)
async def add_artifact(visit: Visiting) -> Response:
    artifact_id = await artifacts.add(visit.sherpa, *await visit.about(inputs.NewArtifact))
    return json_reply({"artifact_id": artifact_id})


@router.get("/artifacts")
@described(inputs.Page, gives={"artifacts": list[shapes.ArtifactSummary]})
async def list_artifacts(visit: Visiting) -> Response:
    return json_reply({"artifacts": await _page(visit, "artifacts")})


@router.get("/artifacts/{artifact_id}")
@described(inputs.About, gives=shapes.Artifact)
async def artifact(visit: Visiting, artifact_id: UUID) -> Response:
    subject, _ = await visit.about(inputs.About)
    return json_reply(await artifacts.find(visit.sherpa, subject, artifact_id))


@router.delete("/artifacts/{artifact_id}")
@described(inputs.About, gives=shapes.DeletedArtifact)
async def delete_artifact(visit: Visiting, artifact_id: UUID) -> Response:
    subject, _ = await visit.about(inputs.About)
    await artifacts.delete(visit.sherpa, subject, artifact_id)
    return json_reply({"artifact_id": artifact_id, "status": "deleted"})


@router.get("/users/{user_id}")
@described(inputs.About, gives=shapes.UserProfile)
async def profile(visit: Visiting) -> Response:
    subject, _ = await visit.about(inputs.About)
    return json_reply(await visit.caller.ledger.users.profile(subject.user_id))


@router.patch("/users/{user_id}")
@described(inputs.Profile, gives=shapes.UserProfile)
async def edit_profile(visit: Visiting) -> Response:
    subject, body = await visit.about(inputs.Profile)
    users = visit.caller.ledger.users
    await users.describe(subject.user_id, body.name, body.profile)
    return json_reply(await users.profile(subject.user_id))


@router.post("/playbooks")
@described(playbooks.Playbook, gives=playbooks.Playbook)
async def add_playbook(visit: Visiting) -> Response:
    visit.caller.require_owner()
    return json_reply(await playbooks.add(visit.sherpa.database, await visit.caller.body()))


@router.get("/playbooks")
@described(gives={"playbooks": list[playbooks.Playbook]})
async def list_playbooks(visit: Visiting) -> Response:
    return json_reply({"playbooks": await playbooks.every(visit.sherpa.database)})


async def _page(visit: Visiting, query: str) -> object:
    subject, page = await visit.about(inputs.Page)
    window = {"limit": page.limit, "offset": page.offset}
    return await visit.sherpa.database.all(subject.user_id, query, **window, **subject.key)
