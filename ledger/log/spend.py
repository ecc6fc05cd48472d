"""Budgets. Money is reserved before a paid call, so concurrent calls cannot overspend together."""

from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import Literal
from uuid import UUID

from contract.errors import CostRefusal
from ledger.db.database import Database
from ledger.log.journal import Journal

Budget = Literal["total_daily", "total_monthly", "user_daily", "user_monthly"]


def usd(amount: float) -> Decimal:
    """Rounded as the ledger stores it, so that sums which should equal a limit do."""
    return round(Decimal(amount), 10)


@dataclass(frozen=True)
class Reservation:
    """Left unsettled, by a crash or an unknown cost, it counts as spent."""

    day: date
    amount: Decimal

    def settle(self, journal: Journal, cost_usd: float) -> None:
        if difference := usd(cost_usd) - self.amount:
            journal.add_query("add_spend", day=self.day, usd=difference)


@dataclass(frozen=True)
class UserSpend:
    user_id: UUID
    email: str | None
    is_owner: bool
    daily: Decimal
    monthly: Decimal
    refused_usd: Decimal
    """The price of today's latest call that a budget refused, or 0."""


async def by_user(database: Database) -> list[UserSpend]:
    """So far in this UTC day and month, for each user who has spent or been refused."""
    return await database.rows("all", UserSpend, "spend_by_user")


async def reserve(
    database: Database, user_id: UUID, estimate_usd: float, limits: dict[Budget, float]
) -> Reservation:
    amount = usd(estimate_usd)
    async with database.transaction("all") as transaction:
        await transaction.run("lock_spend")
        so_far = await transaction.one("spent", user_id=user_id)
        row = {"day": so_far["today"], "user_id": user_id, "usd": amount}
        passed = [name for name, limit in limits.items() if so_far[name] + amount > usd(limit)]
        await transaction.run("note_refusal" if passed else "add_spend", **row)
    if passed:
        whose, period = passed[0].split("_")
        raise CostRefusal(
            f"A call of ${estimate_usd:.6f} would pass the {whose} {period} budget "
            f"of ${limits[passed[0]]:g}",
            code="BUDGET_EXCEEDED",
        )
    return Reservation(so_far["today"], amount)
