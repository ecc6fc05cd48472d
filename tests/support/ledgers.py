"""Filling a ledger quickly, and changing it as someone with the database's password could."""

from contextlib import contextmanager

from tests.support.deck import Caller, Deck, contract

_COPIES = """
    WITH copy AS MATERIALIZED (
        SELECT number, gen_random_uuid() AS trace, gen_random_uuid() AS run, random() AS chance
        FROM generate_series(1, %(copies)s) AS number
    ), model AS MATERIALIZED (
        SELECT * FROM steps WHERE trace_id = %(trace_id)s
    ), traced AS (
        INSERT INTO traces (trace_id, user_id, step_count)
        SELECT trace, user_id, step_count FROM copy, traces WHERE trace_id = %(trace_id)s
    )
    INSERT INTO steps ({columns}) SELECT {values} FROM copy, LATERAL (
        SELECT * FROM model WHERE number > 0 OFFSET 0) AS model
"""
_FRESH = {
    "id": "gen_random_uuid()",
    "step_id": "gen_random_uuid()",
    "trace_id": "trace",
    "run_id": "run",
    "timestamp_created": "clock_timestamp()",
}


def hashing(text: str = "hola", **blocks: dict) -> dict:
    """A FULL request that needs no target."""
    return contract("HASHER", {"type": "text", "content": text}, **blocks) | {"profile": "FULL"}


def post(caller: Caller, path: str, **body: object) -> dict:
    reply = caller.post(path, json=body, timeout=None)
    assert reply.is_success, reply.text
    return reply.json()


def copy_trace(deck: Deck, trace_id: str, copies: int, **changes: str) -> None:
    """Add that many requests with the steps of a real one, each under ids of its own.

    `changes` gives SQL for columns. In it, `chance` is each copy's own number from 0 to 1.
    """
    with deck.connect() as connection:
        columns = [each.name for each in connection.execute("TABLE steps LIMIT 0").description]
        values = ", ".join((_FRESH | changes).get(name, f"model.{name}") for name in columns)
        query = _COPIES.format(columns=", ".join(columns), values=values)
        connection.execute(query, {"trace_id": trace_id, "copies": copies})


@contextmanager
def unguarded(deck: Deck):
    """A connection that no trigger or foreign key stops."""
    with deck.connect() as connection:
        connection.execute("SET session_replication_role = replica")
        yield connection


def tamper(deck: Deck, query: str, *values: object) -> None:
    with unguarded(deck) as connection:
        assert connection.execute(query, values or None).rowcount, "Nothing was changed"


def slip_in(connection, step_id: object) -> object:
    """Add a copy of a step to the end of its request. Returns the copy's id."""
    added = connection.execute(
        """
        INSERT INTO steps
        SELECT copy.* FROM steps, LATERAL jsonb_populate_record(steps, jsonb_build_object(
            'id', gen_random_uuid(), 'step_id', gen_random_uuid(), 'step_index', step_index + 1000
        )) AS copy
        WHERE steps.step_id = %s RETURNING step_id
        """,
        [step_id],
    )
    return added.fetchone()["step_id"]


@contextmanager
def rounds_held(deck: Deck):
    """No periodic round audits or seals meanwhile, so a test decides when each happens."""
    with deck.connect() as connection:
        # A waiting job with the same queueing lock keeps a new one from being queued.
        while not connection.execute(
            "INSERT INTO procrastinate_jobs (queue_name, task_name, queueing_lock)"
            " VALUES ('held', 'held', 'audit') ON CONFLICT DO NOTHING"
        ).rowcount:
            connection.execute("SELECT pg_sleep(0.05)")
        while connection.execute(
            "SELECT FROM procrastinate_jobs WHERE task_name = 'audit'"
        ).rowcount:
            connection.execute("SELECT pg_sleep(0.05)")
    try:
        yield
    finally:
        deck.sql("DELETE FROM procrastinate_jobs WHERE task_name = 'held'")
