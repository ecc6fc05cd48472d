"""Routes that export and erase a user."""

from collections.abc import AsyncIterator

from fastapi import APIRouter, Response
from fastapi.responses import StreamingResponse
from pydantic import Field

from contract.base import Block
from contract.boundary import check_json
from deck.admin.erasure import Erasure, erase
from deck.admin.export import Export, check_export, export
from deck.api.openapi.described import described
from deck.web.caller import Authenticated

router = APIRouter(prefix="/v1", tags=["Audits and seals"])


class ErasureRequest(Block):
    user: str = Field(max_length=254)
    rewrite_files: bool = True


@router.get("/export", response_model=Export)
@described(fails=[403, 404])
async def export_user(caller: Authenticated, user: str) -> Response:
    """For the owner, stream all that DECK holds about a user."""
    caller.require_owner()
    check_json(user, "user")
    user_id = (await caller.ledger.users.named(user)).user_id
    await check_export(caller.ledger, user_id)

    async def parts() -> AsyncIterator[bytes]:
        async for part in export(caller.ledger, user_id):
            caller.alfred.touch()
            yield part

    return StreamingResponse(parts(), media_type="application/json")


@router.post("/erasures")
@described(
    ErasureRequest,
    example={"user": "user@example.com", "rewrite_files": False},
    fails=[403, 404, 409, 429],
)
async def erase_user(caller: Authenticated) -> Erasure:
    """For the owner, destroy a user's content, memories, keys and personal details.

    It cannot be undone. Every seal still holds. Requests wait while `rewrite_files` rewrites the
    database's files.
    """
    caller.require_owner()
    asked = await caller.read_body(ErasureRequest)
    with caller.alfred.admitted():
        user = await caller.ledger.users.named(asked.user)
        return await erase(caller.ledger, caller.parts.home, user.user_id, asked.rewrite_files)
