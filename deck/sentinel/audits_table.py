"""The table `audits`, which has a row for each request, and what the rules read of the steps."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal
from uuid import UUID

from ledger.db.database import Transaction, as_json
from ledger.log.paging import MOST_REQUESTS, fit_page, without_sorting


@dataclass(frozen=True)
class Unaudited:
    position: int
    run_id: str
    steps: int
    steps_audited: int | None
    """Set if the request was audited before, and has gained a step since."""
    is_review: bool | None
    """Whether it is one of SENTINEL-DEEP's own requests."""


@dataclass(slots=True)
class Step:
    """What the rules need to know of a step."""

    run_id: str
    step_id: str
    step_index: int
    step_type: str
    status_code: str
    profile: str | None
    module_name: str
    provider_requested: str | None
    provider_used: str | None
    model_id: str | None
    policy: Any
    data_sensitivity: str | None
    pii_detected: bool | None
    input_type: str | None
    input_hash: str | None
    output_hash: str | None
    stored_input_hash: str | None
    stored_output_hash: str | None
    duration_ms: int | None
    confidence: float | None
    cost_units: float | None
    in_batch: bool
    has_output: bool
    mode: str | None
    tier: str | None
    fell_back: bool | None
    replayed: bool | None
    work: float
    """The size of a call's job: seconds of audio, tokens or bytes."""
    follows_gap: bool


@dataclass(frozen=True)
class UsualCall:
    """The quartiles of a measure over recent calls, as it stands and for each unit of work."""

    module_name: str
    provider_used: str | None
    model_id: str | None
    measure: str
    whole: list[float]
    per_unit: list[float]


@dataclass(frozen=True)
class FallbackHistory:
    module_name: str
    fell_back: list[bool]


@dataclass(frozen=True)
class Audit:
    position: int
    status: Literal["PASSED", "FLAGGED"]
    steps: int
    module_name: str | None
    fell_back: bool | None
    awaits_seal: bool
    awaits_review: str | None


async def lock(transaction: Transaction) -> None:
    await transaction.run("lock_audits")


async def unaudited(transaction: Transaction, after: int, owner: UUID) -> Sequence[Unaudited]:
    """The next page of ended requests."""
    async with without_sorting(transaction):
        asked = {"after": after, "limit": MOST_REQUESTS, "owner": owner}
        return fit_page(await transaction.rows(Unaudited, "unaudited", **asked))


async def steps_by_run(transaction: Transaction, run_ids: list[str]) -> dict[str, list[Step]]:
    steps: dict[str, list[Step]] = {run_id: [] for run_id in run_ids}
    for step in await transaction.rows(Step, "steps_to_audit", run_ids=list(steps)):
        steps[step.run_id].append(step)
    return steps


async def usual_calls(transaction: Transaction, calls: int, at_least: int) -> list[UsualCall]:
    return await transaction.rows(UsualCall, "usual_calls", calls=calls, at_least=at_least)


async def recent_fallbacks(transaction: Transaction, requests: int) -> list[FallbackHistory]:
    return await transaction.rows(FallbackHistory, "recent_fallbacks", requests=requests)


async def record(transaction: Transaction, audits: list[Audit]) -> None:
    await transaction.run("record_audits", audits=as_json(audits))
