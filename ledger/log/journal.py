"""One request's journal: it buffers the request's steps, and writes them in few transactions."""

import asyncio
import time
from collections.abc import Mapping
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Any, Unpack
from uuid import UUID

from contract.base import Profile
from contract.errors import LedgerUnavailable
from ledger.db.database import Row
from ledger.db.ids import ordered_id
from ledger.ledger import Ledger
from ledger.log.answers import Answer
from ledger.log.columns import Columns, Finish, StepType
from ledger.log.commits import Commit, Recorded
from ledger.log.hashes import HashKey
from ledger.log.leases import LEASE

# A result may have been paid for, so its commit is retried long enough for Postgres to restart.
RETRY_FOR_S = 2 * LEASE.total_seconds()

_HASHES = ("idempotency_key", "input_hash", "output_hash", "sha256")
_IN_FIRST_STEP = ("caller_step_id", "idempotency_key", "input_hash", "input_ref")
"""A LITE request's other steps leave these out. The view `whole_steps` fills them in."""


class LeaseLost(LedgerUnavailable):
    pass


class ClaimRefused(Exception):
    """The work is done already, or another run is doing it."""

    def __init__(self, recorded: Recorded) -> None:
        self.recorded = recorded


def _timing(started: datetime) -> Columns:
    now = datetime.now(UTC)
    return {"timestamp_completed": now, "duration_ms": round((now - started).total_seconds() * 1e3)}


def _encrypted(key: HashKey, row: Mapping[str, Any]) -> Row:
    return {**row, **{name: key.encrypt(row[name]) for name in _HASHES if row.get(name)}}


class Journal:
    def __init__(
        self, ledger: Ledger, user_id: UUID, trace_id: UUID, opened_run: UUID | None = None
    ) -> None:
        self.user_id = user_id
        self.trace_id = trace_id
        self.run_id = opened_run or ordered_id()
        self.common: Columns = {"run_id": self.run_id}
        """Columns that every step of the request repeats."""
        self.finished: list[Columns] = []
        """The steps that have ended, from which metrics, spans and log lines are made."""
        self.hash_key: HashKey | None = None
        """Encrypts every hash that is written. It is the user's key, unless another is set."""
        self._ledger = ledger
        self._opened = opened_run is not None
        self._commits = 0
        self._next = Commit(self.run_id, trace_id)
        self._write_lock = asyncio.Lock()
        self._lost: LedgerUnavailable | None = None
        self._scheduled_commit: asyncio.Handle | None = None
        self._background_commit: asyncio.Task[Recorded] | None = None
        self._finished_before_claim: int | None = None

    async def load_hash_key(self) -> HashKey:
        self.hash_key = self.hash_key or await self._ledger.keys.for_hashes(self.user_id)
        return self.hash_key

    def encrypt_hash(self, sha256: str) -> str:
        """For a hash that is stored outside the steps, once the key is loaded."""
        if self.hash_key is None:
            raise RuntimeError("The journal's hash key is not loaded")
        return self.hash_key.encrypt(sha256)

    def step(
        self,
        kind: StepType,
        status: str,
        started: datetime | None = None,
        **columns: Unpack[Columns],
    ) -> None:
        started = started or datetime.now(UTC)
        self.finished.append(self._add(kind, status, started, columns | _timing(started)))

    def begin(self, kind: StepType, **columns: Unpack[Columns]) -> Finish:
        """Add a RUNNING step."""
        started = datetime.now(UTC)
        step = self._add(kind, "RUNNING", started, columns)

        def finish(status: str, **columns: Unpack[Columns]) -> None:
            final: Columns = {"status_code": status, **_timing(started), **columns}
            self.finished.append(step | final)
            self._next.outcomes.append(final | {"step_id": step["step_id"]})

        return finish

    def _add(self, kind: StepType, status: str, started: datetime, columns: Columns) -> Columns:
        step: Columns = {
            "step_id": ordered_id(),
            "step_type": kind,
            "status_code": status,
            "timestamp_started": started,
            **columns,
        }
        self._next.steps.append(step)
        return step

    def add_blob(self, row: Row) -> None:
        self._next.blobs.append(row)

    def set_expiry(self, ref: str, expires_at: datetime, took_s: float) -> None:
        """A file's expiry can be brought forward by any amount, but put off by `took_s` at most."""
        self._next.expiries.append({"ref": ref, "expires_at": expires_at, "took_s": took_s})

    def keep_answer(self, fingerprint: str, ref: str, origin: object) -> None:
        self._next.answers.append(Answer(fingerprint, ref, self.trace_id, origin))

    def add_spend(self, day: date, usd: Decimal) -> None:
        self._next.spend.append({"day": day, "usd": str(usd)})

    def add_query(self, query: str, /, **values: object) -> None:
        """Run a query in the same transaction as the next steps."""
        self._next.statements.append((query, values))

    async def commit(self, claim: str | None = None) -> Recorded:
        """Once begun, a commit goes through even if the request is cancelled.

        With `claim`, it also asks to be the only run that does the work of that fingerprint.
        """
        earlier, self._background_commit = self._background_commit, None
        self._next.claim = claim or self._next.claim
        is_conditional = self._next.steps_before_claim is not None
        recorded = await asyncio.shield(self._begin_commit())
        if earlier:
            earlier.result()
        if is_conditional:
            if recorded.answer or not recorded.has_claim:
                raise ClaimRefused(recorded)
            self._finished_before_claim = None
        return recorded

    def defer_claim(self, claim: str) -> None:
        """Let the next commit make the claim. It raises ClaimRefused unless this run is to do the
        work, and then records none of the steps and spending that are added from now on."""
        self._next.claim, self._next.steps_before_claim = claim, len(self._next.steps)
        self._finished_before_claim = len(self.finished)

    async def settle_claim(self) -> None:
        """Make a deferred claim now, before a wait or an expense that a replay would not have."""
        if self._next.steps_before_claim is not None:
            await self.commit()

    def drop_claim(self) -> bool:
        """Forget a deferred claim, and the steps since. False if there is none, or it was won."""
        if self._finished_before_claim is None:
            return False
        del self.finished[self._finished_before_claim :]
        steps = self._next.steps[: self._next.steps_before_claim or 0]
        self._next = Commit(self.run_id, self.trace_id, steps=steps, blobs=self._next.blobs)
        self._finished_before_claim = None
        return True

    def commit_soon(self) -> None:
        """Commit when the request next awaits anything. If it awaits `commit`, only one is made."""

        def begin() -> None:
            self._background_commit = self._begin_commit()

        self._scheduled_commit = asyncio.get_running_loop().call_soon(begin)

    async def close(self) -> None:
        self._next.closes = True
        self._next.claim = self._next.steps_before_claim = None
        await self.commit()

    def _begin_commit(self) -> asyncio.Task[Recorded]:
        if self._scheduled_commit:
            self._scheduled_commit.cancel()
        commit, self._next = self._next, Commit(self.run_id, self.trace_id)
        task = asyncio.create_task(self._write_in_turn(commit))
        task.add_done_callback(lambda done: done.cancelled() or done.exception())
        return task

    async def _write_in_turn(self, commit: Commit) -> Recorded:
        async with self._write_lock:
            give_up = time.monotonic() + (RETRY_FOR_S if self._commits else 0)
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

    async def _write(self, commit: Commit) -> Recorded:
        key = await self.load_hash_key()
        common, once = dict(self.common), {}
        if common.get("profile") == Profile.LITE:
            once = {name: common.pop(name, None) for name in _IN_FIRST_STEP}
        steps = [{**once, **x} if x["step_type"] == "INIT" else x for x in commit.steps]
        commit.number, commit.input_ref = self._commits + 1, self.common.get("input_ref")
        commit.common = _encrypted(key, common)
        commit.steps = [_encrypted(key, step) for step in steps]
        commit.blobs = [_encrypted(key, blob) for blob in commit.blobs]
        if not self._opened:
            commit.holder, commit.lease = self._ledger.leases.holder, str(LEASE)
        if not (recorded := await self._ledger.commits.write(self.user_id, commit)):
            raise LeaseLost("The ledger was out of reach for too long; send it again")
        self._opened, self._commits = True, commit.number
        return recorded
