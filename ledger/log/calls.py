"""Where a request ran, going by its steps. `tally_ended` in tallies.sql has the same rules."""

from collections.abc import Mapping, Sequence
from typing import Any

StepColumns = Mapping[str, Any]
"""A step as the journal holds it, or the fields of a stored one."""

INSIDE_DECK = "deck"
ENDINGS = ("COMPLETE", "ERROR", "CANCEL")
"""The types that a request's last step may have."""


def tier_of_call(step: StepColumns) -> str | None:
    """None if the step called nothing, as with a webhook that was refused or not set up."""
    if step["step_type"] == "NOTIFY":
        return None if step.get("error_code") in ("POLICY_REFUSED", "SETUP_ERROR") else "EXTERNAL"
    used = step.get("deployment_used") if step["step_type"] == "TRANSFORM" else None
    return used.get("tier_used") if isinstance(used, dict) else None


def calls_by_tier(steps: Sequence[StepColumns]) -> dict[str, list[StepColumns]]:
    """The calls that decide where a request ran.

    An external call counts even if it failed, since the content left. A self-hosted one counts
    only if it gave a result, and is otherwise listed under NONE.
    """
    is_complete = any(step["step_type"] == "COMPLETE" for step in steps)
    calls: dict[str, list[StepColumns]] = {}
    for step in steps:
        tier, answered = tier_of_call(step), step["status_code"] in ("SUCCESS", "PARTIAL")
        if tier == "SELF_HOSTED" and step["provider_used"] == INSIDE_DECK:
            # Work inside DECK, such as decoding, counts only if the request then completed.
            tier = tier if answered and is_complete else None
        elif tier == "SELF_HOSTED" and not answered:
            tier = "NONE"
        if tier:
            calls.setdefault(tier, []).append(step)
    return calls


def tier_of_request(steps: Sequence[StepColumns]) -> str:
    calls = calls_by_tier(steps)
    return next((tier for tier in ("EXTERNAL", "SELF_HOSTED") if tier in calls), "NONE")
