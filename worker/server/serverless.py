"""Taking jobs from RunPod's queue, through its SDK."""

import asyncio
import os
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import orjson

from contract.errors import SetupError
from worker.engines.registry import Engines
from worker.server.concurrency import ConcurrencyController
from worker.server.handler import Handler


def take_jobs(engines: Engines, preload: bool) -> None:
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

    async def handler(job: dict[str, Any]) -> dict[str, Any]:
        outcome = await handle(job.get("input"))
        output: dict[str, Any] = orjson.loads(outcome.output)
        # The SDK takes `error` out of the output, and fails the job with it.
        return output | {"error": outcome.error} if outcome.error else output

    def concurrency(current: int) -> int:
        return intake.concurrency(current, handle.at_work)

    runpod.serverless.start({"handler": handler, "concurrency_modifier": concurrency})
