"""Taking jobs from RunPod's queue, through its SDK."""

import asyncio
import contextlib
import os
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import orjson

from contract.errors import SetupError
from worker.engines.registry import Engines
from worker.server.concurrency import ConcurrencyController
from worker.server.handler import Handler


class _TimeBetweenJobs:
    """RunPod bills a worker from its start to its stop. Each job reports the gap before it."""

    def __init__(self, startup_s: float) -> None:
        self._startup_s = startup_s
        self._jobs = 0
        self._last_end: float | None = None

    @contextlib.contextmanager
    def job(self) -> Iterator[dict[str, float]]:
        """Gives the fields that this job adds to its `Load`."""
        if self._jobs:
            gap = {}
        elif self._last_end is None:
            gap = {"startup_ms": self._startup_s * 1000}
        else:
            gap = {"idle_ms": (time.monotonic() - self._last_end) * 1000}
        self._jobs += 1
        try:
            yield gap
        finally:
            self._jobs -= 1
            self._last_end = time.monotonic()


def take_jobs(engines: Engines, preload: bool) -> None:
    started = time.monotonic()
    if not os.environ.get("RUNPOD_WEBHOOK_GET_JOB"):
        raise SetupError("--runpod works only on RunPod Serverless, which sets its queue's address")
    # The SDK reads these on import. At DEBUG, its default, it prints every result.
    if os.environ.get("RUNPOD_LOG_LEVEL", "").upper() not in ("WARN", "ERROR"):
        os.environ["RUNPOD_LOG_LEVEL"] = "INFO"
    # Its checks import torch and dial a public DNS server. Preloading has tested the GPU.
    os.environ.setdefault("RUNPOD_SKIP_AUTO_SYSTEM_CHECKS", "true")
    os.environ.setdefault("RUNPOD_SKIP_GPU_CHECK", "true")
    # A cold start is billed, and the SDK takes as long to import as the models take to load.
    with ThreadPoolExecutor() as beside:
        loading = beside.submit(asyncio.run, engines.preload()) if preload else None
        import runpod
    if loading:
        loading.result()
    intake = ConcurrencyController()
    handle = Handler(engines, intake.note)
    between = _TimeBetweenJobs(time.monotonic() - started)

    async def handler(job: dict[str, Any]) -> dict[str, Any]:
        with between.job() as gap:
            outcome = await handle(job.get("input"))
        output: dict[str, Any] = orjson.loads(outcome.output)
        if "load" in output:
            output["load"] |= gap
        # The SDK takes `error` out of the output, and fails the job with it.
        return output | {"error": outcome.error} if outcome.error else output

    def concurrency(current: int) -> int:
        return intake.concurrency(current, handle.at_work)

    runpod.serverless.start({"handler": handler, "concurrency_modifier": concurrency})
