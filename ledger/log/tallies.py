"""Figures and lists of ended requests, at a cost that does not grow with the ledger.

A request's last step queues itself in the transaction that writes it, and `count_ended` moves the
queue into the tallies in another. So each request is counted once, whatever crashes.
"""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Literal
from uuid import UUID

from contract.modules import MODULES
from ledger.db.database import Database, Scope, Transaction
from ledger.log.paging import use_index_scans

Period = Literal["minute", "hour", "day"]

EVERYONE = UUID(int=0)
ANSWERED = ["SUCCESS", "FALLBACK", "PARTIAL"]
REQUESTS_PER_PASS = 5000
START_OF_TIME = datetime.min.replace(tzinfo=UTC)
END_OF_TIME = datetime.max.replace(tzinfo=UTC)


async def lock(transaction: Transaction) -> None:
    """Nothing else is counted until the transaction ends."""
    await transaction.run("lock_tallies")


async def count_ended(database: Database) -> None:
    # SHERPA is the module of a webhook's calls.
    known = {"modules": [*MODULES, "SHERPA"], "answered": ANSWERED, "everyone": EVERYONE}
    while True:
        async with database.transaction("all", limit_s=120) as transaction:
            if await transaction.first("any_untallied") is None:
                return
            await lock(transaction)
            counted = await transaction.one("tally_ended", limit=REQUESTS_PER_PASS, **known)
        if counted["taken"] < REQUESTS_PER_PASS:
            return


@dataclass(frozen=True)
class PeriodTotals:
    starts_at: datetime
    tier: str
    requests: int
    self_hosted_usd: float
    external_usd: float


@dataclass(frozen=True)
class TargetTotals:
    """Of one module's requests that ran in the same place."""

    module_name: str
    tier: str
    providers: str
    is_replay: bool
    requests: int
    answered: int
    failed: int
    fell_back: int
    usd: float
    unknown_costs: int


@dataclass(frozen=True)
class Latency:
    starts_at: datetime | None
    """None for the row that covers all the periods."""
    tier: str
    median_ms: float
    p95_ms: float


@dataclass(frozen=True)
class Figures:
    by_time: list[PeriodTotals]
    by_place: list[TargetTotals]
    latencies: list[Latency]


@dataclass(frozen=True)
class RequestKind:
    module_name: str
    status_code: str
    tier: str
    is_background: bool
    """Whether it was DECK's own work, which no caller sent."""
    requests: int


@dataclass
class ListedRequest:
    """The fields from `user_id` on are read from its last step, and are None if that is gone."""

    module_name: str
    status_code: str
    tier: str
    is_background: bool
    ended_at: datetime
    step_id: UUID
    providers: str
    usd: float
    unknown_costs: int
    trace_id: UUID
    run_id: UUID
    user_id: UUID | None
    email: str | None
    human_readable: str | None
    duration_ms: int | None
    error_code: str | None
    error_message: str | None
    fallback_reason: str | None
    damage: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Tallies:
    """One user's, or everyone's."""

    database: Database
    scope: Scope

    @classmethod
    async def current(cls, database: Database, scope: Scope) -> "Tallies":
        await count_ended(database)
        return cls(database, scope)

    @property
    def _user_id(self) -> UUID:
        return EVERYONE if self.scope == "all" else self.scope

    async def figures(self, period: Period, since: datetime) -> Figures:
        asked = {"user_id": self._user_id, "period": period, "since": since}
        async with self.database.transaction(self.scope) as transaction:
            return Figures(
                await transaction.rows(PeriodTotals, "tallies_by_time", **asked),
                await transaction.rows(
                    TargetTotals, "tallies_by_place", answered=ANSWERED, **asked
                ),
                await transaction.rows(Latency, "latency_quantiles", **asked),
            )

    async def kinds(
        self, period: Period | None = None, since: datetime = START_OF_TIME
    ) -> list[RequestKind]:
        """Each kind of request that has occurred, and how often: ever, or in some periods."""
        asked = {"user_id": self._user_id, "period": period or "ever", "since": since}
        return await self.database.rows(self.scope, RequestKind, "kinds_of_request", **asked)

    async def latest(
        self,
        kinds: list[RequestKind],
        limit: int,
        offset: int = 0,
        since: datetime = START_OF_TIME,
        before: datetime = END_OF_TIME,
    ) -> list[ListedRequest]:
        """Requests of those kinds, newest first."""
        asked = self._selection(kinds, since, before) | {"limit": limit, "offset": offset}
        async with self.database.transaction(self.scope) as transaction:
            await use_index_scans(transaction)
            return await transaction.rows(ListedRequest, "latest_endings", **asked)

    async def count(self, kinds: list[RequestKind], since: datetime, before: datetime) -> int:
        """This one does grow with the requests that it counts."""
        async with self.database.transaction(self.scope) as transaction:
            await use_index_scans(transaction)
            row = await transaction.one("count_endings", **self._selection(kinds, since, before))
        return int(row["count"])

    def _selection(
        self, kinds: list[RequestKind], since: datetime, before: datetime
    ) -> dict[str, object]:
        return {
            "user_id": self._user_id,
            "modules": [kind.module_name for kind in kinds],
            "statuses": [kind.status_code for kind in kinds],
            "tiers": [kind.tier for kind in kinds],
            "backgrounds": [kind.is_background for kind in kinds],
            "since": since,
            "before": before,
        }
