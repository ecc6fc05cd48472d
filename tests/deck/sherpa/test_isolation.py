"""One user never sees or refers to another's rows."""

from uuid import uuid4

import psycopg
import pytest

from tests.deck.sherpa.support import GOAL, Person, settled

TABLES = (
    *("users", "sessions", "events", "state", "artifacts", "memories"),
    *("shelves", "memory_terms", "vocabulary", "memory_vectors"),
)


@pytest.fixture
def hers(deck, ana):
    session_id = ana.start()
    plan = {"artifact_type": "plan", "content": {}}
    ids = {
        "session_id": session_id,
        "event_id": ana.event("user_goal_declared", GOAL, session_id=session_id)["event_id"],
        "artifact_id": ana.call("POST", "/artifacts", **plan)["artifact_id"],
        "memory_id": ana.remember("I live in Oaxaca"),
    }
    settled(deck, ana)
    return ids


def routes(user_id, ids):
    memory, artifact = f"/memories/{ids['memory_id']}", f"/artifacts/{ids['artifact_id']}"
    session = {"session_id": ids["session_id"]}
    by_id = [
        ("POST", "/events", {"event_type": "task_completed", **session}),
        ("GET", "/events", {"before": ids["event_id"]}),
        ("POST", "/artifacts", {"artifact_type": "plan", "content": {}, **session}),
        ("POST", "/memories", {"content": "x", "source_session_id": ids["session_id"]}),
        ("POST", "/session/end", session),
        ("GET", memory, {}),
        ("GET", f"{memory}/export", {}),
        ("PATCH", memory, {"content": "x"}),
        ("DELETE", memory, {}),
        ("GET", artifact, {}),
        ("DELETE", artifact, {}),
    ]
    by_user = [
        *(("GET", f"/{name}/{user_id}", {}) for name in ("state", "recommendations", "users")),
        *(("GET", f"/{name}", {}) for name in ("sessions", "artifacts", "memories")),
        ("PATCH", f"/users/{user_id}", {"name": "x"}),
        ("POST", "/session/start", {"sherpa_id": "x"}),
        ("POST", "/memories/search", {"query": "x"}),
        ("POST", "/memories/ask", {"question": "x"}),
    ]
    return by_id, by_user


def test_no_route_crosses_users(deck, ana, ben, hers):
    by_id, by_user = routes(ana.user_id, hers)
    for method, path, body in by_id:
        ben.refused(method, path, 404, **body)
    with Person(deck.url, "wrong") as nobody:
        for method, path, body in by_id + by_user:
            ben.refused(method, path, 403, user_id=ana.user_id, **body)
            nobody.refused(method, path, 401, user_id=ana.user_id, **body)
    his = ben.remember("I live in Leeds")
    assert ana.found("Where do I live?") == [hers["memory_id"]]
    assert ben.found("Where do I live?") == [his]
    assert ben.state()["active_goal"] is None


def test_the_owner_and_a_service_may_name_a_user_until_revoked(deck, ana, hers):
    email = f"{uuid4().hex}@example.com"
    added = deck.owner.post("/v1/users", json={"email": email, "service": True}).json()
    with Person(deck.url, added["token"]) as service, Person(deck.url, deck.owner.token) as owner:
        for caller in (service, owner):
            assert caller.found("live", user_id=ana.user_id) == [hers["memory_id"]]
            assert hers["memory_id"] not in caller.found("live")
            caller.refused("GET", f"/state/{uuid4()}", 404)
        for method, path, body in sum(routes(ana.user_id, hers), []):  # noqa: RUF017
            reply = service.request(method, path, json={"user_id": ana.user_id, **body})
            assert reply.status_code == 200, reply.text
        service.refused("GET", "/v1/users", 403)
        deck.cli("user", "revoke", email)
        service.refused("GET", "/memories", 401)


def test_the_database_itself_keeps_users_apart(deck, ana, ben, hers):
    ben.start()
    unguarded = deck.sql(
        "SELECT relname FROM pg_class JOIN pg_attribute ON attrelid = pg_class.oid"
        " WHERE relnamespace = 'deck'::regnamespace AND relkind = 'r' AND attname = 'user_id'"
        " AND NOT (relrowsecurity AND relforcerowsecurity)"
    )
    assert unguarded == []
    with deck.connect() as connection:
        connection.execute("SET ROLE deck_app")
        for acting_for in ("", ben.user_id, ana.user_id):
            connection.execute("SELECT set_config('deck.user_id', %s, false)", [acting_for])
            for table in TABLES:
                rows = connection.execute(f"SELECT FROM {table} WHERE user_id = %s", [ana.user_id])
                assert bool(rows.rowcount) == (acting_for == ana.user_id), table

        connection.execute("SELECT set_config('deck.user_id', %s, false)", [ben.user_id])
        assert connection.execute("DELETE FROM memories").rowcount == 0
        insert = (
            "INSERT INTO artifacts VALUES (gen_random_uuid(), %s, 'x', %s, 'plan', '', '{}', now())"
        )
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            connection.execute(insert, [ana.user_id, None])
        with pytest.raises(psycopg.errors.ForeignKeyViolation):
            connection.execute(insert, [ben.user_id, hers["session_id"]])
