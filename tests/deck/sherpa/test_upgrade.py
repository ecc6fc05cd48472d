"""The upgrade from 0.1.0 takes the hashes out of Sherpa's own calls, and out of no others."""

from uuid import uuid4

import psycopg
from psycopg.conninfo import make_conninfo
from psycopg.types.json import Jsonb

from ledger.db.migrate import apply_missing, migrations
from tests.support.merging import merged

HASH = "a" * 64
# The INIT step's settings and the VALIDATE step's options, as 0.1.0 logged them.
SEARCH = {
    "settings": {
        "contract_version": "2.1",
        "profile": "LITE",
        "routing": {"module": "EMBEDDINGS"},
        "envelope": {"ttl_ms": 10000, "idempotency_key": HASH},
        "payload": {"type": "structured", "content_hash": HASH},
        "storage": {"input_location": "client_side", "output_location": "client_side"},
    },
    "options": {"role": "query", "model": "a/model"},
}
SUMMARY = {
    "settings": SEARCH["settings"]
    | {
        "profile": "FULL",
        "routing": {"module": "CHAT"},
        "envelope": {"ttl_ms": 60000, "idempotency_key": "b" * 64},
        "context": {},
        "deployment": {"external": {"providers_allowed": ["anthropic"]}},
    },
    "options": {"max_tokens": 1000, "use_default_model": False},
}
STRICT = {"deployment": {"mode": "SELF_HOSTED"}, "security": {"data_sensitivity": "HIGH"}}
SHERPAS = {
    "search": [SEARCH],
    "summary": [SUMMARY],
    "strict search": [merged(SEARCH, {"settings": STRICT})],
    "strict summary": [merged(SUMMARY, {"settings": STRICT})],
}
USERS = {
    "shared trace": [SUMMARY, SEARCH],
    "own chat": [SUMMARY | {"options": {}}],
    "own embeddings": [SEARCH | {"options": {}}],
    "documents": [merged(SEARCH, {"options": {"role": "document"}})],
    "own key": [merged(SEARCH, {"settings": {"envelope": {"idempotency_key": "c" * 64}}})],
    "own deadline": [merged(SEARCH, {"settings": {"envelope": {"ttl_ms": 5000}}})],
    "own context": [merged(SUMMARY, {"settings": {"context": {"lang": "es"}}})],
}


def log(connection, user_id, requests):
    trace_id = uuid4()
    connection.execute("INSERT INTO traces VALUES (%s, %s)", [trace_id, user_id])
    for request in requests:
        settings = merged(request["settings"], {"envelope": {"trace_id": str(trace_id)}})
        common = {
            "run_id": str(uuid4()),
            "module_name": settings["routing"]["module"],
            "profile": settings["profile"],
            "idempotency_key": settings["envelope"]["idempotency_key"],
            "input_type": "structured",
            "input_hash": HASH,
            "status_code": "SUCCESS",
        }
        steps = [
            {"step_type": "INIT", "detail": settings},
            {"step_type": "VALIDATE", "detail": request["options"]},
        ]
        values = [user_id, trace_id, Jsonb(common), Jsonb(steps)]
        connection.execute("SELECT append_steps(%s, %s, %s, %s)", values)
    return trace_id


def test_only_sherpas_own_calls_lose_their_hashes(deck):
    deck.sql("CREATE DATABASE before_forgetting")
    with psycopg.connect(
        make_conninfo(deck.database_url, dbname="before_forgetting")
    ) as connection:
        known = migrations()
        apply_missing(connection, {name: known[name] for name in known if name < "0009"})
        connection.execute("INSERT INTO spaces (name, dimensions) VALUES ('a/model', 3)")
        ((user_id,),) = connection.execute("INSERT INTO users DEFAULT VALUES RETURNING user_id")
        names = {log(connection, user_id, each): name for name, each in (SHERPAS | USERS).items()}
        connection.commit()
        apply_missing(connection, known)
        changed = connection.execute("SELECT trace_id FROM steps WHERE input_hash IS NULL")
        assert {names[trace_id] for (trace_id,) in changed} == SHERPAS.keys()
    deck.sql("DROP DATABASE before_forgetting WITH (FORCE)")
