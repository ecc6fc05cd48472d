"""How a device's time is shared out among batches."""

import math
from dataclasses import dataclass
from typing import Self

from worker.settings import Device

# With more, one text would have too few of a large machine's cores.
_MOST_LANES = 4


@dataclass(frozen=True)
class Pace:
    lanes: int
    """Batches that run at once, on one copy of the weights."""
    threads: int
    """In each lane."""
    call_tokens: int
    """What calling the model costs besides its tokens, counted in tokens."""
    least_tokens: int
    """What a further lane starts for."""
    most_tokens: int

    @classmethod
    def of(cls, device: Device, threads: int, converted: bool) -> Self:
        """Whole batches side by side beat threads that meet after each step of one batch."""
        if device == "cuda":
            return cls(1, threads, call_tokens=2048, least_tokens=0, most_tokens=16_384)
        # sentence-transformers' tokenizer cannot be shared between threads.
        each = math.ceil(threads / _MOST_LANES) if converted else threads
        return cls(threads // each, each, 24 * each, 192 * each, 512 * each)
