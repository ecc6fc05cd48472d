"""SENTINEL-LIGHT's learned rules: what is unusual, going by the ledger's own recent past."""

import math
from collections import defaultdict, deque
from collections.abc import Iterator
from itertools import islice
from typing import Self

from deck.sentinel import audits_table
from deck.sentinel.audits_table import FallbackHistory, Step, UsualCall
from deck.sentinel.findings_table import NewFinding
from ledger.db.database import Transaction

RECENT_CALLS = 20_000
FEWEST_CALLS = 30
TIMES_THE_MEDIAN = 10
# The rule, the least excess worth a finding, and how to print an amount.
_MEASURES = {
    "duration_ms": ("latency_outlier", 2000, "{:.0f} ms"),
    "cost_units": ("cost_outlier", 0.001, "${:.6f}"),
}

RECENT_REQUESTS = 10_000
WINDOW = 20
FEWEST_BEFORE, MOST_BEFORE = 30, 500
DEVIATIONS = 5


def _fence(quartiles: list[float]) -> float:
    """Tukey's far fence on a logarithmic scale, which a few wild calls do not move."""
    low, median, high = quartiles
    return max(high * (high / low) ** 3, TIMES_THE_MEDIAN * median)


def _is_surge(fell_back: list[bool]) -> bool:
    before, recent = fell_back[:-WINDOW], sum(fell_back[-WINDOW:])
    if len(before) < FEWEST_BEFORE or recent < WINDOW / 2:
        return False
    rate = (sum(before) + 1) / (len(before) + 2)
    return recent > WINDOW * rate + DEVIATIONS * math.sqrt(WINDOW * rate * (1 - rate))


def fell_back(steps: list[Step]) -> bool | None:
    """None unless the request called a target and got an answer."""
    if steps and steps[-1].step_type == "COMPLETE" and not steps[-1].replayed:
        return bool(steps[-1].fell_back)
    return None


class Baselines:
    def __init__(self, usual_calls: list[UsualCall], fallbacks: list[FallbackHistory]) -> None:
        self._usual = {
            (row.module_name, row.provider_used, row.model_id, row.measure): row
            for row in usual_calls
        }
        self._fallbacks: dict[str, deque[bool]] = defaultdict(
            lambda: deque(maxlen=MOST_BEFORE + WINDOW)
        )
        for history in fallbacks:
            self._fallbacks[history.module_name].extend(history.fell_back)

    @classmethod
    async def learn(cls, transaction: Transaction) -> Self:
        return cls(
            await audits_table.usual_calls(transaction, calls=RECENT_CALLS, at_least=FEWEST_CALLS),
            await audits_table.recent_fallbacks(transaction, requests=RECENT_REQUESTS),
        )

    def findings(self, steps: list[Step]) -> Iterator[NewFinding]:
        """Requests must come in order, since each joins the fallback history."""
        for step in steps:
            if step.step_type == "TRANSFORM" and step.status_code == "SUCCESS":
                yield from self._unusual(step)
        if (outcome := fell_back(steps)) is not None:
            yield from self._surge(steps[-1], outcome)

    def _unusual(self, call: Step) -> Iterator[NewFinding]:
        """A call must be unusual both in all and for each unit of work.

        Otherwise every long recording would be flagged by the first, and every short one by the
        second.
        """
        target = call.module_name, call.provider_used, call.model_id
        for measure, (rule, least_excess, shown) in _MEASURES.items():
            usual, amount = self._usual.get((*target, measure)), getattr(call, measure)
            if not (usual and amount):
                continue
            median = usual.whole[1]
            unusual = amount > max(_fence(usual.whole), median + least_excess)
            if unusual and amount / call.work > _fence(usual.per_unit):
                amounts = f"{shown}, where {shown} is usual".format(amount, median)
                yield NewFinding(rule, call.step_id, f"A call to {target[1]} took {amounts}")

    def _surge(self, ending: Step, outcome: bool) -> Iterator[NewFinding]:
        """Reported once, by the request with which the surge begins."""
        history = self._fallbacks[ending.module_name]
        was_surge = outcome and _is_surge(list(history))
        history.append(outcome)
        if outcome and not was_surge and _is_surge(list(history)):
            recent = sum(islice(reversed(history), WINDOW))
            usual = (sum(history) - recent) / (len(history) - WINDOW)
            message = (
                f"{recent} of the last {WINDOW} requests fell back, where {usual:.0%} is usual"
            )
            yield NewFinding("fallback_rate", ending.step_id, message)
