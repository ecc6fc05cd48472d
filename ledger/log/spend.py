"""Budgets. Money is reserved before a paid call, so concurrent calls cannot overspend together."""

from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import Literal
from uuid import UUID

from contract.errors import CostRefusal
from contract.runtime.grouping import Groups
from ledger.db.database import Database

Budget = Literal["total_daily", "total_monthly", "user_daily", "user_monthly"]


def usd(amount: float) -> Decimal:
    """Rounded as the ledger stores it, so that sums which should equal a limit do."""
    return round(Decimal(amount), 10)


@dataclass(frozen=True)
class Reservation:
    """Left unsettled, by a crash or an unknown cost, it counts as spent."""

    day: date
    amount: Decimal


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


class Spending:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._reservations = Groups(self._reserve_all)

    async def reserve(
        self, user_id: UUID, estimate_usd: float, limits: dict[Budget, float]
    ) -> Reservation:
        """One user's reservations that wait together share a transaction."""
        outcome = await self._reservations.join(user_id, (usd(estimate_usd), limits))
        if isinstance(outcome, CostRefusal):
            raise outcome
        return outcome

    async def _reserve_all(
        self, user_id: UUID, wanted: list[tuple[Decimal, dict[Budget, float]]]
    ) -> list[Reservation | CostRefusal]:
        outcomes: list[Reservation | CostRefusal] = []
        async with self._database.transaction("all") as transaction:
            await transaction.run("lock_spend")
            so_far, added = await transaction.one("spent", user_id=user_id), Decimal(0)
            row = {"day": so_far["today"], "user_id": user_id}
            for amount, limits in wanted:
                passed = [x for x in limits if so_far[x] + added + amount > usd(limits[x])]
                if passed:
                    await transaction.run("note_refusal", **row, usd=amount)
                    outcomes.append(_refusal(amount, passed[0], limits[passed[0]]))
                else:
                    outcomes.append(Reservation(so_far["today"], amount))
                    added += amount
            if any(isinstance(each, Reservation) for each in outcomes):
                await transaction.run("add_spend", **row, usd=added)
        return outcomes


def _refusal(amount: Decimal, budget: Budget, limit: float) -> CostRefusal:
    whose, period = budget.split("_")
    message = f"A call of ${amount:.6f} would pass the {whose} {period} budget of ${limit:g}"
    return CostRefusal(message, code="BUDGET_EXCEEDED")
