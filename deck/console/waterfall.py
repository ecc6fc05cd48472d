"""A trace's steps, grouped by request and placed along its time."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from functools import cached_property

from ledger.db.database import Row
from ledger.log.calls import calls_by_tier, tier_of_call

_ENDINGS = ("COMPLETE", "ERROR", "CANCEL")
_THINNEST = 0.6


@dataclass(frozen=True)
class Bar:
    step: Row
    left: float
    width: float
    """Percentages of the request's time."""

    @property
    def tier(self) -> str | None:
        return tier_of_call(self.step)


@dataclass(frozen=True)
class Run:
    """One request. A caller may send several under one trace id."""

    steps: list[Row]
    shown: list[Row]
    damage: Sequence[str]
    """What is wrong with its trace. If anything is, the steps do not tell what happened."""

    @property
    def last(self) -> Row:
        return self.steps[-1]

    @property
    def status(self) -> str:
        if self.damage:
            return "DAMAGED"
        if self.last["step_type"] not in (*_ENDINGS, "NOTIFY"):
            return "RUNNING"
        # Version 0.1.0 gave a replay the status of the request that it repeated.
        is_replay = self.last["step_type"] == "COMPLETE" and not any(map(tier_of_call, self.steps))
        return "SUCCESS" if is_replay else str(self.last["status_code"])

    @cached_property
    def began(self) -> datetime:
        return min(map(_start, self.steps))

    @cached_property
    def duration_ms(self) -> float:
        end = datetime.now(UTC) if self.status == "RUNNING" else max(map(_end, self.steps))
        return max((end - self.began).total_seconds() * 1000, 0.001)

    @property
    def cost(self) -> tuple[Decimal, int]:
        """The sum of the calls' known costs, and how many are unknown."""
        costs = [step["cost_units"] for step in self.steps if step["step_type"] == "TRANSFORM"]
        return sum(filter(None, costs), Decimal()), costs.count(None) + bool(self.damage)

    def providers(self, tier: str) -> list[str]:
        return sorted({str(step["target"]) for step in calls_by_tier(self.steps).get(tier, [])})

    @property
    def bars(self) -> list[Bar]:
        def place(moment: datetime) -> float:
            return 1e5 * (moment - self.began).total_seconds() / self.duration_ms

        bars = []
        for step in self.shown:
            left = min(place(_start(step)), 100 - _THINNEST)
            width = max(min(place(_end(step)), 100) - left, _THINNEST)
            bars.append(Bar(step, round(left, 2), round(width, 2)))
        return bars


def runs(steps: list[Row], shown: range, damage: Sequence[str] = ()) -> list[Run]:
    """Those with a step whose place in the trace is among `shown`."""
    by_id: dict[object, Run] = {}
    for place, step in enumerate(steps):
        run = by_id.setdefault(step["run_id"], Run([], [], damage))
        run.steps.append(step)
        if place in shown:
            run.shown.append(step)
    return [run for run in by_id.values() if run.shown]


def _start(step: Row) -> datetime:
    start: datetime = step["timestamp_started"] or _end(step)
    return start


def _end(step: Row) -> datetime:
    end: datetime = step["timestamp_completed"] or datetime.now(UTC)
    return end
