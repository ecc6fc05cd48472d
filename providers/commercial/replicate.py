"""A prediction at Replicate: submitted once, polled to its end, cancelled if DECK gives up."""

import asyncio
import base64
import contextlib
from typing import Any

import httpx
from pydantic import Field

from contract.errors import TargetFailure, TargetUnavailable, Unsupported
from contract.providers import PROVIDERS
from providers import failures
from providers.base import Target
from providers.commercial.route import Route
from providers.pictures import MAX_PICTURE_BYTES
from providers.replies import Reply, decode, invalid, parse, read_body

_FILE_DOMAIN = "replicate.delivery"
_TRIES = 4
_CANCEL_TIMEOUT_S = 2


class _Prediction(Reply):
    id: str = Field(pattern=r"^[A-Za-z0-9]{1,64}$")
    status: str
    output: str | list[str] | None = None
    error: Any = None


async def submit(route: Route, inputs: dict[str, Any], seed: int | None) -> None:
    inputs = inputs | {"seed": seed, "output_format": "png"}
    if "flux-schnell" in route.model:
        # With this speed-up on, the same seed gives different pictures.
        inputs["go_fast"] = False
    base = route.api_base.rstrip("/")
    if ":" in route.model:
        await route.http.post(f"{base}/predictions", json={"version": route.model, "input": inputs})
    else:
        await route.http.post(f"{base}/models/{route.model}/predictions", json={"input": inputs})


async def result(target: Target, reply: object, pool: httpx.AsyncHTTPTransport) -> str:
    """The file that the prediction in `reply` comes to make, in base64."""
    prediction = parse(target, _Prediction, reply)
    # The reply has addresses too, but the key is sent only to the configured one.
    url = f"{_api_base(target)}/predictions/{prediction.id}"
    key = {"authorization": f"Bearer {failures.usable_key(target)}"}
    pause_s = 0.1
    try:
        while prediction.status in ("starting", "processing"):
            await asyncio.sleep(pause_s)
            pause_s = min(pause_s * 1.5, 1)
            body = await _fetch(target, pool, httpx.Request("GET", url, headers=key))
            prediction = parse(target, _Prediction, decode(target, body))
    except BaseException:
        with contextlib.suppress(TargetFailure, TimeoutError):
            async with asyncio.timeout(_CANCEL_TIMEOUT_S):
                await _once(target, pool, httpx.Request("POST", f"{url}/cancel", headers=key))
        raise
    if "NSFW" in str(prediction.error):
        raise Unsupported(f"The content filter of {target.name} withheld the picture")
    if prediction.status != "succeeded":
        raise TargetFailure(f"The prediction at {target.name} did not succeed")
    output = prediction.output
    address = file_address(target, output[0] if output and isinstance(output, list) else output)
    return base64.b64encode(await _fetch(target, pool, httpx.Request("GET", address))).decode()


def file_address(target: Target, output: object) -> httpx.URL:
    """A reply must not be able to send DECK anywhere but to the provider."""
    with contextlib.suppress(httpx.InvalidURL, UnicodeError):
        url, base = httpx.URL(output if isinstance(output, str) else ""), _api_base(target)
        own = (url.scheme, url.port) == ("https", None) and f".{url.host}".endswith(
            f".{_FILE_DOMAIN}"
        )
        if not url.userinfo and (own or _origin(url) == _origin(httpx.URL(base))):
            return url
    raise invalid(target, f"its picture is not at {_FILE_DOMAIN}, nor at its api_base")


def _api_base(target: Target) -> str:
    return (target.url or PROVIDERS[target.provider].api_base).rstrip("/")


def _origin(url: httpx.URL) -> tuple[str, str, int | None]:
    return url.scheme, url.host, url.port


async def _fetch(target: Target, pool: httpx.AsyncHTTPTransport, request: httpx.Request) -> bytes:
    """Retries, because fetching is free and the picture may be paid for already."""
    for failed in range(1, _TRIES):
        with contextlib.suppress(TargetUnavailable):
            return await _once(target, pool, request)
        await asyncio.sleep(0.1 * 2**failed)
    return await _once(target, pool, request)


async def _once(target: Target, pool: httpx.AsyncHTTPTransport, request: httpx.Request) -> bytes:
    request.extensions["timeout"] = httpx.Timeout(None, connect=10).as_dict()
    try:
        async with contextlib.aclosing(await pool.handle_async_request(request)) as response:
            if response.is_success:
                return await read_body(target, response.aiter_bytes(), MAX_PICTURE_BYTES)
    except httpx.HTTPError:
        raise failures.dropped(target) from None
    status = response.status_code
    kind = TargetUnavailable if status == 429 or status >= 500 else TargetFailure
    raise kind(f"{target.name} took the job, and then answered HTTP {status}")
