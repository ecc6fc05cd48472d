"""The geometry of charts. Positions are percentages, so that a chart fills any width."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime

from contract.base import Tier


@dataclass(frozen=True)
class Mark:
    tier: Tier
    value: float
    top: float
    height: float


@dataclass(frozen=True)
class Column:
    starts_at: datetime
    left: float
    width: float
    marks: dict[Tier, Mark]

    @property
    def middle(self) -> float:
        return round(self.left + self.width / 2, 2)


@dataclass(frozen=True)
class Chart:
    columns: list[Column]
    ceiling: float
    show: Callable[[float], str]

    def total(self, tier: Tier) -> float:
        return sum(column.marks[tier].value for column in self.columns if tier in column.marks)

    @property
    def is_empty(self) -> bool:
        return not any(map(self.total, Tier))


def chart(
    times: list[datetime],
    values: Mapping[tuple[datetime, str], float],
    show: Callable[[float], str],
    *,
    stacked: bool,
    least_ceiling: float = 0,
) -> Chart:
    stacks = [{tier: values[at, tier] for tier in Tier if (at, tier) in values} for at in times]
    heights = [sum(each.values()) if stacked else max(each.values(), default=0) for each in stacks]
    ceiling, slot = _round_up(max(*heights, least_ceiling)), 100 / len(times)
    columns = []
    for place, (at, stack) in enumerate(zip(times, stacks, strict=True)):
        marks, floor = {}, 100.0
        for tier, value in stack.items():
            # A least height, so that one external request shows beside a million others.
            height = max(100 * value / ceiling, 1.2) if value else 0
            marks[tier] = Mark(tier, value, round(floor - height, 2), round(height, 2))
            floor -= height if stacked else 0
        columns.append(Column(at, round((place + 0.14) * slot, 2), round(0.72 * slot, 2), marks))
    return Chart(columns, ceiling, show)


def _round_up(value: float) -> float:
    """To a round number whose half is round too."""
    if value <= 0:
        return 1
    power = 10.0 ** math.floor(math.log10(value))
    return next(step * power for step in (1, 2, 4, 6, 8, 10) if step * power >= value)
