"""The budgets that a user should know of, and which of them are stopping work."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Literal

from deck.alfred.calling.budget import budget_limits
from deck.config.schema import Budgets
from ledger.db.database import Database
from ledger.log import spend
from ledger.users import User

Period = Literal["daily", "monthly"]

NEARLY_SPENT = 0.9
MOST_OTHERS = 10


@dataclass(frozen=True)
class BudgetUse:
    user: User | None
    """None for a budget that everyone shares."""
    period: Period
    spent: Decimal
    limit: float | None
    refused_usd: Decimal
    is_private: bool = False
    """Whether `spent` must not be shown: what others have spent is for the owner alone."""

    @property
    def share(self) -> float:
        return float(self.spent) / self.limit if self.limit else float(self.limit == 0)

    @property
    def is_blocking(self) -> bool:
        """Whether it is spent, or has no room for a call that was refused today."""
        if self.limit is None:
            return False
        return self.share >= 1 or self.spent + self.refused_usd > spend.usd(self.limit)

    @property
    def has_refused(self) -> bool:
        return self.is_blocking and self.refused_usd > 0

    @property
    def renews_at(self) -> datetime:
        today = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
        if self.period == "daily":
            return today + timedelta(days=1)
        return (today.replace(day=1) + timedelta(days=31)).replace(day=1)


async def budgets_for(database: Database, budgets: Budgets, visitor: User) -> list[BudgetUse]:
    """The visitor's own and the shared ones. The owner also gets others' that are nearly spent."""
    rows = await spend.by_user(database)
    own = [row for row in rows if row.user_id == visitor.user_id]
    mine = list(_uses(budgets, visitor, own))
    shared = list(_uses(budgets, None, rows, rows if visitor.is_owner else own))
    if not visitor.is_owner:
        return mine + [replace(use, is_private=True) for use in shared if use.limit is not None]
    others = [
        use
        for row in rows
        if not row.is_owner
        for use in _uses(budgets, User(row.user_id, row.email, is_owner=False), [row])
        if use.is_blocking or use.share >= NEARLY_SPENT
    ]
    others.sort(key=lambda use: (use.has_refused, use.is_blocking, use.share), reverse=True)
    most = max(MOST_OTHERS, sum(use.has_refused for use in others))
    return shared + [use for use in mine if use.limit is not None] + others[:most]


def _uses(
    budgets: Budgets,
    user: User | None,
    rows: list[spend.UserSpend],
    refused: list[spend.UserSpend] | None = None,
) -> Iterator[BudgetUse]:
    limits = budget_limits(budgets, user) if user else {}
    by_period: dict[Period, float | None] = {
        "daily": limits.get("user_daily") if user else budgets.total.daily,
        "monthly": limits.get("user_monthly") if user else budgets.total.monthly,
    }
    prices = (row.refused_usd for row in (rows if refused is None else refused))
    refused_usd = max(prices, default=Decimal(0))
    for period, limit in by_period.items():
        spent = sum((getattr(row, period) for row in rows), Decimal(0))
        yield BudgetUse(user, period, spent, limit, refused_usd)
