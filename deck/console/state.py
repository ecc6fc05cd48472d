"""A user's state, and the timeline of events that it comes from."""

from fastapi import Response

from deck.console import people
from deck.console.pages import console_router
from deck.console.paging import PAGE_ROWS
from deck.console.visitor import SignedIn
from deck.sherpa import inputs
from deck.sherpa.events import timeline
from deck.sherpa.events.catalogue import CATEGORIES
from deck.sherpa.state.current import standing

router = console_router()


@router.get("/console/state")
async def state(visitor: SignedIn) -> Response:
    about = await people.subject(visitor)
    found = await standing(visitor.sherpa, about)
    asked = visitor.read(inputs.Timeline).model_copy(update={"limit": PAGE_ROWS + 1})
    return visitor.page(
        "state.html",
        state=found.shown_to(about),
        playbook=found.playbook,
        is_new=found.facts.active_at is None,
        advice=[each.recommendation() for each in found.advice],
        events=await timeline.page(visitor.sherpa.database, about, asked),
        event_types=CATEGORIES,
        people=await people.choices(visitor, about),
    )
