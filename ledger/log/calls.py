"""Where a request ran, going by its steps. `tally` in `queries/tallies.sql` has the same rules."""

from collections.abc import Mapping, Sequence
from typing import Any

Step = Mapping[str, Any]

INSIDE_DECK = "deck"


def tier_of_call(step: Step) -> str | None:
    """None for any other step. A webhook that was refused, or not set up, was never called."""
    if step["step_type"] == "NOTIFY":
        return None if step.get("error_code") in ("POLICY_REFUSED", "SETUP_ERROR") else "EXTERNAL"
    used = step.get("deployment_used") if step["step_type"] == "TRANSFORM" else None
    return used.get("tier_used") if isinstance(used, dict) else None


def calls_by_tier(steps: Sequence[Step]) -> dict[str, list[Step]]:
    """Each call that left, even if it failed, and each self-hosted one that did some of the work.

    Calls to workers that gave no answer are under NONE.
    """
    is_complete = any(step["step_type"] == "COMPLETE" for step in steps)
    calls: dict[str, list[Step]] = {}
    for step in steps:
        tier, answered = tier_of_call(step), step["status_code"] in ("SUCCESS", "PARTIAL")
        if tier == "SELF_HOSTED" and step["provider_used"] == INSIDE_DECK:
            # Preparing a job that then fails is not running it.
            tier = tier if answered and is_complete else None
        elif tier == "SELF_HOSTED" and not answered:
            tier = "NONE"
        if tier:
            calls.setdefault(tier, []).append(step)
    return calls


def tier_of_request(steps: Sequence[Step]) -> str:
    calls = calls_by_tier(steps)
    return next((tier for tier in ("EXTERNAL", "SELF_HOSTED") if tier in calls), "NONE")
