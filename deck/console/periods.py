"""The periods that the overview covers, and that its links pass on to the list of traces."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Literal

from deck.console.language import N_
from ledger.log.tallies import Period

SpanName = Literal["now", "day", "week", "month"]


@dataclass(frozen=True)
class Span:
    title: str
    period: Period
    periods: int

    def times(self) -> list[datetime]:
        """The start of each period. The last one is still going on."""
        now, step = datetime.now(UTC), timedelta(**{f"{self.period}s": 1})
        latest = now - (now - datetime.fromtimestamp(0, UTC)) % step
        return [latest - back * step for back in reversed(range(self.periods))]


SPANS: dict[SpanName, Span] = {
    "now": Span(N_("30 minutes"), "minute", 30),
    "day": Span(N_("24 hours"), "hour", 24),
    "week": Span(N_("7 days"), "day", 7),
    "month": Span(N_("30 days"), "day", 30),
}
