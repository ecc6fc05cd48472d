"""Reading the ledger: traces, recent requests and costs."""

from typing import Any
from uuid import UUID

from contract.errors import NotFound
from ledger.db.database import Database, Row
from ledger.users import User


async def trace_user(database: Database, user: User, trace_id: UUID) -> UUID:
    """Whose it is, if `user` may see it."""
    named = {"trace_id": trace_id, "user_id": user.user_id}
    if found := await database.first(user.reporting_scope, "trace_user", **named):
        return UUID(str(found["user_id"]))
    raise NotFound(f"No trace {trace_id}", code="TRACE_NOT_FOUND")


async def trace_steps(database: Database, user: User, trace_id: UUID) -> list[Row]:
    named = {"trace_id": trace_id, "user_id": await trace_user(database, user, trace_id)}
    return await database.all(user.reporting_scope, "trace_steps", **named)


async def recent_requests(database: Database, user: User, limit: int) -> list[Row]:
    return await database.all(user.reporting_scope, "recent_requests", limit=limit)


async def costs(database: Database, user: User, days: int) -> dict[str, Any]:
    rows = await database.all(user.reporting_scope, "costs", days=days)
    kept = sum(row["answers"] for row in rows if row["tier"] == "SELF_HOSTED")
    answered = sum(row.pop("answers") for row in rows)
    return {
        "rows": rows,
        "total_usd": sum(row["cost_usd"] or 0 for row in rows),
        "unknown_costs": sum(row["unknown_costs"] for row in rows),
        "self_hosted_share": kept / answered if answered else None,
    }
