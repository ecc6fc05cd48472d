"""The table `log_checks`, and the queries that look for steps that were added or deleted."""

from dataclasses import dataclass
from typing import Annotated, Literal
from uuid import UUID

from pydantic import Field

from ledger.db.database import Database, Transaction, as_json
from ledger.log.paging import without_sorting

MOST_PROBLEMS = 1000
UNANNOUNCED = "A step belongs to no request that DECK knows of"
NOT_AS_AUDITED = "The request does not have the steps that were audited"
MISCOUNTED = "The trace does not have the number of steps that DECK wrote"

Subject = Literal["leaves", "requests", "end"]
"""The checks that each keep their own progress: of the seals, of step counts, and of sealing."""

_Id = Annotated[str, Field(json_schema_extra={"format": "uuid"})]


@dataclass(frozen=True)
class Problem:
    problem: str
    message: str
    trace_id: _Id | None = None
    step_id: _Id | None = None
    run_id: Annotated[str | None, Field(exclude=True)] = None


@dataclass(frozen=True)
class KnownDamage:
    is_damaged: bool
    """Of the log."""
    anchor_failures: list[str]
    damaged_files: int


@dataclass(frozen=True)
class StepCount:
    run_id: UUID
    is_announced: bool
    """Whether the request has its row in `audits`."""
    steps: int
    steps_audited: int | None
    trace_adds_up: bool | None
    lacks_seal: bool | None


async def known(database: Database) -> KnownDamage:
    """What earlier checks found. Nothing is checked now."""
    (found,) = await database.rows("all", KnownDamage, "known_damage")
    return found


async def resume_points(transaction: Transaction) -> dict[Subject, str | None]:
    return {row["subject"]: row["resume_at"] for row in await transaction.all("resume_points")}


async def forget_checks(transaction: Transaction) -> None:
    await transaction.run("forget_log_checks")


async def record_check(
    transaction: Transaction,
    subject: Subject,
    problems: list[Problem],
    resume_at: int | UUID | None = None,
) -> None:
    """Each problem becomes a finding. With no `resume_at`, the pass has reached its end."""
    resume = None if resume_at is None else str(resume_at)
    await transaction.run(
        "record_log_check", subject=subject, resume_at=resume, found=bool(problems)
    )
    if problems:
        await transaction.run("add_damage", found=as_json(problems))


async def run_after(transaction: Transaction, start: UUID, steps: int) -> UUID | None:
    """The id of the request that lies that many steps after `start`."""
    async with without_sorting(transaction):
        row = await transaction.first("run_after_steps", start=start, steps=steps)
    return row["run_id"] if row else None


async def step_counts(transaction: Transaction, run_ids: list[UUID]) -> list[StepCount]:
    return await transaction.rows(StepCount, "step_counts", run_ids=run_ids)


async def added_steps(transaction: Transaction, start: UUID, end: UUID | None) -> list[Problem]:
    """Steps that no seal would ever cover, among the requests with ids in that range."""
    rows = await transaction.all("unannounced_steps", start=start, end=end, limit=MOST_PROBLEMS)
    return [Problem("added", UNANNOUNCED, **row) for row in rows]


async def lost_steps(transaction: Transaction, start: UUID, end: UUID | None) -> list[Problem]:
    """Deleted steps that had no seal, and so show only in the counts."""
    messages = {"shortened_requests": NOT_AS_AUDITED, "shortened_traces": MISCOUNTED}
    return [
        Problem("removed", message, **row)
        for query, message in messages.items()
        for row in await transaction.all(query, start=start, end=end, limit=MOST_PROBLEMS)
    ]
