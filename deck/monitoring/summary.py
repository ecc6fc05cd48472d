"""The facts about an ended request that monitoring may publish. None is a caller's text."""

from dataclasses import dataclass
from datetime import UTC, datetime
from uuid import UUID

from contract.errors import Cancelled
from contract.modules import MODULES
from deck.alfred.execution import Reply
from ledger.log.calls import tier_of_request
from ledger.log.columns import Columns
from ledger.log.journal import Journal


@dataclass(frozen=True, slots=True)
class RequestSummary:
    trace_id: UUID
    module: str
    status: str
    tier: str
    error_code: str | None
    cost_usd: float | None
    replayed: bool
    arrived: datetime
    at: datetime
    steps: list[Columns]
    """These do hold callers' text, so take only known columns from them."""

    @classmethod
    def of(cls, journal: Journal, reply: Reply) -> "RequestSummary":
        response, steps, now = reply.response, journal.finished, datetime.now(UTC)
        claimed = journal.common["module_name"]
        return cls(
            trace_id=journal.trace_id,
            module=claimed if claimed in MODULES else "UNKNOWN",
            status="CANCELLED"
            if isinstance(reply.error, Cancelled)
            else response.status.code.value,
            tier=tier_of_request(steps),
            error_code=reply.error.code if reply.error else None,
            cost_usd=response.metadata.cost_units,
            replayed=response.metadata.replayed_from is not None,
            arrived=steps[0]["timestamp_started"] if steps else now,
            at=now,
            steps=steps,
        )

    @property
    def seconds(self) -> float:
        return (self.at - self.arrived).total_seconds()

    def module_of(self, step: Columns) -> str:
        """A child step has a module of its own."""
        return str(step.get("module_name", self.module))


def target_of(attempt: Columns) -> str:
    """The target's name in the owner's policy, or `deck` for work inside DECK."""
    return str(attempt.get("provider_requested") or attempt["provider_used"])


def tier_of(attempt: Columns) -> str:
    return str((attempt["deployment_used"] or {})["tier_used"])
