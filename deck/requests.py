"""Building contract requests. The command line imports this, so it must not import pydantic."""

import hashlib
import json
from typing import Any
from uuid import uuid4

Json = dict[str, Any]
JSON_LINES = "application/x-ndjson"

# Short, frequent work needs no more than the light profile.
_LITE_MODULES = ("EMBEDDINGS", "HASHER", "INPUT_NORMALIZER", "LANG_DETECT", "OUTPUT_ADAPTER")
# Whoever asks these again expects a new answer.
_CREATIVE_MODULES = ("CHAT", "IMAGE_GEN")


def build_request(
    module: str,
    payload: Json,
    *,
    input_ref: str | None = None,
    mode: str | None = None,
    sensitivity: str | None = None,
    context: Json | None = None,
    key: str | None = None,
) -> Json:
    """With no `key`, the content's hash stands for it, so the same work sent twice runs once."""
    is_generated = (payload.get("options") or {}).get("style") == "generated"  # an avatar
    if not key and (module in _CREATIVE_MODULES or is_generated):
        key = str(uuid4())
    hashed = _hash(key) if key else payload.get("content_hash") or _hash(payload.get("content"))
    return {
        "contract_version": "2.1",
        "profile": "LITE" if module in _LITE_MODULES else "FULL",
        "envelope": {"trace_id": str(uuid4()), "idempotency_key": hashed},
        "routing": {"module": module},
        "context": context or {},
        "payload": payload,
        "storage": {"input_ref": input_ref},
        "deployment": {"mode": mode and mode.upper()},
        "security": {"data_sensitivity": sensitivity.upper()} if sensitivity else {},
    }


def build_unstored_request(
    module: str,
    content: object,
    options: Json,
    *,
    mode: str | None = None,
    sensitivity: str | None = None,
) -> Json:
    """A request with JSON content, of which DECK stores neither the input nor the result."""
    text = json.dumps(content, ensure_ascii=False, separators=(",", ":"))
    payload = {
        "type": "structured",
        "content": text,
        "content_hash": hashlib.sha256(text.encode()).hexdigest(),
        "options": options,
    }
    request = build_request(module, payload, mode=mode, sensitivity=sensitivity)
    return request | {
        "storage": {"input_location": "client_side", "output_location": "client_side"}
    }


def _hash(content: object) -> str:
    return hashlib.sha256(ascii(content).encode()).hexdigest()
