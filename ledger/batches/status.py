"""How far a batch has come, and how each of its items ended."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal
from uuid import UUID

from pydantic import Field

from contract.base import Notice, Priority, Record
from contract.errors import NotFound
from contract.request import BatchMode
from ledger.batches import waits
from ledger.batches.queue import BULK_LIMIT_S, StoredBatch
from ledger.db.database import Database, Transaction
from ledger.store.results import EXPIRED

RESULT_LOST = "RESULT_LOST"

_NEEDS_NO_RETRY = ("SUCCESS", "FALLBACK", "PENDING", "RUNNING")

Stage = Literal["PENDING", "RUNNING", "COMPLETED", "CANCELLED"]


class BatchItem(Record):
    item_index: int
    trace_id: UUID
    name: str | None
    status: str
    output_ref: str | None
    error_code: str | None
    error_message: str | None
    expires_at: datetime | None = Field(
        description="When its result will be deleted. After that, its status is EXPIRED."
    )
    warnings: list[Notice]


class WaitingFor(Record):
    """A module's items wait for one of these targets to answer, and then go on."""

    module_name: str
    targets: list[str]
    reason: str
    since: datetime


class BatchSummary(Record):
    batch_id: UUID
    mode: BatchMode
    priority: Priority
    deadline: datetime | None
    created_at: datetime
    items_total: int
    status: Stage
    counts: dict[str, int]
    waiting_for: list[WaitingFor]
    with_warnings: int = Field(description="Items whose result has warnings.")
    expires_at: datetime | None = Field(description="When the first result will be deleted.")
    retryable: int
    not_retryable: int = Field(
        description="Items that lack a whole result, and whose requests are no longer kept."
    )


class BatchStatus(BatchSummary):
    items: list[BatchItem]


@dataclass(frozen=True)
class FirstItem:
    """A batch has no name, so a list of batches describes each by its first item."""

    batch_id: UUID
    module_name: str
    name: str | None


class BatchReader:
    """Reads one user's batches."""

    def __init__(self, database: Database, user_id: UUID) -> None:
        self._database = database
        self._user_id = user_id

    async def summary(self, batch_id: UUID) -> BatchSummary:
        async with self._database.transaction(self._user_id, BULK_LIMIT_S) as transaction:
            key = {"batch_id": batch_id, "user_id": self._user_id}
            if batch := await transaction.row(StoredBatch, "batch_by_id", **key):
                return await _summary(transaction, batch)
        raise NotFound("No such batch", code="BATCH_NOT_FOUND")

    async def items(
        self, batch_id: UUID, offset: int, limit: int | None, troubled: bool = False
    ) -> list[BatchItem]:
        """With `troubled`, only items that failed, were cancelled, expired or have warnings."""
        key = {"batch_id": batch_id, "user_id": self._user_id}
        async with self._database.transaction(self._user_id, BULK_LIMIT_S) as transaction:
            return await transaction.rows(
                _item, "page_of_items", **key, offset=offset, limit=limit, troubled=troubled
            )

    async def count_troubled(self, batch: BatchSummary) -> int:
        key = {"batch_id": batch.batch_id, "user_id": self._user_id}
        (warned,) = await self._database.all(self._user_id, "only_warned_count", **key)
        return _without_whole_result(batch.counts) + int(warned["count"])

    async def recent(self) -> list[BatchSummary]:
        async with self._database.transaction(self._user_id) as transaction:
            batches = await transaction.rows(StoredBatch, "recent_batches", user_id=self._user_id)
            return [await _summary(transaction, batch) for batch in batches]

    async def first_items(self, batch_ids: list[UUID]) -> dict[UUID, FirstItem]:
        items = await self._database.rows(
            self._user_id, FirstItem, "first_items", user_id=self._user_id, batch_ids=batch_ids
        )
        return {item.batch_id: item for item in items}


def _item(is_lost: bool, **columns: object) -> BatchItem:
    item = BatchItem.model_validate(columns)
    if is_lost:
        item.error_code, item.error_message = RESULT_LOST, "The stored result is damaged or missing"
    elif item.status == "EXPIRED":
        item.error_code, item.error_message = "CONTENT_NOT_FOUND", EXPIRED
    return item


async def _summary(transaction: Transaction, batch: StoredBatch) -> BatchSummary:
    groups = await transaction.all("unsuccessful_counts", **batch.key)
    counts = {row["status"]: row["count"] for row in groups if row["count"]}
    if succeeded := batch.items_total - sum(counts.values()):
        counts["SUCCESS"] = succeeded
    its_waits = await waits.of_batch(transaction, **batch.key) if "PENDING" in counts else []
    retryable = sum(row["retryable"] for row in groups)
    return BatchSummary(
        **vars(batch),
        **await transaction.one("kept_results", **batch.key),
        status="CANCELLED" if batch.cancelled else _stage(counts),
        counts=counts,
        waiting_for=[WaitingFor(**vars(wait)) for wait in its_waits if not wait.is_running],
        retryable=retryable,
        not_retryable=_without_whole_result(counts) - retryable,
    )


def _without_whole_result(counts: dict[str, int]) -> int:
    return sum(count for name, count in counts.items() if name not in _NEEDS_NO_RETRY)


def _stage(counts: dict[str, int]) -> Stage:
    if counts.keys() == {"PENDING"}:
        return "PENDING"
    return "RUNNING" if counts.keys() & {"PENDING", "RUNNING"} else "COMPLETED"
