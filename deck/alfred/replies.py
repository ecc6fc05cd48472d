"""Building the universal response."""

from datetime import UTC, datetime
from typing import Any
from uuid import UUID, uuid4

from contract.base import Notice, Profile, Sensitivity, Tier
from contract.errors import DeckError
from contract.request import CONTRACT_VERSION, Location, Request
from contract.response import (
    Metadata,
    Quality,
    Response,
    ResponseEnvelope,
    Result,
    Status,
    StatusCode,
    StoredOutput,
)
from deck.alfred.outcome import Outcome, deployment_used
from deck.alfred.run import Run
from ledger.log.columns import Columns


def success(
    run: Run, arrived: datetime, outcome: Outcome, data: dict[str, Any], stored: StoredOutput
) -> Response:
    origin, source = outcome.origin, outcome.origin.furthest
    code = StatusCode.FALLBACK if origin.fallback_cause else StatusCode.SUCCESS
    # If a child step called the target, name it as this module's own chain does.
    module, external = run.module, source.tier is Tier.EXTERNAL
    instance = module.instance(source.provider) if external else module.self_hosted_instance
    status = Status(
        code=StatusCode.PARTIAL if outcome.partial else code,
        fallback_level_used=source.level,
        provider_used=source.provider,
        module_instance=f"{instance}_V{module.contract.version.split('.')[0]}",
        deployment_used=deployment_used(run.latest_plan.mode, source, origin.fallback_cause),
    )
    response = _response(status, run.journal.trace_id, arrived, run.request, run)
    response.result = Result(schema_name=run.module.contract.schemas.output, data=data)
    response.quality = Quality(
        confidence=origin.confidence,
        coverage=outcome.coverage,
        tokens_input=origin.tokens_input,
        tokens_output=origin.tokens_output,
        validation_passed=True,
        schema_valid=True,
    )
    response.metadata.model_id = source.model_id
    response.metadata.model_version = source.model_version
    response.storage = stored
    response.warnings += origin.warnings
    return response


def failure(
    error: DeckError,
    trace_id: UUID,
    arrived: datetime,
    request: Request | None = None,
    run: Run | None = None,
) -> Response:
    used = run.last_deployment if run else None
    status = Status(
        code=StatusCode.TIMEOUT if error.http_status == 504 else StatusCode.ERROR,
        fallback_level_used=run.last_source.level if run and run.last_source else 0,
        provider_used=used.provider_used if used else None,
        deployment_used=used,
    )
    response = _response(status, trace_id, arrived, request, run)
    response.errors = [Notice(code=error.code, message=error.message)]
    return response


def _response(
    status: Status, trace_id: UUID, arrived: datetime, request: Request | None, run: Run | None
) -> Response:
    now, asked = datetime.now(UTC), request.envelope if request else None
    response = Response(
        contract_version=request.contract_version if request else CONTRACT_VERSION,
        profile=request.profile if request else Profile.LITE,
        envelope=ResponseEnvelope(
            trace_id=trace_id,
            step_id=asked.step_id if asked else uuid4(),
            step_index=asked.step_index if asked else 1,
            idempotency_key=asked.idempotency_key if asked else "",
            timestamp_init=(asked.timestamp_init if asked else None) or arrived,
            timestamp_end=now,
        ),
        status=status,
        metadata=Metadata(
            processing_ms=max(round((now - arrived).total_seconds() * 1000), 0), cost_units=0
        ),
    )
    if run:
        response.metadata.queue_wait_ms = run.queue_wait_ms
        response.metadata.retries = run.retries
        response.metadata.cost_units = run.budget.total_usd
        response.warnings += request_warnings(run)
    return response


def request_warnings(run: Run) -> list[Notice]:
    """Warnings about how the request was served, as opposed to doubts about its result."""
    warnings = list(run.latest_plan.warnings)
    if run.budget.total_usd is not None and (unknown := run.budget.unknown_costs):
        message = f"cost_units leaves out {unknown} of the attempts, whose cost is unknown"
        warnings.append(Notice(code="COST_INCOMPLETE", message=message))
    if shortened := _shortened_retention(run):
        warnings.append(Notice(code="RETENTION_SHORTENED", message=shortened))
    return warnings


def _shortened_retention(run: Run) -> str | None:
    storage, handling = run.request.storage, run.latest_plan.handling
    stores_result = storage.output_location is not Location.CLIENT_SIDE
    location = storage.output_location if stores_result else storage.input_location
    asked = storage.retention_days
    if asked is None or (days := handling.retention(location, asked).days) == asked:
        return None
    if location in (Location.LOCAL_EPHEMERAL, Location.CLIENT_SIDE):
        why = f"that is the most for the location {location}"
    elif handling.sensitivity is Sensitivity.SECRET:
        why = "that is the most for SECRET content"
    else:
        why = f"the owner's storage.retention_days allows no more for {handling.sensitivity}"
    return f"retention_days is {days}, not {asked}: {why}"


def columns(response: Response) -> Columns:
    """The columns of the request's last step. It has no cost, since each attempt logs its own."""
    status, quality = response.status, response.quality
    metadata, storage, used = response.metadata, response.storage, status.deployment_used
    return {
        "provider_used": status.provider_used,
        "fallback_level": status.fallback_level_used,
        "deployment_used": used.model_dump() if used else None,
        "confidence": quality.confidence,
        "coverage": quality.coverage,
        "tokens_input": quality.tokens_input,
        "tokens_output": quality.tokens_output,
        "validation_passed": quality.validation_passed,
        "schema_valid": quality.schema_valid,
        "model_id": metadata.model_id,
        "model_version": metadata.model_version,
        "queue_wait_ms": metadata.queue_wait_ms,
        "retries": metadata.retries,
        "output_ref": storage.output_ref,
        "output_hash": storage.output_hash,
        "intermediate_refs": list(storage.intermediate_refs),
    }
