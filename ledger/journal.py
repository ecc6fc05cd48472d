"""One request's pen in the ledger: it gathers steps and writes them in few transactions."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Literal
from uuid import UUID, uuid4

from contract.errors import LedgerUnavailable
from ledger.database import Database, as_json
from ledger.leases import LEASE, Leases

StepType = Literal[
    "INIT",
    "VALIDATE",
    "ROUTE",
    "TRANSFORM",
    "FALLBACK",
    "PERSIST",
    "NOTIFY",
    "COMPLETE",
    "ERROR",
    "CANCEL",
]
Columns = dict[str, Any]

# An outcome may have been paid for, so it waits out a restart of Postgres.
PATIENCE_S = 2 * LEASE.total_seconds()


class LeaseLost(LedgerUnavailable):
    pass


@dataclass
class _Commit:
    steps: list[Columns] = field(default_factory=list)
    statements: list[tuple[str, Columns]] = field(default_factory=list)


def _timing(started: datetime) -> Columns:
    now = datetime.now(UTC)
    return {"timestamp_completed": now, "duration_ms": round((now - started).total_seconds() * 1e3)}


class Journal:
    def __init__(
        self,
        database: Database,
        leases: Leases,
        user_id: UUID,
        trace_id: UUID,
        opened_run: UUID | None = None,
    ) -> None:
        self.user_id = user_id
        self.trace_id = trace_id
        self.run_id = opened_run or uuid4()
        self.common: Columns = {"run_id": self.run_id}
        """Columns that every step of the request repeats."""
        self.finished: list[Columns] = []
        """The steps that have ended, from which metrics, spans and log lines are made."""
        self._database = database
        self._leases = leases
        self._opened = opened_run is not None
        self._commits = 0
        self._next = _Commit()
        self._turn = asyncio.Lock()
        self._lost: LedgerUnavailable | None = None

    def step(
        self, kind: StepType, status: str, started: datetime | None = None, **columns: object
    ) -> None:
        started = started or datetime.now(UTC)
        self.finished.append(self._add(kind, status, started, columns | _timing(started)))

    def begin(self, kind: StepType, **columns: object) -> Callable[..., None]:
        """Add a RUNNING step. Returns the function that finishes it, given its last columns."""
        started = datetime.now(UTC)
        step = self._add(kind, "RUNNING", started, columns)

        def finish(status: str, **columns: object) -> None:
            final = {"status_code": status, **_timing(started), **columns}
            self.finished.append(step | final)
            self.also("finish_step", step_id=step["step_id"], columns=as_json(final))

        return finish

    def _add(self, kind: StepType, status: str, started: datetime, columns: Columns) -> Columns:
        head = {"step_id": uuid4(), "step_type": kind, "status_code": status}
        self._next.steps.append(step := head | {"timestamp_started": started} | columns)
        return step

    def also(self, query: str, /, **values: object) -> None:
        """Run a query in the same transaction as the next steps."""
        self._next.statements.append((query, values))

    async def commit(self) -> None:
        """Once begun, a commit goes through even if the request is cancelled."""
        commit, self._next = self._next, _Commit()
        task = asyncio.create_task(self._write_in_turn(commit))
        task.add_done_callback(lambda done: done.cancelled() or done.exception())
        await asyncio.shield(task)

    async def close(self) -> None:
        self.also("close_run")
        await self.commit()

    async def _write_in_turn(self, commit: _Commit) -> None:
        async with self._turn:
            give_up = time.monotonic() + (PATIENCE_S if self._commits else 0)
            while self._lost is None:
                try:
                    return await self._write(commit)
                except LedgerUnavailable as error:
                    if isinstance(error, LeaseLost) or time.monotonic() > give_up:
                        # Later steps would leave a hole. The lease runs out and closes the trace.
                        self._lost = error
                    else:
                        await asyncio.sleep(0.25)
            raise self._lost

    async def _write(self, commit: _Commit) -> None:
        run = {"run_id": self.run_id, "user_id": self.user_id, "trace_id": self.trace_id}
        commits = self._commits + 1
        async with self._database.transaction(self.user_id) as transaction:
            if not self._opened:
                await self._leases.open_run(transaction, **run)
            input_ref = self.common.get("input_ref")
            if await transaction.first("advance_run", **run, commits=commits, input_ref=input_ref):
                if commit.steps:
                    common, steps = as_json(self.common), as_json(commit.steps)
                    await transaction.run("append_steps", **run, common=common, steps=steps)
                for query, values in commit.statements:
                    await transaction.run(query, **run | values)
            else:
                last = commit.steps[-1]["step_id"] if commit.steps else None
                state = await transaction.one(
                    "commit_landed", **run, commits=commits, last_step_id=last
                )
                if not state["landed"]:
                    raise LeaseLost("The ledger was out of reach for too long; send it again")
        self._opened, self._commits = True, commits
