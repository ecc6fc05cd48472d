"""One call to a provider, or to a server that speaks OpenAI's API."""

import asyncio
import contextlib
import logging
import math
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import aiohttp
import httpx

from contract.base import Notice
from contract.errors import DeckError, TargetRefused, Unsupported
from contract.load import TimeShare
from contract.modules.chat import Delta
from contract.modules.embeddings import EMBEDDINGS
from contract.providers import PROVIDERS
from contract.runtime.tls import client_context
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
from providers.catalogue import default_model, why_unsupported
from providers.commercial import direct, embeddings, library
from providers.commercial.adapters import ADAPTERS
from providers.commercial.exchange import Exchange, RequestIntercepted
from providers.commercial.route import Route
from providers.failures import timed_out
from providers.session import new_session

log = logging.getLogger(__name__)

MAX_AUDIO_BYTES = 25_000_000
"""The largest upload that Groq and OpenAI take."""
_LISTING_TIMEOUT_S = 5
# Calls that set out within this time of each other may arrive in either order.
_OVERTAKING_S = 5
_FLOW_NOTICE_S = 0.5


class LiteLlmTransport(Transport):
    """For the protocols `litellm` and `openai`."""

    def __init__(self) -> None:
        self._pools: dict[Path | None, httpx.AsyncHTTPTransport] = {}
        self._session: aiohttp.ClientSession | None = None
        self._servers: defaultdict[str | None, _Server] = defaultdict(_Server)

    async def prepare(self, target: Target, module: str, report: Report) -> None:
        if library.loaded() is None and not _is_direct(target, module):
            report("Loading LiteLLM")
            await library.load()

    def estimate_usd(self, target: Target, job: Job) -> float | None:
        if target.protocol == "openai":
            return 0.0 if target.usd_per_hour == 0 else None
        return ADAPTERS[job.module.name].price_usd(target, _model(target, job), job, None)

    async def call(self, target: Target, job: Job, allowance: Timeouts) -> Answer:
        _check(target, job)
        if not _is_direct(target, job.module.name):
            await library.load()
        timer = _Timer(allowance)
        if target.protocol != "openai":
            return _priced(target, job, await self._call(target, job, timer))
        server, rate = self._servers[target.url], target.usd_per_hour
        with server.time.job() as share_s, server.in_line(timer):
            answer = await self._call(target, job, timer)
            return replace(answer, cost_usd=None if rate is None else share_s() / 3600 * rate)

    async def _call(self, target: Target, job: Job, timer: "_Timer") -> Answer:
        if isinstance(job, EmbeddingJob) and _is_direct(target, job.module.name):
            return await self._call_directly(target, job, timer)
        litellm = await library.load()
        if (bundle := target.tls_bundle) not in self._pools:
            limits = httpx.Limits(keepalive_expiry=4)
            self._pools[bundle] = httpx.AsyncHTTPTransport(client_context(bundle), limits=limits)
        kind = ADAPTERS[job.module.name]
        if isinstance(job, ChatJob):
            job = timer.renewed_by_content(job)
        pool = self._pools[bundle]

        async def read(response: httpx.Response) -> object:
            reply = await kind.read(target, job, response)
            return await kind.follow(target, reply, pool) if kind.follow else reply

        exchange = Exchange(target, pool, read, kind.falls_back)
        route = Route(
            provider="openai" if target.protocol == "openai" else target.provider,
            model=_model(target, job),
            api_base=target.url or PROVIDERS[target.provider].api_base,
            http=httpx.AsyncClient(transport=exchange, trust_env=False),
            billed=target.protocol == "litellm",
        )
        reply = await _reply(target, partial(kind.send, litellm, route, job), timer)
        return kind.answer(target, route, job, reply)

    async def _call_directly(self, target: Target, job: EmbeddingJob, timer: "_Timer") -> Answer:
        try:
            async with timer.timeout:
                reply = await direct.ask(self._http(), target, job)
        except TimeoutError:
            raise timed_out(timer.limit_s) from None
        return embeddings.answer_of(_model(target, job), target, job, reply)

    async def models(self, target: Target) -> list[str]:
        """What a self-hosted server says that it serves."""
        try:
            async with asyncio.timeout(_LISTING_TIMEOUT_S):
                return await direct.models(self._http(), target)
        except TimeoutError:
            raise timed_out(_LISTING_TIMEOUT_S) from None

    def _http(self) -> aiohttp.ClientSession:
        self._session = self._session or new_session()
        return self._session

    async def close(self) -> None:
        if self._session:
            await self._session.close()
        while self._pools:
            await self._pools.popitem()[1].aclose()


class _Timer:
    def __init__(self, allowance: Timeouts) -> None:
        self._allowance = allowance
        self._total_s = math.inf if allowance.total_s is None else allowance.total_s
        self._now = asyncio.get_running_loop().time
        self._started = self._now()
        self.limit_s = min(allowance.run_s, self._total_s)
        self.timeout = asyncio.timeout(self.limit_s)
        self.on_flow: Callable[[], None] = lambda: None
        """Called now and then while the answer is being streamed."""
        self._flowed_at = -math.inf

    def renew(self, later_s: float = 0) -> None:
        """Restart the timeout.

        `later_s` extends the limit on the whole call, as far as the allowance lets it.
        """
        if not self.timeout.expired():
            total_s = self._total_s + min(later_s, self._allowance.spare_s)
            self.limit_s = max(self.limit_s, min(self.age_s + self._allowance.run_s, total_s))
            self.timeout.reschedule(self._started + self.limit_s)

    @property
    def age_s(self) -> float:
        return self._now() - self._started

    def renewed_by_content(self, job: ChatJob) -> ChatJob:
        """A stream that keeps flowing is in good health, however long its answer."""
        listener = job.listener
        if listener is None:
            return job

        def listen(delta: Delta) -> None:
            self.renew()
            if self._now() > self._flowed_at + _FLOW_NOTICE_S:
                self._flowed_at = self._now()
                self.on_flow()
            listener(delta)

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


async def _reply(target: Target, send: Callable[[], Awaitable[None]], timer: _Timer) -> object:
    failure: DeckError = Unsupported(
        f"LiteLLM could not make this request of {target.name}", unbilled=True
    )
    try:
        async with timer.timeout:
            await send()
    except RequestIntercepted as outcome:
        if outcome.failure is None:
            return outcome.reply
        failure = outcome.failure
    except TimeoutError:
        failure = timed_out(timer.limit_s)
    except Exception as error:  # noqa: BLE001
        # Nothing was sent. The error's text may quote the content.
        log.warning("LiteLLM raised %s for %s", type(error).__name__, target.name)
    raise failure from None


def _is_direct(target: Target, module: str) -> bool:
    return target.protocol == "openai" and module == EMBEDDINGS.name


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
    if cost and isinstance(job, ChatJob | EmbeddingJob) and answer.tokens_input is None:
        message = f"{target.name} did not count tokens, so the cost is an upper bound"
        answer = replace(answer, warnings=(Notice(code="COST_ESTIMATED", message=message),))
    return replace(answer, cost_usd=cost)
