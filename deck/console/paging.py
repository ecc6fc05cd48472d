"""Paging a list, newest first."""

from datetime import datetime, timedelta

from contract.base import Block, Count
from deck.sherpa.inputs import Time
from ledger.log.tallies import END_OF_TIME

PAGE_ROWS = 25


class Window(Block):
    offset: Count = 0


class PinnedWindow(Window):
    """For a list that grows while it is read. Later pages leave out what came after the first."""

    before: Time = END_OF_TIME

    def pin(self, newest: datetime | None) -> dict[str, str]:
        """What the pager's links add. Only the first page has anything to add."""
        if newest is None or self.offset or self.before != END_OF_TIME:
            return {}
        return {"before": (newest + timedelta.resolution).isoformat()}
