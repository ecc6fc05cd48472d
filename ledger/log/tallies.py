"""Figures and lists of ended requests, at a cost that does not grow with the ledger.

A request's last step queues itself in the transaction that writes it, and `count_ended` moves the
queue into the tallies in another. So each request is counted once, whatever crashes.
"""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal
from uuid import UUID

from contract.modules import MODULES
from ledger.db.database import Database, Row, Scope

Period = Literal["minute", "hour", "day"]

EVERYONE = UUID(int=0)
ANSWERED = ["SUCCESS", "FALLBACK", "PARTIAL"]
REQUESTS_PER_PASS = 5000
END_OF_TIME = datetime.max.replace(tzinfo=UTC)


async def count_ended(database: Database) -> None:
    # SHERPA is the module of a webhook's calls.
    known = {"modules": [*MODULES, "SHERPA"], "answered": ANSWERED, "everyone": EVERYONE}
    while True:
        async with database.transaction("all", limit_s=120) as transaction:
            if await transaction.first("any_untallied") is None:
                return
            await transaction.run("lock_tallies")
            counted = await transaction.one("tally", limit=REQUESTS_PER_PASS, **known)
        if counted["taken"] < REQUESTS_PER_PASS:
            return


@dataclass(frozen=True)
class Figures:
    by_time: list[Row]
    by_place: list[Row]
    latencies: list[Row]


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
                await transaction.all("tallies_by_time", **asked),
                await transaction.all("tallies_by_place", answered=ANSWERED, **asked),
                await transaction.all("latency_quantiles", **asked),
            )

    async def kinds(self) -> list[Row]:
        """Each combination of module, status and tier that has occurred, and how often."""
        return await self.database.all(self.scope, "kinds_of_request", user_id=self._user_id)

    async def latest(
        self,
        kinds: list[Row],
        limit: int,
        before: datetime = END_OF_TIME,
        before_id: UUID = EVERYONE,
    ) -> list[Row]:
        """Requests of those kinds, newest first."""
        async with self.database.transaction(self.scope) as transaction:
            await transaction.run("follow_indexes")
            return await transaction.all(
                "latest_endings",
                user_id=self._user_id,
                modules=[kind["module_name"] for kind in kinds],
                statuses=[kind["status_code"] for kind in kinds],
                tiers=[kind["tier"] for kind in kinds],
                before=before,
                before_id=before_id,
                limit=limit,
            )
