"""Reading a payload's inline content."""

import hashlib
import json
from typing import Any

import pybase64

from contract.boundary import check_json, parse_json
from contract.errors import BadInput
from contract.request import Payload, PayloadType


def inline_bytes(payload: Payload) -> bytes:
    """The bytes that `content_hash` covers. A JSON list or object counts in its compact form."""
    content = payload.content
    if content is None:
        raise BadInput("payload.content is missing", code="EMPTY_INPUT")
    if payload.encoding == "url":
        raise BadInput("payload.content must be inline here, not a URL")
    if not isinstance(content, str):
        if payload.encoding != "utf-8":
            raise BadInput("payload.content must be a string when it is in base64")
        return json.dumps(content, ensure_ascii=False, separators=(",", ":")).encode()
    if payload.encoding == "base64":
        try:
            # The base64 command and MIME libraries wrap their lines.
            return pybase64.b64decode(content, validate=True, ignorechars=b" \t\f\r\n")
        except ValueError:
            raise BadInput("payload.content is not valid base64", code="INVALID_BASE64") from None
    if payload.type not in ("text", "structured"):
        raise BadInput(f"payload.encoding must be base64 or url for {payload.type}")
    return content.encode()


def content_type(payload: Payload) -> PayloadType:
    """A list of texts may be sent as `text`; it is read as `structured`."""
    is_json = payload.type == "text" and isinstance(payload.content, list | dict)
    return "structured" if is_json else payload.type


def check_hash(payload: Payload, sha256: str) -> None:
    if payload.content_hash not in (None, sha256):
        # The ledger keeps this message, so it must not give the hash.
        raise BadInput("payload.content_hash is not the content's SHA-256", code="HASH_MISMATCH")


def sha256_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _decoded(content: bytes) -> str:
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise BadInput(
            f"The text is not UTF-8 (at byte {error.start}); save it as UTF-8", code="INVALID_TEXT"
        ) from None


def read_text(content: bytes) -> str:
    """A text that is not blank."""
    text = _decoded(content)
    check_json(text, "The text")
    if not text.strip():
        raise BadInput("The text is empty", code="EMPTY_INPUT")
    return text


def read_json(content: bytes) -> Any:
    value = parse_json(content)
    check_json(value, "The content", named_levels=0)
    return value


def read_texts(content: bytes, kind: PayloadType) -> list[str]:
    """One text, or a JSON list of texts. None may be blank."""
    text = _decoded(content)
    texts = parse_json(content) if kind == "structured" else [text]
    if not isinstance(texts, list) or not all(isinstance(item, str) for item in texts):
        raise BadInput("payload.content must be a text or a list of texts")
    if not texts:
        raise BadInput("The list of texts is empty", code="EMPTY_INPUT")
    for position, item in enumerate(texts):
        check_json(item, f"The text at position {position}")
        if not item.strip():
            raise BadInput(f"The text at position {position} is empty", code="EMPTY_INPUT")
    return texts
