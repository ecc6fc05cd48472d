"""Audit findings, and the state of the seals."""

from fastapi import Response

from deck.console.pages import console_router, see
from deck.console.paging import PAGE_ROWS, PinnedWindow
from deck.console.visitor import SignedIn, Working
from deck.notario import checkpoints_table, damage
from deck.notario.checkpoints import BrokenSeal
from deck.sentinel import findings_table

router = console_router()


@router.get("/console/audit")
async def findings(visitor: SignedIn) -> Response:
    database, window = visitor.ledger.database, visitor.read_filters(PinnedWindow)
    found = await findings_table.page(database, visitor.user, PAGE_ROWS, **dict(window))
    async with database.transaction("all") as transaction:
        checkpoint = await checkpoints_table.newest(transaction) if visitor.user.is_owner else None
    log = await damage.known(database)
    return visitor.page(
        "audit.html",
        found=found,
        offset=window.offset,
        pinned=window.pin(found.findings[0].found_at if found.findings else None),
        checkpoint=checkpoint,
        log=log,
    )


@router.post("/console/audit")
async def audit_and_seal(visitor: Working) -> Response:
    """The page itself shows damage and failed anchors, for as long as they last."""
    visitor.require_owner()
    notario = visitor.parts.notario
    try:
        sealed = await visitor.parts.sentinel.audit_and_seal()
    except BrokenSeal:
        if (await notario.check_log()).ok:
            raise
        return see("/console/audit")
    is_whole = (await notario.check_log()).ok
    if not is_whole or (await damage.known(visitor.ledger.database)).anchor_failures:
        return see("/console/audit")
    return see("/console/audit", done="flagged" if sealed.light.findings else "sealed")
