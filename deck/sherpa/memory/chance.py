"""What two texts' cosine owes to chance.

The default model puts whatever it does not understand in one place, so "Urdangarain" is nearer to
"ok" (0.70) than to a report that names him (0.20). Queries are compared without that direction.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

MEANINGLESS = [
    *("ok", "eh", "Trumbelo", "Vaskir", "Quilpath", "Gorriaga", "Sandovek"),
    *("mendolar", "aprendura", "blorf"),
]

Vector = NDArray[np.float64]


def understood(query: ArrayLike, meaningless: ArrayLike) -> Vector:
    """Given MEANINGLESS's vectors, the rest of the query's. It is shorter where little is left."""
    vector, blank = _unit(query), _unit(_unit(meaningless).mean(axis=0))
    # Something is left even of a query that is all blank, since a vector of zeros has no cosine.
    return vector - np.clip(vector @ blank, 0, 0.99) * blank


def _unit(vectors: ArrayLike) -> Vector:
    return np.asarray(vectors / np.linalg.norm(np.asarray(vectors), axis=-1, keepdims=True))
