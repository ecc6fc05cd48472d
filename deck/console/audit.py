"""Audit findings, and the state of the seals."""

from fastapi import Response

from deck.console.pages import console_router, see
from deck.console.paging import PAGE_ROWS, Cursor
from deck.console.visitor import SignedIn, Working

router = console_router()


@router.get("/console/audit")
async def findings(visitor: SignedIn) -> Response:
    user, cursor = visitor.user, visitor.read(Cursor)
    async with visitor.ledger.database.transaction(user.reporting_scope) as transaction:
        await transaction.run("follow_indexes")
        whose = None if user.is_owner else user.user_id
        rows = await transaction.all(
            "latest_findings", user_id=whose, limit=PAGE_ROWS + 1, **dict(cursor)
        )
        checkpoint = await transaction.first("newest_checkpoint") if user.is_owner else None
    return visitor.page("audit.html", rows=rows, checkpoint=checkpoint)


@router.post("/console/audit")
async def audit_and_seal(visitor: Working) -> Response:
    visitor.require_owner()
    await visitor.background.notario.seal()
    return see("/console/audit", done="sealed")
