"""A user's state, and the timeline of events that it comes from."""

from fastapi import Response

from deck.console import people
from deck.console.pages import console_router
from deck.console.paging import PAGE_ROWS
from deck.console.visitor import SignedIn
from deck.sherpa import inputs
from deck.sherpa.events import events_table
from deck.sherpa.events.catalogue import CATEGORIES
from deck.sherpa.state.current import snapshot

router = console_router()


@router.get("/console/state")
async def state(visitor: SignedIn) -> Response:
    about = await people.subject(visitor)
    found = await snapshot(visitor.sherpa, about)
    asked = visitor.read(inputs.Timeline).model_copy(update={"limit": PAGE_ROWS + 1})
    async with visitor.sherpa.database.transaction(about.user_id) as transaction:
        events = await events_table.page(transaction, about, asked)
    return visitor.page(
        "state.html",
        state=found.visible_state,
        playbook=found.playbook,
        is_new=found.facts.active_at is None,
        advice=[each.recommendation() for each in found.advice],
        events=events,
        event_types=CATEGORIES,
        people=await people.choices(visitor, about),
    )
