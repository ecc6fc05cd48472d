"""`endpoint: local`: the worker as a child process, spoken to like any other."""

import asyncio
import contextlib
import json
import math
import os
import secrets
import socket
import sys
from dataclasses import dataclass, field, replace
from time import monotonic

import aiohttp

from contract.errors import (
    ModelLoading,
    TargetFailure,
    TargetTimeout,
    TargetUnavailable,
    WorkerDied,
)
from contract.modules import MODULES
from contract.modules.asr_engine import ASR
from providers.base import Answer, Job, Report, Target, Timeouts, Transport
from providers.local.shared_calls import SharedCalls
from providers.runpod import RunPodTransport

# The worker answers within a second even while it loads a model, once its imports are done.
_LOAD_POLL = aiohttp.ClientTimeout(total=120)
# The worker unloads an idle engine, so what it said of one is believed only this long.
_LOADED_FOR_S = 5


@dataclass
class _Child:
    process: asyncio.subprocess.Process
    url: str
    key: str = field(repr=False)
    loaded_at: dict[str, float] = field(default_factory=dict)

    def reached_as(self, target: Target) -> Target:
        return replace(target, url=f"{self.url}/runsync", key=self.key)

    async def has_died(self) -> bool:
        """Its connections break a moment before its exit is known."""
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self.process.wait(), 1)
        return self.process.returncode is not None

    async def kill(self) -> None:
        with contextlib.suppress(ProcessLookupError):
            self.process.kill()
        await self.process.wait()


class LocalWorker(Transport):
    """Starts on first use, and again whenever it has died."""

    def __init__(self, runpod: RunPodTransport) -> None:
        self._runpod = runpod
        self._child: _Child | None = None
        self._starting = asyncio.Lock()
        self._shared = SharedCalls(self._send)

    async def prepare(self, target: Target, module: str, report: Report) -> None:
        child = self._child
        if (
            child
            and child.process.returncode is None
            and monotonic() - child.loaded_at.get(module, -math.inf) < _LOADED_FOR_S
        ):
            return
        if problem := MODULES[module].missing_for_worker():
            raise TargetUnavailable(problem, unbilled=True)
        child = await self._running()
        if not child.loaded_at:
            report("Starting the local worker")
        await _load(child, module, report)
        child.loaded_at[module] = monotonic()

    async def prepare_for_live(self, target: Target, module: str, report: Report) -> None:
        await self.prepare(target, module, report)
        if module == ASR.name:  # No other engine has a second model.
            await _load(await self._running(), module, report, standby="1")

    async def call(self, target: Target, job: Job, timeouts: Timeouts) -> Answer:
        return await self._shared.call(target, job, timeouts)

    async def _send(self, target: Target, job: Job, timeouts: Timeouts) -> Answer:
        child = await self._running()
        try:
            return await self._runpod.call(child.reached_as(target), job, timeouts)
        except ModelLoading:
            child.loaded_at[job.module.name] = -math.inf
            raise
        except TargetTimeout:
            # A worker that times out with no deadline and then ignores a probe is stuck, so it is
            # replaced.
            if timeouts.total_s is None and not await self._responds(child, target):
                await child.kill()
            raise
        except TargetUnavailable:
            if await child.has_died():
                raise WorkerDied("The local worker stopped before it had answered") from None
            raise

    async def _responds(self, child: _Child, target: Target) -> bool:
        try:
            await self._runpod.probe(child.reached_as(target))
        except TargetFailure:
            return False
        return True

    async def close(self) -> None:
        if self._child:
            await self._child.kill()

    async def _running(self) -> _Child:
        async with self._starting:
            if self._child is None or self._child.process.returncode is not None:
                self._child = await _start()
            return self._child


async def model_problems(modules: list[str]) -> dict[str, str]:
    """Why the local worker could not get the model of any of these modules."""
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-m", "worker.models.check", *modules),
        stdout=asyncio.subprocess.PIPE,
        env=_environment(),
    )
    output, _ = await process.communicate()
    if process.returncode:
        return dict.fromkeys(modules, "The worker cannot start; DECK's log has the cause")
    return dict(json.loads(output))


def _environment() -> dict[str, str]:
    hidden = ("DECK_DATABASE_URL", "DECK_BACKUP_PASSPHRASE", "WORKER_TLS")
    return {name: value for name, value in os.environ.items() if name not in hidden}


async def _start() -> _Child:
    key = secrets.token_hex(32)
    # DECK opens the port, so requests can queue on it while the worker is still starting.
    with socket.create_server(("127.0.0.1", 0)) as listener:
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "worker"),
            *("--fd", str(listener.fileno()), "--exit-with-stdin"),
            stdin=asyncio.subprocess.PIPE,
            pass_fds=[listener.fileno()],
            env=_environment() | {"WORKER_API_KEY": key, "WORKER_CALLER_AWAITS_MODELS": "1"},
            start_new_session=True,
        )
        return _Child(process, f"http://127.0.0.1:{listener.getsockname()[1]}", key)


async def _load(child: _Child, module: str, report: Report, **query: str) -> None:
    headers = {"Authorization": f"Bearer {child.key}"}
    try:
        async with aiohttp.ClientSession(headers=headers, timeout=_LOAD_POLL) as session:
            while True:
                async with session.post(f"{child.url}/load/{module}", params=query) as reply:
                    state = await reply.json()
                if reply.status == 200:
                    return
                if reply.status != 202:
                    raise TargetUnavailable(state["error"], unbilled=True)
                report(state["progress"])
    except (aiohttp.ClientError, TimeoutError):
        await child.kill()
        raise WorkerDied(
            "The local worker stopped while starting; DECK's log has the cause", unbilled=True
        ) from None
