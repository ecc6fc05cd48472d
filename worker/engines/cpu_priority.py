"""On shared cores, speech synthesis that a listener waits for has priority over the language
model."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator

_GRACE_S = 2


class CpuPriority:
    def __init__(self) -> None:
        self._free = threading.Event()
        self._free.set()

    @contextlib.contextmanager
    def taken(self) -> Iterator[None]:
        """By one thread at a time."""
        self._free.clear()
        try:
            yield
        finally:
            self._free.set()

    def giving_way(self, check: Callable[[], None]) -> Callable[[], None]:
        """`check`, after a wait. A task waits little longer than it works, so it never starves."""
        began, waited_s = time.monotonic(), 0.0

        def give_way() -> None:
            nonlocal waited_s
            now = time.monotonic()
            worked_s = now - began - waited_s
            self._free.wait(_GRACE_S + worked_s - waited_s)
            waited_s += time.monotonic() - now
            check()

        return give_way


SPEECH = CpuPriority()
