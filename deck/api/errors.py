"""Errors as HTTP replies, in the shape that each family of routes promises."""

import math
from datetime import UTC, datetime
from uuid import uuid4

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from contract.base import Notice, Record
from contract.errors import BadInput, DeckError, LedgerUnavailable, QueueFull, Unauthorized
from deck.alfred.replies import failure
from deck.web.caller import json_reply

OPENAI_PATHS = tuple(
    f"/v1/{name}" for name in ("audio/", "chat/", "embeddings", "images/", "models", "responses")
)
_OPENAI_TYPES = {
    401: "authentication_error",
    402: "insufficient_quota",
    403: "permission_error",
    429: "rate_limit_error",
}


class Errors(Record):
    errors: list[Notice]


class OpenAiError(Record):
    message: str
    type: str
    param: None = None
    code: str


class OpenAiErrors(Record):
    error: OpenAiError


def error_headers(error: DeckError) -> dict[str, str]:
    if isinstance(error, Unauthorized):
        return {"WWW-Authenticate": "Bearer"}
    return {"Retry-After": str(math.ceil(error.retry_after_s))} if error.retry_after_s else {}


def openai_fields(error: DeckError, status: int) -> OpenAiError:
    kind = _OPENAI_TYPES.get(status, "invalid_request_error" if status < 500 else "server_error")
    return OpenAiError(message=error.message, type=kind, code=error.code.lower())


def openai_error(error: DeckError, status: int, headers: dict[str, str]) -> Response:
    # DECK has already retried and fallen back. The SDK's own retries would multiply that.
    retry = isinstance(error, QueueFull | LedgerUnavailable)
    headers = headers | error_headers(error) | {"x-should-retry": str(retry).lower()}
    return json_reply(OpenAiErrors(error=openai_fields(error, status)), status, headers)


def _reply(http: Request, raised: Exception) -> Response:
    status = None
    if isinstance(raised, DeckError):
        error = raised
    elif isinstance(raised, RequestValidationError):
        fault = raised.errors()[0]
        error = BadInput(f"{fault['loc'][-1]}: {fault['msg']}")
    elif isinstance(raised, HTTPException):
        status = raised.status_code
        message = "DECK has no such route; /openapi.json lists them" if status == 404 else None
        error = BadInput(message or raised.detail, code="NO_SUCH_ROUTE")
    elif isinstance(raised, ClientDisconnect):
        error = BadInput("The body was cut short")
    else:
        error = DeckError("DECK met an internal fault; its log has the place")
    status = status or error.http_status
    # Whoever asks under /v1 for what DECK lacks is most likely one of OpenAI's clients.
    is_unknown = "route" not in http.scope and http.url.path.startswith("/v1/")
    if is_unknown or http.url.path.startswith(OPENAI_PATHS):
        return openai_error(error, status, {})
    response = failure(error, uuid4(), datetime.now(UTC))
    body = response if http.url.path == "/v1/execute" else Errors(errors=response.errors)
    return json_reply(body, status, error_headers(error))


def handle_errors(app: FastAPI) -> None:
    for kind in (DeckError, RequestValidationError, HTTPException, ClientDisconnect, Exception):
        app.add_exception_handler(kind, _reply)
