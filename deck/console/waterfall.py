"""A trace's steps, grouped by request and placed along its time."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property

from ledger.log.calls import ENDINGS, calls_by_tier, tier_of_call
from ledger.log.history import Step

_THINNEST = 0.6


@dataclass(frozen=True)
class Bar:
    step: Step
    left: float
    width: float
    """Percentages of the request's time."""

    @property
    def tier(self) -> str | None:
        return tier_of_call(vars(self.step))


@dataclass(frozen=True)
class Run:
    """One request. A caller may send several under one trace id."""

    steps: list[Step]
    shown: list[Step]
    damage: Sequence[str]
    """What is wrong with its trace. If anything is, the steps do not tell what happened."""

    @property
    def last(self) -> Step:
        return self.steps[-1]

    @property
    def status(self) -> str:
        if self.damage:
            return "DAMAGED"
        if self.last.step_type not in (*ENDINGS, "NOTIFY"):
            return "RUNNING"
        # Version 0.1.0 gave a replay the status of the request that it repeated.
        made_calls = any(tier_of_call(vars(step)) for step in self.steps)
        is_replay = self.last.step_type == "COMPLETE" and not made_calls
        return "SUCCESS" if is_replay else self.last.status_code

    @cached_property
    def began(self) -> datetime:
        return min(map(_start, self.steps))

    @cached_property
    def duration_ms(self) -> float:
        end = datetime.now(UTC) if self.status == "RUNNING" else max(map(_end, self.steps))
        return max((end - self.began).total_seconds() * 1000, 0.001)

    @property
    def cost(self) -> tuple[float, int]:
        """The sum of the calls' known costs, and how many are unknown."""
        costs = [step.cost_units for step in self.steps if step.step_type == "TRANSFORM"]
        return sum(filter(None, costs)), costs.count(None) + bool(self.damage)

    def providers(self, tier: str) -> list[str]:
        calls = calls_by_tier([vars(step) for step in self.steps])
        return sorted({str(call["target"]) for call in calls.get(tier, [])})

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


def runs(steps: list[Step], shown: range, damage: Sequence[str] = ()) -> list[Run]:
    """Group the steps by request, and leave out requests with no step in the range `shown`."""
    by_id: dict[object, Run] = {}
    for place, step in enumerate(steps):
        run = by_id.setdefault(step.run_id, Run([], [], damage))
        run.steps.append(step)
        if place in shown:
            run.shown.append(step)
    return [run for run in by_id.values() if run.shown]


def _start(step: Step) -> datetime:
    return step.timestamp_started or _end(step)


def _end(step: Step) -> datetime:
    return step.timestamp_completed or datetime.now(UTC)
