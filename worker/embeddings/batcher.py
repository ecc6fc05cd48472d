"""Lanes that each fill a batch from all the requests that are waiting.

A request never waits for a batch to fill: requests gather only while another batch runs.
"""

import threading
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future
from dataclasses import dataclass, field

import numpy as np

from contract.errors import Cancelled
from worker.embeddings.encoders import Encoder, Matrix
from worker.embeddings.pace import Pace
from worker.embeddings.windows import Window
from worker.work import Control


@dataclass(eq=False)
class _Request:
    waiting: list[Window]
    """Shortest first, and taken from the end."""
    unfinished: int
    sums: Matrix
    weights: Matrix
    control: Control
    begun: bool = False
    done: Future[Matrix] = field(default_factory=Future)


_Batch = list[tuple[_Request, Window]]


class Batcher:
    def __init__(self, encoder: Encoder, dimensions: int, pace: Pace) -> None:
        self._encoder = encoder
        self._dimensions = dimensions
        self._pace = pace
        self._changed = threading.Condition()
        self._turns: deque[_Request] = deque()
        self._waiting_tokens = 0
        self._free_lanes = pace.lanes
        self._closing = False
        self._lanes = [
            threading.Thread(target=self._serve, name="embeddings", daemon=True)
            for _ in range(pace.lanes)
        ]
        for lane in self._lanes:
            lane.start()

    def submit(self, windows: list[Window], control: Control) -> Future[Matrix]:
        """Gives, for each text, the weighted mean of its windows' vectors."""
        totals = np.bincount([w.position for w in windows], [w.weight for w in windows])
        request = _Request(
            sorted(windows, key=len),
            len(windows),
            np.zeros((len(totals), self._dimensions), np.float32),
            totals.astype(np.float32)[:, None],
            control,
        )
        request.done.set_running_or_notify_cancel()
        with self._changed:
            self._turns.append(request)
            self._waiting_tokens += sum(map(len, windows))
            self._wake_a_lane()
        return request.done

    def close(self) -> None:
        """Finish what was submitted, then end the lanes, which hold the model."""
        with self._changed:
            self._closing = True
            self._changed.notify_all()
        for lane in self._lanes:
            lane.join()

    def _has_work(self) -> bool:
        """A few texts cost less in a running lane's next batch than in a lane of their own."""
        if self._free_lanes < self._pace.lanes:
            return self._waiting_tokens >= self._pace.least_tokens
        return bool(self._turns)

    def _wake_a_lane(self) -> None:
        if self._has_work():
            self._changed.notify()

    def _serve(self) -> None:
        with self._changed:
            while self._changed.wait_for(lambda: self._has_work() or self._closing):
                if not self._turns:
                    return
                batch = self._fill()
                self._free_lanes -= 1
                self._wake_a_lane()
                for part in _of_like_length(batch, self._pace.call_tokens):
                    self._run(part)
                self._free_lanes += 1

    def _fill(self) -> _Batch:
        """An equal share for each request, so that one text never waits for a thousand."""
        pace, turns = self._pace, self._turns
        even = self._waiting_tokens / self._free_lanes
        room = min(pace.most_tokens, max(pace.least_tokens, even))
        share = room / len(turns)
        batch: _Batch = []
        while turns and room > 0:
            request = turns.popleft()
            if request.control.abandoned.is_set():
                self._fail(request, Cancelled("The job was cancelled"))
            taken = 0
            while request.waiting and taken < share:
                batch.append((request, window := request.waiting.pop()))
                taken += len(window)
            room -= taken
            self._waiting_tokens -= taken
            if request.waiting:
                turns.append(request)
        return sorted(batch, key=lambda pair: -len(pair[1]))

    def _run(self, batch: _Batch) -> None:
        try:
            for request, _ in batch:
                if not request.begun:
                    request.begun = True
                    request.control.begin()
            vectors = self._encode_unlocked([window for _, window in batch])
            for (request, window), vector in zip(batch, vectors, strict=True):
                request.sums[window.position] += window.weight * vector
                request.unfinished -= 1
                if not request.unfinished:
                    request.done.set_result(request.sums / request.weights)
        except Exception as error:  # noqa: BLE001 - handed to the requests that were in the batch
            for request, _ in batch:
                self._fail(request, error)

    def _encode_unlocked(self, windows: list[Window]) -> Matrix:
        self._changed.release()
        try:
            return self._encoder.encode(windows)
        finally:
            self._changed.acquire()

    def _fail(self, request: _Request, error: Exception) -> None:
        self._waiting_tokens -= sum(map(len, request.waiting))
        request.waiting.clear()
        if not request.done.done():
            request.done.set_exception(error)


def _of_like_length(batch: _Batch, call_tokens: int) -> Iterator[_Batch]:
    """Cut a batch, longest first, wherever that saves more padding than another call costs."""
    if not batch:
        return
    saved, cut = max(
        ((len(batch[0][1]) - len(window)) * (len(batch) - index), index)
        for index, (_, window) in enumerate(batch)
    )
    if saved > call_tokens:
        yield from _of_like_length(batch[cut:], call_tokens)
        yield from _of_like_length(batch[:cut], call_tokens)
    else:
        yield batch
