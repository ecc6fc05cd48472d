"""One HTTP request for each of the queue's routes."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import aiohttp
from pydantic import Field
from yarl import URL

from contract.errors import RateLimited, TargetRefused
from contract.load import QUEUE_IS_FULL
from providers import failures
from providers.base import Target
from providers.replies import Reply, decode, invalid, parse
from providers.session import request

WAIT_S = 1
"""How long the endpoint may hold a request open: RunPod's least, so the job id comes early."""

# A poll that is lost on the way must not use up the job's time.
_POLL_TIMEOUT = aiohttp.ClientTimeout(sock_connect=10, sock_read=30)


JobInput = Callable[[], dict[str, Any]]
"""Made for each sending, so that megabytes of base64 are not kept while the job runs."""


class WorkerQueueFull(RateLimited):
    """DECK's worker is well, and has no room for the job yet."""


class _Part(Reply):
    output: Any = None


class JobState(Reply):
    """A failed job's `error` is left unread: it may hold content or a traceback."""

    id: str | None = Field(default=None, pattern=r"^[A-Za-z0-9_][A-Za-z0-9_.:-]{0,199}$")
    status: str
    output: Any = None
    stream: list[_Part] | None = None
    queued_ms: float | None = Field(default=None, ge=0, alias="delayTime")
    executed_ms: float | None = Field(default=None, ge=0, alias="executionTime")

    @property
    def queued(self) -> bool:
        return self.status == "IN_QUEUE"

    @property
    def running(self) -> bool:
        return self.status in ("IN_PROGRESS", "RUNNING")

    @property
    def final(self) -> bool:
        return self.status in ("COMPLETED", "FAILED", "CANCELLED", "TIMED_OUT")


class Api:
    def __init__(
        self,
        session: aiohttp.ClientSession,
        target: Target,
        on_part: Callable[[object], None] | None = None,
    ) -> None:
        """With `on_part`, a job is followed through its stream."""
        self._on_part = on_part
        self.target = target
        self.base = _base_url(target)
        self._session = session

    async def submit(self, body: bytes) -> JobState:
        url = self.base / "run" if self._on_part else _runsync_url(self.base)
        reply = await self._send("POST", url, {"Content-Type": "application/json"}, data=body)
        return parse(self.target, JobState, decode(self.target, reply))

    async def status(self, job_id: str) -> JobState:
        if self._on_part:
            state = await self._poll("stream", job_id)
            for part in state.stream or []:
                self._on_part(part.output)
            if not state.final:
                return state
        return await self._poll("status", job_id)

    async def _poll(self, route: str, job_id: str) -> JobState:
        # DECK's worker then answers as soon as the job ends. RunPod answers at once.
        prefer = {"Prefer": f"wait={WAIT_S}"}
        reply = await self._send("GET", self.base / route / job_id, prefer, timeout=_POLL_TIMEOUT)
        return parse(self.target, JobState, decode(self.target, reply))

    async def cancel(self, job_id: str) -> None:
        await self._send("POST", self.base / "cancel" / job_id, {})

    async def health(self) -> None:
        reply = decode(self.target, await self._send("GET", self.base / "health", {}))
        if not isinstance(reply, dict):
            raise invalid(self.target, "it is not a report of health")

    async def _send(self, method: str, url: URL, headers: dict[str, str], **more: Any) -> bytes:
        reply, body = await request(self._session, self.target, method, url, headers, **more)
        if reply.status == 429 and QUEUE_IS_FULL.encode() in body:
            raise WorkerQueueFull(QUEUE_IS_FULL)
        if reply.status >= 300:
            message = f"{self.target.name} answered HTTP {reply.status}"
            raise failures.status_failure(message, reply.status, reply.headers.get("Retry-After"))
        return body


@lru_cache
def _runsync_url(base: URL) -> URL:
    return (base / "runsync").with_query(wait=WAIT_S * 1000)


def _base_url(target: Target) -> URL:
    try:
        url = URL((target.url or "").rstrip("/"))
    except ValueError:
        url = URL()
    if url.scheme not in ("http", "https") or not url.host or url.user or url.password:
        raise TargetRefused(
            f"{target.name} needs an HTTP address, with no user name or password in it",
            unbilled=True,
        )
    return url.parent if url.name in ("runsync", "run") else url.with_query(None)
