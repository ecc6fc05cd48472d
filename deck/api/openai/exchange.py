"""Between OpenAI's wire format and the contract: what every such route does alike."""

from collections.abc import Callable
from typing import Any
from urllib.parse import quote

from fastapi import Response

from contract.base import OmittedIfNone, Record
from contract.errors import BadInput, DeckError, TargetFailure
from contract.response import StatusCode
from deck.alfred.execution import Reply
from deck.api.errors import openai_error
from deck.requests import Json, build_request
from deck.web.caller import Caller, to_json

DONE = b"data: [DONE]\n\n"
EVENTS = {
    "text/event-stream": {
        "schema": {
            "description": "One event. Its data is a part of the answer, an error, or [DONE].",
            "type": "object",
            "properties": {"data": {"type": "string"}},
            "required": ["data"],
        },
        "example": {"data": "[DONE]"},
    }
}


class OpenAiUsage(Record):
    prompt_tokens: int | None
    completion_tokens: OmittedIfNone[int] = None
    total_tokens: int | None


def contract_request(
    caller: Caller,
    module: str,
    payload: Json,
    input_ref: str | None = None,
    context: Json | None = None,
) -> Json:
    headers = caller.http.headers
    return build_request(
        module,
        payload,
        input_ref=input_ref,
        mode=headers.get("x-deck-mode"),
        sensitivity=headers.get("x-deck-sensitivity"),
        context=context,
        key=headers.get("idempotency-key"),
    )


def deck_headers(
    trace_id: str, tier: str | None, provider: str | None, model: str | None, warnings: str = ""
) -> dict[str, str]:
    facts = {
        "x-deck-trace-id": trace_id,
        "x-deck-tier": tier,
        "x-deck-provider": provider,
        "x-deck-model": model,
        "x-deck-warnings": warnings,
    }
    return {name: quote(value, safe="/:@,") for name, value in facts.items() if value}


def answer(
    reply: Reply, render: Callable[[dict[str, Any]], Response], partial_shows: bool = False
) -> Response:
    """`partial_shows` says that a client can see what a partial result lacks, as in a list."""
    response = reply.response
    used = response.status.deployment_used
    safe = deck_headers(
        str(response.envelope.trace_id),
        used.tier_used if used else None,
        used.provider_used if used else None,
        response.metadata.model_id,
        ",".join(dict.fromkeys(each.code for each in response.warnings)),
    )
    if response.result and (partial_shows or response.status.code is not StatusCode.PARTIAL):
        rendered = render(response.result.data)
        rendered.headers.update(safe)
        return rendered
    error = failure(reply)
    return openai_error(error, error.http_status, safe)


def failure(reply: Reply) -> DeckError:
    """This format cannot say that something is missing, so a PARTIAL result is an error too."""
    if reply.error:
        return reply.error
    warnings = reply.response.warnings
    for each in warnings:
        if each.code in ("DAMAGED_AUDIO", "TRUNCATED_AUDIO"):
            return BadInput(f"{each.message}. /v1/execute gives the rest.", code=each.code)
    gaps = "; ".join(each.message for each in warnings if each.code == "GAP")
    return TargetFailure(
        f"{gaps}. The rest is kept: send the file again to do only what is missing.",
        code="PARTIAL_RESULT",
    )


def event(data: object) -> bytes:
    return b"data: " + to_json(data) + b"\n\n"


def error_event(error: DeckError) -> bytes:
    return b"data: " + bytes(openai_error(error, error.http_status, {}).body) + b"\n\n"
