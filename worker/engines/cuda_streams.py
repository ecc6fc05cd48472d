"""A CUDA stream of an engine's own, and work recorded on it as CUDA graphs.

A model's step is hundreds of small kernels. Python takes longer to start them than the GPU takes
to run them, and must win the GIL back after each. A graph starts them all in one call.
"""

import contextlib
import gc
import threading
from collections.abc import Callable, Iterator
from typing import TypeVar

import torch

from worker.settings import Device

T = TypeVar("T")

# torch records one graph at a time, and its random numbers cannot be drawn meanwhile.
_GRAPHS = threading.Lock()


class Stream:
    """On a CPU, where the tests run it, work simply runs."""

    def __init__(self, device: Device) -> None:
        self._stream = None
        if device == "cuda":
            # cuDNN's attention takes a tenth of a second to plan for each new shape.
            torch.backends.cuda.enable_cudnn_sdp(False)
            self._stream = torch.cuda.Stream()
            self._stream.wait_stream(torch.cuda.default_stream())  # which loaded the weights
            self._memory = torch.cuda.graph_pool_handle()

    @contextlib.contextmanager
    def current(self) -> Iterator[None]:
        with torch.cuda.stream(self._stream) if self._stream else contextlib.nullcontext():
            yield

    def wait(self, for_items: int) -> None:
        """Until the work is done, which is for so many items.

        For one, it spins, since waking takes as long as a step. For more, it sleeps and leaves
        its core to the jobs that are being prepared.
        """
        if self._stream:
            self._stream.record_event(torch.cuda.Event(blocking=for_items > 1)).synchronize()

    def record(self, work: Callable[[], T]) -> Callable[[], T]:
        """`work` reads only tensors that stay in place. The stream's next graph may overwrite
        its result."""
        if not self._stream:
            return work
        graph = torch.cuda.CUDAGraph()
        with _GRAPHS, _no_collection(), self.current():
            work()  # Libraries set themselves up on first use, which cannot be recorded.
            with torch.cuda.graph(graph, self._memory, self._stream, "thread_local"):
                result = work()

        def replay() -> T:
            with _GRAPHS:
                graph.replay()
            return result

        return replay


@contextlib.contextmanager
def _no_collection() -> Iterator[None]:
    """Freeing an unloaded engine's graph would break the one that is being recorded."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
