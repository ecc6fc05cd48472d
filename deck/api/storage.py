"""Retention and keys."""

from fastapi import APIRouter, Response

from deck import rotation, shapes
from deck.api.door import Admitted, Entered, json_reply
from deck.api.openapi.described import described
from deck.retention import Report

router = APIRouter(prefix="/v1")


@router.post("/gc")
@described(gives=Report)
async def collect(door: Admitted, dry_run: bool = False) -> Response:
    door.require_owner()
    return json_reply(await door.http.app.state.background.retention.collect(dry_run=dry_run))


@router.get("/keys")
@described(gives=shapes.Keys)
async def keys(door: Entered) -> Response:
    reply: dict[str, object] = {
        "keys": await door.ledger.database.all(door.user.reporting_scope, "data_keys_in_use")
    }
    if door.user.is_owner:
        master = door.ledger.keys.master.key
        reply |= {"master_key_id": master.id, "rotation_unfinished": bool(master.earlier)}
    return json_reply(reply)


@router.post("/keys/rotate")
@described(gives=shapes.Rotation)
async def rotate(
    door: Admitted, master: bool = True, data: bool = True, new_token: bool = False
) -> Response:
    door.require_owner()
    ledger = door.ledger
    # The master key goes first, so that the old one never wraps the new data keys.
    if master or new_token:
        await rotation.rotate_master_key(door.http.app.state.home, ledger, new_token=new_token)
    moved = await rotation.rotate_data_keys(ledger) if data else {"data_keys": 0, "files": 0}
    return json_reply({"master_key_id": ledger.keys.master.key.id, **moved})
