"""Finished work that need not run again, and the claims that make twin requests run once."""

from dataclasses import dataclass
from uuid import UUID

from psycopg import IntegrityError

from contract.runtime.grouping import Groups
from ledger.db.database import Database, Deferred, Transaction, as_json


@dataclass(frozen=True)
class Answer:
    fingerprint: str
    ref: str
    trace_id: UUID
    origin: object


@dataclass(frozen=True)
class Claim:
    is_won: bool
    """False while another run does the same work."""
    answer: Answer | None


class Answers:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._claims = Groups(self._claim_together)

    async def claim(self, user_id: UUID, run_id: UUID, fingerprint: str) -> Claim:
        """One user's claims that wait together share a transaction."""
        wanted = run_id, fingerprint
        claim = await self._claims.join(user_id, wanted)
        return claim or (await self._claim_all(user_id, [wanted]))[0]

    async def stored(self, user_id: UUID, fingerprints: list[str]) -> dict[str, Answer]:
        async with self._database.transaction(user_id) as transaction:
            return await _stored(transaction, user_id, fingerprints)

    async def _claim_together(
        self, user_id: UUID, wanted: list[tuple[UUID, str]]
    ) -> list[Claim] | list[None]:
        try:
            return await self._claim_all(user_id, wanted)
        except IntegrityError:
            # One of the runs was closed as dead. Each will try alone, and only that one suffers.
            return [None] * len(wanted)

    async def _claim_all(self, user_id: UUID, wanted: list[tuple[UUID, str]]) -> list[Claim]:
        run_ids, fingerprints = [each[0] for each in wanted], [each[1] for each in wanted]
        async with self._database.transaction(user_id) as transaction:
            rows = await transaction.all(
                "claim", user_id=user_id, run_ids=run_ids, fingerprints=fingerprints
            )
            answers = await _stored(transaction, user_id, fingerprints)
        won = {row["run_id"] for row in rows}
        return [Claim(run_id in won, answers.get(fingerprint)) for run_id, fingerprint in wanted]


async def _stored(
    transaction: Transaction, user_id: UUID, fingerprints: list[str]
) -> dict[str, Answer]:
    rows = await transaction.rows(Answer, "answers", user_id=user_id, fingerprints=fingerprints)
    return {row.fingerprint: row for row in rows}


def keep(journal: Deferred, fingerprint: str, ref: str, origin: object) -> None:
    journal.add_query("keep_answer", fingerprint=fingerprint, ref=ref, origin=as_json(origin))


def forget(journal: Deferred, refs: list[str]) -> None:
    journal.add_query("forget_answers", refs=refs)
