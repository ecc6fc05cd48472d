"""Batches and their items. A queued request is encrypted with its user's key."""

import asyncio
import json
from collections.abc import AsyncIterator, Iterable
from dataclasses import dataclass
from datetime import timedelta
from itertools import islice
from typing import Any
from uuid import UUID, uuid4

from contract.base import Priority
from contract.errors import BadInput, NotFound
from contract.request import Batch, BatchMode
from ledger.books import Ledger
from ledger.cipher import Key, encrypt
from ledger.database import Row, Transaction

ITEMS_PER_INSERT = 1000
BULK_LIMIT_S = 600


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
class Item:
    """An item that this process has claimed, by opening its run."""

    batch: Batch
    trace_id: UUID
    run_id: UUID
    module_name: str
    name: str | None
    starts: int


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
        async with self._database.transaction(self._user_id, BULK_LIMIT_S) as transaction:
            added = await transaction.first(
                "add_batch",
                **ours,
                digest=digest,
                mode=(terms.batch_mode or BatchMode.PARALLEL).value,
                priority=(terms.batch_priority or Priority.NORMAL).value,
                deadline=terms.batch_deadline,
                items_total=terms.items_total,
            )
            if not added:
                if (await transaction.one("batch", **ours))["digest"] != digest:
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
            sequential = batch["mode"] == BatchMode.SEQUENTIAL
            row = await transaction.first("next_item", **ours, sequential=sequential)
            if row is None or row["run_id"]:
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
        item = Item(block, trace_id, run_id, row["module_name"], row["name"], row["starts"] + 1)
        return item, request

    async def status(self, batch_id: UUID, offset: int = 0, limit: int | None = None) -> Row:
        ours = self._key(batch_id)
        async with self._database.transaction(self._user_id, BULK_LIMIT_S) as transaction:
            summary = await _summary(transaction, _found(await transaction.first("batch", **ours)))
            # Read after the summary, so that a finished batch never lists an unfinished item.
            items = await transaction.all("items", **ours, offset=offset, limit=limit)
        return summary | {"items": items}

    async def items(self, batch_id: UUID, offset: int, limit: int) -> list[Row]:
        ours = self._key(batch_id)
        return await self._database.all(self._user_id, "items", **ours, offset=offset, limit=limit)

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

    async def retry(self, batch_id: UUID) -> None:
        """Queue again every item that did not succeed in full."""
        await self._change(batch_id, "retry_items")

    async def _change(self, batch_id: UUID, query: str) -> None:
        ours = self._key(batch_id)
        async with self._database.transaction(self._user_id, BULK_LIMIT_S) as transaction:
            _found(await transaction.first("lock_batch", **ours))
            await transaction.run(query, **ours)


def _found(batch: Row | None) -> Row:
    if batch is None:
        raise NotFound("No such batch", code="BATCH_NOT_FOUND")
    return batch


async def _summary(transaction: Transaction, batch: Row) -> Row:
    others = await transaction.all("unsuccessful_counts", **batch)
    counts = {row["status"]: row["count"] for row in others}
    if succeeded := batch["items_total"] - sum(counts.values()):
        counts["SUCCESS"] = succeeded
    if batch["cancelled"]:
        status = "CANCELLED"
    elif counts.keys() == {"PENDING"}:
        status = "PENDING"
    else:
        status = "RUNNING" if counts.keys() & {"PENDING", "RUNNING"} else "COMPLETED"
    shown = ("batch_id", "mode", "priority", "deadline", "created_at", "items_total")
    return {name: batch[name] for name in shown} | {"status": status, "counts": counts}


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
