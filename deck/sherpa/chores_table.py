"""The `chores` table: background work that a write queues in its own transaction."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from uuid import UUID

from deck.sherpa.identity import Subject
from ledger.db.database import Transaction
from ledger.log.journal import Journal


@dataclass(frozen=True)
class Chore:
    chore_id: int
    user_id: UUID
    memory_id: UUID | None
    event_id: UUID | None
    tries: int
    set_aside: str | None
    """Why it cannot be done for now. Such a chore holds up nothing, and is retried now and then."""


@dataclass(frozen=True)
class PendingWork:
    kind: str
    is_due: bool
    is_queued: bool
    """Whether an idle daemon should stay running for it."""


@dataclass(frozen=True)
class Backlog:
    waiting: int
    set_aside: int
    reembedding: int


async def pending_work(
    transaction: Transaction, now: datetime, idle_since: datetime
) -> list[PendingWork]:
    """Every kind of Sherpa's background work, including those that need no chore."""
    return await transaction.rows(PendingWork, "sherpa_work", now=now, idle_since=idle_since)


async def claim(transaction: Transaction, kind: str, lease: timedelta) -> Chore | None:
    return await transaction.row(Chore, "claim_chore", kind=kind, lease=lease)


async def next_user(transaction: Transaction, kind: str) -> UUID | None:
    row = await transaction.first("user_with_chores", kind=kind)
    return row["user_id"] if row else None


async def claim_group(
    transaction: Transaction, user_id: UUID, kind: str, lease: timedelta, limit: int
) -> list[int]:
    rows = await transaction.all(
        "claim_chores_of_user", user_id=user_id, kind=kind, lease=lease, limit=limit
    )
    return [row["chore_id"] for row in rows]


async def unembedded(transaction: Transaction, subject: Subject, limit: int) -> list[int] | None:
    """The chores that can give a memory its vectors now. None if no memory lacks any."""
    rows = await transaction.all("unembedded_memories", limit=limit, **subject.key)
    return [row["chore_id"] for row in rows if not row["set_aside"]] if rows else None


async def embedding_backlog(transaction: Transaction) -> Backlog:
    return Backlog(**await transaction.one("embedding_backlog"))


async def wait_for_model(transaction: Transaction, chore_id: int, delay: timedelta) -> None:
    await transaction.run("wait_for_model", chore_id=chore_id, delay=delay)


async def hand_to_next_space(transaction: Transaction, chore_ids: list[int]) -> None:
    await transaction.run("hand_chores_to_next_space", chore_ids=chore_ids)


async def finish(transaction: Transaction, chore_ids: list[int]) -> None:
    await transaction.run("finish_chores", chore_ids=chore_ids)


async def postpone(
    transaction: Transaction, chore_ids: list[int], delay: timedelta, set_aside: str | None
) -> None:
    await transaction.run("put_off_chores", chore_ids=chore_ids, delay=delay, set_aside=set_aside)


def finish_with_steps(journal: Journal, chore_id: int) -> None:
    """In the transaction of the journal's next steps."""
    journal.add_query("finish_chores", chore_ids=[chore_id])


def postpone_with_steps(
    journal: Journal, chore_id: int, delay: timedelta, set_aside: str | None
) -> None:
    journal.add_query("put_off_chores", chore_ids=[chore_id], delay=delay, set_aside=set_aside)
