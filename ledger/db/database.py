"""Transactions that act for one user, and the named queries in `queries/`."""

import asyncio
import contextlib
import re
import socket
import time
from collections.abc import AsyncIterator, Callable, Iterator
from importlib.resources import files
from typing import Any, Literal, NamedTuple, Protocol, TypeVar
from uuid import UUID

import orjson
import psycopg
from psycopg import AsyncConnection, AsyncCursor, sql
from psycopg.errors import ReadOnlySqlTransaction
from psycopg.rows import dict_row
from psycopg.types.json import Jsonb
from psycopg_pool import AsyncConnectionPool

from contract.errors import LedgerUnavailable

T = TypeVar("T")
Row = dict[str, Any]
Pool = AsyncConnectionPool[AsyncConnection[Row]]
Scope = UUID | Literal["all"]

# Supabase keeps pgvector in `extensions`.
SEARCH_PATH = "deck,extensions,public"
# Behind a pooler, the next transaction may not find a prepared statement.
CONNECTION: dict[str, Any] = {"connect_timeout": 5, "prepare_threshold": None}
POOL_SIZE = 10
LIMIT_S = 15


class StatementRefused(LedgerUnavailable):
    """Postgres is up, but had no room for this statement or would not wait for its locks."""


class Query(NamedTuple):
    text: bytes
    keeps_plan: bool
    """False for a file that opens with `-- plan: afresh`."""


def _read_queries() -> dict[str, Query]:
    queries: dict[str, Query] = {}
    for file in (files("ledger.db") / "queries").iterdir():
        top, *parts = re.split(r"^-- name: (\w+)\n", file.read_text("utf-8"), flags=re.MULTILINE)
        for name, text in zip(parts[::2], parts[1::2], strict=True):
            queries[name] = Query(text.encode(), not top.startswith("-- plan: afresh"))
    return queries


QUERIES = _read_queries()


def as_json(value: object) -> Jsonb:
    return Jsonb(value, dumps=orjson.dumps)


class Deferred(Protocol):
    """A request's journal, which runs queries in the same transaction as its next steps."""

    def add_query(self, query: str, /, **values: object) -> None: ...


def lock_setup(connection: psycopg.Connection) -> None:
    """Like `Transaction.lock_setup`, for a blocking connection."""
    connection.execute(QUERIES["lock_setup"].text)


class Transaction:
    def __init__(self, connection: AsyncConnection[Row]) -> None:
        self._connection = connection

    async def _execute(self, query: str, values: dict[str, object]) -> AsyncCursor[Row]:
        text, keeps_plan = QUERIES[query]
        return await self._connection.execute(text, values, prepare=None if keeps_plan else False)

    async def run(self, query: str, /, **values: object) -> None:
        await self._execute(query, values)

    async def run_each(self, query: str, values: list[Row]) -> None:
        """Run a query once for each set of values, in one round trip. Its plan is always kept."""
        await self._connection.cursor().executemany(QUERIES[query].text, values)

    async def lock_setup(self) -> None:
        """Until the transaction ends, no other DECK migrates or initialises the database."""
        await self.run("lock_setup")

    async def all(self, query: str, /, **values: object) -> list[Row]:
        return await (await self._execute(query, values)).fetchall()

    async def first(self, query: str, /, **values: object) -> Row | None:
        return await (await self._execute(query, values)).fetchone()

    async def one(self, query: str, /, **values: object) -> Row:
        (row,) = await self.all(query, **values)
        return row

    async def rows(self, kind: Callable[..., T], query: str, /, **values: object) -> list[T]:
        """`kind` is a dataclass or a model whose fields are the query's columns."""
        return [kind(**row) for row in await self.all(query, **values)]

    async def row(self, kind: Callable[..., T], query: str, /, **values: object) -> T | None:
        found = await self.first(query, **values)
        return None if found is None else kind(**found)


def _pool(url: str, settings: dict[str, Any], size: int) -> Pool:
    return AsyncConnectionPool(
        url,
        min_size=1,
        max_size=size,
        open=False,
        # Giving up early keeps the pool's back-off from outlasting an outage.
        reconnect_timeout=1,
        kwargs={"autocommit": True, "row_factory": dict_row, **settings},
    )


class Database:
    def __init__(self, url: str, role: str, direct: bool = False) -> None:
        """`direct` says that no pooler stands in between, so statements may be prepared."""
        settings = CONNECTION | ({"prepare_threshold": 5} if direct else {})
        self.url = url
        self.role = role
        self._begin = sql.SQL(
            "BEGIN; SET LOCAL ROLE {}; SET LOCAL search_path = {}; SET LOCAL deck.user_id = "
        ).format(sql.Identifier(role), sql.SQL(SEARCH_PATH))
        self._pool = _pool(url, settings, POOL_SIZE)
        # `call` has its own small pool, so that it never waits behind a long query, and mostly
        # reuses a server process that has its plans cached.
        self._pool_for_calls = _pool(url, settings, 4)

    async def open(self) -> None:
        await self._pool.open()
        await self._pool_for_calls.open()

    async def aclose(self) -> None:
        await self._pool.close()
        await self._pool_for_calls.close()

    @contextlib.asynccontextmanager
    async def transaction(
        self, scope: Scope, limit_s: float = LIMIT_S
    ) -> AsyncIterator[Transaction]:
        """Row-level security shows and accepts only the rows of `scope`."""
        begin = self._begin + sql.Literal(str(scope))
        async with _execute_first(self._pool, begin, None, limit_s) as cursor:
            yield Transaction(cursor.connection)
            await cursor.connection.commit()

    async def call(self, query: str, /, **values: object) -> Row:
        """Call an SQL function in one round trip. It must set `role` itself and be idempotent."""
        text, values = QUERIES[query].text, values | {"role": self.role}
        async with _execute_first(self._pool_for_calls, text, values, LIMIT_S) as cursor:
            (row,) = await cursor.fetchall()
            return row

    async def run(self, scope: Scope, query: str, /, **values: object) -> None:
        async with self.transaction(scope) as transaction:
            await transaction.run(query, **values)

    async def all(self, scope: Scope, query: str, /, **values: object) -> list[Row]:
        async with self.transaction(scope) as transaction:
            return await transaction.all(query, **values)

    async def first(self, scope: Scope, query: str, /, **values: object) -> Row | None:
        async with self.transaction(scope) as transaction:
            return await transaction.first(query, **values)

    async def rows(
        self, scope: Scope, kind: Callable[..., T], query: str, /, **values: object
    ) -> list[T]:
        async with self.transaction(scope) as transaction:
            return await transaction.rows(kind, query, **values)

    async def row(
        self, scope: Scope, kind: Callable[..., T], query: str, /, **values: object
    ) -> T | None:
        async with self.transaction(scope) as transaction:
            return await transaction.row(kind, query, **values)


@contextlib.asynccontextmanager
async def _execute_first(
    pool: Pool, statement: bytes | sql.Composed, values: Row | None, limit_s: float
) -> AsyncIterator[AsyncCursor[Row]]:
    """Take a connection and run its first statement, with another connection if it is stale."""
    give_up, is_renewed = time.monotonic() + 5, False
    try:
        while True:
            async with pool.connection(timeout=5) as connection:
                setting = connection.pgconn.parameter_status(b"default_transaction_read_only")
                if setting == b"on" and not is_renewed:
                    # It stays read-only after the database has been put right.
                    await pool.drain()
                    is_renewed = True
                    continue
                with _disconnect_after(connection, limit_s):
                    cursor = None
                    try:
                        cursor = await connection.execute(statement, values)
                        yield cursor
                        return
                    except psycopg.OperationalError as error:
                        if not connection.broken:
                            raise StatementRefused(_unavailable(error)) from error
                        # After Postgres restarts, every connection in the pool is stale.
                        if cursor is not None or time.monotonic() > give_up:
                            raise
    except ReadOnlySqlTransaction as error:
        # After a failover, new connections may reach a server that can be written.
        await pool.drain()
        raise LedgerUnavailable(
            "The ledger's database is read-only, and DECK does no work that it cannot record"
        ) from error
    except psycopg.OperationalError as error:
        raise LedgerUnavailable(_unavailable(error)) from error


def _unavailable(error: psycopg.OperationalError) -> str:
    return (
        f"The ledger's database is unavailable ({type(error).__name__}), and DECK does no "
        "work that it cannot record"
    )


@contextlib.contextmanager
def _disconnect_after(connection: AsyncConnection[Row], seconds: float) -> Iterator[None]:
    # Cancelling a query waits for the server, so it is no way out of a stalled one.
    def disconnect() -> None:
        with contextlib.suppress(OSError, psycopg.OperationalError):
            descriptor = connection.fileno()
            with socket.fromfd(descriptor, socket.AF_INET, socket.SOCK_STREAM) as stream:
                stream.shutdown(socket.SHUT_RDWR)

    timer = asyncio.get_running_loop().call_later(seconds, disconnect)
    try:
        yield
    finally:
        timer.cancel()
