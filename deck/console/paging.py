"""Pages that go on from the last row of the page before, so a deep one costs no more."""

from uuid import UUID

from contract.base import Block, Count
from deck.sherpa.inputs import Time
from ledger.log.tallies import END_OF_TIME

PAGE_ROWS = 25
"""Queries ask for one more, which shows whether there is a next page."""


class Cursor(Block):
    before: Time = END_OF_TIME
    before_id: UUID = UUID(int=0)


class Window(Block):
    """For rows that are numbered."""

    offset: Count = 0
