"""One call to a provider, or to a server that speaks OpenAI's API."""

import asyncio
import logging
import math
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from time import monotonic

import aiohttp
import httpx

from contract.base import Notice
from contract.errors import DeckError, TargetRefused, Unsupported
from contract.modules.chat import Delta
from contract.modules.embeddings import EMBEDDINGS
from contract.tls import client_context
from providers.base import (
    Allowance,
    Answer,
    ChatJob,
    EmbeddingJob,
    Job,
    Report,
    SpeechJob,
    Target,
    Transport,
)
from providers.catalogue import API_BASES, default_model, obstacle
from providers.commercial import direct, embeddings, library
from providers.commercial.exchange import Exchange, Exchanged
from providers.commercial.kinds import KINDS
from providers.commercial.route import Route
from providers.failures import timed_out
from providers.session import new_session

log = logging.getLogger(__name__)

MAX_AUDIO_BYTES = 25_000_000
"""The largest upload that Groq and OpenAI take."""


class LiteLlmTransport(Transport):
    """For the protocols `litellm` and `openai`."""

    def __init__(self) -> None:
        self._pools: dict[Path | None, httpx.AsyncHTTPTransport] = {}
        self._session: aiohttp.ClientSession | None = None

    async def prepare(self, target: Target, module: str, report: Report) -> None:
        if library.loaded() is None and not _is_direct(target, module):
            report("Loading LiteLLM")
            await library.load()

    def estimate_usd(self, target: Target, job: Job) -> float | None:
        if target.protocol == "openai":
            return 0.0 if target.usd_per_hour == 0 else None
        return KINDS[job.module.name].price_usd(target, _model(target, job), job, None)

    async def call(self, target: Target, job: Job, allowance: Allowance) -> Answer:
        _check(target, job)
        if isinstance(job, EmbeddingJob) and _is_direct(target, job.module.name):
            return await self._call_directly(target, job, _Timer(allowance))
        litellm = await library.load()
        if (bundle := target.tls_bundle) not in self._pools:
            limits = httpx.Limits(keepalive_expiry=4)
            self._pools[bundle] = httpx.AsyncHTTPTransport(client_context(bundle), limits=limits)
        kind, timer = KINDS[job.module.name], _Timer(allowance)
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
            api_base=target.url or API_BASES[target.provider],
            http=httpx.AsyncClient(transport=exchange, trust_env=False),
            billed=target.protocol == "litellm",
        )
        started = monotonic()
        reply = await _reply(target, partial(kind.send, litellm, route, job), timer)
        answer = kind.answer(target, route, job, reply)
        return _priced(target, job, answer, monotonic() - started)

    async def _call_directly(self, target: Target, job: EmbeddingJob, timer: "_Timer") -> Answer:
        self._session = self._session or new_session()
        started = monotonic()
        try:
            async with timer.timeout:
                reply = await direct.ask(self._session, target, job)
        except TimeoutError:
            raise timed_out(timer.limit_s) from None
        answer = embeddings.answer_of(_model(target, job), target, job, reply)
        return _priced(target, job, answer, monotonic() - started)

    async def close(self) -> None:
        if self._session:
            await self._session.close()
        while self._pools:
            await self._pools.popitem()[1].aclose()


class _Timer:
    def __init__(self, allowance: Allowance) -> None:
        self._run_s = allowance.run_s
        self._total_s = math.inf if allowance.total_s is None else allowance.total_s
        self._now = asyncio.get_running_loop().time
        self._started = self._now()
        self.limit_s = min(self._run_s, self._total_s)
        self.timeout = asyncio.timeout(self.limit_s)

    def renewed_by_content(self, job: ChatJob) -> ChatJob:
        """A stream that keeps flowing is in good health, however long its answer."""
        listener = job.listener
        if listener is None:
            return job

        def listen(delta: Delta) -> None:
            if not self.timeout.expired():
                self.limit_s = min(self._now() - self._started + self._run_s, self._total_s)
                self.timeout.reschedule(self._started + self.limit_s)
            listener(delta)

        return replace(job, listener=listen)


async def _reply(target: Target, send: Callable[[], Awaitable[None]], timer: _Timer) -> object:
    failure: DeckError = Unsupported(
        f"LiteLLM could not make this request of {target.name}", unbilled=True
    )
    try:
        async with timer.timeout:
            await send()
    except Exchanged as outcome:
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
    if reason := obstacle(target.protocol, target.provider, target.model, job.options):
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


def _priced(target: Target, job: Job, answer: Answer, elapsed_s: float) -> Answer:
    if target.protocol == "openai":
        rate = target.usd_per_hour
        return replace(answer, cost_usd=None if rate is None else elapsed_s / 3600 * rate)
    cost = KINDS[job.module.name].price_usd(target, answer.model_id, job, answer)
    if cost and isinstance(job, ChatJob | EmbeddingJob) and answer.tokens_input is None:
        message = f"{target.name} did not count tokens, so the cost is an upper bound"
        answer = replace(answer, warnings=(Notice(code="COST_ESTIMATED", message=message),))
    return replace(answer, cost_usd=cost)
