"""Brings a database up to date with the numbered files in `migrations/`."""

from importlib.resources import files

import psycopg
from procrastinate.schema import SchemaManager
from psycopg import sql

from contract.errors import SetupError
from ledger.db.database import SEARCH_PATH, lock_setup

APP_ROLE = "deck_app"


def migrations() -> dict[str, str]:
    folder = sorted((files("ledger.db") / "migrations").iterdir(), key=lambda file: file.name)
    ours = {file.name.removesuffix(".sql"): file.read_text("utf-8") for file in folder}
    return {"0000_procrastinate_3_10": SchemaManager.get_schema(), **ours}


def migrate(url: str) -> str:
    """Apply what is missing, all or nothing. Returns the role that DECK's queries run as."""
    try:
        with psycopg.connect(url, connect_timeout=10, prepare_threshold=None) as connection:
            lock_setup(connection)
            apply_missing(connection, migrations())
            return _role_under_rls(connection)
    except psycopg.Error as error:
        raise SetupError(f"Cannot set up the ledger's database: {reason_of(error)}") from None


def reason_of(error: psycopg.Error) -> str:
    """A message that is safe to show: the full error may quote a password or a row."""
    if isinstance(error, psycopg.ProgrammingError) and error.sqlstate is None:
        return "DECK_DATABASE_URL is malformed"
    return error.diag.message_primary or str(error).strip()


def apply_missing(connection: psycopg.Connection, known: dict[str, str]) -> None:
    connection.execute("CREATE SCHEMA IF NOT EXISTS deck")
    connection.execute(f"SET LOCAL search_path = {SEARCH_PATH}".encode())
    connection.execute(
        "CREATE TABLE IF NOT EXISTS migrations"
        " (name text PRIMARY KEY, applied_at timestamptz NOT NULL DEFAULT now())"
    )
    applied = {name for (name,) in connection.execute("SELECT name FROM migrations")}
    if newer := applied - known.keys():
        raise SetupError(f"A newer DECK has used this database ({max(newer)}). Upgrade DECK.")
    for name, script in known.items():
        if name not in applied:
            connection.execute(script.encode())
            connection.execute("INSERT INTO migrations (name) VALUES (%s)", [name])


def _role_under_rls(connection: psycopg.Connection) -> str:
    """The login itself, unless it is one that row-level security does not bind."""
    ((login, unbound),) = connection.execute(
        "SELECT rolname, rolsuper OR rolbypassrls FROM pg_roles WHERE rolname = current_user"
    )
    if not unbound:
        return str(login)
    role = sql.Identifier(APP_ROLE)
    if not connection.execute("SELECT FROM pg_roles WHERE rolname = %s", [APP_ROLE]).rowcount:
        connection.execute(sql.SQL("CREATE ROLE {} NOLOGIN").format(role))
    connection.execute(
        sql.SQL(
            "GRANT {role} TO {login}; GRANT USAGE ON SCHEMA deck TO {role};"
            " GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA deck TO {role}"
        ).format(role=role, login=sql.Identifier(login))
    )
    for (schema,) in connection.execute(
        "SELECT nspname FROM pg_extension JOIN pg_namespace ON extnamespace = pg_namespace.oid"
        " WHERE extname = 'vector' AND NOT has_schema_privilege(%s, extnamespace, 'USAGE')",
        [APP_ROLE],
    ).fetchall():
        grant = sql.SQL("GRANT USAGE ON SCHEMA {} TO {}")
        connection.execute(grant.format(sql.Identifier(schema), role))
    return APP_ROLE
