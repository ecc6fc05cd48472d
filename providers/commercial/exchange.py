"""The one HTTP request of a call.

LiteLLM and OpenAI's SDK word the request, but both take headers from the environment, and they
retry, follow redirects and quote errors. So they are given this in place of the network, and a
placeholder in place of the key.
"""

import contextlib
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, NoReturn

import httpx
import orjson

from contract.errors import BadInput, DeckError, TargetFailure, TargetRefused, Unsupported
from contract.runtime.tracing import trace_headers
from providers import failures
from providers.base import Target
from providers.replies import read_body

PLACEHOLDER_KEY = "set-by-deck"

_HEADERS = (
    "host",
    "accept",
    "content-type",
    "content-length",
    "transfer-encoding",
    "user-agent",
    "anthropic-version",
    "anthropic-beta",
)
_KEY_HEADERS = {"xi-api-key": "elevenlabs", "x-api-key": "anthropic"}
_QUOTA_CODES = {"insufficient_quota", "quota_exceeded", "billing_hard_limit_reached"}
_ACCOUNT_CODES = {"invalid_api_key", "organization_restricted", "blocked_api_access"}
_MODERATION_CODES = {"content_moderation", "moderation_blocked"}
# vLLM gives no codes, only sentences.
_CODES_BY_PHRASE = {
    "context length": "context_length_exceeded",
    "--tool-call-parser": "no_tool_call_parser",
}
# DECK repeats only these error codes, since any other text from a provider may quote the content.
_KNOWN_CODES = {
    *_QUOTA_CODES,
    *_ACCOUNT_CODES,
    *_CODES_BY_PHRASE.values(),
    "audio_too_short",
    "exceed_context_size_error",
    "invalid_language",
    "invalid_language_format",
    "invalid_value",
    "json_validate_failed",
    "max_tokens_per_request",
    "model_decommissioned",
    "model_not_found",
    "overloaded_error",
    "rate_limit_exceeded",
    "tool_use_failed",
    "unsupported_language",
    "unsupported_parameter",
    "unsupported_value",
}


class RequestIntercepted(BaseException):
    """Ends the library's call, passing its error handlers as a cancellation would.

    DECK reads the reply itself. LiteLLM would take any page of text for a transcript, quote
    whatever surprises it in a warning, and keep the last request in its logging task.
    """

    def __init__(self, reply: Any = None, failure: DeckError | None = None) -> None:
        self.reply = reply
        self.failure = failure


class Exchange(httpx.AsyncBaseTransport):
    def __init__(
        self,
        target: Target,
        pool: httpx.AsyncHTTPTransport,
        read: Callable[[httpx.Response], Awaitable[Any]],
        falls_back: Mapping[str, type[TargetFailure]],
    ) -> None:
        self._read = read
        self._falls_back = falls_back
        self._target = target
        self._pool = pool
        self._key = failures.usable_key(target)

    async def handle_async_request(self, request: httpx.Request) -> NoReturn:
        try:
            reply = await self._send(request)
        except DeckError as failure:
            raise RequestIntercepted(failure=failure) from None
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.UnsupportedProtocol):
            raise RequestIntercepted(failure=failures.unreachable(self._target)) from None
        except Exception:  # noqa: BLE001 - whatever escaped, a library might send again
            raise RequestIntercepted(failure=failures.dropped(self._target)) from None
        raise RequestIntercepted(reply)

    async def _send(self, request: httpx.Request) -> Any:
        target = self._target
        headers = {name: request.headers[name] for name in _HEADERS if name in request.headers}
        headers |= trace_headers(target.tier)
        own_header = next((name for name in _KEY_HEADERS if name in request.headers), None)
        if self._key and own_header and target.provider == _KEY_HEADERS[own_header]:
            headers[own_header] = self._key
        elif self._key:
            headers["authorization"] = f"Bearer {self._key}"
        response = await self._pool.handle_async_request(
            httpx.Request(
                request.method,
                request.url,
                headers=headers,
                stream=request.stream,
                extensions={"timeout": httpx.Timeout(None, connect=10).as_dict()},
            )
        )
        async with contextlib.aclosing(response):
            if response.is_success:
                return await self._read(response)
            body = await read_body(target, response.aiter_bytes())
        retry_after = response.headers.get("retry-after")
        raise failure_of(target, response.status_code, retry_after, body, self._falls_back)


def known_code(body: bytes) -> str:
    """An error's code in brackets, if it is one that may be repeated."""
    known = sorted(_labels(body) & _KNOWN_CODES)
    return f" ({known[0]})" if known else ""


def failure_of(
    target: Target,
    status: int,
    retry_after: str | None,
    body: bytes,
    falls_back: Mapping[str, type[TargetFailure]],
) -> DeckError:
    labels = _labels(body)
    message = f"{target.name} answered HTTP {status}{known_code(body)}"
    if 400 <= status < 500 and labels & (_QUOTA_CODES | _ACCOUNT_CODES):
        return TargetRefused(f"{message}: check its key and its account", unbilled=True)
    if labels & _MODERATION_CODES:
        return BadInput(f"The moderation of {target.name} refused it", code="CONTENT_REFUSED")
    if status in (400, 422):
        for code in labels & falls_back.keys():
            return falls_back[code](message, unbilled=falls_back[code] is Unsupported)
        if any("model" in label for label in labels):
            return TargetRefused(f"{message}: check its model", unbilled=True)
        return BadInput(f"{message}: it does not accept this input or these options")
    return failures.status_failure(message, status, retry_after)


def _labels(body: bytes) -> set[str]:
    """The error's code and type, from OpenAI's `error`, ElevenLabs' `detail`, or the top level."""
    try:
        reply = orjson.loads(body)
        error = reply.get("error") or reply.get("detail") or reply
        labels = [error.get(name) for name in ("code", "type", "status", "param", "name")]
        if "BadRequestError" in labels:
            message = str(error.get("message"))
            labels += [code for phrase, code in _CODES_BY_PHRASE.items() if phrase in message]
    except (ValueError, AttributeError):
        return set()
    return {label for label in labels if isinstance(label, str)}
