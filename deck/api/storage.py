"""Retention and keys."""

from fastapi import APIRouter, Response

from deck import shapes
from deck.admin import rotation
from deck.admin.retention import Report
from deck.api.openapi.described import described
from deck.web.caller import Admitted, Authenticated, json_reply

router = APIRouter(prefix="/v1", tags=["Operating"])


@router.post("/gc", response_model=Report)
@described(fails=[403, 429])
async def collect(caller: Admitted, dry_run: bool = False, lost: bool = False) -> Response:
    """For the owner, remove expired content and orphans now.

    With `lost`, also give up the stored files that were found damaged or missing, and still are.
    """
    caller.require_owner()
    return json_reply(await caller.parts.retention.collect(dry_run=dry_run, lost=lost))


@router.get("/keys", response_model=shapes.Keys)
async def list_keys(caller: Authenticated) -> Response:
    """List your data keys.

    The owner sees everyone's and the master key's id.
    """
    reply: dict[str, object] = {
        "keys": await caller.ledger.database.all(caller.user.reporting_scope, "data_keys_in_use")
    }
    if caller.user.is_owner:
        master = caller.ledger.keys.master.key
        reply |= {"master_key_id": master.id, "rotation_unfinished": bool(master.earlier)}
    return json_reply(reply)


@router.post("/keys/rotate", response_model=shapes.Rotation)
@described(fails=[403, 409, 429])
async def rotate_keys(
    caller: Admitted, master: bool = True, data: bool = True, new_token: bool = False
) -> Response:
    """For the owner, replace the master key and the data keys."""
    caller.require_owner()
    ledger = caller.ledger
    # The master key goes first, so that the old one never wraps the new data keys.
    if master or new_token:
        await rotation.rotate_master_key(caller.parts.home, ledger, new_token=new_token)
    moved = await rotation.rotate_data_keys(ledger) if data else {"data_keys": 0, "files": 0}
    return json_reply({"master_key_id": ledger.keys.master.key.id, **moved})
