"""The queue of batches and their items. A queued request is encrypted with its user's key."""

import asyncio
import contextlib
import json
from collections.abc import AsyncIterator, Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import islice
from typing import Any
from uuid import UUID

from contract.base import Priority
from contract.errors import BadInput, DeckError, NotFound
from contract.modules import MODULES
from contract.request import Batch, BatchMode
from ledger.batches import waits
from ledger.db.database import Database, Row, Transaction, as_json
from ledger.db.ids import ordered_id
from ledger.ledger import Ledger
from ledger.log.journal import Journal
from ledger.store.cipher import Key, encrypt

ITEMS_PER_INSERT = 1000
BULK_LIMIT_S = 600
MOST_FAILURES = 3
"""An item ends as failed once a target that seemed well has failed it this often."""
SMALL_PER_JOB = 8
"""So many small items start together, since one alone costs less than its trips to the ledger."""
_SMALL_BYTES = 4096
_QUICK_MODULES = [
    name for name, each in MODULES.items() if each.contract.capabilities.expected_latency_ms <= 50
]


@dataclass(frozen=True)
class StoredBatch:
    """A row of the table `batches`."""

    batch_id: UUID
    user_id: UUID
    ticket: UUID
    """A random id by which jobs name the batch, since their arguments are logged."""
    digest: str
    mode: str
    priority: str
    deadline: datetime | None
    items_total: int
    cancelled: bool
    created_at: datetime
    remember: bool

    @property
    def key(self) -> dict[str, UUID]:
        return {"batch_id": self.batch_id, "user_id": self.user_id}


@dataclass(frozen=True)
class UnfinishedBatch(StoredBatch):
    ready: int
    """How many of its unfinished items are not waiting for a target."""


@dataclass(frozen=True)
class _QueuedItem:
    item_index: int
    trace_id: UUID
    module_name: str
    name: str | None
    request: bytes
    starts: int
    failures: int
    put_backs: int
    run_id: UUID | None
    is_small: bool = False


@dataclass(frozen=True)
class NewItem:
    request: object
    trace_id: UUID
    module_name: str
    name: str | None
    input_ref: str | None
    retention: timedelta
    handling: dict[str, object] | None = None


@dataclass(frozen=True)
class Trial:
    """One item's try at a target that its batch is waiting for."""

    number: int
    probe: waits.Probe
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


Claimed = tuple[Item, Any]
"""An item, with its request."""


class Batches:
    """One user's batches."""

    def __init__(self, ledger: Ledger, user_id: UUID) -> None:
        self._ledger = ledger
        self._database = ledger.database
        self._user_id = user_id

    def _key(self, batch_id: UUID) -> dict[str, UUID]:
        return {"batch_id": batch_id, "user_id": self._user_id}

    async def add(
        self,
        batch_id: UUID,
        terms: Batch,
        digest: str,
        items: Iterable[NewItem],
        remember: bool = False,
    ) -> None:
        """All or nothing. Sending the same batch again under its id changes nothing."""
        ours, key = self._key(batch_id), await self._ledger.keys.current(self._user_id)
        hash_key = await self._ledger.keys.for_hashes(self._user_id)
        async with self._database.transaction(self._user_id, BULK_LIMIT_S) as transaction:
            added = await transaction.first(
                "add_batch",
                **ours,
                digest=hash_key.encrypt(digest),
                remember=remember,
                mode=(terms.batch_mode or BatchMode.PARALLEL).value,
                priority=(terms.batch_priority or Priority.NORMAL).value,
                deadline=terms.batch_deadline,
                items_total=terms.items_total,
            )
            if not added:
                if (
                    hash_key.decrypt((await transaction.one("batch_digest", **ours))["digest"])
                    != digest
                ):
                    raise BadInput("Another batch has that batch_id", code="BATCH_EXISTS")
                return
            numbered = enumerate(items)
            while rows := await asyncio.to_thread(_next_rows, numbered, batch_id, key):
                await transaction.run("add_items", **ours, **rows)

    async def claim(self, batch_id: UUID, jobs: int, groups: bool = False) -> list[list[Claimed]]:
        """What up to `jobs` jobs may start next: one item each or, with `groups`, several small
        ones. No two processes get the same item."""
        ours, room = self._key(batch_id), jobs * SMALL_PER_JOB
        started: list[tuple[Item, _QueuedItem]] = []
        async with self._database.transaction(self._user_id) as transaction:
            batch = await _lock(transaction, ours)
            # Past the deadline every item starts, and times out.
            is_overdue = batch.deadline and batch.deadline <= datetime.now(UTC)
            while room >= SMALL_PER_JOB:
                its_waits = [] if is_overdue else await waits.of_batch(transaction, **ours)
                if not (rows := await _next_items(transaction, batch, its_waits, room, groups)):
                    break
                items = [_item(batch, row, its_waits) for row in rows]
                await self._start(transaction, batch_id, items)
                started += zip(items, rows, strict=True)
                room -= sum(1 if row.is_small else SMALL_PER_JOB for row in rows)
        requests = await asyncio.gather(*(self._request(x, row.request) for x, row in started))
        alone, small = list[list[Claimed]](), list[Claimed]()
        for (item, row), request in zip(started, requests, strict=True):
            if row.is_small:
                small.append((item, request))
            else:
                alone.append([(item, request)])
        return alone + [small[x : x + SMALL_PER_JOB] for x in range(0, len(small), SMALL_PER_JOB)]

    async def _start(self, transaction: Transaction, batch_id: UUID, items: list[Item]) -> None:
        run_ids, trace_ids = [each.run_id for each in items], [each.trace_id for each in items]
        await self._ledger.leases.open_runs(transaction, self._user_id, run_ids, trace_ids)
        indexes = [each.batch.item_index for each in items]
        await transaction.run(
            "start_items", **self._key(batch_id), run_ids=run_ids, indexes=indexes
        )

    async def _request(self, item: Item, encrypted: bytes) -> Any:
        label = _label(item.batch.batch_id, item.batch.item_index)
        return json.loads(await self._ledger.keys.decrypt(self._user_id, label, encrypted))

    async def queued_requests(self) -> AsyncIterator[bytes]:
        """Every request that is kept to be run or retried, as JSON."""
        after: Row = self._key(UUID(int=0)) | {"item_index": -1}
        while rows := await self._database.all(self._user_id, "next_queued_requests", **after):
            for row in rows:
                label = _label(row["batch_id"], row["item_index"])
                yield await self._ledger.keys.decrypt(self._user_id, label, row.pop("request"))
            after |= rows[-1]

    async def cancel(self, batch_id: UUID) -> None:
        async with self._changing(batch_id) as transaction:
            # Running items last, since their own commits wait while this holds their rows.
            for even_running in (False, True):
                values = self._key(batch_id) | {"even_running": even_running}
                await transaction.run("cancel_items", **values)

    async def retry(self, batch_id: UUID) -> int:
        """Queue again each item that did not succeed in full and is still kept. Gives how many."""
        async with self._changing(batch_id) as transaction:
            return int((await transaction.one("retry_items", **self._key(batch_id)))["count"])

    @contextlib.asynccontextmanager
    async def _changing(self, batch_id: UUID) -> AsyncIterator[Transaction]:
        ours = self._key(batch_id)
        async with self._database.transaction(self._user_id, BULK_LIMIT_S) as transaction:
            await _lock(transaction, ours)
            yield transaction
            await waits.end_all(transaction, **ours)


async def by_ticket(database: Database, ticket: str) -> StoredBatch | None:
    return await database.row("all", StoredBatch, "batch_by_ticket", ticket=ticket)


async def unfinished(database: Database, count_up_to: int) -> list[UnfinishedBatch]:
    return await database.rows(
        "all", UnfinishedBatch, "unfinished_batches", count_up_to=count_up_to
    )


def finish_item(
    journal: Journal, status: str, output_ref: str | None, error: DeckError | None
) -> None:
    """Record how the journal's item ended, in the same transaction as its last step."""
    journal.add_query(
        "finish_item",
        status=status,
        output_ref=output_ref,
        error_code=error and error.code,
        error_message=error and error.message,
    )


def release_item(journal: Journal) -> None:
    """The journal's item stopped through no fault of its own, so this start is not a crash."""
    journal.add_query("release_item")


async def _lock(transaction: Transaction, key: dict[str, UUID]) -> StoredBatch:
    if batch := await transaction.row(StoredBatch, "lock_batch", **key):
        return batch
    raise NotFound("No such batch", code="BATCH_NOT_FOUND")


async def _next_items(
    transaction: Transaction,
    batch: StoredBatch,
    its_waits: list[waits.Wait],
    room: int,
    groups: bool,
) -> list[_QueuedItem]:
    """Only one, where starting it may hold back the others."""
    held = [wait.module_name for wait in its_waits if wait.is_running or not wait.trial]
    if batch.mode == BatchMode.SEQUENTIAL:
        first = await transaction.rows(_QueuedItem, "first_unfinished_item", **batch.key)
        return [item for item in first if not (item.run_id or item.module_name in held)]
    items = await transaction.rows(
        _QueuedItem,
        "next_items",
        **batch.key,
        held=held,
        most=1 if its_waits else room,
        room=room,
        places=SMALL_PER_JOB,
        quick=_QUICK_MODULES if groups and not its_waits else [],
        small_bytes=_SMALL_BYTES,
    )
    if not (items and items[0].put_backs):
        return [item for item in items if not item.put_backs]
    # An item's last try runs alone, so that one which kills the worker fails no other item.
    # Items that were never put back all start before it, so they need not be checked.
    running = await transaction.one("running_items", **batch.key)
    is_last_try = max(items[0].failures, running["most_failures"]) >= MOST_FAILURES - 1
    return [] if running["count"] and is_last_try else items[:1]


def _item(batch: StoredBatch, row: _QueuedItem, its_waits: list[waits.Wait]) -> Item:
    block = Batch(
        is_batch=True,
        batch_id=batch.batch_id,
        item_index=row.item_index,
        items_total=batch.items_total,
        batch_mode=BatchMode(batch.mode),
        batch_priority=Priority(batch.priority),
        batch_deadline=batch.deadline,
    )
    wait = next((each for each in its_waits if each.module_name == row.module_name), None)
    trial = Trial(wait.tries + 1, wait.trial, wait.lasted) if wait and wait.trial else None
    run_id, starts = ordered_id(), row.starts + 1
    return Item(block, row.trace_id, run_id, row.module_name, row.name, starts, row.failures, trial)


def _next_rows(numbered: Iterable[tuple[int, NewItem]], batch_id: UUID, key: Key) -> Row | None:
    """The values for `add_items`. JSON is several times quicker to write than Postgres's arrays."""
    items, requests = [], []
    for index, item in islice(numbered, ITEMS_PER_INSERT):
        requests.append(encrypt(key, _label(batch_id, index), json.dumps(item.request).encode()))
        retention = f"{item.retention.days} days {item.retention.seconds} seconds"
        items.append(vars(item) | {"item_index": index, "request": None, "retention": retention})
    return {"items": as_json(items), "requests": requests} if items else None


def _label(batch_id: UUID | None, index: int | None) -> str:
    return f"Item {index} of batch {batch_id}"
