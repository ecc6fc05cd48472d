"""How many jobs to take from RunPod's queue at once.

A job taken here is one that another worker cannot take, and RunPod's SDK has one number for all
engines. So the number follows the engine that has lately used most of the time. The SDK also
sleeps a second whenever it is full, and after any change takes no job until it has none left.
"""

from collections import defaultdict, deque
from collections.abc import Iterable

from contract.load import Load

_RECENT_JOBS = 32
_MOST_FOR_SPEED = 128


class ConcurrencyController:
    def __init__(self) -> None:
        self._recent: deque[tuple[str, Load]] = deque(maxlen=_RECENT_JOBS)
        self._busiest: str | None = None
        self._wanted = _least(capacity=1)

    def note(self, module: str, load: Load) -> int:
        """Take account of a finished job. Gives how many like it this worker takes at once."""
        self._recent.append((module, load))
        loads: defaultdict[str, list[Load]] = defaultdict(list)
        for name, each in self._recent:
            loads[name].append(each)
        self._busiest = max(loads, key=lambda name: _total_ms(loads[name]))
        busiest = loads[self._busiest]
        least = _least(busiest[-1].capacity)
        # RunPod's SDK sleeps between fetches, so the worker must hold enough quick jobs to stay
        # busy meanwhile.
        in_a_second = int(1000 * len(busiest) / max(_total_ms(busiest), 1))
        ideal = max(least, min(in_a_second, _MOST_FOR_SPEED))
        # The SDK pauses to apply a new number, so small changes are not worth it.
        if self._wanted < least or not ideal / 2 < self._wanted < ideal * 2:
            self._wanted = ideal
        return self._wanted if module == self._busiest else _least(load.capacity)

    def concurrency(self, current: int, at_work: Iterable[str]) -> int:
        """A higher number waits until no other engine has a job, because the SDK finishes all
        running jobs before it applies one."""
        others = any(module != self._busiest for module in at_work)
        return current if others and self._wanted > current else self._wanted


def _least(capacity: int) -> int:
    """One more than the engine uses, ready for when a job ends."""
    return capacity + 1


def _total_ms(loads: list[Load]) -> float:
    return sum(each.share_ms for each in loads)
