"""What an engine is, and what passes between it and a job on the event loop."""

import asyncio
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Generic, TypeVar

from contract.base import Block, Notice
from contract.errors import Cancelled
from contract.request import PayloadType
from worker.engines.loading import Deferred
from worker.models.store import Model, Report
from worker.settings import Device, Settings

Options = TypeVar("Options", bound=Block)


@dataclass(frozen=True)
class Control:
    begin: Callable[[], object] = lambda: None
    """The engine calls it, once, when the job's turn has come."""
    abandoned: threading.Event = field(default_factory=threading.Event)
    emit: Callable[[Block], object] = lambda part: None
    """Streams a part of the answer ahead of the whole, which must still hold it."""

    def check(self) -> None:
        if self.abandoned.is_set():
            raise Cancelled("The job was cancelled")


@dataclass(frozen=True)
class Answer:
    data: dict[str, Any]
    model: Model
    warnings: list[Notice] = field(default_factory=list)
    confidence: float | None = None
    tokens_input: int | None = None
    tokens_output: int | None = None


@dataclass(frozen=True)
class Host:
    """What an engine is loaded with."""

    settings: Settings
    device: Device
    report: Report


@dataclass(frozen=True)
class Task(Generic[Options]):
    type: PayloadType
    content: bytes = field(repr=False)
    options: Options = field(repr=False)


class Engine(Generic[Options]):
    """Built from a Host, on a thread, when it is first needed. Dropped when it has been idle."""

    model: Model
    device: Device = "cpu"
    """Where it really runs."""
    capacity = 1
    """How many jobs at once keep it busy."""
    deferred: Sequence[Deferred[Any]] = ()
    standby: Deferred[Any] | None = None
    """The deferred model that any job may turn out to need, whatever its options."""

    def run(self, task: Task[Options], control: Control) -> Answer:
        """On the engine's own thread, one task at a time."""
        raise NotImplementedError

    async def answer(self, task: Task[Options], control: Control) -> Answer:
        def begin() -> Answer:
            control.begin()
            return self.run(task, control)

        return await asyncio.wrap_future(self._thread.submit(begin))

    async def close(self) -> None:
        """Release what dropping the engine would not."""

    @cached_property
    def _thread(self) -> ThreadPoolExecutor:
        return ThreadPoolExecutor(1, type(self).__name__)
