"""HTTP outcomes as DECK's errors. A reply's own text may repeat keys or content: none is used."""

import math
import time
from email.utils import parsedate_to_datetime

from contract.errors import (
    RateLimited,
    RouteNotFound,
    TargetFailure,
    TargetRefused,
    TargetTimeout,
    TargetUnavailable,
    Unsupported,
)
from providers.base import Target


def status_failure(message: str, status: int, retry_after: str | None) -> TargetFailure:
    if status in (401, 402, 403):
        return TargetRefused(f"{message}: check its key and its account", unbilled=True)
    if status == 404:
        return RouteNotFound(f"{message}: check its address and model", unbilled=True)
    if 300 <= status < 400:
        return TargetRefused(f"{message}: DECK follows no redirects", unbilled=True)
    if status == 413:
        return Unsupported(f"{message}: the job is too large for it", unbilled=True)
    if status == 429:
        return RateLimited(message, retry_after_s=_seconds_until(retry_after))
    if status in (502, 503, 504):
        return TargetUnavailable(message)
    return TargetFailure(message, unbilled=status in (400, 422))


def unreachable(target: Target) -> TargetUnavailable:
    secure = (target.url or "https:").startswith(("https:", "wss:"))
    how = " over TLS 1.3 with a valid certificate" if secure else ""
    return TargetUnavailable(f"Could not connect to {target.name}{how}", unbilled=True)


def dropped(target: Target) -> TargetUnavailable:
    return TargetUnavailable(f"The connection to {target.name} broke before it had answered")


def timed_out(seconds: float) -> TargetTimeout:
    return TargetTimeout(f"Timeout after {round(seconds * 1000)}ms")


def usable_key(target: Target) -> str | None:
    """The target's key. HTTP libraries quote a header that they cannot send, so check it first."""
    key = (target.key or "").strip()
    if not (key.isascii() and key.isprintable()):
        raise TargetRefused(
            f"The key for {target.name} holds characters that no key has", unbilled=True
        )
    return key or None


def _seconds_until(retry_after: str | None) -> float | None:
    if not retry_after:
        return None
    try:
        seconds = float(retry_after)
    except ValueError:
        try:
            seconds = parsedate_to_datetime(retry_after).timestamp() - time.time()
        except (ValueError, OverflowError):
            return None
    return max(seconds, 0) if math.isfinite(seconds) else None
