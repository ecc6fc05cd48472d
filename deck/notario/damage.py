"""The audits' checks of the sealed log. What they find is kept, for every page to show."""

from dataclasses import dataclass
from uuid import UUID

from deck.notario.key_store import KeyStore
from deck.notario.verifying import FIRST_RUN, Check, Problem
from ledger.db.database import Database, Row, Transaction, as_json
from ledger.log.paging import LONG_LIMIT_S

STEPS_PER_ROUND = 20_000
MESSAGE = "The sealed log is damaged, so traces and figures may be wrong. Run: deck audit"


@dataclass(frozen=True)
class Known:
    is_damaged: bool
    anchor_failures: list[str]
    damaged_files: int


async def known(database: Database) -> Known:
    """As the latest audits left it. Nothing is checked now."""
    (row,) = await database.all("all", "known_damage")
    return Known(**row)


async def warnings(database: Database) -> list[str]:
    """For a list or a total read from the log, which cannot show a row that was deleted."""
    return [MESSAGE] if (await known(database)).is_damaged else []


async def with_warnings(database: Database, reply: Row) -> Row:
    return reply | {"warnings": found} if (found := await warnings(database)) else reply


async def check_all(database: Database, key_store: KeyStore) -> Row:
    """Gives a report like that of `deck verify`."""
    check = Check(key_store)
    async with database.transaction("all", LONG_LIMIT_S) as transaction:
        await transaction.run("lock_seals")
        await check.leaves(transaction)
        await check.unannounced(transaction)
        await check.shortened(transaction)
        await transaction.run("forget_log_checks")
        await _record(transaction, "leaves", check.problems)
    return check.report()


async def check_next_part(
    database: Database, key_store: KeyStore, steps: int = STEPS_PER_ROUND
) -> None:
    """Go on from where any DECK last stopped, and start again after the end."""
    leaves, requests = Check(key_store), Check(key_store)
    async with database.transaction("all", LONG_LIMIT_S) as transaction:
        await transaction.run("lock_seals")
        starts = {row["subject"]: row["resume_at"] for row in await transaction.all("log_checks")}
        leaf = await leaves.leaves(transaction, int(starts.get("leaves") or 0), steps)
        await _record(transaction, "leaves", leaves.problems, leaf)

        start = UUID(starts.get("requests") or FIRST_RUN.hex)
        end = await _run_after(transaction, start, steps)
        await requests.unannounced(transaction, start, end)
        await requests.shortened(transaction, start, end)
        await _record(transaction, "requests", requests.problems, end)


async def _run_after(transaction: Transaction, start: UUID, steps: int) -> UUID | None:
    # Row-level security makes the planner expect few rows, and so sort all of them.
    await transaction.run("allow_sorting", setting="off")
    row = await transaction.first("run_after_steps", start=start, steps=steps)
    await transaction.run("allow_sorting", setting="on")
    return row["run_id"] if row else None


async def note_sealing(database: Database, refusal: str | None) -> None:
    """Sealing checks the log's end each time, which the parts may take long to reach."""
    async with database.transaction("all") as transaction:
        await _record(transaction, "end", [Problem("log", refusal)] if refusal else [])


async def _record(
    transaction: Transaction, subject: str, problems: list[Problem], resume_at: object = None
) -> None:
    await transaction.run(
        "record_log_check",
        subject=subject,
        resume_at=None if resume_at is None else str(resume_at),
        found=bool(problems),
    )
    if problems:
        await transaction.run("add_damage", found=as_json([each._asdict() for each in problems]))
