"""Checking JSON in a child process, so that the daemon need not build its millions of values."""

from typing import Any

from contract.boundary import check_json, parse_json
from contract.modules import MODULES
from contract.payload import inline_bytes, read_json
from contract.request import Payload

MANY_VALUES = 200_000


def check_is_json(content: bytes) -> None:
    read_json(content)


def parse_request(body: bytes, max_nesting: int) -> Any:
    """A contract request's JSON content comes back as one string, which has the same hash."""
    raw = parse_json(body)
    match raw:
        case {"payload": {"content": list() | dict()} as payload, "routing": {"module": str(name)}}:
            module = MODULES.get(name)
            if (
                module
                and "structured" in module.contract.capabilities.payload_types
                and payload.get("type") in ("text", "structured")
                and payload.get("encoding", "utf-8") == "utf-8"
            ):
                check_json(raw, max_nesting=max_nesting)
                whole = Payload.model_construct(type="structured", content=payload["content"])
                payload |= {"type": "structured", "content": inline_bytes(whole).decode()}
    return raw
