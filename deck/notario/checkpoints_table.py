"""The table `checkpoints`, which also holds their anchors in Bitcoin."""

from dataclasses import dataclass
from uuid import UUID

from deck.notario.checkpoints import Checkpoint
from ledger.db.database import Database, Transaction


@dataclass(frozen=True)
class StoredCheckpoint:
    """Not to be trusted until `checkpoints.read` has checked the note's signature."""

    tree_size: int
    note: str
    ots: bytes | None
    """Its OpenTimestamps file."""
    tx_ref: str | None
    """None until the timestamp has reached a Bitcoin block."""


async def add(transaction: Transaction, signed: Checkpoint, batch_id: UUID) -> None:
    await transaction.run("add_checkpoint", size=signed.size, note=signed.note, batch_id=batch_id)


async def newest(transaction: Transaction) -> StoredCheckpoint | None:
    return await transaction.row(StoredCheckpoint, "newest_checkpoint")


async def between(transaction: Transaction, after: int, end: int) -> list[StoredCheckpoint]:
    return await transaction.rows(StoredCheckpoint, "checkpoints_between", after=after, end=end)


async def first_anchored(transaction: Transaction, size: int) -> StoredCheckpoint | None:
    """The earliest with at least that many leaves. A confirmed one goes before a pending one."""
    return await transaction.row(StoredCheckpoint, "first_anchor", size=size)


async def last_anchored(transaction: Transaction) -> StoredCheckpoint | None:
    """A confirmed one goes before a pending one."""
    return await transaction.row(StoredCheckpoint, "best_anchor")


async def pending_anchors(database: Database) -> list[StoredCheckpoint]:
    return await database.rows("all", StoredCheckpoint, "pending_anchors")


async def set_anchor(database: Database, tree_size: int, ots: bytes, tx_ref: str | None) -> None:
    await database.run("all", "set_anchor", tree_size=tree_size, ots=ots, tx_ref=tx_ref)


async def set_anchor_failures(database: Database, messages: list[str]) -> None:
    await database.run("all", "set_anchor_failures", messages=messages)
