"""Writing requests' commits. Those of one user that wait together share a transaction."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

import psycopg

from contract.runtime.grouping import Groups
from ledger.db.database import Database, Row, StatementRefused, Transaction, as_json
from ledger.log.answers import Answer
from ledger.log.columns import Columns
from ledger.log.leases import close_runs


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
    common: Row = field(default_factory=dict)
    steps: list[Mapping[str, Any]] = field(default_factory=list)
    outcomes: list[Columns] = field(default_factory=list)
    """The final values for steps that were RUNNING."""
    blobs: list[Row] = field(default_factory=list)
    expiries: list[Row] = field(default_factory=list)
    answers: list[Answer] = field(default_factory=list)
    spend: list[Row] = field(default_factory=list)
    """Dollars to add to the user's spending, each with its day."""
    claim: str | None = None
    """The fingerprint of work that this run wants to be the only one to do."""
    steps_before_claim: int | None = None
    """If set, the later steps and the spending land only if the claim is won and has no answer."""
    input_ref: str | None = None
    """Retention leaves this content alone while the run is open."""
    statements: list[tuple[str, Row]] = field(default_factory=list)
    """Named queries, with their values."""


@dataclass(frozen=True)
class Recorded:
    """What became of the claim of a commit that has landed."""

    has_claim: bool = False
    answer: Answer | None = None


class Commits:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._groups = Groups(self._together)

    async def write(self, user_id: UUID, commit: Commit) -> Recorded | None:
        """None if its run has been closed as dead."""
        # Commits with extra statements have a line of their own, since those may wait for any lock.
        recorded = await self._groups.join((user_id, bool(commit.statements)), commit)
        return recorded or await self._alone(user_id, commit)

    async def _together(
        self, line: tuple[UUID, bool], commits: list[Commit]
    ) -> Sequence[Recorded | None]:
        user_id, have_statements = line
        try:
            if have_statements:
                async with self._database.transaction(user_id) as transaction:
                    row = await self._record(transaction, "record_together", user_id, commits)
            else:
                values = {"user_id": user_id, "commits": as_json(commits)}
                row = await self._database.call("record_together", **values)
        except (psycopg.DatabaseError, StatementRefused, TypeError):
            # One of them is at fault or held up. Each will try alone, and only that one suffers.
            return [None] * len(commits)
        return _results(row, commits)

    async def _alone(self, user_id: UUID, commit: Commit) -> Recorded | None:
        async with self._database.transaction(user_id) as transaction:
            row = await self._record(transaction, "record_commits", user_id, [commit])
            if recorded := _results(row, [commit])[0]:
                return recorded
            last = commit.steps[-1]["step_id"] if commit.steps else None
            state = await transaction.one(
                "commit_landed", run_id=commit.run_id, commits=commit.number, last_step_id=last
            )
            if not (state["is_counted"] or state["has_last_step"]):
                return None
            return Recorded(commit.steps_before_claim is not None and state["has_last_step"])

    async def _record(
        self, transaction: Transaction, query: str, user_id: UUID, commits: list[Commit]
    ) -> Row:
        # The statements may need the run's row, so it is closed last.
        steps = as_json([vars(each) | {"statements": None, "closes": False} for each in commits])
        row = await transaction.one(query, role=self._database.role, user_id=user_id, commits=steps)
        recorded = [each for each in commits if each.run_id not in row["left_out"]]
        await transaction.run("plan_by_keys")
        for statement, values in _in_turns(user_id, recorded):
            await transaction.run_each(statement, values)
        if closing := [each.run_id for each in recorded if each.closes]:
            await close_runs(transaction, closing)
        return row


def _results(row: Row, commits: list[Commit]) -> list[Recorded | None]:
    """None for a commit that had already landed, or whose run was closed as dead."""
    left_out, claimed = set(row["left_out"]), set(row["claimed"] or ())
    answers = {
        each["fingerprint"]: Answer(**each | {"trace_id": UUID(each["trace_id"])})
        for each in row["answered"] or ()
    }
    return [
        None
        if each.run_id in left_out
        else Recorded(each.run_id in claimed, answers.get(each.claim))
        for each in commits
    ]


def _in_turns(user_id: UUID, commits: list[Commit]) -> list[tuple[str, list[Row]]]:
    """The commits' statements, with like ones together and each commit's in their order."""
    turns: dict[tuple[int, str], list[Row]] = {}
    # Every DECK takes their locks in the same order, which prevents deadlocks.
    for commit in sorted(commits, key=lambda commit: commit.trace_id.int):
        run = {"run_id": commit.run_id, "user_id": user_id, "trace_id": commit.trace_id}
        for turn, (query, values) in enumerate(commit.statements):
            turns.setdefault((turn, query), []).append(run | values)
    return [(query, turns[turn, query]) for turn, query in sorted(turns)]
