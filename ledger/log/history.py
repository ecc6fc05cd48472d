"""Reading the ledger: traces, recent requests, external calls and costs."""

from dataclasses import dataclass
from datetime import date, datetime
from typing import Annotated, Any, Literal
from uuid import UUID

from pydantic import Field, WithJsonSchema

from contract.base import Record
from contract.errors import NotFound
from ledger.db.database import Database, Scope
from ledger.users import User

# These are not validated, so that a trace can still be shown after its rows were tampered with.
JsonObject = Annotated[Any, WithJsonSchema({"anyOf": [{"type": "object"}, {"type": "null"}]})]
JsonArray = Annotated[Any, WithJsonSchema({"anyOf": [{"type": "array"}, {"type": "null"}]})]


class _LogRow(Record):
    user_id: UUID
    trace_id: UUID
    run_id: UUID
    batch_id: UUID | None
    profile: Literal["FULL", "LITE"] | None
    module_name: str
    step_type: str
    status_code: str
    error_code: str | None
    error_message: str | None
    deployment_used: JsonObject
    provider_used: str | None
    model_id: str | None
    input_hash: str | None
    input_ref: str | None
    output_hash: str | None
    output_ref: str | None
    confidence: float | None
    coverage: float | None
    validation_passed: bool | None
    schema_valid: bool | None
    data_sensitivity: str | None
    human_readable: str | None
    timestamp_created: datetime
    duration_ms: int | None
    cost_units: float | None
    cost_currency: str
    target: str | None = Field(description="The endpoint or provider, by its name in the policy.")


class EndedRequest(_LogRow):
    """A request that has ended, with the cost of all its attempts."""

    unknown_costs: int
    damage: list[str] = Field(
        default=[], description="What a check against the seals found. Empty if nothing."
    )


class Step(_LogRow):
    """A row of SYS_LOG."""

    id: UUID
    parent_trace_id: UUID | None
    step_id: UUID
    caller_step_id: UUID | None
    idempotency_key: str | None
    step_index: int
    batch_item_index: int | None
    batch_items_total: int | None
    timestamp_started: datetime | None
    timestamp_completed: datetime | None
    queue_wait_ms: int | None
    module_version: str | None
    provider_requested: str | None
    fallback_level: int | None
    model_version: str | None
    retries: int | None
    input_size_bytes: int | None
    input_type: str | None
    output_size_bytes: int | None
    intermediate_refs: JsonArray
    tokens_input: int | None
    tokens_output: int | None
    bandera_id: UUID | None
    player_id: UUID | None
    method_hash: str | None
    encryption_profile: str | None
    key_vault_ref: str | None
    pii_detected: bool | None
    policy: JsonObject
    detail: JsonObject
    audit_status: str
    audit_light_ts: datetime | None
    audit_deep_ts: datetime | None
    audit_result: JsonArray
    blockchain_pending: bool
    blockchain_tx_ref: str | None
    notario_batch_id: UUID | None


@dataclass(frozen=True)
class RunningRequest:
    trace_id: UUID
    user_id: UUID
    module_name: str
    human_readable: str | None
    timestamp_created: datetime


class ExternalCall(Record):
    """A call to a provider or a webhook."""

    timestamp_created: datetime
    trace_id: UUID
    user_id: UUID
    module_name: str
    provider_used: str | None
    model_id: str | None
    status_code: str
    input_type: str | None
    input_size_bytes: int | None
    data_sensitivity: str | None
    human_readable: str | None
    cost_units: float | None
    masked: bool | None
    fallback_reason: str | None
    part: JsonObject


class DayCost(Record):
    day: date
    module: str
    provider: str | None
    tier: str | None
    calls: int
    answered: int
    unknown_costs: int
    cost_usd: float | None
    answers: int = Field(exclude=True)
    """`answered`, less the steps inside DECK that only prepared or combined other calls."""


async def trace_user(database: Database, user: User, trace_id: UUID) -> UUID:
    """The user that the trace belongs to. Raises NotFound unless `user` may see it."""
    named = {"trace_id": trace_id, "user_id": user.user_id}
    if found := await database.first(user.reporting_scope, "trace_user", **named):
        return UUID(str(found["user_id"]))
    raise NotFound(f"No trace {trace_id}", code="TRACE_NOT_FOUND")


async def trace_steps(database: Database, user: User, trace_id: UUID) -> list[Step]:
    named = {"trace_id": trace_id, "user_id": await trace_user(database, user, trace_id)}
    return await database.rows(user.reporting_scope, Step, "trace_steps", **named)


async def run_steps(database: Database, run_id: UUID) -> list[Step]:
    return await database.rows("all", Step, "run_steps", run_id=run_id)


async def recent_requests(database: Database, user: User, limit: int) -> list[EndedRequest]:
    return await database.rows(user.reporting_scope, EndedRequest, "recent_requests", limit=limit)


async def running_requests(database: Database, scope: Scope, limit: int) -> list[RunningRequest]:
    return await database.rows(scope, RunningRequest, "in_progress", limit=limit)


async def external_calls(database: Database, user: User, limit: int) -> list[ExternalCall]:
    return await database.rows(user.reporting_scope, ExternalCall, "external_calls", limit=limit)


async def costs(database: Database, user: User, days: int) -> list[DayCost]:
    return await database.rows(user.reporting_scope, DayCost, "costs", days=days)


def self_hosted_share(costs: list[DayCost]) -> float | None:
    answers = sum(each.answers for each in costs)
    self_hosted = sum(each.answers for each in costs if each.tier == "SELF_HOSTED")
    return self_hosted / answers if answers else None
