"""Removing what was forgotten from the database's files, soon after its rows have gone."""

import logging
import time
from datetime import timedelta

from contract.errors import LedgerUnavailable, SetupError
from ledger.db.database import Transaction
from ledger.db.rewrite import rewrite_files
from ledger.ledger import Ledger

log = logging.getLogger(__name__)

MEMORY_TABLES = ("memories", "memory_terms", "vocabulary", "memory_vectors", "sessions")
CONTENT_TABLES = ("blobs", "batch_items")
"""`blobs` holds each file's encryption key, and `batch_items` each item's name and request."""
EVENT_TABLES = ("events", "state")
REST_FACTOR = 10
LONGEST_REST_S = 30
RETRY_S = 15


async def queue(transaction: Transaction, *tables: str) -> None:
    """In the transaction that deletes the rows, so that no crash can come between.

    The SQL function `queue_purge` decides how long each table may wait.
    """
    await transaction.run("queue_purge", tables=list(tables))


class Purger:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._rest_until = 0.0

    async def work(self) -> None:
        """A rewrite locks tables, so purges are spaced out. Each covers all deletions so far."""
        if time.monotonic() >= self._rest_until:
            await self.purge_now(ahead=timedelta())

    async def purge_now(self, ahead: timedelta = timedelta(hours=1)) -> None:
        """Also purges what falls due within `ahead`. An hour covers all tables that hold text."""
        try:
            rest_s = min(REST_FACTOR * await self._purge(ahead), LONGEST_REST_S)
        except LedgerUnavailable as error:
            log.warning("Forgotten text may still be in the database's files. %s", error.message)
            rest_s = RETRY_S
        self._rest_until = time.monotonic() + rest_s

    async def _purge(self, ahead: timedelta) -> float:
        """Returns how long tables were locked."""
        database = self._ledger.database
        if not (purges := await database.all("all", "due_purges", ahead=ahead)):
            return 0
        tables = {each["table_name"] for each in purges}
        if "blobs" in tables:
            try:
                await self._ledger.content.remove_expired()
            except SetupError as error:
                # Its key is deleted, so it is unreadable. The sweep for orphans will delete it.
                log.warning("A forgotten file could not be deleted yet: %s", error.message)
        purge_ids = [purge_id for each in purges for purge_id in each["purge_ids"]]
        locked_s = await rewrite_files(database.url, tables)
        async with database.transaction("all") as transaction:
            await transaction.run("end_purges", purge_ids=purge_ids)
        return locked_s
