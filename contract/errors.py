"""The error tree. An error's type decides whether a request stops, retries or falls back.

    DeckError
      BadInput            ends the request and says nothing about any target
        LimitExceeded
        NotFound
        Conflict
      Unauthorized
      PolicyRefusal
        NotInstalled
      CostRefusal
      QueueFull
      TargetFailure       falls back
        TargetUnavailable
          RateLimited
          WorkerDied      tried again once
        TargetTimeout
        TargetRefused     not retried
          Unsupported     not held against the target either
            NoEngine      and not asked first again
        InvalidOutput
      DeadlineExceeded
      Cancelled
      LedgerUnavailable
      SetupError
        SetupUnusable
        StorageFailed
      Unreachable         raised by the client alone

Messages reach replies, logs and the ledger, so they never quote content or keys.
"""

from typing import Any, ClassVar


class DeckError(Exception):
    code: str = "INTERNAL_ERROR"
    http_status: ClassVar[int] = 500
    retry_after_s: float | None = None
    response: dict[str, Any] | None = None
    """In the client: the contract's response to a request that failed, with its trace id."""

    def __init__(self, message: str, *, code: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.code = code or self.code


class BadInput(DeckError):
    code = "INVALID_REQUEST"
    http_status = 400


class LimitExceeded(BadInput):
    code = "LIMIT_EXCEEDED"
    http_status = 413


class NotFound(BadInput):
    code = "NOT_FOUND"
    http_status = 404


class Conflict(BadInput):
    """What the request is about has changed, or is not yet in a state to take it."""

    code = "CONFLICT"
    http_status = 409


class Unauthorized(DeckError):
    code = "UNAUTHORIZED"
    http_status = 401


class PolicyRefusal(DeckError):
    code = "POLICY_REFUSED"
    http_status = 403


class NotInstalled(PolicyRefusal):
    """The owner has left out an optional part. Nothing is down, so asking again cannot help."""

    code = "NOT_INSTALLED"


class CostRefusal(DeckError):
    code = "COST_CAP_EXCEEDED"
    http_status = 402


class QueueFull(DeckError):
    code = "QUEUE_FULL"
    http_status = 429
    retry_after_s = 5


class TargetFailure(DeckError):
    code = "TARGET_ERROR"
    http_status = 502
    reason: ClassVar[str] = "ERROR"
    """The end of `fallback_reason`, as in SELF_HOSTED_ERROR."""
    is_counted = False
    """True if the call was shared, and another request holds its failure against the target."""

    def __init__(self, message: str, *, code: str | None = None, unbilled: bool = False) -> None:
        super().__init__(message, code=code)
        self.unbilled = unbilled
        """True when the target certainly did no work. Otherwise the attempt's cost is unknown."""


class TargetUnavailable(TargetFailure):
    code = "TARGET_UNAVAILABLE"
    http_status = 503
    reason = "UNAVAILABLE"


class RateLimited(TargetUnavailable):
    code = "TARGET_RATE_LIMITED"
    reason = "RATE_LIMITED"

    def __init__(self, message: str, *, retry_after_s: float | None = None) -> None:
        super().__init__(message, unbilled=True)
        self.retry_after_s = retry_after_s


class WorkerDied(TargetUnavailable):
    """The local worker's process ended. The next call starts a new one."""


class TargetTimeout(TargetFailure):
    code = "TARGET_TIMEOUT"
    http_status = 504
    reason = "TIMEOUT"


class QueueTimeout(TargetTimeout):
    """The job waited in the target's queue until its time ran out, and was never seen to start."""


class TargetRefused(TargetFailure):
    """A wrong key, an exhausted quota or a retired model: asking again cannot help."""

    code = "TARGET_REFUSED"
    reason = "REFUSED"


class RouteNotFound(TargetRefused):
    """HTTP 404: a wrong address or model, or a proxy whose worker is away."""


class Unsupported(TargetRefused):
    """The target is healthy, but this job is too large for it or needs something it lacks."""

    code = "TARGET_UNSUPPORTED"
    reason = "UNSUPPORTED"


class NoEngine(Unsupported):
    """The worker does not run this module at all, whatever the job."""


class ModelLoading(Unsupported):
    """The job needs a further model, which the worker has begun to fetch. Send it again then."""

    code = "MODEL_LOADING"


class InvalidOutput(TargetFailure):
    code = "INVALID_OUTPUT"
    reason = "INVALID_OUTPUT"


class DeadlineExceeded(DeckError):
    code = "DEADLINE_EXCEEDED"
    http_status = 504


class Cancelled(DeckError):
    code = "CANCELLED"
    http_status = 409


class LedgerUnavailable(DeckError):
    code = "LEDGER_UNAVAILABLE"
    http_status = 503
    retry_after_s = 2


class SetupError(DeckError):
    """Something that the owner must fix: configuration, keys, folders, programs or models."""

    code = "SETUP_ERROR"
    http_status = 503


class SetupUnusable(SetupError):
    """The policy file or the vault is faulty or cannot be read, so queued work waits."""


class StorageFailed(SetupError):
    """The data folder or the bucket cannot be written or reached."""

    code = "STORAGE_FAILED"


class Unreachable(DeckError):
    code = "DECK_UNREACHABLE"
    http_status = 503
