"""The queue of requests that await SENTINEL-DEEP, and what its reviews have cost."""

from dataclasses import dataclass
from uuid import UUID

from ledger.db.database import Database, Transaction


@dataclass(frozen=True)
class Unreviewed:
    position: int
    run_id: UUID


@dataclass(frozen=True)
class Usage:
    this_hour: int
    usd: float
    """In the last 24 hours."""


async def begin_hourly_round(database: Database) -> bool:
    """True for one caller an hour, of all the DECKs that share the database."""
    return await database.first("all", "begin_hourly_round") is not None


async def drop_stale(database: Database) -> None:
    async with database.transaction("all", limit_s=120) as transaction:
        await transaction.run("lapse_reviews")


async def waiting(database: Database, reasons: list[str], limit: int) -> list[Unreviewed]:
    return await database.rows("all", Unreviewed, "unreviewed", reasons=reasons, limit=limit)


async def usage(transaction: Transaction) -> Usage:
    return Usage(**await transaction.one("reviews_so_far"))


async def claim(transaction: Transaction, position: int, review_id: UUID, usd: float) -> bool:
    """Reserves `usd`, and marks that trace as a review. False if another DECK has the request."""
    asked = {"position": position, "review_id": review_id, "usd": usd}
    return await transaction.first("claim_review", **asked) is not None


async def settle(transaction: Transaction, review_id: UUID, owner: UUID) -> None:
    """Replaces the reserved amount with the real cost, if that is known."""
    await transaction.run("settle_review", review_id=review_id, owner=owner)


async def record(transaction: Transaction, position: int, flagged: bool) -> None:
    await transaction.run("record_review", position=position, flagged=flagged)


async def requeue(transaction: Transaction, position: int) -> None:
    await transaction.run("review_again", position=position)
