"""The universal response. An unknown cost, confidence or count is null, never zero."""

from enum import StrEnum
from typing import Annotated, Any, Literal
from uuid import UUID

from pydantic import AwareDatetime, ConfigDict, Field, StringConstraints

from contract.base import Block, Count, Fraction, Mode, Notice, Profile, Tier, Usd
from contract.request import CONTRACT_VERSION


def _absent(value: object) -> bool:
    return value is None


class StatusCode(StrEnum):
    SUCCESS = "SUCCESS"
    PARTIAL = "PARTIAL"
    ERROR = "ERROR"
    TIMEOUT = "TIMEOUT"
    FALLBACK = "FALLBACK"


class ResponseEnvelope(Block):
    trace_id: UUID
    step_id: UUID
    step_index: int
    idempotency_key: str
    timestamp_init: AwareDatetime
    timestamp_end: AwareDatetime


class DeploymentUsed(Block):
    """Fields that do not apply are left out."""

    mode: Mode
    tier_used: Tier
    provider_used: str
    endpoint_used: str | None = Field(default=None, exclude_if=_absent)
    fallback_activated: bool
    fallback_reason: str | None = Field(default=None, exclude_if=_absent)
    original_tier: Tier | None = Field(default=None, exclude_if=_absent)
    original_error: str | None = Field(default=None, exclude_if=_absent)


class Status(Block):
    code: StatusCode
    fallback_level_used: int = 0
    provider_used: str | None = None
    module_instance: str | None = None
    deployment_used: DeploymentUsed | None = None


class Result(Block):
    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    schema_name: str = Field(validation_alias="schema", serialization_alias="schema")
    data: dict[str, Any]


class Quality(Block):
    confidence: Fraction | None = None
    coverage: Fraction | None = None
    tokens_input: Count | None = None
    tokens_output: Count | None = None
    validation_passed: bool = False
    schema_valid: bool = False


class Metadata(Block):
    model_id: Annotated[str, StringConstraints(max_length=500)] | None = None
    model_version: Annotated[str, StringConstraints(max_length=100)] | None = None
    processing_ms: Count | None = None
    queue_wait_ms: Count | None = None
    retries: Count = 0
    cost_units: Usd | None = None
    replayed_from: UUID | None = None
    """The trace whose stored answer this is."""


class StoredOutput(Block):
    output_persisted: bool = False
    output_ref: str | None = None
    output_hash: str | None = None
    intermediate_refs: list[str] = Field(default_factory=list)
    expires_at: AwareDatetime | None = None


class Audit(Block):
    sentinel_light_checked: bool = False
    sentinel_deep_checked: bool = False
    sentinel_findings_ref: str | None = None
    blockchain_pending: bool = False
    blockchain_tx_ref: str | None = None
    notario_batch_id: UUID | None = None


class Response(Block):
    contract_version: Literal["2.0", "2.1"] = CONTRACT_VERSION
    profile: Profile
    envelope: ResponseEnvelope
    status: Status
    result: Result | None = None
    quality: Quality = Field(default_factory=Quality)
    metadata: Metadata = Field(default_factory=Metadata)
    storage: StoredOutput = Field(default_factory=StoredOutput)
    audit: Audit = Field(default_factory=Audit)
    errors: list[Notice] = Field(default_factory=list)
    warnings: list[Notice] = Field(default_factory=list)
