"""Copying the whole schema from one database to another. Postgres's catalogue lists the tables."""

import contextlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import psycopg
from psycopg import sql

from contract.errors import SetupError
from ledger.db.database import QUERIES, SEARCH_PATH, lock_setup
from ledger.db.migrate import apply_missing, migrations, reason_of

# The first line makes COPY's text the same on any server.
_SETTINGS = f"""
    SET LOCAL DateStyle = ISO; SET LOCAL IntervalStyle = postgres; SET LOCAL extra_float_digits = 3;
    SET LOCAL statement_timeout = 0; SET LOCAL idle_in_transaction_session_timeout = 0;
    SET LOCAL search_path = {SEARCH_PATH}; SET LOCAL deck.user_id = 'all'
""".encode()


@dataclass(frozen=True)
class Schema:
    migrations: list[str]
    columns: dict[str, list[str]]
    """By table, without the generated ones."""
    indexes: dict[str, str]
    """Some are made at run time, so migrations alone would not bring them back."""
    sequences: dict[str, int]


@contextlib.contextmanager
def transaction(
    url: str, isolation: psycopg.IsolationLevel | None = None
) -> Iterator[psycopg.Connection]:
    try:
        with psycopg.connect(
            url, connect_timeout=10, prepare_threshold=None, client_encoding="UTF8"
        ) as connection:
            connection.isolation_level = isolation
            connection.execute(_SETTINGS)
            yield connection
    except psycopg.Error as error:
        raise SetupError(f"The database failed: {reason_of(error)}") from None


@contextlib.contextmanager
def holding_content(url: str) -> Iterator[None]:
    """While this is held no DECK deletes content. Take it before the snapshot."""
    with transaction(url) as connection:
        connection.execute(QUERIES["hold_content"].text)
        yield


class Snapshot:
    """The database at one moment, however long reading it takes."""

    def __init__(self, connection: psycopg.Connection) -> None:
        self.connection = connection
        self.schema = Schema(
            [name for (name,) in connection.execute(QUERIES["applied_migrations"].text)],
            dict(connection.execute(QUERIES["table_columns"].text).fetchall()),
            dict(connection.execute(QUERIES["plain_indexes"].text).fetchall()),
            dict(connection.execute(QUERIES["used_sequences"].text).fetchall()),
        )
        ((self.store_id, self.master_key_id),) = connection.execute(
            QUERIES["store_and_key_ids"].text
        )

    def log_is_damaged(self) -> bool:
        """As far as audits have found. Before migration 0011 they kept no verdict."""
        if "log_checks" not in self.schema.columns:
            return False
        ((found,),) = self.connection.execute(QUERIES["log_is_damaged"].text)
        return bool(found)

    def rows(self, table: str) -> Iterator[bytes]:
        # Only the query form of COPY works under row-level security.
        query = sql.SQL("COPY (SELECT {} FROM ONLY {}) TO STDOUT")
        with self.connection.cursor().copy(_for_table(query, self.schema, table)) as copy:
            yield from map(bytes, copy)


def store_id_of(url: str) -> str | None:
    """The id of that database's content store, or None if the database holds no DECK."""
    with transaction(url) as connection:
        if not connection.execute(QUERIES["table_columns"].text).rowcount:
            return None
        ((mark, _),) = connection.execute(QUERIES["store_and_key_ids"].text)
        return str(mark) if mark else None


@contextlib.contextmanager
def snapshot(url: str) -> Iterator[Snapshot]:
    with transaction(url, psycopg.IsolationLevel.REPEATABLE_READ) as connection:
        yield Snapshot(connection)


class Loader:
    """Builds the schema as it was, fills it, and then migrates it as an upgrade would."""

    def __init__(self, connection: psycopg.Connection, schema: Schema) -> None:
        self.connection, self._schema = connection, schema
        lock_setup(connection)
        if connection.execute(QUERIES["table_columns"].text).rowcount:
            raise SetupError(
                "The database already holds a DECK's data, in the schema deck. Restore into an "
                "empty one.",
                code="NOT_EMPTY",
            )
        known = migrations()
        if newer := set(schema.migrations) - known.keys():
            raise SetupError(f"A newer DECK made this backup ({max(newer)}). Upgrade DECK.")
        apply_missing(connection, {name: known[name] for name in schema.migrations})
        self._guards = connection.execute(QUERIES["guards"].text).fetchall()
        self._run(lift for lift, _ in self._guards)
        # Migrations may have added rows.
        tables = sql.SQL(", ").join(map(sql.Identifier, schema.columns))
        connection.execute(sql.SQL("TRUNCATE {}").format(tables))

    def fill(self, table: str, rows: Iterable[bytes]) -> None:
        query = _for_table(sql.SQL("COPY {1} ({0}) FROM STDIN"), self._schema, table)
        with self.connection.cursor().copy(query) as copy:
            for block in rows:
                copy.write(block)

    def set_version(self, ref: str, version: str | None) -> None:
        self.connection.execute(QUERIES["set_blob_version"].text, {"ref": ref, "version": version})

    def finish(self) -> None:
        made = {name for name, _ in self.connection.execute(QUERIES["plain_indexes"].text)}
        self._run(create for name, create in self._schema.indexes.items() if name not in made)
        self._run(put_back for _, put_back in reversed(self._guards))
        for name, value in self._schema.sequences.items():
            self.connection.execute("SELECT setval(%s, %s)", [name, value])
        apply_missing(self.connection, migrations())

    def _run(self, statements: Iterable[str]) -> None:
        for statement in statements:
            self.connection.execute(statement.encode())


@contextlib.contextmanager
def loading(url: str, schema: Schema) -> Iterator[Loader]:
    """One transaction: the database gets all of it or none. Call `finish` once it is filled."""
    with transaction(url) as connection:
        yield Loader(connection, schema)


def _for_table(query: sql.SQL, schema: Schema, table: str) -> sql.Composed:
    columns = sql.SQL(", ").join(map(sql.Identifier, schema.columns[table]))
    return query.format(columns, sql.Identifier(table))
