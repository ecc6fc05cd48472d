"""The table `audit_results`: what the audits have found."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal, NamedTuple
from uuid import UUID

from pydantic import Field

from contract.base import Record
from ledger.db.database import Database, Transaction, as_json
from ledger.log.paging import use_index_scans
from ledger.users import User

Auditor = Literal["LIGHT", "DEEP"]


class NewFinding(NamedTuple):
    rule: str
    step_id: str | None
    message: str


class Finding(Record):
    finding_id: UUID = Field(exclude=True)
    found_at: datetime
    auditor: Auditor
    rule: str
    message: str
    trace_id: UUID | None
    step_id: UUID | None
    user_id: UUID


class Findings(Record):
    findings: list[Finding]
    total: int


async def add(
    transaction: Transaction, auditor: Auditor, found: Sequence[tuple[int, NewFinding]]
) -> None:
    """Each finding comes with its request's position in `audits`."""
    rows = [{"position": position, **finding._asdict()} for position, finding in found]
    await transaction.run("add_findings", auditor=auditor, findings=as_json(rows))


async def recent(database: Database, user: User, days: int, limit: int) -> Findings:
    rows = await database.all(user.reporting_scope, "recent_findings", days=days, limit=limit)
    findings = [Finding(**row) for row in rows]
    return Findings(findings=findings, total=rows[0]["total"] if rows else 0)


async def page(
    database: Database, user: User, limit: int, offset: int, before: datetime
) -> Findings:
    """Newest first."""
    asked = {"user_id": None if user.is_owner else user.user_id, "before": before}
    async with database.transaction(user.reporting_scope) as transaction:
        total = (await transaction.one("count_findings", **asked))["count"]
        await use_index_scans(transaction)
        rows = await transaction.rows(
            Finding, "latest_findings", limit=limit, offset=offset, **asked
        )
    return Findings(findings=rows, total=total)
