"""Batches and their items. A queued request is encrypted with its user's key."""

import asyncio
import json
from collections.abc import AsyncIterator, Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import islice
from typing import Any, Literal
from uuid import UUID, uuid4

from contract.base import Priority
from contract.errors import BadInput, NotFound
from contract.request import Batch, BatchMode
from ledger.db.database import Row, Transaction
from ledger.ledger import Ledger
from ledger.store.cipher import Key, encrypt
from ledger.store.results import EXPIRED

ITEMS_PER_INSERT = 1000
BULK_LIMIT_S = 600
MOST_FAILURES = 3
"""An item ends as failed once a target that seemed well has failed it this often."""

Probe = Literal["UP", "DOWN", "UNKNOWN"]

_LOST = "The stored result is damaged or missing"
_NEEDS_NO_RETRY = ("SUCCESS", "FALLBACK", "PENDING", "RUNNING")


@dataclass(frozen=True)
class NewItem:
    request: object
    trace_id: UUID
    module_name: str
    name: str | None
    input_ref: str | None
    retention: timedelta
    handling: str | None = None
    """As JSON."""


@dataclass(frozen=True)
class Trial:
    """An item's trying a target for which its batch waits."""

    number: int
    probe: Probe
    waited: timedelta


@dataclass(frozen=True)
class Item:
    """An item that this process has claimed, by opening its run."""

    batch: Batch
    trace_id: UUID
    run_id: UUID
    module_name: str
    name: str | None
    starts: int
    failures: int = 0
    trial: Trial | None = None


class Batches:
    """One user's batches."""

    def __init__(self, ledger: Ledger, user_id: UUID) -> None:
        self._ledger = ledger
        self._database = ledger.database
        self._user_id = user_id

    def _key(self, batch_id: UUID) -> dict[str, UUID]:
        return {"batch_id": batch_id, "user_id": self._user_id}

    async def add(
        self, batch_id: UUID, terms: Batch, digest: str, items: Iterable[NewItem]
    ) -> None:
        """All or nothing. Sending the same batch again under its id changes nothing."""
        ours, key = self._key(batch_id), await self._ledger.keys.current(self._user_id)
        hash_key = await self._ledger.keys.for_hashes(self._user_id)
        async with self._database.transaction(self._user_id, BULK_LIMIT_S) as transaction:
            added = await transaction.first(
                "add_batch",
                **ours,
                digest=hash_key.encrypt(digest),
                mode=(terms.batch_mode or BatchMode.PARALLEL).value,
                priority=(terms.batch_priority or Priority.NORMAL).value,
                deadline=terms.batch_deadline,
                items_total=terms.items_total,
            )
            if not added:
                if hash_key.decrypt((await transaction.one("batch", **ours))["digest"]) != digest:
                    raise BadInput("Another batch has that batch_id", code="BATCH_EXISTS")
                return
            numbered = enumerate(items)
            while columns := await asyncio.to_thread(_next_columns, numbered, batch_id, key):
                await transaction.run("add_items", **ours, **columns)

    async def claim(self, batch_id: UUID) -> tuple[Item, Any] | None:
        """The next item that may start, with its request. No two processes get the same one."""
        ours, run_id = self._key(batch_id), uuid4()
        async with self._database.transaction(self._user_id) as transaction:
            batch = await transaction.one("lock_batch", **ours)
            waits = {
                wait["module_name"]: wait
                for wait in await transaction.all("waits_of_batch", **ours)
                # Past the deadline every item starts, and times out.
                if not batch["deadline"] or batch["deadline"] > datetime.now(UTC)
            }
            held = [name for name, wait in waits.items() if wait["is_running"] or not wait["trial"]]
            if (row := await _next_item(transaction, batch, held)) is None:
                return None
            index, trace_id = row["item_index"], row["trace_id"]
            await self._ledger.leases.open_run(transaction, run_id, self._user_id, trace_id)
            await transaction.run("start_item", **ours, item_index=index, run_id=run_id)
        block = Batch(
            is_batch=True,
            batch_id=batch_id,
            item_index=index,
            items_total=batch["items_total"],
            batch_mode=batch["mode"],
            batch_priority=batch["priority"],
            batch_deadline=batch["deadline"],
        )
        queued = await self._ledger.keys.decrypt(
            self._user_id, _label(batch_id, index), row["request"]
        )
        request = json.loads(queued)
        module, wait = row["module_name"], waits.get(row["module_name"])
        trial = Trial(wait["tries"] + 1, wait["trial"], wait["lasted"]) if wait else None
        item = Item(
            block, trace_id, run_id, module, row["name"], row["starts"] + 1, row["failures"], trial
        )
        return item, request

    async def status(self, batch_id: UUID, offset: int = 0, limit: int | None = None) -> Row:
        ours = self._key(batch_id)
        async with self._database.transaction(self._user_id, BULK_LIMIT_S) as transaction:
            summary = await _summary(transaction, _found(await transaction.first("batch", **ours)))
        # Read after the summary, so that a finished batch never lists an unfinished item.
        return summary | {"items": await self.items(batch_id, offset, limit)}

    async def items(
        self, batch_id: UUID, offset: int, limit: int | None, troubled: bool = False
    ) -> list[Row]:
        """`troubled` leaves out those that are unfinished, or whole and without a warning."""
        window = {"offset": offset, "limit": limit, "troubled": troubled}
        async with self._database.transaction(self._user_id, BULK_LIMIT_S) as transaction:
            items = await transaction.all("items", **self._key(batch_id), **window)
        expired = {"error_code": "CONTENT_NOT_FOUND", "error_message": EXPIRED}
        for item in items:
            if item.pop("is_lost"):
                item |= {"error_code": "RESULT_LOST", "error_message": _LOST}
            elif item["status"] == "EXPIRED":
                item |= expired
        return items

    async def recent(self) -> list[Row]:
        async with self._database.transaction(self._user_id) as transaction:
            batches = await transaction.all("recent_batches", user_id=self._user_id)
            return [await _summary(transaction, batch) for batch in batches]

    async def queued_requests(self) -> AsyncIterator[bytes]:
        """Every request that is kept to be run or retried, as JSON."""
        after: Row = self._key(UUID(int=0)) | {"item_index": -1}
        while rows := await self._database.all(self._user_id, "next_queued_requests", **after):
            for row in rows:
                label = _label(row["batch_id"], row["item_index"])
                yield await self._ledger.keys.decrypt(self._user_id, label, row.pop("request"))
            after |= rows[-1]

    async def cancel(self, batch_id: UUID) -> None:
        await self._change(batch_id, "cancel_items")

    async def retry(self, batch_id: UUID) -> int:
        """Queue again each item that did not succeed in full and is still kept. Gives how many."""
        return await self._change(batch_id, "retry_items")

    async def _change(self, batch_id: UUID, query: str) -> int:
        ours = self._key(batch_id)
        async with self._database.transaction(self._user_id, BULK_LIMIT_S) as transaction:
            _found(await transaction.first("lock_batch", **ours))
            changed = await transaction.one(query, **ours)
            await transaction.run("end_waits", **ours)
        return int(changed["count"])


async def _next_item(transaction: Transaction, batch: Row, held: list[str]) -> Row | None:
    """`held` are the modules whose items wait for a target."""
    if batch["mode"] == BatchMode.SEQUENTIAL:
        row = await transaction.first("first_unfinished_item", **batch)
        return None if row is None or row["run_id"] or row["module_name"] in held else row
    row = await transaction.first("next_item", **batch, held=held)
    # An item has its last chance alone, so that one which kills the worker takes no other with it.
    # Items that never failed go first, so none of them can meet one that is running alone.
    if row and row["put_backs"]:
        running = await transaction.one("running_items", **batch)
        if running["count"] and max(row["failures"], running["most_failures"]) >= MOST_FAILURES - 1:
            return None
    return row


def _found(batch: Row | None) -> Row:
    if batch is None:
        raise NotFound("No such batch", code="BATCH_NOT_FOUND")
    return batch


async def _summary(transaction: Transaction, batch: Row) -> Row:
    groups = await transaction.all("unsuccessful_counts", **batch)
    counts = {row["status"]: row["count"] for row in groups}
    if succeeded := batch["items_total"] - sum(counts.values()):
        counts["SUCCESS"] = succeeded
    if batch["cancelled"]:
        status = "CANCELLED"
    elif counts.keys() == {"PENDING"}:
        status = "PENDING"
    elif counts.keys() & {"PENDING", "RUNNING"}:
        status = "RUNNING"
    else:
        status = "COMPLETED"
    waits = await transaction.all("waits_of_batch", **batch) if "PENDING" in counts else []
    retryable = sum(row["retryable"] for row in groups)
    troubled = sum(count for name, count in counts.items() if name not in _NEEDS_NO_RETRY)
    shown = ("batch_id", "mode", "priority", "deadline", "created_at", "items_total")
    return {name: batch[name] for name in shown} | {
        "status": status,
        "counts": counts,
        "waiting_for": [
            {name: wait[name] for name in ("module_name", "targets", "reason", "since")}
            for wait in waits
            if not wait["is_running"]
        ],
        **await transaction.one("kept_results", **batch),
        "retryable": retryable,
        "not_retryable": troubled - retryable,
    }


def _next_columns(
    numbered: Iterable[tuple[int, NewItem]], batch_id: UUID, key: Key
) -> dict[str, list[Any]]:
    columns: dict[str, list[Any]] = {}
    for index, item in islice(numbered, ITEMS_PER_INSERT):
        sealed = encrypt(key, _label(batch_id, index), json.dumps(item.request).encode())
        for name, value in (vars(item) | {"item_index": index, "request": sealed}).items():
            columns.setdefault(name, []).append(value)
    return columns


def _label(batch_id: UUID, index: int) -> str:
    return f"Item {index} of batch {batch_id}"
