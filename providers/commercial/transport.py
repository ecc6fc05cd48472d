"""One call to a provider, or to a server that speaks OpenAI's API."""

import asyncio
import contextlib
import contextvars
import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace

import aiohttp

from contract.base import Notice
from contract.errors import TargetRefused, Unsupported
from contract.load import TimeShare
from contract.modules.chat import Delta
from providers.base import (
    Answer,
    ChatJob,
    EmbeddingJob,
    Job,
    Report,
    SpeechJob,
    Target,
    Timeouts,
    Transport,
)
from providers.catalogue import default_model, litellm_provider, why_unsupported
from providers.commercial import library
from providers.commercial.adapters import ADAPTERS
from providers.commercial.route import Route
from providers.failures import timed_out
from providers.replies import Reply, parse
from providers.session import new_session

MAX_AUDIO_BYTES = 25_000_000
"""The largest upload that Groq and OpenAI take."""
_LISTING_TIMEOUT_S = 5
# Calls that set out within this time of each other may arrive in either order.
_OVERTAKING_S = 5
_FLOW_NOTICE_S = 0.5


class _Model(Reply):
    id: str


class _Models(Reply):
    data: list[_Model]


class LiteLlmTransport(Transport):
    """For the protocols `litellm` and `openai`."""

    def __init__(self) -> None:
        self._session: aiohttp.ClientSession | None = None
        self._servers: defaultdict[str | None, _Server] = defaultdict(_Server)

    async def prepare(self, target: Target, module: str, report: Report) -> None:
        if library.loaded() is None and _needs_litellm(target, module):
            report("Loading LiteLLM")
            await library.load()

    def estimate_usd(self, target: Target, job: Job) -> float | None:
        if target.protocol == "openai":
            return 0.0 if target.usd_per_hour == 0 else None
        return ADAPTERS[job.module.name].price_usd(target, _model(target, job), job, None)

    async def call(self, target: Target, job: Job, timeouts: Timeouts) -> Answer:
        _check(target, job)
        if _needs_litellm(target, job.module.name):
            await library.load()
        timer = _Timer(timeouts)
        if target.protocol != "openai":
            return _priced(target, job, await self._call(target, job, timer))
        server, rate = self._servers[target.url], target.usd_per_hour
        with server.time.job() as share_s, server.in_line(timer):
            answer = await self._call(target, job, timer)
            return replace(answer, cost_usd=None if rate is None else share_s() / 3600 * rate)

    async def _call(self, target: Target, job: Job, timer: "_Timer") -> Answer:
        if isinstance(job, ChatJob):
            job = timer.renewed_by_content(job)
        route = Route(target, _model(target, job), self._http())
        try:
            async with timer.timeout:
                return await ADAPTERS[job.module.name].ask(route, job)
        except TimeoutError:
            raise timed_out(timer.limit_s) from None

    async def models(self, target: Target) -> list[str]:
        """What a self-hosted server says that it serves."""
        try:
            async with asyncio.timeout(_LISTING_TIMEOUT_S):
                reply = await Route(target, "", self._http()).ask("models")
        except TimeoutError:
            raise timed_out(_LISTING_TIMEOUT_S) from None
        return [model.id for model in parse(target, _Models, reply).data]

    def _http(self) -> aiohttp.ClientSession:
        self._session = self._session or new_session()
        return self._session

    async def close(self) -> None:
        if self._session:
            await self._session.close()


class _Timer:
    def __init__(self, timeouts: Timeouts) -> None:
        self._timeouts = timeouts
        self._total_s = math.inf if timeouts.total_s is None else timeouts.total_s
        self._now = asyncio.get_running_loop().time
        self._started = self._now()
        self.limit_s = min(timeouts.run_s, self._total_s)
        self.timeout = asyncio.timeout(self.limit_s)
        self.on_flow: Callable[[], None] = lambda: None
        """Called now and then while the answer is being streamed."""
        self._flowed_at = -math.inf

    def renew(self, later_s: float = 0) -> None:
        """Restart the timeout.

        `later_s` extends the limit on the whole call, as far as `spare_s` lets it.
        """
        if not self.timeout.expired():
            total_s = self._total_s + min(later_s, self._timeouts.spare_s)
            self.limit_s = max(self.limit_s, min(self.age_s + self._timeouts.run_s, total_s))
            self.timeout.reschedule(self._started + self.limit_s)

    @property
    def age_s(self) -> float:
        return self._now() - self._started

    def renewed_by_content(self, job: ChatJob) -> ChatJob:
        """A stream that keeps flowing is in good health, however long its answer."""
        listener = job.listener
        if listener is None:
            return job

        # The listener is DECK's own code, from which the environment is not to be hidden.
        context = contextvars.copy_context()

        def listen(delta: Delta) -> None:
            self.renew()
            if self._now() > self._flowed_at + _FLOW_NOTICE_S:
                self._flowed_at = self._now()
                self.on_flow()
            context.run(listener, delta)

        return replace(job, listener=listen)


class _Server:
    """The state that concurrent calls to one self-hosted server share."""

    def __init__(self) -> None:
        self.time = TimeShare()
        self._line: set[_Timer] = set()

    @contextlib.contextmanager
    def in_line(self, timer: _Timer) -> Iterator[None]:
        """Restarts the timeouts of later calls whenever one answers, since such a server does not
        say that a call is only queued."""

        def renew_later_ones() -> None:
            for other in self._line - {timer}:
                if other.age_s < timer.age_s + _OVERTAKING_S:
                    other.renew(other.age_s)

        self._line.add(timer)
        timer.on_flow = renew_later_ones
        try:
            yield
            renew_later_ones()
        finally:
            self._line.discard(timer)


def _needs_litellm(target: Target, module: str) -> bool:
    provider = litellm_provider(target.protocol, target.provider)
    return provider is not None and provider not in ADAPTERS[module].without_litellm


def _model(target: Target, job: Job) -> str:
    return target.model or default_model(target.provider, job.options) or ""


def _check(target: Target, job: Job) -> None:
    if reason := why_unsupported(target.protocol, target.provider, target.model, job.options):
        raise Unsupported(f"{target.name} {reason}", unbilled=True)
    if target.protocol == "openai":
        if not target.url:
            raise TargetRefused(f"{target.name} has no address", unbilled=True)
    elif not target.key:
        raise TargetRefused(f"{target.name} has no key", unbilled=True)
    elif isinstance(job, SpeechJob) and len(job.flac) > MAX_AUDIO_BYTES:
        raise Unsupported(
            f"The audio takes {len(job.flac):,} bytes, and a provider is sent "
            f"{MAX_AUDIO_BYTES:,} at most",
            unbilled=True,
        )


def _priced(target: Target, job: Job, answer: Answer) -> Answer:
    cost = ADAPTERS[job.module.name].price_usd(target, answer.model_id, job, answer)
    is_counted = answer.tokens_input and (answer.tokens_output or not isinstance(job, ChatJob))
    if cost and isinstance(job, ChatJob | EmbeddingJob) and not (is_counted or answer.cost_usd):
        message = f"{target.name} did not count tokens, so the cost is an upper bound"
        answer = replace(answer, warnings=(Notice(code="COST_ESTIMATED", message=message),))
    return replace(answer, cost_usd=cost)
