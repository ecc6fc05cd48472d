"""Ids for rows that only DECK names."""

import os
import time
from uuid import UUID


def ordered_id() -> UUID:
    """A version 7 UUID. Each sorts after older ones, so an index of them grows at one end only."""
    random = int.from_bytes(os.urandom(10)) & ~(0xF << 76 | 0x3 << 62)
    return UUID(int=time.time_ns() // 1_000_000 << 80 | 7 << 76 | 2 << 62 | random)
