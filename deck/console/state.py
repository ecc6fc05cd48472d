"""A user's state, and the timeline of events that it comes from."""

from dataclasses import replace

from fastapi import Response

from deck.console import people
from deck.console.language import current_locale
from deck.console.pages import console_router
from deck.console.paging import PAGE_ROWS, Window
from deck.console.visitor import SignedIn
from deck.sherpa import inputs
from deck.sherpa.events import events_table
from deck.sherpa.events.catalogue import CATEGORIES
from deck.sherpa.state import state_table
from deck.sherpa.state.advice import advise
from deck.sherpa.state.current import snapshot

router = console_router()


@router.get("/console/state")
async def state(visitor: SignedIn) -> Response:
    about, database = await people.subject_or_self(visitor), visitor.sherpa.database
    async with database.transaction(about.user_id) as transaction:
        products = await state_table.active_products(transaction, about.user_id)
    if products and not about.named_product:
        about = replace(about, named_product=products[0])
    found = await snapshot(visitor.sherpa, about)
    types = visitor.read_filters(inputs.Timeline).event_type
    asked = inputs.Timeline(event_type=types, limit=PAGE_ROWS)
    offset = visitor.read_filters(Window).offset
    blockers = [each.event_id for each in found.facts.open_blockers]
    async with database.transaction(about.user_id) as transaction:
        events = await events_table.page(transaction, about, asked, offset)
        total = await events_table.count(transaction, about, types)
        texts = await events_table.texts(transaction, about.user_id, blockers)
    return visitor.page(
        "state.html",
        state=found.visible_state,
        reasons=found.reasons,
        facts=found.facts,
        playbook=found.playbook,
        advice=[
            each.recommendation()
            for each in advise(found.facts, found.playbook, found.at, current_locale.get().language)
        ],
        blockers={str(event_id): text for event_id, text in texts.items()},
        events=events,
        offset=offset,
        total=total,
        event_types=CATEGORIES,
        products=products,
        people=await people.choices(visitor, about),
    )
