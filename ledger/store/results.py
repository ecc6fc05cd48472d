"""What the ledger keeps beside stored content: its warnings, and when it expires."""

from dataclasses import dataclass
from datetime import datetime
from uuid import UUID

from contract.base import Notice
from contract.errors import NotFound
from ledger.db.database import Database, Deferred, as_json

EXPIRED = "The result has expired, or was removed"


@dataclass(frozen=True)
class ContentMetadata:
    expires_at: datetime
    warnings: list[dict[str, str]]


async def about(database: Database, user_id: UUID, ref: str) -> ContentMetadata:
    """For a reference that the store's `find` has allowed."""
    if found := await database.row(
        user_id, ContentMetadata, "about_content", ref=ref, user_id=user_id
    ):
        return found
    raise NotFound(EXPIRED, code="CONTENT_NOT_FOUND")


def keep_warnings(journal: Deferred, ref: str, warnings: list[Notice]) -> None:
    stored = as_json([each.model_dump() for each in warnings])
    journal.add_query("keep_warnings", ref=ref, warnings=stored)
