"""What a clause does, such as promise or request, by a linear model that `training` makes."""

from enum import StrEnum
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

WEIGHTS_FILE = Path(__file__).with_name("acts.npz")

Array = NDArray[np.float64]


class Act(StrEnum):
    NONE = "none"
    PROMISE = "promise"
    """The speaker is to do it."""
    REQUEST = "request"
    """The listener is."""
    TASK = "task"
    """Someone else is, or nobody in particular."""
    YES = "yes"
    TAKEN = "taken"
    """The speaker takes on a task that was said before."""
    NEW_DATE = "new date"
    CANCEL = "cancel"


TASKS = (Act.PROMISE, Act.REQUEST, Act.TASK)
Odds = dict[Act, float]


class _Weights(NamedTuple):
    rows: dict[str, int]
    grammar_alone: Array
    grammar: Array
    meaning: Array


@cache
def _weights() -> _Weights:
    with np.load(WEIGHTS_FILE) as saved:
        rows = {name: row for row, name in enumerate(saved["features"].tolist())}
        return _Weights(rows, *(saved[name].astype(float) for name in _Weights._fields[1:]))


def act_odds(features: set[str], vector: Array | None = None) -> Odds:
    """`vector` is the clause's embedding by the default model, of length 1."""
    weights = _weights()
    # The last row is the intercept.
    rows = [*sorted(weights.rows[each] for each in features if each in weights.rows), -1]
    if vector is None:
        scores = weights.grammar_alone[rows].sum(axis=0)
    else:
        scores = weights.grammar[rows].sum(axis=0) + vector @ weights.meaning
    odds = np.exp(scores - scores.max())
    return dict(zip(Act, (odds / odds.sum()).tolist(), strict=True))
