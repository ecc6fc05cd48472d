"""Budgets. Money is reserved before a paid call, so concurrent calls cannot overspend together."""

from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import Literal, get_args
from uuid import UUID

from contract.errors import CostRefusal
from ledger.db.database import Database, Scope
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


async def spent(database: Database, scope: Scope, user_id: UUID) -> dict[Budget, float]:
    """So far in each budget's period. The totals cover only the users in `scope`."""
    (row,) = await database.all(scope, "spent", user_id=user_id)
    return {budget: float(row[budget]) for budget in get_args(Budget)}


async def reserve(
    database: Database, user_id: UUID, estimate_usd: float, limits: dict[Budget, float]
) -> Reservation:
    amount = usd(estimate_usd)
    async with database.transaction("all") as transaction:
        await transaction.run("lock_spend")
        so_far = await transaction.one("spent", user_id=user_id)
        for budget, limit in limits.items():
            if so_far[budget] + amount > usd(limit):
                whose, period = budget.split("_")
                raise CostRefusal(
                    f"A call of ${estimate_usd:.6f} would pass the {whose} {period} budget "
                    f"of ${limit:g}",
                    code="BUDGET_EXCEEDED",
                )
        await transaction.run("add_spend", day=so_far["today"], user_id=user_id, usd=amount)
    return Reservation(so_far["today"], amount)
