"""From a character of a memory's content to its time in a recording, or its page."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

Mark = tuple[int, int]
"""A character, and the millisecond or the page that begins there."""

_STORED = np.dtype(">i4")


class Position(NamedTuple):
    offset_s: float | None = None
    page: int | None = None


def pack(marks: Iterable[Mark]) -> bytes | None:
    """Bytes, since a search reads them with every hit, and an hour has ten thousand."""
    return np.array(list(marks), _STORED).tobytes() or None


def unpack(packed: bytes | None) -> list[Mark]:
    numbers = np.frombuffer(packed or b"", _STORED).tolist()
    return list(zip(numbers[::2], numbers[1::2], strict=True))


def value_at(packed: bytes, character: int) -> int:
    characters, values = np.frombuffer(packed, _STORED).reshape(-1, 2).T
    return int(values[max(0, int(characters.searchsorted(character, "right")) - 1)])
