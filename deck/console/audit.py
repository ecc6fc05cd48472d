"""Audit findings, and the state of the seals."""

from fastapi import Response

from deck.console.pages import console_router, see
from deck.console.paging import PAGE_ROWS, Cursor
from deck.console.visitor import SignedIn, Working
from deck.notario import damage
from deck.notario.checkpoints import BrokenSeal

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
    log = await damage.known(visitor.ledger.database)
    return visitor.page("audit.html", rows=rows, checkpoint=checkpoint, log=log)


@router.post("/console/audit")
async def audit_and_seal(visitor: Working) -> Response:
    """The page itself shows damage and failed anchors, for as long as they last."""
    visitor.require_owner()
    notario = visitor.parts.notario
    try:
        sealed = await notario.seal()
    except BrokenSeal:
        if (await notario.check_log())["ok"]:
            raise
        return see("/console/audit")
    is_whole = (await notario.check_log())["ok"]
    if not is_whole or (await damage.known(visitor.ledger.database)).anchor_failures:
        return see("/console/audit")
    return see("/console/audit", done="flagged" if sealed["light"]["findings"] else "sealed")
