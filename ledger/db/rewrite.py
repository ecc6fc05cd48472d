"""Postgres leaves deleted rows readable in its files. This writes those files anew."""

import asyncio
import time
from collections.abc import Collection

import psycopg
from psycopg import AsyncConnection, sql
from psycopg.rows import TupleRow

from contract.errors import LedgerUnavailable

PATIENCE_S = 120

_TABLES = "SELECT relname FROM pg_class WHERE relnamespace = 'deck'::regnamespace AND relkind = 'r'"
_OLDER_TRANSACTIONS = """
    SELECT FROM pg_stat_activity
    WHERE datname = current_database() AND pid <> pg_backend_pid()
      AND backend_type <> 'autovacuum worker'
      AND greatest(age(backend_xmin), age(backend_xid)) > age(%s::text::xid)
"""
_LONG_HOLDERS = """
    SELECT FROM pg_locks JOIN pg_stat_activity USING (pid)
    WHERE relation = %s::regclass AND datname = current_database()
      AND backend_type <> 'autovacuum worker' AND xact_start < now() - interval '1 second'
"""
_IS_EMBEDDED = """
    SELECT FROM pg_roles
    WHERE rolname = current_user AND rolsuper AND current_setting('cluster_name') LIKE 'deck-%'
"""
# Statistics quote common values, and ANALYZE leaves those of an emptied table as they were.
_FORGET_STATISTICS = """
    WITH tables AS (
        SELECT oid FROM pg_class WHERE relnamespace = 'deck'::regnamespace AND relname = ANY(%s))
    DELETE FROM pg_statistic WHERE starelid IN (
        TABLE tables UNION SELECT indexrelid FROM pg_index WHERE indrelid IN (TABLE tables))
"""


async def rewrite_files(url: str, only: Collection[str] | None = None) -> float:
    """Each table is locked while it is rewritten. On an external server, only tables are rewritten.

    Returns the seconds that the tables took.
    """
    try:
        async with await AsyncConnection.connect(
            url, autocommit=True, connect_timeout=10, prepare_threshold=None
        ) as connection:
            known = await (await connection.execute(_TABLES)).fetchall()
            tables = [table for (table,) in known if only is None or table in only]
            embedded = (await connection.execute(_IS_EMBEDDED)).rowcount
            if embedded:
                await connection.execute(_FORGET_STATISTICS, [tables])
            await _outlive_older_transactions(connection)
            began = time.monotonic()
            for table in tables:
                name = sql.Identifier("deck", table)
                await _vacuum(connection, name)
            took_s = time.monotonic() - began
            if embedded:
                await connection.execute("VACUUM FULL pg_statistic")
                await _overwrite_write_ahead_log(connection)
            return took_s
    except (psycopg.OperationalError, psycopg.errors.ReadOnlySqlTransaction) as error:
        raise _unfinished(type(error).__name__) from error


async def _vacuum(connection: AsyncConnection[TupleRow], table: sql.Identifier) -> None:
    """Every query would line up behind a wait for the table, so a backup is waited out first."""
    await _wait_until_none(connection, _LONG_HOLDERS, table.as_string())
    await connection.execute(sql.SQL("VACUUM (FULL, ANALYZE) {}").format(table))


async def _outlive_older_transactions(connection: AsyncConnection[TupleRow]) -> None:
    """A row that one of them could still see would be copied to the new file."""
    ((now,),) = await (await connection.execute("SELECT xid(pg_current_xact_id())")).fetchall()
    await _wait_until_none(connection, _OLDER_TRANSACTIONS, now)


async def _wait_until_none(connection: AsyncConnection[TupleRow], query: str, value: str) -> None:
    give_up = time.monotonic() + PATIENCE_S
    while (await connection.execute(query.encode(), [value])).rowcount:
        if time.monotonic() > give_up:
            raise _unfinished("a long transaction is open")
        await asyncio.sleep(0.1)


async def _overwrite_write_ahead_log(connection: AsyncConnection[TupleRow]) -> None:
    """A checkpoint keeps old segments to use again. Passing through one fills it with zeros."""

    async def next_segment() -> None:
        await connection.execute("SELECT pg_logical_emit_message(false, 'deck', '')")
        await connection.execute("SELECT pg_switch_wal()")

    await next_segment()
    await connection.execute("CHECKPOINT")
    for _ in range((await connection.execute("SELECT FROM pg_ls_waldir()")).rowcount):
        await next_segment()


def _unfinished(cause: str) -> LedgerUnavailable:
    return LedgerUnavailable(
        f"The rows are deleted, but the database's files are not rewritten yet ({cause}). "
        "DECK will try again within five minutes."
    )
