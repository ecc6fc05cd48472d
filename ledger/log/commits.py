"""Writing requests' commits. Those of one user that wait together share a transaction."""

from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

import psycopg

from contract.runtime.grouping import Groups
from ledger.db.database import Database, StatementRefused, as_json
from ledger.log.leases import close_run

Columns = dict[str, Any]


@dataclass
class Commit:
    """What one request has to record. All of it lands, or none."""

    run_id: UUID
    trace_id: UUID
    number: int = 0
    """Counts its run's commits from 1, so that the database can ignore one sent twice."""
    holder: str | None = None
    lease: str | None = None
    """This and `holder` are set only on the commit that opens its run."""
    closes: bool = False
    common: Columns = field(default_factory=dict)
    steps: list[Columns] = field(default_factory=list)
    outcomes: list[Columns] = field(default_factory=list)
    """The final values for steps that were RUNNING."""
    blobs: list[Columns] = field(default_factory=list)
    expiries: list[Columns] = field(default_factory=list)
    statements: list[tuple[str, Columns]] = field(default_factory=list)
    """Named queries, with their values."""


class Commits:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._groups = Groups(self._together)

    async def write(self, user_id: UUID, commit: Commit) -> bool:
        """False if its run has been closed as dead."""
        # A commit with extra statements is written alone, since they may wait for any lock.
        recorded = not commit.statements and await self._groups.join(user_id, commit)
        return recorded or await self._alone(user_id, commit)

    async def _together(self, user_id: UUID, commits: list[Commit]) -> list[bool]:
        # Every DECK locks traces in the same order, which prevents deadlocks.
        ordered = as_json(sorted(commits, key=lambda commit: commit.trace_id.int))
        try:
            row = await self._database.call("record_together", user_id=user_id, commits=ordered)
        except (psycopg.DatabaseError, StatementRefused, TypeError):
            # One of them is at fault or held up. Each will try alone, and only that one suffers.
            return [False] * len(commits)
        return [commit.run_id not in row["left_out"] for commit in commits]

    async def _alone(self, user_id: UUID, commit: Commit) -> bool:
        run = {"run_id": commit.run_id, "user_id": user_id, "trace_id": commit.trace_id}
        # The statements may need the run's row.
        first = vars(commit) | {"statements": None, "closes": False}
        async with self._database.transaction(user_id) as transaction:
            row = await transaction.one(
                "record_commits", role=self._database.role, **run, commits=as_json([first])
            )
            if row["left_out"]:
                last = commit.steps[-1]["step_id"] if commit.steps else None
                state = await transaction.one(
                    "commit_landed", **run, commits=commit.number, last_step_id=last
                )
                return bool(state["landed"])
            for query, values in commit.statements:
                await transaction.run(query, **run | values)
            if commit.closes:
                await close_run(transaction, commit.run_id)
        return True
