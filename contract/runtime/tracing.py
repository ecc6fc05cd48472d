"""The caller's W3C trace context, which DECK passes on to the owner's own servers."""

import contextvars
import re

from contract.base import Tier

_TRACEPARENT = re.compile(r"00-(?!0{32})[0-9a-f]{32}-(?!0{16})[0-9a-f]{16}-[0-9a-f]{2}")

traceparent = contextvars.ContextVar("traceparent", default="")
"""The header of the HTTP request that is being answered, as it came."""


def trace_headers(tier: Tier) -> dict[str, str]:
    """Nothing for a provider, who could link a user's requests by it."""
    is_passed = tier is Tier.SELF_HOSTED and _TRACEPARENT.fullmatch(traceparent.get())
    return {"traceparent": traceparent.get()} if is_passed else {}
