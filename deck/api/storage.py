"""Retention and keys."""

from fastapi import APIRouter, Response

from deck import shapes
from deck.admin import rotation
from deck.admin.retention import Report
from deck.api.openapi.described import described
from deck.web.caller import Admitted, Authenticated, json_reply

router = APIRouter(prefix="/v1")


@router.post("/gc")
@described(gives=Report)
async def collect(caller: Admitted, dry_run: bool = False) -> Response:
    caller.require_owner()
    return json_reply(await caller.http.app.state.background.retention.collect(dry_run=dry_run))


@router.get("/keys")
@described(gives=shapes.Keys)
async def keys(caller: Authenticated) -> Response:
    reply: dict[str, object] = {
        "keys": await caller.ledger.database.all(caller.user.reporting_scope, "data_keys_in_use")
    }
    if caller.user.is_owner:
        master = caller.ledger.keys.master.key
        reply |= {"master_key_id": master.id, "rotation_unfinished": bool(master.earlier)}
    return json_reply(reply)


@router.post("/keys/rotate")
@described(gives=shapes.Rotation)
async def rotate(
    caller: Admitted, master: bool = True, data: bool = True, new_token: bool = False
) -> Response:
    caller.require_owner()
    ledger = caller.ledger
    # The master key goes first, so that the old one never wraps the new data keys.
    if master or new_token:
        await rotation.rotate_master_key(caller.http.app.state.home, ledger, new_token=new_token)
    moved = await rotation.rotate_data_keys(ledger) if data else {"data_keys": 0, "files": 0}
    return json_reply({"master_key_id": ledger.keys.master.key.id, **moved})
