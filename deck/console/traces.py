"""The list of requests, and one trace."""

from dataclasses import replace
from datetime import date, datetime, time, timedelta
from typing import Annotated, Literal, Self
from uuid import UUID

from fastapi import Response
from pydantic import Field, model_validator

from contract.base import Block
from contract.errors import NotFound
from deck.console import people, waterfall
from deck.console.language import _
from deck.console.mistakes import Mistake
from deck.console.pages import console_router, see
from deck.console.paging import PAGE_ROWS, PinnedWindow, Window
from deck.console.periods import SPANS, SpanName
from deck.console.visitor import SignedIn, Visitor
from deck.notario import damage
from deck.sherpa.periods import OUT_OF_ORDER
from deck.web.caller import json_reply
from ledger.log import history
from ledger.log.tallies import END_OF_TIME, START_OF_TIME, RequestKind, Tallies
from ledger.users import User

router = console_router()

STEPS_PER_PAGE = 300
IN_PROGRESS = 5


_Day = Annotated[date, Field(ge=date(1970, 1, 1), le=date(9000, 1, 1))]


class _Filters(Block):
    module_name: str | None = None
    status_code: str | None = None
    """FAILED stands for an error or a timeout, as on the overview."""
    tier: str | None = None
    sent_by: Literal["people", "deck", "all"] = "people"
    day: _Day | None = None
    until: _Day | None = None
    span: SpanName | None = None

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.day and self.until and self.day > self.until:
            raise ValueError(OUT_OF_ORDER)
        return self

    def admit(self, kind: RequestKind) -> bool:
        """Whoever sent it."""
        facets = self.model_dump(include={"module_name", "status_code", "tier"}, exclude_none=True)
        if self.status_code == "FAILED" and kind.status_code in ("ERROR", "TIMEOUT"):
            del facets["status_code"]
        return facets.items() <= vars(kind).items()

    def days(self, visitor: Visitor) -> tuple[datetime, datetime]:
        """When the chosen days begin and end, in the visitor's zone, as the rows' times are."""

        def start_of(day: date) -> datetime:
            return datetime.combine(day, time.min, visitor.zone)

        last = self.until or self.day
        return (
            start_of(self.day) if self.day else START_OF_TIME,
            start_of(last + timedelta(days=1)) if last else END_OF_TIME,
        )


class _Whose(Block):
    of: UUID | None = None
    """Two users may send the same trace id. This says whose trace the owner means."""


@router.get("/console/traces")
async def traces(visitor: SignedIn) -> Response:
    if (wanted := visitor.fields.get("id")) and await _is_trace(visitor, wanted):
        return see(f"/console/traces/{UUID(wanted.strip())}")
    filters, window = visitor.read_filters(_Filters), visitor.read_filters(PinnedWindow)
    about, database = await people.subject_or_self(visitor), visitor.ledger.database
    scope = about.user_id if "user" in visitor.fields else visitor.user.reporting_scope
    tallies = await Tallies.current(database, scope)
    kinds = await tallies.kinds()
    span = SPANS[filters.span] if filters.span and not (filters.day or filters.until) else None
    since, before = filters.days(visitor)
    since, before = span.times()[0] if span else since, min(before, window.before)
    tallied = await tallies.kinds(span.period, since) if span else kinds
    by_deck = [kind for kind in tallied if filters.admit(kind) and kind.is_background]
    by_people = [kind for kind in tallied if filters.admit(kind) and not kind.is_background]
    shown = {"people": by_people, "deck": by_deck, "all": by_people + by_deck}[filters.sent_by]

    async def count(of: list[RequestKind]) -> int:
        """The tallies know no local day. Without one, only the newer requests need counting."""
        if filters.day:
            return await tallies.count(of, since, before)
        return sum(kind.requests for kind in of) - await tallies.count(of, before, END_OF_TIME)

    rows = await tallies.latest(shown, PAGE_ROWS, window.offset, since, before)
    await visitor.parts.notario.mark_damage(rows)
    # The tallies still count a request that was forgotten, so the last page has the last word.
    is_last = len(rows) < PAGE_ROWS and bool(rows or not window.offset)
    return visitor.page(
        "traces.html",
        log=await damage.known(database),
        filters=filters,
        span=span,
        kinds=kinds,
        total=window.offset + len(rows) if is_last else await count(shown),
        hidden=await count(by_deck) if shown is by_people else 0,
        rows=rows,
        offset=window.offset,
        pinned=window.pin(rows[0].ended_at if rows else None),
        running=await history.running_requests(database, scope, IN_PROGRESS),
        people=await people.choices(visitor, about),
    )


async def _is_trace(visitor: Visitor, typed: str) -> bool:
    try:
        await history.trace_user(visitor.ledger.database, visitor.user, UUID(typed.strip()))
    except ValueError:
        problem = _("It has 32 letters and digits, in five groups.")
    except NotFound:
        problem = _("No request has that trace id.")
    else:
        return True
    visitor.mistakes.append(Mistake(problem, "id"))
    return False


def _reader(visitor: Visitor) -> User:
    """The owner reads another user's trace as that user would."""
    if not (whose := visitor.read(_Whose).of) or not visitor.user.is_owner:
        return visitor.user
    return replace(visitor.user, user_id=whose, is_owner=False)


async def _name(visitor: Visitor, user_id: UUID) -> str:
    try:
        return people.name_of(await visitor.ledger.users.by_id(user_id))
    except NotFound:
        return _("An erased user")


async def checked_runs(visitor: Visitor, trace_id: UUID) -> list[waterfall.Run]:
    steps = await history.trace_steps(visitor.ledger.database, visitor.user, trace_id)
    found = await visitor.parts.notario.trace_damage(visitor.user, trace_id)
    return waterfall.runs(steps, range(len(steps)), found)


@router.get("/console/traces/{trace_id}")
async def trace(visitor: SignedIn, trace_id: UUID) -> Response:
    offset, reader = visitor.read(Window).offset, _reader(visitor)
    steps = await history.trace_steps(visitor.ledger.database, reader, trace_id)
    found = await visitor.parts.notario.trace_damage(reader, trace_id)
    shown = range(offset, offset + STEPS_PER_PAGE)
    return visitor.page(
        "trace.html",
        whose=await _name(visitor, steps[0].user_id) if steps else None,
        trace_id=trace_id,
        log=await damage.known(visitor.ledger.database),
        damage=found,
        runs=waterfall.runs(steps, shown, found),
        offset=offset,
        steps=len(steps),
        steps_per_page=STEPS_PER_PAGE,
    )


@router.get("/console/traces/{trace_id}/proof")
async def proof(visitor: SignedIn, trace_id: UUID) -> Response:
    proven = await visitor.parts.notario.prove(_reader(visitor), trace_id)
    saving = {"Content-Disposition": f'attachment; filename="proof-{trace_id}.json"'}
    return json_reply(proven, headers=saving)
