"""The `chores` table: background work that a write queues in its own transaction."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from uuid import UUID

from deck.sherpa.identity import Subject
from ledger.db.database import Transaction
from ledger.log.journal import Journal

FEW_FILES = 4
"""A search waits for this many files to be embedded, and not for more."""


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


async def claim_in_turn(
    transaction: Transaction, kind: str, lease: timedelta, last_user: UUID, even_set_aside: bool
) -> Chore | None:
    terms = {"kind": kind, "lease": lease, "even_set_aside": even_set_aside}
    claim = partial(transaction.row, Chore, "claim_chore_in_turn", **terms)
    return await claim(after=last_user) or await claim(after=UUID(int=0))


async def renew(transaction: Transaction, chore: Chore, lease: timedelta) -> bool:
    """False if the chore is no longer the caller's to do."""
    return bool(await transaction.first("renew_chore", lease=lease, **vars(chore)))


async def release(transaction: Transaction, chore: Chore) -> None:
    await transaction.run("release_chore", chore_id=chore.chore_id)


async def queue(
    transaction: Transaction,
    user_id: UUID,
    memory_id: UUID,
    kind: str,
    *,
    is_bulk: bool = False,
    delay: timedelta = timedelta(),
) -> None:
    await transaction.run(
        "queue_chore", user_id=user_id, memory_id=memory_id, kind=kind, is_bulk=is_bulk, delay=delay
    )


async def drop(transaction: Transaction, user_id: UUID, memory_id: UUID, *kinds: str) -> None:
    """What is being done for them is then not saved."""
    await transaction.run("drop_chores", user_id=user_id, memory_id=memory_id, kinds=list(kinds))


async def restart_reading(transaction: Transaction, user_id: UUID, memory_id: UUID) -> None:
    await transaction.run("restart_file_chores", user_id=user_id, memory_id=memory_id)


async def next_user(transaction: Transaction, kind: str) -> UUID | None:
    row = await transaction.first("user_with_chores", kind=kind)
    return row["user_id"] if row else None


async def claim_group(
    transaction: Transaction, user_id: UUID, kind: str, lease: timedelta, limit: int
) -> list[int]:
    """Files come after all else, and one at a time, so that a new note never waits for many."""
    claim = partial(
        transaction.all, "claim_chores_of_user", user_id=user_id, kind=kind, lease=lease
    )
    rows = await claim(is_bulk=False, limit=limit) or await claim(is_bulk=True, limit=1)
    return [row["chore_id"] for row in rows]


async def unembedded(transaction: Transaction, subject: Subject, limit: int) -> list[int] | None:
    """The chores that can give a memory its vectors now. None if no memory lacks any."""
    rows = await transaction.all("unembedded_memories", limit=limit, **subject.key)
    is_pile = sum(row["is_bulk"] and not row["set_aside"] for row in rows) > FEW_FILES
    ready = (row for row in rows if not (row["set_aside"] or (is_pile and row["is_bulk"])))
    return [row["chore_id"] for row in ready] if rows else None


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
