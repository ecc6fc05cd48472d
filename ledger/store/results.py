"""What the ledger keeps beside stored content: its warnings, and when it expires."""

from dataclasses import dataclass
from datetime import datetime
from uuid import UUID

from contract.errors import NotFound
from ledger.db.database import Database

EXPIRED = "The result has expired, or was removed"


@dataclass(frozen=True)
class About:
    expires_at: datetime
    warnings: list[dict[str, str]]


async def about(database: Database, user_id: UUID, ref: str) -> About:
    """For a reference that the store's `find` has allowed."""
    row = await database.first(user_id, "about_content", ref=ref, user_id=user_id)
    if row is None:
        raise NotFound(EXPIRED, code="CONTENT_NOT_FOUND")
    return About(**row)
