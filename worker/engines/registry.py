"""The worker's engines: each is imported and loaded on first use, and unloaded when idle."""

import asyncio
import contextlib
import ctypes
import gc
import logging
from collections import Counter
from collections.abc import Iterator
from functools import partial
from pkgutil import resolve_name
from typing import Any

from contract.errors import NoEngine
from contract.modules.asr_engine import ASR
from contract.modules.base import Module
from contract.modules.chat import CHAT, NO_MODEL
from contract.modules.embeddings import EMBEDDINGS
from contract.runtime.extras import Extra
from worker.device import require_cuda
from worker.engines.base import Engine, Host
from worker.engines.loading import Lazy
from worker.models.store import Report
from worker.settings import Device, Settings

log = logging.getLogger(__name__)

_PRELOADED = (ASR, EMBEDDINGS)


class Engines:
    def __init__(self, settings: Settings, device: Device) -> None:
        self.settings = settings
        self.device = device
        self._lazies: dict[str, Lazy[Engine[Any]]] = {}
        self._users: Counter[str] = Counter()
        self._unloads: dict[str, asyncio.Task[None]] = {}

    async def preload(self) -> None:
        """These stay loaded, since the point is that no job waits for them."""
        self._users.update(module.name for module in _PRELOADED)
        await asyncio.gather(*(self._lazy(module).get() for module in _PRELOADED))
        # Each full collection would stop every job for a fifth of a second to walk torch's objects.
        gc.collect()
        gc.freeze()

    @contextlib.contextmanager
    def using(self, module: Module) -> Iterator[Lazy[Engine[Any]]]:
        lazy, name = self._lazy(module), module.name
        if unload := self._unloads.pop(name, None):
            unload.cancel()
        self._users[name] += 1
        try:
            yield lazy
        finally:
            self._users[name] -= 1
            if not self._users[name] and self.settings.idle_unload_s:
                self._unloads[name] = asyncio.create_task(self._unload(lazy))

    def _lazy(self, module: Module) -> Lazy[Engine[Any]]:
        if module.name not in self._lazies:
            engine = module.engine
            if engine is None:
                raise NoEngine(f"This worker has no engine for {module.name}")
            if problem := module.missing_extra():
                raise NoEngine(f"This worker cannot run {module.name}. {problem}")
            if module is CHAT and self.settings.chat_model == NO_MODEL:
                raise NoEngine(f"This worker has no chat model (WORKER_CHAT_MODEL is {NO_MODEL})")
            self._lazies[module.name] = Lazy(module.name, partial(self._load, engine, module.extra))
        return self._lazies[module.name]

    def _load(self, engine: str, extra: Extra | None, report: Report) -> Any:
        if self.device == "cuda":
            require_cuda(report)
        if extra:
            extra.require(report)
        return resolve_name(engine)(Host(self.settings, self.device, report))

    async def _unload(self, lazy: Lazy[Engine[Any]]) -> None:
        engine = None
        while engine is None:  # It may still be loading.
            await asyncio.sleep(self.settings.idle_unload_s)
            engine = lazy.drop()
        await asyncio.shield(engine.close())
        del engine
        gc.collect()
        # glibc would keep the freed memory for this process.
        if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
            trim(0)
        log.info("Unloaded %s", lazy.name)
