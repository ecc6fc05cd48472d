"""A failed exchange, as the error that DECK raised."""

import contextlib
import json
from collections.abc import Iterator

import httpx

from contract import errors
from contract.errors import DeckError

# Among errors with the same HTTP status, the first is used when the reply's code matches none of
# them.
_KINDS = (
    errors.BadInput,
    errors.Unauthorized,
    errors.CostRefusal,
    errors.PolicyRefusal,
    errors.NotInstalled,
    errors.NotFound,
    errors.Conflict,
    errors.LimitExceeded,
    errors.QueueFull,
    DeckError,
    errors.TargetFailure,
    errors.TargetRefused,
    errors.InvalidOutput,
    errors.SetupError,
    errors.StorageFailed,
    errors.LedgerUnavailable,
    errors.TargetUnavailable,
    errors.RateLimited,
    errors.DeadlineExceeded,
    errors.TargetTimeout,
)


@contextlib.contextmanager
def reaching() -> Iterator[None]:
    try:
        yield
    except (httpx.ConnectError, httpx.ConnectTimeout) as error:
        raise errors.Unreachable(f"Cannot connect to DECK: {error}") from None
    except httpx.TransportError:
        raise errors.Unreachable(
            "The connection to DECK was lost. Try again: finished work is kept."
        ) from None


def checked(reply: httpx.Response) -> httpx.Response:
    if reply.is_success:
        return reply
    try:
        body = json.loads(reply.read())
        code, message = body["errors"][0]["code"], body["errors"][0]["message"]
    except (ValueError, LookupError, TypeError):
        raise errors.Unreachable(
            f"Something other than DECK answered, with HTTP {reply.status_code}"
        ) from None
    kinds = [kind for kind in _KINDS if kind.http_status == reply.status_code] or [DeckError]
    error = next((kind for kind in kinds if kind.code == code), kinds[0])(message)
    error.code = code
    error.response = body if "envelope" in body else None
    if (wait_s := reply.headers.get("retry-after", "")).isdigit():
        error.retry_after_s = int(wait_s)
    raise error
