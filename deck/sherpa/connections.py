"""Sherpa's share of the database's connections."""

import asyncio
import contextlib
from collections.abc import AsyncIterator

from contract.errors import LedgerUnavailable
from ledger.db.database import LIMIT_S, POOL_SIZE, Database, Scope, Transaction


class Connections:
    """Half the pool at most, so that waiting for a locked table here cannot stall all of DECK."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._free = asyncio.Semaphore(POOL_SIZE // 2)

    @contextlib.asynccontextmanager
    async def transaction(
        self, scope: Scope, limit_s: float = LIMIT_S
    ) -> AsyncIterator[Transaction]:
        try:
            async with asyncio.timeout(LIMIT_S):
                await self._free.acquire()
        except TimeoutError:
            raise LedgerUnavailable("Sherpa's tables are busy; try again shortly") from None
        try:
            async with self._database.transaction(scope, limit_s) as transaction:
                yield transaction
        finally:
            self._free.release()
