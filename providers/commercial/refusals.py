"""What a provider's error means. Its text may quote the key or the content, so it is not copied."""

from typing import Any

import aiohttp
import orjson

from contract.errors import BadInput, DeckError, TargetRefused, Unsupported
from providers import failures
from providers.base import Target
from providers.chat import SchemaMismatch
from providers.commercial.reasons import abridged
from providers.replies import read_body

_CHECK_ACCOUNT = "check its key and its account"
_ADVICE = {
    "billing_hard_limit_reached": _CHECK_ACCOUNT,
    "blocked_api_access": _CHECK_ACCOUNT,
    "insufficient_quota": _CHECK_ACCOUNT,
    "invalid_api_key": _CHECK_ACCOUNT,
    "low_credit": _CHECK_ACCOUNT,
    "organization_restricted": _CHECK_ACCOUNT,
    "quota_exceeded": _CHECK_ACCOUNT,
    "usage_limit_reached": _CHECK_ACCOUNT,
    "FAILED_PRECONDITION": _CHECK_ACCOUNT,
    "DeploymentNotFound": "name your deployment under its `models`",
    "inference_profile_needed": "in this region, name an inference profile such as "
    "eu.amazon.nova-lite-v1:0 under its `models`",
    "invalid_model": "check its model",
    "invalid_model_id": "check its model",
    "model_decommissioned": "check its model",
    "paid_plan_required": "a free account may use only its own voices; name one as its `voice`",
}
_BAD_INPUT = {"audio_too_short"}
_MODERATION = {
    "content_filter",
    "content_moderation",
    "content_policy_violation",
    "moderation_blocked",
}
_BAD_ANSWER = {"json_validate_failed", "tool_use_failed"}
# Anthropic, Gemini, Bedrock and vLLM tell these apart only in words.
_CODES_BY_PHRASE = {
    "credit balance is too low": "low_credit",
    "reached your specified API usage limits": "usage_limit_reached",
    "API key not valid": "invalid_api_key",
    "model identifier is invalid": "invalid_model",
    "on-demand throughput": "inference_profile_needed",
    "context length": "context_length_exceeded",
    "prompt is too long": "context_length_exceeded",
    "--tool-call-parser": "no_tool_call_parser",
}
_TEXT_FIELDS = ("message", "msg", "err_msg", "detail", "errors")
_REPEATED = {
    *_ADVICE,
    *_BAD_INPUT,
    *_BAD_ANSWER,
    *_CODES_BY_PHRASE.values(),
    "exceed_context_size_error",
    "invalid_language",
    "invalid_language_format",
    "invalid_value",
    "max_tokens_per_request",
    "model_not_found",
    "overloaded_error",
    "rate_limit_exceeded",
    "unsupported_language",
    "unsupported_parameter",
    "unsupported_value",
}


async def raise_for_status(target: Target, reply: aiohttp.ClientResponse) -> None:
    if reply.status >= 300:
        try:
            body = await read_body(target, reply.content.iter_any())
        except (aiohttp.ClientError, OSError):
            body = b""
        raise _failure(target, reply.status, reply.headers.get("Retry-After"), body)


def known_code(body: bytes) -> str:
    """An error's code in brackets, if it is one that may be repeated."""
    known = sorted(_labels(body) & _REPEATED)
    return f" ({known[0]})" if known else ""


def _failure(target: Target, status: int, retry_after: str | None, body: bytes) -> DeckError:
    labels = _labels(body)
    message = f"{target.name} answered HTTP {status}{known_code(body)}"
    if status < 500 and (codes := labels & _ADVICE.keys()):
        return TargetRefused(f"{message}: {_ADVICE[min(codes)]}", unbilled=True)
    if labels & _MODERATION:
        return BadInput(f"The moderation of {target.name} refused it", code="CONTENT_REFUSED")
    if status not in (400, 422):
        return failures.status_failure(message, status, retry_after)
    if labels & _BAD_INPUT:
        return BadInput(f"{message}: it does not accept this input")
    if labels & _BAD_ANSWER:
        return SchemaMismatch(message)
    if labels & {"model", "model_not_found"}:
        return TargetRefused(f"{message}: check its model", unbilled=True)
    # It may be this model's limit or this request's fault. So the next target is tried, and no
    # caller can open the breaker for the others.
    reason = abridged(_text(_error(body)), target.model)
    said = f'it says "{reason}"' if reason else "it does not take this job, or this model"
    return Unsupported(f"{message}: {said}", unbilled=True)


def _error(body: bytes) -> Any:
    """OpenAI's `error`, ElevenLabs' `detail`, or the top level."""
    try:
        reply = orjson.loads(body)
    except ValueError:
        return None
    # Gemini's streams put it in a list.
    reply = reply[0] if reply and isinstance(reply, list) else reply
    if not isinstance(reply, dict):
        return None
    return reply.get("error") or reply.get("detail") or reply


def _text(error: Any) -> str:
    """Only its start, since what follows may be the caller's own words."""
    where = ""
    # Mistral, for one, has a list of pydantic's faults under `message` and `detail`.
    while error and isinstance(error, dict | list):
        if isinstance(error, list):
            error = error[0]
            continue
        if (place := error.get("loc")) and isinstance(place, list):
            where = f"{place[-1]}: "
        error = next(filter(None, map(error.get, _TEXT_FIELDS)), None)
    return f"{where}{error}"[:200] if isinstance(error, str) else ""


def _labels(body: bytes) -> set[str]:
    """The error's code and type."""
    error = _error(body)
    fields = error if isinstance(error, dict) else {}
    labels = [fields.get(name) for name in ("code", "type", "status", "param", "name")]
    labels += [code for phrase, code in _CODES_BY_PHRASE.items() if phrase in _text(error)]
    return {label for label in labels if isinstance(label, str)}
