"""A small request's claim shares a commit with its call, and its rows are stored short."""

from concurrent.futures import ThreadPoolExecutor
from uuid import uuid4

import pytest

from tests.support.deck import embedding, eventually

REPLAYED = [f"{kind} SUCCESS" for kind in ("INIT", "VALIDATE", "ROUTE", "PERSIST", "COMPLETE")]
IN_FIRST_STEP = ("caller_step_id", "idempotency_key", "input_hash", "input_ref")


@pytest.fixture
def paid(deck, user):
    """Each text goes to a provider that has just answered."""
    deck.grace(mode="EXTERNAL", external={"providers_allowed": ["openai"]})
    user.execute(embedding("warm"))


def spent(deck, user):
    return deck.sql("SELECT sum(usd) AS usd FROM spend WHERE user_id = %s", user.user_id)


def transactions(deck, request):
    """The number of them that wrote the request's steps so far."""
    trace_id = request["envelope"]["trace_id"]
    return len(deck.sql("SELECT DISTINCT xmin::text FROM steps WHERE trace_id = %s", trace_id))


def test_one_commit_comes_before_a_call_to_a_target_that_is_ready(deck, user, pod):
    def count(job):
        commits.append(transactions(deck, job))
        return "ok"

    commits, pod.behaviour = [], count
    for text in ("uno", "dos", "tres", "cuatro"):
        user.execute(embedding(text))
    # The first finds a target that has not answered yet, and so makes its claim apart.
    assert (commits[0], min(commits[1:])) == (2, 1)


@pytest.mark.usefixtures("paid")
def test_a_replay_leaves_no_trace_of_the_call_that_it_did_not_make(deck, user, api):
    user.execute(embedding("hola"))
    before = spent(deck, user)
    again = user.execute(embedding("hola"))
    assert user.story(again) == REPLAYED
    assert [step["step_index"] for step in user.steps(again)] == [1, 2, 3, 4, 5]
    assert (again["metadata"]["cost_units"], again["warnings"]) == (0, [])
    assert (len(api.calls), spent(deck, user)) == (2, before)


@pytest.mark.usefixtures("paid")
@pytest.mark.parametrize("limit", ["cap", "budget"])
def test_a_stored_answer_is_given_when_a_new_one_could_not_be_paid_for(deck, user, limit):
    first = user.execute(embedding("hola"))
    if limit == "cap":
        deck.grace(external={"max_cost_per_request": 0})
    else:
        deck.configure({"budgets": {"per_user": {"daily": 0}}})
    again = user.execute(embedding("hola"))
    assert (again["result"], user.story(again)) == (first["result"], REPLAYED)
    refused = user.execute(embedding("adiós"), 402)
    assert user.story(refused) == [*REPLAYED[:3], "ROUTE ERROR", "ERROR ERROR"]


@pytest.mark.usefixtures("paid")
def test_a_replay_reserves_nothing_of_a_budget(deck, user):
    deck.configure({"budgets": {"per_user": {"daily": 1}}})
    user.execute(embedding("hola"))
    before = spent(deck, user)
    user.execute(embedding("hola"))
    assert spent(deck, user) == before


@pytest.mark.usefixtures("paid")
def test_twins_at_a_ready_target_are_paid_for_once(deck, user, api):
    api.delay_s = 0.3
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda _: user.execute(embedding("hola")), range(8)))
    assert len(api.calls) == 2
    assert [user.story(reply) for reply in replies].count(REPLAYED) == 7
    (logged,) = deck.sql("SELECT sum(cost_units) FROM steps WHERE user_id = %s", user.user_id)
    assert spent(deck, user) == [{"usd": logged["sum"]}]


def test_a_replay_does_not_wait_for_a_busy_target(deck, user, pod):
    deck.grace(self_hosted={"max_in_flight": 1})
    user.execute(embedding("hola"))
    pod.behaviour = "stuck"
    with ThreadPoolExecutor(1) as pool:
        pool.submit(user.post, "/v1/execute", json=embedding("slow", envelope={"ttl_ms": 3000}))
        eventually(lambda: len(pod.jobs) == 2)
        again = user.execute(embedding("hola"))
        assert not pod.cancelled
    assert user.story(again) == REPLAYED


def test_bad_input_is_logged_once(deck, user):
    user.execute(embedding("warm"))
    assert user.story(user.execute(embedding(" "), 400)) == ["INIT SUCCESS", "ERROR ERROR"]


@pytest.mark.parametrize(("profile", "rows_with_a_hash"), [("LITE", 1), ("FULL", 6)])
def test_every_reader_gets_whole_rows(deck, user, profile, rows_with_a_hash):
    request = embedding("hola", envelope={"step_id": str(uuid4())}) | {"profile": profile}
    user.execute(request)
    stored = deck.sql(
        "SELECT * FROM steps WHERE user_id = %s AND input_hash IS NOT NULL ORDER BY step_index",
        user.user_id,
    )
    assert len(stored) == rows_with_a_hash
    expected = {name: str(stored[0][name]) for name in IN_FIRST_STEP}
    assert expected["caller_step_id"] == request["envelope"]["step_id"]
    logged = deck.sql("SELECT * FROM sys_log WHERE user_id = %s", user.user_id)
    exported = deck.owner.get("/v1/export", params={"user": user.user_id}).json()["tables"]["steps"]
    for rows in (logged, user.steps(request), exported):
        assert [{name: str(row[name]) for name in IN_FIRST_STEP} for row in rows] == [expected] * 6
        assert all(row["id"] == row["step_id"] for row in rows)
    (ended,) = deck.sql("SELECT input_hash, input_ref FROM sfe WHERE user_id = %s", user.user_id)
    assert ended.items() <= expected.items()


def test_the_view_of_whole_steps_has_every_column(deck):
    def columns(name):
        return deck.sql(
            "SELECT attname, atttypid, atttypmod FROM pg_attribute"
            " WHERE attrelid = %s::regclass AND attnum > 0 ORDER BY attnum",
            name,
        )

    assert columns("whole_steps") == columns("steps")


def test_a_logged_route_leaves_out_only_providers_that_are_not_in_use(deck, user):
    deck.grace(external={"providers_allowed": ["openai"]})
    request = embedding("hola")
    (route,) = (x for x in user.steps(user.execute(request)) if x["step_type"] == "ROUTE")
    explained = user.post("/v1/route", json=request).json()["skipped"]
    assert "openai" in route["detail"]["skipped"]
    assert explained.keys() - route["detail"]["skipped"].keys() == {
        name for name in explained if name not in deck.vault.secrets()
    }
