"""The `watched_files` table."""

from uuid import UUID

from contract.base import Record
from ledger.db.database import Transaction


class Taken(Record):
    path_hash: str
    content_hash: str
    size_bytes: int
    modified_ns: int
    memory_id: UUID
    made_memory: bool
    to_compare: bool


async def last_at_path(transaction: Transaction, user_id: UUID, path_hash: str) -> Taken | None:
    return await transaction.row(
        Taken, "last_watched_at_path", user_id=user_id, path_hash=path_hash
    )


async def with_content(transaction: Transaction, user_id: UUID, content_hash: str) -> list[Taken]:
    """Two at most."""
    return await transaction.rows(
        Taken, "watched_with_content", user_id=user_id, content_hash=content_hash
    )


async def to_compare(transaction: Transaction, user_id: UUID) -> list[Taken]:
    """Oldest first."""
    return await transaction.rows(Taken, "watched_to_compare", user_id=user_id)


async def before(transaction: Transaction, user_id: UUID, taken: Taken) -> Taken | None:
    """What was at its path until then."""
    return await transaction.row(Taken, "watched_before", user_id=user_id, **dict(taken))


async def compared(transaction: Transaction, user_id: UUID, taken: Taken) -> None:
    await transaction.run("compared_watched", user_id=user_id, **dict(taken))


async def add(transaction: Transaction, user_id: UUID, taken: Taken) -> None:
    await transaction.run("add_watched", user_id=user_id, **dict(taken))


async def drop(transaction: Transaction, user_id: UUID, content_hash: str) -> None:
    await transaction.run("drop_watched", user_id=user_id, content_hash=content_hash)
