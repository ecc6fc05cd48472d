"""Going through many requests a few at a time, so that memory stays flat."""

from itertools import accumulate

from ledger.db.database import Row, Transaction

MOST_REQUESTS = 256
MOST_STEPS = 1024
LONG_LIMIT_S = 6 * 3600
"""For a transaction that goes through the whole ledger, or waits for one that does."""


async def next_page(
    transaction: Transaction, query: str, after: int, **values: object
) -> list[Row]:
    """The query's first rows, while their `steps` fit a page. A larger request comes alone."""
    # Row-level security makes the planner expect few rows, and so sort all of them for each page.
    await transaction.run("allow_sorting", setting="off")
    rows = await transaction.all(query, after=after, limit=MOST_REQUESTS, **values)
    await transaction.run("allow_sorting", setting="on")
    fitting = sum(total <= MOST_STEPS for total in accumulate(row["steps"] for row in rows))
    return rows[: max(fitting, 1)]


async def steps_by_run(
    transaction: Transaction, query: str, page: list[Row]
) -> dict[str, list[Row]]:
    steps: dict[str, list[Row]] = {row["run_id"]: [] for row in page if row["run_id"]}
    for step in await transaction.all(query, run_ids=list(steps)):
        steps[step["run_id"]].append(step)
    return steps
