"""Removing what was forgotten from the database's files, soon after its rows have gone."""

import logging
import time

from contract.errors import LedgerUnavailable, SetupError
from ledger.db.database import Transaction
from ledger.db.rewrite import rewrite_files
from ledger.ledger import Ledger

log = logging.getLogger(__name__)

MEMORY_TABLES = ("memories", "memory_terms", "vocabulary", "memory_vectors", "sessions")
CONTENT_TABLES = ("blobs", "batch_items")
"""They hold a file's key, and a queued request."""
REST_FACTOR = 10
LONGEST_REST_S = 1800
RETRY_S = 15


async def queue(transaction: Transaction, *tables: str) -> None:
    """In the transaction that deletes the rows, so that no crash can come between."""
    await transaction.run("add_purge", tables=list(tables))


class Purger:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._rest_until = 0.0

    async def work(self) -> None:
        """Rewriting locks the tables, so they then get ten times as long in peace."""
        if time.monotonic() >= self._rest_until:
            await self.purge_now()

    async def purge_now(self) -> None:
        try:
            rest_s = min(REST_FACTOR * await self._purge(), LONGEST_REST_S)
        except LedgerUnavailable as error:
            log.warning("Forgotten text may still be in the database's files. %s", error.message)
            rest_s = RETRY_S
        self._rest_until = time.monotonic() + rest_s

    async def _purge(self) -> float:
        """Returns how long tables were locked."""
        database = self._ledger.database
        if not (purges := await database.all("all", "purges")):
            return 0
        tables = {table for each in purges for table in each["tables"]}
        if "blobs" in tables:
            try:
                await self._ledger.content.remove_expired()
            except SetupError as error:
                # Its row has gone, and its key with that. The sweep for orphans takes the file.
                log.warning("A forgotten file could not be deleted yet: %s", error.message)
        locked_s = await rewrite_files(database.url, tables)
        async with database.transaction("all") as transaction:
            await transaction.run("end_purges", purge_ids=[each["purge_id"] for each in purges])
        return locked_s
