"""SENTINEL-LIGHT's fixed rules: pure functions of one ended request's steps, in order.

A finding outlives its user's erasure, so its message holds nothing personal.
"""

from collections.abc import Iterator
from typing import NamedTuple

from contract.base import Mode, Sensitivity, Tier
from contract.modules import MODULES
from ledger.db.database import Row

ENDINGS = ("COMPLETE", "ERROR", "CANCEL")
_WORK = ("ROUTE", "FALLBACK", "TRANSFORM")
# What must have come before a step of each type.
_NEEDS = {
    "ROUTE": "VALIDATE",
    "FALLBACK": "ROUTE",
    "TRANSFORM": "ROUTE",
    "COMPLETE": "ROUTE",
}
_RANK: dict[str, int] = {each.value: each.rank for each in Sensitivity}
_COST_ROUNDING = 1e-9


class Finding(NamedTuple):
    rule: str
    step_id: str | None
    message: str


def findings(steps: list[Row]) -> Iterator[Finding]:
    if not steps:
        yield Finding("missing_step", None, "Every step of the request is gone")
        return
    for rule in (_gaps, _order, _policy, _hashes, _confidence):
        yield from rule(steps)


def _gaps(steps: list[Row]) -> Iterator[Finding]:
    for step in steps:
        if step["follows_gap"]:
            message = f"Step {step['step_index'] - 1} of the trace is missing"
            yield Finding("missing_step", step["step_id"], message)
        if step["status_code"] in ("RUNNING", "PENDING"):
            message = f"{step['step_type']} has no outcome, though its request has ended"
            yield Finding("missing_step", step["step_id"], message)


def _order(steps: list[Row]) -> Iterator[Finding]:
    kinds = [step["step_type"] for step in steps]
    # A webhook's call, and an item cancelled while it waited, are whole in themselves.
    if set(kinds) == {"NOTIFY"} or (kinds == ["CANCEL"] and steps[0]["in_batch"]):
        return
    first, last = steps[0]["step_id"], steps[-1]["step_id"]
    needed = {"INIT", *(_NEEDS[kind] for kind in kinds if kind in _NEEDS)}
    if kinds[-1] == "COMPLETE" and steps[-1]["has_output"]:
        needed.add("PERSIST")
    for kind in sorted(needed.difference(kinds)):
        yield Finding("missing_step", first, f"The request has no {kind} step")
    if not any(kind in ENDINGS for kind in kinds):
        yield Finding("missing_step", last, "The request has no ending")

    seen: set[str] = set()
    final_persist = len(kinds) - 1 - kinds[::-1].index("PERSIST") if "PERSIST" in kinds else None
    for place, (kind, step) in enumerate(zip(kinds, steps, strict=True)):
        if kind == "INIT" and place:
            fault = "is not the first step"
        elif kind in ENDINGS and place < len(kinds) - 1:
            fault = "is not the last step"
        elif (earlier := _NEEDS.get(kind)) in kinds and earlier not in seen:
            fault = f"comes before {earlier}"
        elif kind in _WORK and kinds[-1] == "COMPLETE" and place > (final_persist or place):
            fault = "comes after the result was stored"
        else:
            fault = None
        if fault:
            yield Finding("disordered_step", step["step_id"], f"{kind} {fault}")
        seen.add(kind)


def _policy(steps: list[Row]) -> Iterator[Finding]:
    """Each call is judged by the policy that it recorded, never by today's."""
    spent = 0.0
    for step in steps:
        if step["step_type"] != "TRANSFORM":
            continue
        spent += (step["cost_units"] or 0) if step["tier"] == Tier.EXTERNAL else 0
        if breach := _breach(step, spent):
            yield Finding("policy_breach", step["step_id"], breach)


def _breach(call: Row, spent: float) -> str | None:
    policy, provider = call["policy"], call["provider_used"]
    external = call["tier"] == Tier.EXTERNAL
    if provider == "deck" and not external:
        return None
    if not isinstance(policy, dict):
        return f"A call to {provider} recorded no policy"
    if call["mode"] not in (Mode.SEMI, call["tier"]):
        return f"{provider}, which is {call['tier']}, was called in {call['mode']} mode"
    if call["provider_requested"] not in policy.get("targets", ()):
        return f"{provider} was not among the permitted targets"
    if not external:
        return None
    ceiling = _RANK.get(policy.get("external_ceiling", ""), -1)
    if _RANK.get(call["data_sensitivity"], len(_RANK)) > ceiling:
        return f"{call['data_sensitivity']} content went to {provider}, above the ceiling"
    if call["pii_detected"] and ceiling < _RANK[Sensitivity.HIGH]:
        return f"Content marked pii_detected went to {provider}"
    if policy.get("self_hosted_only"):
        return f"Content stored in SELF_HOSTED mode went to {provider}"
    if policy.get("pii_filter") and call["input_type"] not in ("text", "structured"):
        return f"{call['input_type']} content, which cannot be masked, went to {provider}"
    if (cap := policy.get("max_cost_per_request")) is not None and spent > cap + _COST_ROUNDING:
        return f"The request had cost ${spent:.6f}, over its cap of ${cap:g}"
    return None


def _hashes(steps: list[Row]) -> Iterator[Finding]:
    """Of the request's own steps. A child step has an input of its own."""
    own = [step for step in steps if step["step_type"] not in (*_WORK, "PERSIST", "NOTIFY")]
    persisted = [step["output_hash"] for step in steps if step["step_type"] == "PERSIST"]
    for step in own[1:]:
        if step["input_hash"] != own[0]["input_hash"]:
            yield Finding("hash_mismatch", step["step_id"], "The input's hash changed on the way")
        if step["step_type"] == "COMPLETE" and persisted and step["output_hash"] not in persisted:
            yield Finding("hash_mismatch", step["step_id"], "The reply is not what was stored")
    for step in steps:
        for side in ("input", "output"):
            if step[f"stored_{side}_hash"] not in (None, step[f"{side}_hash"]):
                message = f"The stored {side} has another hash than the step records"
                yield Finding("hash_mismatch", step["step_id"], message)


def _confidence(steps: list[Row]) -> Iterator[Finding]:
    ending = steps[-1]
    confidence, module = ending["confidence"], MODULES.get(ending["module_name"])
    if module and confidence is not None and not ending["replayed"]:
        least = module.contract.quality_baseline.min_confidence or 0
        if confidence < least:
            message = f"Confidence {confidence:g} is under {module.name}'s baseline of {least:g}"
            yield Finding("low_confidence", ending["step_id"], message)
