"""What the ledger records of a request: its settings and references, never its content."""

import json
from typing import Any
from uuid import UUID

from contract.base import Block
from contract.boundary import clean_text
from contract.modules.base import Module
from contract.request import Batch, PayloadType, Request
from deck.alfred.handling import Handling
from deck.alfred.intake import Content
from deck.alfred.routing.plan import Plan
from ledger.log.columns import Columns


def claimed_trace_id(raw: object) -> UUID | None:
    try:
        return UUID(unvalidated_field(raw, "envelope", "trace_id") or "")
    except ValueError:
        return None


def unvalidated_field(raw: object, block: str, name: str, longest: int = 50) -> str | None:
    """A field of a request that may be malformed in any way, made fit to store."""
    fields = raw.get(block) if isinstance(raw, dict) else None
    value = fields.get(name) if isinstance(fields, dict) else None
    return clean_text(value)[:longest] if isinstance(value, str) else None


def request_columns(request: Request) -> Columns:
    envelope, context, security = request.envelope, request.context, request.security
    return {
        "parent_trace_id": envelope.parent_trace_id,
        "caller_step_id": envelope.step_id,
        "idempotency_key": envelope.idempotency_key,
        "profile": request.profile,
        **batch_columns(request.batch),
        "provider_requested": next(iter(request.routing.provider_preference), None),
        "input_type": request.payload.type,
        "bandera_id": context.bandera_id,
        "player_id": context.player_id,
        "method_hash": context.method_hash,
        "human_readable": context.human_readable,
        "encryption_profile": security.encryption_profile,
        "data_sensitivity": security.data_sensitivity,
        "key_vault_ref": security.key_vault_ref,
        "pii_detected": security.pii_detected,
    }


def batch_columns(batch: Batch) -> Columns:
    return {
        "batch_id": batch.batch_id,
        "batch_item_index": batch.item_index,
        "batch_items_total": batch.items_total,
    }


def settings(request: Request) -> dict[str, Any]:
    """Those that the caller changed, and that have no column of their own."""
    extra_ambiente = set(request.context.ambiente.model_extra or ())
    given = request.model_dump(
        mode="json",
        exclude_unset=True,
        exclude_defaults=True,
        exclude={
            "envelope": {"trace_id", "idempotency_key"},
            "profile": True,
            "routing": {"module"},
            "payload": {"type", "content", "content_hash", "options"},
            "context": {"system_instruction": True, "datasets": True, "ambiente": extra_ambiente},
            # A refused address may hold a password. The ROUTE step logs those that are used.
            "deployment": {"self_hosted": {"endpoint"}},
        },
    )
    return {name: block for name, block in given.items() if block}


def input_columns(kind: PayloadType, content: Content, handling: Handling) -> Columns:
    """For a child step. It keeps the request's `input_ref`, since its input came from there."""
    return {
        "input_type": kind,
        "input_hash": content.sha256,
        "input_size_bytes": content.size_bytes,
        "data_sensitivity": handling.sensitivity,
        "encryption_profile": handling.encryption,
    }


def _is_plain(module: Module, name: str, value: object) -> bool:
    return name in module.logged_options or not isinstance(value, str | list | dict)


def plain_options(module: Module, options: Block) -> dict[str, Any]:
    given = options.model_dump(mode="json", exclude_defaults=True)
    return {name: value for name, value in given.items() if _is_plain(module, name, value)}


def free_text(module: Module, request: Request) -> bytes | None:
    """The fields that may hold content. They are stored encrypted, like the payload."""
    context = request.context
    fields = {
        "system_instruction": context.system_instruction,
        "datasets": [dataset.model_dump() for dataset in context.datasets],
        "ambiente": context.ambiente.model_extra,
    }
    options = {
        name: value
        for name, value in request.payload.options.items()
        if not _is_plain(module, name, value)
    }
    given = {name: value for name, value in (options | fields).items() if value}
    return json.dumps(given, ensure_ascii=False).encode() if given else None


def policy_columns(plan: Plan) -> Columns:
    """The policy in force when a call was made, which the audit later checks it against."""
    return {
        "data_sensitivity": plan.handling.sensitivity,
        "encryption_profile": plan.handling.encryption,
        "policy": {
            "targets": [each.target.name for each in plan.candidates],
            "external_ceiling": plan.external_ceiling,
            "max_cost_per_request": plan.cost_cap,
            **plan.handling.model_dump(include={"pii_filter", "self_hosted_only"}),
        },
    }


def plan_summary(plan: Plan) -> dict[str, Any]:
    return {
        "mode": plan.mode,
        "sensitivity": plan.handling.sensitivity,
        "max_cost_per_request": plan.cost_cap,
        "attempts": [
            {
                "target": each.target.name,
                "level": each.level,
                "tier": each.target.tier,
                "instance": each.target.instance,
                "endpoint": each.target.url,
                "model": each.target.model,
            }
            for each in plan.candidates
        ],
        "skipped": {name: why for name, why in plan.skipped.items() if name not in plan.unused},
    }
