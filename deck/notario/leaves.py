"""What a leaf commits to. Version 1 is fixed: covering a new column takes a new version.

A leaf is compact JSON in UTF-8 that holds only text, integers, booleans and nulls, so that any
language writes the same bytes.
"""

from collections.abc import Mapping
from hashlib import sha256
from operator import itemgetter
from typing import Any

import orjson

from deck.notario.merkle import leaf_hash

STEP_FORMAT = "deck-step-1"
TOMBSTONE_FORMAT = "deck-tombstone-1"
SALT_BYTES = 16

IMPERSONAL = (
    *("id", "trace_id", "run_id", "step_id", "step_index", "step_type", "profile"),
    *("batch_item_index", "batch_items_total"),
    *("timestamp_created", "timestamp_started", "timestamp_completed"),
    *("duration_ms", "queue_wait_ms", "module_name", "module_version", "provider_used"),
    *("fallback_level", "model_id", "model_version", "deployment_used", "policy"),
    *("status_code", "error_code", "retries", "input_size_bytes", "input_type"),
    *("output_size_bytes", "confidence", "coverage", "tokens_input", "tokens_output"),
    *("validation_passed", "schema_valid", "cost_units", "cost_currency"),
    *("encryption_profile", "data_sensitivity", "pii_detected"),
)
PERSONAL = (
    *("user_id", "parent_trace_id", "caller_step_id", "idempotency_key", "batch_id"),
    *("module_claimed", "provider_requested", "error_message", "input_hash", "input_ref"),
    *("output_hash", "output_ref", "intermediate_refs", "bandera_id", "player_id"),
    *("method_hash", "human_readable", "key_vault_ref", "detail"),
)
COLUMNS = IMPERSONAL + PERSONAL

SealedStep = Mapping[str, Any]
"""A row of the view `sealed_form_1`. It stays a mapping, since it is hashed column by column."""

_impersonal = itemgetter(*IMPERSONAL)
_personal = itemgetter(*PERSONAL)


def personal_hash(step: SealedStep, salt: bytes) -> bytes:
    return sha256(salt + orjson.dumps(_personal(step))).digest()


def step_hash(step: SealedStep, place: int, steps: int, personal: bytes) -> bytes:
    """Its place among its request's steps is sealed too, so a proof cannot leave one out."""
    return leaf_hash(orjson.dumps((STEP_FORMAT, place, steps, _impersonal(step), personal.hex())))


def tombstone(stand_in: str, run_id: str | None, erased_at: str) -> str:
    """Says that a request was erased or, with no request, that a user was."""
    return orjson.dumps((TOMBSTONE_FORMAT, stand_in, run_id, erased_at)).decode()


def is_tombstone(text: str) -> bool:
    return text.startswith(f'["{TOMBSTONE_FORMAT}",')


def is_erased(step: SealedStep, by_tombstone: str | None) -> bool:
    """Whether the step is blank, and the tombstone names its request and its stand-in."""
    stand_in, *blanked = _personal(step)
    opening = tombstone(stand_in, step["run_id"], "").removesuffix('"]')
    return all(value is None for value in blanked) and (by_tombstone or "").startswith(opening)
