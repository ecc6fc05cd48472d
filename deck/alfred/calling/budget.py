"""What one request has spent, checked against its cost cap and the budgets."""

from datetime import UTC, datetime
from decimal import Decimal

from contract.errors import CostRefusal
from deck.config.schema import Budgets
from ledger.log import spend
from ledger.log.journal import Journal
from ledger.users import User


class RequestBudget:
    def __init__(self, spending: spend.Spending, journal: Journal, user: User) -> None:
        self._spending = spending
        self._journal = journal
        self._user = user
        self._against_cap = Decimal(0)
        self._costs: list[float | None] = []

    @property
    def total_usd(self) -> float | None:
        """The sum of the known costs, or None if that is 0 and some cost is unknown."""
        total = round(sum(filter(None, self._costs)), 10)
        return None if self.unknown_costs and not total else total

    @property
    def unknown_costs(self) -> int:
        return self._costs.count(None)

    async def reserve(
        self, estimate_usd: float | None, calls: float, cap: float | None, budgets: Budgets
    ) -> spend.Reservation:
        """Reserve one call's price. Refused if `calls` such calls would exceed the cap."""
        limits = budget_limits(budgets, self._user)
        if estimate_usd is None and (cap is not None or limits):
            raise CostRefusal(
                "Its price is unknown, so it cannot run under a cost cap or budget. Give the price "
                "under `providers` in deployment.yaml.",
                code="UNKNOWN_PRICE",
            )
        estimate_usd = estimate_usd or 0
        total = max(self._against_cap + spend.usd(estimate_usd), spend.usd(estimate_usd * calls))
        if cap is not None and total > spend.usd(cap):
            raise CostRefusal(
                f"It would bring the request to ${total:.6f}, over its cap of ${cap:g}"
            )
        # Counted before the await, since the request's other pieces reserve concurrently.
        self._against_cap += spend.usd(estimate_usd)
        if not limits:
            # With nothing to check, it is recorded with the call's intent.
            reservation = spend.Reservation(datetime.now(UTC).date(), spend.usd(estimate_usd))
            self._journal.add_spend(reservation.day, reservation.amount)
            return reservation
        await self._journal.settle_claim()
        try:
            return await self._spending.reserve(self._user.user_id, estimate_usd, limits)
        except CostRefusal:
            self._against_cap -= spend.usd(estimate_usd)
            raise

    def spent(self, cost_usd: float | None, reservation: spend.Reservation | None) -> None:
        """An unknown cost leaves the estimate standing against the cap and the budgets."""
        self._costs.append(cost_usd)
        if reservation and cost_usd is not None:
            difference = spend.usd(cost_usd) - reservation.amount
            self._against_cap += difference
            self._journal.add_spend(reservation.day, difference)


def budget_name(user: User) -> str:
    """The user's key under `budgets.users`."""
    return "owner" if user.is_owner else user.email or str(user.user_id)


def budget_limits(budgets: Budgets, user: User) -> dict[spend.Budget, float]:
    own = budgets.users.get(budget_name(user))
    usual = None if user.is_owner else budgets.per_user
    limits: dict[spend.Budget, float | None] = {
        "total_daily": budgets.total.daily,
        "total_monthly": budgets.total.monthly,
    }
    for budget in filter(None, (usual, own)):
        if budget.daily is not None:
            limits["user_daily"] = budget.daily
        if budget.monthly is not None:
            limits["user_monthly"] = budget.monthly
    return {name: limit for name, limit in limits.items() if limit is not None}
