"""The list of requests, and one trace."""

from datetime import UTC, date, datetime, time
from uuid import UUID

from fastapi import Response

from contract.base import Block
from contract.errors import BadInput, NotFound
from deck.console import people, waterfall
from deck.console.pages import console_router, see
from deck.console.paging import PAGE_ROWS, Cursor, Window
from deck.console.visitor import SignedIn, Visitor
from deck.notario import damage
from deck.web.caller import json_reply
from ledger.log import history
from ledger.log.tallies import Tallies

router = console_router()

STEPS_PER_PAGE = 300
IN_PROGRESS = 5


class _Filters(Block):
    module_name: str | None = None
    status_code: str | None = None
    tier: str | None = None
    until: date | None = None
    user: str | None = None


@router.get("/console/traces")
async def traces(visitor: SignedIn) -> Response:
    if wanted := visitor.fields.get("id"):
        return see(f"/console/traces/{_trace_id(wanted)}")
    filters, cursor = visitor.read(_Filters), visitor.read(Cursor)
    about, database = await people.subject(visitor), visitor.ledger.database
    scope = about.user_id if filters.user else visitor.user.reporting_scope
    tallies = await Tallies.current(database, scope)
    kinds = await tallies.kinds()
    facets = filters.model_dump(exclude={"until", "user"}, exclude_none=True)
    matching = [kind for kind in kinds if facets.items() <= vars(kind).items()]
    if filters.until:
        cursor.before = min(cursor.before, datetime.combine(filters.until, time.max, UTC))
    rows = await tallies.latest(matching, PAGE_ROWS + 1, **dict(cursor))
    await visitor.parts.notario.mark_damage(rows)
    return visitor.page(
        "traces.html",
        log=await damage.known(database),
        filters=filters.model_dump(),
        kinds=kinds,
        total=sum(kind.requests for kind in matching),
        rows=rows,
        running=await history.running_requests(database, scope, IN_PROGRESS),
        people=await people.choices(visitor, about),
    )


def _trace_id(text: str) -> UUID:
    try:
        return UUID(text.strip())
    except ValueError:
        raise BadInput(
            "A trace id has 32 hexadecimal digits, in five groups. `deck log` prints them."
        ) from None


async def _whose(visitor: Visitor, user_id: UUID) -> str | None:
    try:
        return people.other_name(visitor, await visitor.ledger.users.by_id(user_id))
    except NotFound:
        return "an erased user"


async def checked_runs(visitor: Visitor, trace_id: UUID) -> list[waterfall.Run]:
    steps = await history.trace_steps(visitor.ledger.database, visitor.user, trace_id)
    found = await visitor.parts.notario.trace_damage(visitor.user, trace_id)
    return waterfall.runs(steps, range(len(steps)), found)


@router.get("/console/traces/{trace_id}")
async def trace(visitor: SignedIn, trace_id: UUID) -> Response:
    offset = visitor.read(Window).offset
    steps = await history.trace_steps(visitor.ledger.database, visitor.user, trace_id)
    found = await visitor.parts.notario.trace_damage(visitor.user, trace_id)
    shown = range(offset, offset + STEPS_PER_PAGE)
    return visitor.page(
        "trace.html",
        other=await _whose(visitor, steps[0].user_id) if steps else None,
        trace_id=trace_id,
        log=await damage.known(visitor.ledger.database),
        damage=found,
        runs=waterfall.runs(steps, shown, found),
        offset=offset,
        next_offset=shown.stop if shown.stop < len(steps) else None,
    )


@router.get("/console/traces/{trace_id}/proof")
async def proof(visitor: SignedIn, trace_id: UUID) -> Response:
    proven = await visitor.parts.notario.prove(visitor.user, trace_id)
    saving = {"Content-Disposition": f'attachment; filename="proof-{trace_id}.json"'}
    return json_reply(proven, headers=saving)
