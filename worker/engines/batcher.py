"""Batches that are filled from all the jobs that are waiting, for any model.

A job never waits for a batch to fill: jobs gather only while another batch runs.
"""

import asyncio
import contextlib
import logging
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, InvalidStateError
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple, TypeVar

from contract.errors import Cancelled
from worker.engines.base import Control

log = logging.getLogger(__name__)

Item = TypeVar("Item")
Result = TypeVar("Result")

# Memory that another program took may come back, so a halved batch slowly grows again.
_REGROWTH = 1.01


@dataclass(frozen=True)
class BatchLimits:
    """The limits on a device's batches. Sizes are in the items' own unit, such as tokens."""

    most_size: int
    lanes: int = 1
    """Batches that run at once, each on a thread of its own."""
    least_size: int = 0
    """The least waiting work for which one more thread starts a batch."""
    call_size: int = 0
    """The fixed cost of one call to the model, in the items' unit."""


@dataclass(eq=False)
class _Submission:
    control: Control
    results: list[Any]
    unfinished: int
    done: Future[list[Any]] = field(default_factory=Future)

    def end(self, error: Exception | None = None) -> None:
        with contextlib.suppress(InvalidStateError):  # It failed before, or was cancelled.
            if error:
                self.done.set_exception(error)
            else:
                self.done.set_result(self.results)


class _Entry(NamedTuple):
    size: int
    position: int
    item: Any
    submission: _Submission


def is_out_of_memory(error: Exception) -> bool:
    """torch and CTranslate2 say so only in the message."""
    return isinstance(error, MemoryError) or "out of memory" in str(error)


class Batcher(Generic[Item, Result]):
    def __init__(
        self,
        call: Callable[[list[Item]], Sequence[Result | None]],
        batch_limits: BatchLimits,
        size: Callable[[Item], int] = lambda item: 1,
    ) -> None:
        """`call` gives None for an item that needs more time, which stays in the next batch."""
        self._call = call
        self._limits = batch_limits
        self._size = size
        self._most_size: float = batch_limits.most_size
        self._changed = threading.Condition()
        self._queues: dict[Control, deque[_Entry]] = {}
        """One for each job, in the order of their turns."""
        self._waiting_size = 0
        self._free_lanes = batch_limits.lanes
        self._closing = False
        self._lanes = [
            threading.Thread(target=self._serve, name="batches", daemon=True)
            for _ in range(batch_limits.lanes)
        ]
        for lane in self._lanes:
            lane.start()

    def submit(self, items: Sequence[Item], control: Control) -> Future[list[Result]]:
        """Gives the results of one or more items, in their order. Cancelling it withdraws them."""
        submission = _Submission(control, [None] * len(items), len(items))
        entries = [_Entry(self._size(item), at, item, submission) for at, item in enumerate(items)]
        with self._changed:
            self._queues.setdefault(control, deque()).extend(_largest_first(entries))
            self._waiting_size += _total(entries)
            self._wake_a_lane()
        return submission.done

    async def run(self, items: Sequence[Item], control: Control) -> list[Result]:
        return await asyncio.wrap_future(self.submit(items, control))

    def close(self) -> None:
        """Finish what was submitted, then end the lanes, which hold the model."""
        with self._changed:
            self._closing = True
            self._changed.notify_all()
        for lane in self._lanes:
            lane.join()

    def _has_work(self) -> bool:
        """A few items wait for a running thread's next batch, which is cheaper than starting
        another thread."""
        if self._free_lanes < self._limits.lanes:
            return self._waiting_size >= self._limits.least_size
        return bool(self._queues)

    def _wake_a_lane(self) -> None:
        if self._has_work():
            self._changed.notify()

    def _serve(self) -> None:
        batch: list[_Entry] = []
        with self._changed:
            while True:
                if not batch:
                    self._changed.wait_for(lambda: self._has_work() or self._closing)
                    if not self._queues:
                        return
                batch += self._take(self._most_size - _total(batch))
                self._free_lanes -= 1
                self._wake_a_lane()
                batch = [
                    unfinished
                    for part in _of_like_size(_largest_first(batch), self._limits.call_size)
                    for unfinished in self._run(part)
                ]
                self._free_lanes += 1

    def _take(self, room: float) -> list[_Entry]:
        """An equal share for each job, so that one item never waits for a thousand."""
        queues = self._queues
        room = min(room, max(self._limits.least_size, self._waiting_size / self._free_lanes))
        share = room / max(1, len(queues))
        batch: list[_Entry] = []
        while queues and room > 0:
            control = next(iter(queues))
            queue, taken = queues.pop(control), 0
            while queue and taken < min(share, room):
                entry = queue.popleft()
                self._waiting_size -= entry.size
                if _is_wanted(entry.submission):
                    batch.append(entry)
                    taken += entry.size
            room -= taken
            if queue:
                queues[control] = queue
        return batch

    def _run(self, batch: list[_Entry]) -> list[_Entry]:
        """Gives the entries that need more time."""
        try:
            results = list(zip(batch, self._call_unlocked(batch), strict=True))
        except Exception as error:  # noqa: BLE001 - handed to the job that caused it
            if halves := self._halves(batch, error):
                log.warning("Halving a batch of %d after %s", len(batch), type(error).__name__)
        else:
            self._most_size = min(self._limits.most_size, self._most_size * _REGROWTH)
            return [entry for entry, result in results if not _finish(entry, result)]
        # Outside the `except`, whose traceback holds the memory of the call that failed.
        for half in halves:
            while half:
                half = self._run(half)
        return []

    def _call_unlocked(self, batch: list[_Entry]) -> Sequence[Result | None]:
        self._changed.release()
        try:
            return self._call([entry.item for entry in batch])
        finally:
            self._changed.acquire()

    def _halves(self, batch: list[_Entry], error: Exception) -> list[list[_Entry]]:
        """What to try in place of a batch that failed. Nothing, once the fault is one job's."""
        if is_out_of_memory(error) and len(batch) > 1:
            self._most_size = min(self._most_size, _total(batch) / 2)
            return [batch[: len(batch) // 2], batch[len(batch) // 2 :]]
        submissions = list(dict.fromkeys(entry.submission for entry in batch))
        if len(submissions) == 1:
            submissions[0].end(error)
            return []
        middle = len(submissions) // 2
        halves = set(submissions[:middle]), set(submissions[middle:])
        return [[entry for entry in batch if entry.submission in half] for half in halves]


def _is_wanted(submission: _Submission) -> bool:
    if submission.control.abandoned.is_set():
        submission.end(Cancelled("The job was cancelled"))
    return not submission.done.done()


def _finish(entry: _Entry, result: object) -> bool:
    """Whether the entry needs no more time."""
    submission = entry.submission
    if result is None:
        return not _is_wanted(submission)
    submission.results[entry.position] = result
    submission.unfinished -= 1
    if not submission.unfinished:
        submission.end()
    return True


def _total(entries: list[_Entry]) -> int:
    return sum(entry.size for entry in entries)


def _largest_first(entries: list[_Entry]) -> list[_Entry]:
    return sorted(entries, key=lambda entry: -entry.size)


def _of_like_size(batch: list[_Entry], call_size: int) -> Iterator[list[_Entry]]:
    """Cut a batch, largest first, wherever that saves more padding than another call costs."""
    if not batch:
        return
    largest, count = batch[0].size, len(batch)
    saved, cut = max(((largest - entry.size) * (count - at), at) for at, entry in enumerate(batch))
    if saved > call_size:
        yield from _of_like_size(batch[cut:], call_size)
        yield from _of_like_size(batch[:cut], call_size)
    else:
        yield batch
