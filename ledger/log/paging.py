"""Reading many requests a page at a time, so that memory does not grow with the ledger."""

import contextlib
from collections.abc import AsyncIterator, Sequence
from itertools import accumulate
from typing import Protocol, TypeVar

from ledger.db.database import Transaction

MOST_REQUESTS = 256
MOST_STEPS = 1024
LONG_LIMIT_S = 6 * 3600
"""For a transaction that goes through the whole ledger, or waits for one that does."""


class _HasSteps(Protocol):
    @property
    def steps(self) -> int: ...


Request = TypeVar("Request", bound=_HasSteps)


def fit_page(requests: Sequence[Request]) -> Sequence[Request]:
    """The first requests, up to MOST_STEPS steps in all. A larger request gets a page to itself."""
    fitting = sum(total <= MOST_STEPS for total in accumulate(each.steps for each in requests))
    return requests[: max(fitting, 1)]


@contextlib.asynccontextmanager
async def without_sorting(transaction: Transaction) -> AsyncIterator[None]:
    """Under row-level security the planner expects few rows, and would sort all for each page."""
    await transaction.run("allow_sorting", setting="off")
    yield
    await transaction.run("allow_sorting", setting="on")


async def use_index_scans(transaction: Transaction) -> None:
    """Like `without_sorting`, for a query that does sort a few rows. It lasts until the commit."""
    await transaction.run("follow_indexes")


async def use_one_snapshot(transaction: Transaction) -> None:
    """Every query then sees the same state of the database. Call it before the first."""
    await transaction.run("read_one_snapshot")
