"""Finished work that need not run again. A request's commits store it, and claim it."""

from dataclasses import dataclass
from uuid import UUID

from ledger.db.database import Database, Deferred


@dataclass(frozen=True)
class Answer:
    fingerprint: str
    ref: str
    trace_id: UUID
    origin: object


async def stored(database: Database, user_id: UUID, fingerprints: list[str]) -> dict[str, Answer]:
    rows = await database.rows(
        user_id, Answer, "answers", user_id=user_id, fingerprints=fingerprints
    )
    return {row.fingerprint: row for row in rows}


def forget(journal: Deferred, refs: list[str]) -> None:
    journal.add_query("forget_answers", refs=refs)
