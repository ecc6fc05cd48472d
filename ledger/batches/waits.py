"""The table `batch_waits`. A batch's items of one module wait while it has a row there."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal
from uuid import UUID

from ledger.db.database import Database, Transaction
from ledger.log.journal import Journal

Probe = Literal["UP", "DOWN", "UNKNOWN"]
"""What a target's health check said. Providers have none, so theirs is UNKNOWN."""


@dataclass(frozen=True)
class Wait:
    module_name: str
    targets: list[str]
    reason: str
    since: datetime
    lasted: timedelta
    tries: int
    trial: Probe | None
    """Set while one item is allowed to try the target."""
    is_running: bool


@dataclass(frozen=True)
class DueWait:
    batch_id: UUID
    user_id: UUID
    module_name: str
    probed_module: str | None
    """The module, perhaps of a child step, whose self-hosted targets failed."""
    tried_at: datetime
    untried_for: timedelta


async def of_batch(transaction: Transaction, batch_id: UUID, user_id: UUID) -> list[Wait]:
    return await transaction.rows(Wait, "waits_of_batch", batch_id=batch_id, user_id=user_id)


async def due(database: Database) -> list[DueWait]:
    """The waits whose pause is over. Those with no item left are deleted first."""
    async with database.transaction("all") as transaction:
        await transaction.run("drop_idle_waits")
        return await transaction.rows(DueWait, "due_waits")


async def allow_trial(database: Database, wait: DueWait, probe: Probe) -> None:
    await database.run("all", "allow_trial", **vars(wait), trial=probe)


def put_back_item(
    journal: Journal,
    *,
    counts_as_failure: bool,
    targets: list[str],
    reason: str,
    probed_module: str | None,
    pause: timedelta,
) -> None:
    """Return the journal's item to the queue, and start or prolong its batch's wait."""
    journal.add_query(
        "put_back_item",
        counts_as_failure=counts_as_failure,
        targets=targets,
        reason=reason,
        probed_module=probed_module,
        pause=pause,
    )


def end(journal: Journal, batch_id: UUID | None, module_name: str) -> None:
    journal.add_query("end_wait", batch_id=batch_id, module_name=module_name)


async def end_all(transaction: Transaction, batch_id: UUID, user_id: UUID) -> None:
    await transaction.run("end_waits", batch_id=batch_id, user_id=user_id)
