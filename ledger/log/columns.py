"""The columns that a request writes in its steps.

Postgres would silently ignore a key that is no column, so the type checker knows them all.
"""

from datetime import datetime
from typing import Any, Literal, Protocol, TypedDict, Unpack
from uuid import UUID

StepType = Literal[
    "INIT",
    "VALIDATE",
    "ROUTE",
    "TRANSFORM",
    "FALLBACK",
    "PERSIST",
    "NOTIFY",
    "COMPLETE",
    "ERROR",
    "CANCEL",
]


class Columns(TypedDict, total=False):
    """Some of a step's columns, under the names that SYS_LOG gives them."""

    # The request
    run_id: UUID
    parent_trace_id: UUID | None
    caller_step_id: UUID | None
    idempotency_key: str | None
    profile: str
    module_name: str
    module_version: str
    batch_id: UUID | None
    batch_item_index: int | None
    batch_items_total: int | None
    bandera_id: UUID | None
    player_id: UUID | None
    method_hash: str | None
    human_readable: str | None

    # Its handling
    data_sensitivity: str | None
    encryption_profile: str | None
    key_vault_ref: str | None
    pii_detected: bool | None
    policy: dict[str, Any]

    # Its content
    input_type: str | None
    input_hash: str
    input_ref: str | None
    input_size_bytes: int
    output_hash: str | None
    output_ref: str | None
    output_size_bytes: int
    intermediate_refs: list[str]

    # Who did the step
    provider_requested: str | None
    provider_used: str | None
    deployment_used: dict[str, Any] | None
    fallback_level: int | None
    model_id: str | None
    model_version: str | None

    # The step itself
    step_id: UUID
    step_type: StepType
    status_code: str
    error_code: str
    error_message: str | None
    detail: dict[str, Any] | None
    timestamp_started: datetime
    timestamp_completed: datetime
    duration_ms: int
    queue_wait_ms: int | None
    retries: int
    cost_units: float | None
    tokens_input: int | None
    tokens_output: int | None
    confidence: float | None
    coverage: float | None
    validation_passed: bool | None
    schema_valid: bool | None


class Finish(Protocol):
    """Ends a RUNNING step, given its last columns."""

    def __call__(self, status: str, **columns: Unpack[Columns]) -> None: ...
