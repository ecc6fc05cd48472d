"""The reply of `POST /v1/route`, which `deck route` prints."""

from typing import Literal

from contract.base import Mode, Notice, Record, Sensitivity, Tier


class PlannedAttempt(Record):
    target: str
    level: int
    tier: Tier
    instance: str
    endpoint: str | None
    model: str | None
    breaker: Literal["open", "closed"]


class RouteExplanation(Record):
    """Where a request would go, and why it would not go to each other target."""

    mode: Mode
    sensitivity: Sensitivity
    max_cost_per_request: float | None
    attempts: list[PlannedAttempt]
    skipped: dict[str, str]
    warnings: list[Notice]
