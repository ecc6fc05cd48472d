"""Retention and keys."""

from typing import Annotated
from uuid import UUID

from fastapi import APIRouter, Query

from contract.base import OmittedIfNone, Record
from deck.admin import rotation
from deck.admin.retention import Report
from deck.api.openapi.described import described
from deck.web.caller import Admitted, Authenticated
from ledger.store.data_keys import DataKey

router = APIRouter(prefix="/v1", tags=["Operating"])

Lost = Annotated[bool, Query(description="Also give up files that are damaged or missing")]


@router.post("/gc")
@described(fails=[403, 429])
async def collect(caller: Admitted, dry_run: bool = False, lost: Lost = False) -> Report:
    """For the owner, remove expired content and orphans now.

    With `lost`, also give up the stored files that were found damaged or missing, and still are.
    """
    caller.require_owner()
    return await caller.parts.retention.collect(dry_run=dry_run, lost=lost)


class Keys(Record):
    keys: list[DataKey]
    master_key_id: OmittedIfNone[UUID] = None
    rotation_unfinished: OmittedIfNone[bool] = None


@router.get("/keys")
async def list_keys(caller: Authenticated) -> Keys:
    """List your data keys.

    The owner sees everyone's and the master key's id.
    """
    reply = Keys(keys=await caller.ledger.keys.in_use(caller.user.reporting_scope))
    if caller.user.is_owner:
        master = caller.ledger.keys.master.key
        reply.master_key_id, reply.rotation_unfinished = master.id, bool(master.earlier)
    return reply


class Rotation(Record):
    master_key_id: UUID
    data_keys: int
    files: int


@router.post("/keys/rotate")
@described(fails=[403, 409, 429])
async def rotate_keys(
    caller: Admitted, master: bool = True, data: bool = True, new_token: bool = False
) -> Rotation:
    """For the owner, replace the master key and the data keys."""
    caller.require_owner()
    ledger = caller.ledger
    # The master key goes first, so that the old one never wraps the new data keys.
    if master or new_token:
        await rotation.rotate_master_key(caller.parts.home, ledger, new_token=new_token)
    moved = (
        await rotation.rotate_data_keys(ledger) if data else rotation.Moved(data_keys=0, files=0)
    )
    return Rotation(master_key_id=ledger.keys.master.key.id, **moved)
