"""Procrastinate's connection, fit for a pooler that shares connections by transaction.

Behind such a pooler a session keeps nothing: no setting, no prepared statement and no LISTEN.
"""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Iterable
from typing import Any, LiteralString

from procrastinate import PsycopgConnector, sql
from procrastinate.connector import Notify
from psycopg import AsyncConnection
from psycopg.errors import ReadOnlySqlTransaction
from psycopg_pool import AsyncConnectionPool

from ledger.db.database import CONNECTION, SEARCH_PATH


class _Pool(AsyncConnectionPool):
    @contextlib.asynccontextmanager
    async def connection(self, timeout: float | None = None) -> AsyncIterator[AsyncConnection]:  # noqa: ASYNC109
        try:
            async with super().connection(timeout) as connection:
                await connection.execute(f"SET LOCAL search_path = {SEARCH_PATH}".encode())
                yield connection
        except ReadOnlySqlTransaction:
            await self.drain()
            raise


class JobConnector(PsycopgConnector):
    """A job that this process queues wakes its workers at once. Polling finds the others."""

    def __init__(self, url: str) -> None:
        super().__init__(
            pool_factory=_Pool,
            conninfo=url,
            kwargs=CONNECTION,
            min_size=1,
            max_size=4,
            timeout=5,
            reconnect_timeout=1,
        )
        self._listeners: dict[Notify, list[str]] = {}

    async def execute_query_all_async(
        self, query: LiteralString, **arguments: Any
    ) -> list[dict[str, Any]]:
        rows: list[dict[str, Any]] = await super().execute_query_all_async(query, **arguments)
        if query == sql.queries["defer_jobs"]:
            queues = {job.queue_name for job in arguments["jobs"]}
            for notify, channels in list(self._listeners.items()):
                for channel in channels:
                    if channel.partition("#")[2] in queues:
                        await notify(channel=channel, payload='{"type": "job_inserted"}')
        return rows

    async def listen_notify(self, on_notification: Notify, channels: Iterable[str]) -> None:
        self._listeners[on_notification] = list(channels)
        try:
            await asyncio.Future()
        finally:
            del self._listeners[on_notification]
