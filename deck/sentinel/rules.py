"""SENTINEL-LIGHT's fixed rules: pure functions of one ended request's steps, in order.

A finding outlives its user's erasure, so its message holds nothing personal.
"""

from collections.abc import Iterator

from contract.base import Mode, Sensitivity, Tier
from contract.modules import MODULES
from deck.sentinel.audits_table import Step
from deck.sentinel.findings_table import NewFinding
from ledger.log.calls import ENDINGS

_WORK = ("ROUTE", "FALLBACK", "TRANSFORM")
# What must have come before a step of each type.
_NEEDS = {
    "ROUTE": "VALIDATE",
    "FALLBACK": "ROUTE",
    "TRANSFORM": "ROUTE",
    "COMPLETE": "ROUTE",
}
_RANK: dict[str | None, int] = {each.value: each.rank for each in Sensitivity}
_COST_ROUNDING = 1e-9


def findings(steps: list[Step]) -> Iterator[NewFinding]:
    if not steps:
        yield NewFinding("missing_step", None, "Every step of the request is gone")
        return
    for rule in (_gaps, _order, _policy, _hashes, _confidence):
        yield from rule(steps)


def _gaps(steps: list[Step]) -> Iterator[NewFinding]:
    for step in steps:
        if step.follows_gap:
            message = f"Step {step.step_index - 1} of the trace is missing"
            yield NewFinding("missing_step", step.step_id, message)
        if step.status_code in ("RUNNING", "PENDING"):
            message = f"{step.step_type} has no outcome, though its request has ended"
            yield NewFinding("missing_step", step.step_id, message)


def _order(steps: list[Step]) -> Iterator[NewFinding]:
    kinds = [step.step_type for step in steps]
    # A webhook's call, or a batch's item that was cancelled before it began, has no other steps.
    if set(kinds) == {"NOTIFY"} or (kinds == ["CANCEL"] and steps[0].in_batch):
        return
    first, last = steps[0].step_id, steps[-1].step_id
    needed = {"INIT", *(_NEEDS[kind] for kind in kinds if kind in _NEEDS)}
    if kinds[-1] == "COMPLETE" and steps[-1].has_output:
        needed.add("PERSIST")
    for kind in sorted(needed.difference(kinds)):
        yield NewFinding("missing_step", first, f"The request has no {kind} step")
    if not any(kind in ENDINGS for kind in kinds):
        yield NewFinding("missing_step", last, "The request has no ending")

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
            yield NewFinding("disordered_step", step.step_id, f"{kind} {fault}")
        seen.add(kind)


def _policy(steps: list[Step]) -> Iterator[NewFinding]:
    """Each call is judged by the policy that it recorded, never by today's."""
    spent = 0.0
    for step in steps:
        if step.step_type != "TRANSFORM":
            continue
        spent += (step.cost_units or 0) if step.tier == Tier.EXTERNAL else 0
        if breach := _breach(step, spent):
            yield NewFinding("policy_breach", step.step_id, breach)


def _breach(call: Step, spent: float) -> str | None:
    policy, provider = call.policy, call.provider_used
    external = call.tier == Tier.EXTERNAL
    if provider == "deck" and not external:
        return None
    if not isinstance(policy, dict):
        return f"A call to {provider} recorded no policy"
    if call.mode not in (Mode.SEMI, call.tier):
        return f"{provider}, which is {call.tier}, was called in {call.mode} mode"
    if call.provider_requested not in policy.get("targets", ()):
        return f"{provider} was not among the permitted targets"
    if not external:
        return None
    ceiling = _RANK.get(policy.get("external_ceiling", ""), -1)
    if _RANK.get(call.data_sensitivity, len(_RANK)) > ceiling:
        return f"{call.data_sensitivity} content went to {provider}, above the ceiling"
    if call.pii_detected and ceiling < _RANK[Sensitivity.HIGH]:
        return f"Content marked pii_detected went to {provider}"
    if policy.get("self_hosted_only"):
        return f"Content stored in SELF_HOSTED mode went to {provider}"
    if policy.get("pii_filter") and call.input_type not in ("text", "structured"):
        return f"{call.input_type} content, which cannot be masked, went to {provider}"
    if (cap := policy.get("max_cost_per_request")) is not None and spent > cap + _COST_ROUNDING:
        return f"The request had cost ${spent:.6f}, over its cap of ${cap:g}"
    return None


def _hashes(steps: list[Step]) -> Iterator[NewFinding]:
    """Calls are left out of the comparison, since a child step has an input of its own."""
    own = [step for step in steps if step.step_type not in (*_WORK, "PERSIST", "NOTIFY")]
    persisted = [step.output_hash for step in steps if step.step_type == "PERSIST"]
    for step in own[1:]:
        # A LITE request stores it in its first step alone.
        is_left_out = step.profile == "LITE" and step.input_hash is None
        if step.input_hash != own[0].input_hash and not is_left_out:
            yield NewFinding("hash_mismatch", step.step_id, "The input's hash changed on the way")
        if step.step_type == "COMPLETE" and persisted and step.output_hash not in persisted:
            yield NewFinding("hash_mismatch", step.step_id, "The reply is not what was stored")
    for step in steps:
        for side, stored, logged in (
            ("input", step.stored_input_hash, step.input_hash),
            ("output", step.stored_output_hash, step.output_hash),
        ):
            if stored not in (None, logged):
                message = f"The stored {side} has another hash than the step records"
                yield NewFinding("hash_mismatch", step.step_id, message)


def _confidence(steps: list[Step]) -> Iterator[NewFinding]:
    ending = steps[-1]
    confidence, module = ending.confidence, MODULES.get(ending.module_name)
    if module and confidence is not None and not ending.replayed:
        least = module.contract.quality_baseline.min_confidence or 0
        if confidence < least:
            message = f"Confidence {confidence:g} is under {module.name}'s baseline of {least:g}"
            yield NewFinding("low_confidence", ending.step_id, message)
