"""Arrays of floats between a worker and DECK, as base64.

As JSON numbers they are twice the size, and take longer to write and read than a GPU takes to
make them. A request asks for this form as it does for the worker's load.
"""

from typing import Any

import numpy as np
import pybase64
from numpy.typing import NDArray

ASK_FOR_PACKED = "pack_arrays"
_KEY = "float32_base64"


def pack(rows: NDArray[np.float32]) -> dict[str, Any]:
    content = np.ascontiguousarray(rows, "<f4").data
    return {_KEY: pybase64.b64encode_as_string(content), "columns": rows.shape[1]}


def is_packed(value: object) -> bool:
    return isinstance(value, dict) and _KEY in value


def as_lists(rows: NDArray[np.floating]) -> list[list[float]]:
    """Rounded, because float32 widened to float64 gains eight meaningless digits in JSON."""
    lists: list[list[float]] = rows.astype(float).round(9).tolist()
    return lists


def unpack(packed: dict[str, Any]) -> NDArray[np.float32]:
    """Raises ValueError or TypeError if it is malformed."""
    content = pybase64.b64decode(packed[_KEY], validate=True)
    return np.frombuffer(content, "<f4").reshape(-1, int(packed.get("columns", 0)))
