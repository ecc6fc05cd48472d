"""Events, sessions, artifacts and the CRM webhook."""

import json
from concurrent.futures import ThreadPoolExecutor
from uuid import uuid4

import psycopg
import pytest
from aiohttp import web
from standardwebhooks import Webhook

from deck.sherpa.events.catalogue import CATEGORIES
from tests.deck.sherpa.support import BLOCKER, GOAL, MODULE, PLAYBOOK, PRICING, ago, settled
from tests.support.deck import eventually
from tests.support.fake_server import FakeServer

SECRET = "whsec_ZGVjayB0ZXN0cyBzaWduIHdpdGggdGhpcw=="


class Crm(FakeServer):
    def reset(self):
        super().reset()
        self.failures, self.verified = 0, []

    async def answer(self, call, request):
        body = json.dumps(call.body, ensure_ascii=False, separators=(",", ":"))
        self.verified.append(Webhook(SECRET).verify(body, dict(call.headers)))
        return web.Response(status=500 if len(self.calls) <= self.failures else 204)


@pytest.fixture
def crm(deck):
    with Crm() as crm:
        deck.vault.set("webhook", SECRET)
        deck.configure({"sherpa": {"webhook": {"url": f"{crm.origin}/hook"}}})
        yield crm


def test_a_whole_session(deck, ana, crm):
    me = {"user_id": ana.user_id}
    started = ana.call(
        "POST",
        "/session/start",
        sherpa_id="sherpa-nom035",
        playbook_id=PLAYBOOK,
        started_at=ago(minutes=14),
        **me,
    )
    within = me | {"session_id": started["session_id"]}
    ana.say("Hola. Tengo que hablar del plan con Laura Gómez.", **within)
    assert ana.search("¿qué sé de este usuario?", limit=5, **me)["memories"] == []
    ana.event("user_goal_declared", GOAL, event_category="interaction", **within)
    ana.event("sherpa_response_generated", {"text": "Empecemos por el diagnóstico."}, **within)
    named = {"event_category": "progress", "playbook_id": PLAYBOOK, "module_id": "NOM035-001"}
    reply = ana.event("module_completed", MODULE, **named, **within)
    assert (reply["status"], reply["state_updated"]) == ("created", True)

    state = ana.state()
    assert state == state | {
        "user_id": ana.user_id,
        "active_goal": GOAL["goal_text"],
        "current_stage": "diagnostic",
        "progress_score": 35,
        "engagement_level": "high",
        "readiness_level": "medium",
        "risk_level": "low",
        "next_best_action": "complete_module_2",
        "next_best_action_payload": {
            "module_id": "NOM035-002",
            "message": "Estás listo para el siguiente módulo: Política de Prevención",
        },
    }
    first, second = ana.call("GET", f"/recommendations/{ana.user_id}")["recommendations"]
    assert (first["type"], first["priority"], first["action"], second["type"]) == (
        "next_module",
        "high",
        "navigate_to_module",
        "resource",
    )
    derived = {each["event_type"] for each in ana.events() if each["derived"]}
    assert {"engagement_increase_detected", "readiness_increase_detected"} <= derived

    ana.event("pricing_interest_detected", PRICING, **within)
    assert eventually(lambda: crm.verified)[0]["type"] == "pricing_interest_detected"

    ended = ana.call("POST", "/session/end", **within)
    assert ended["summary_method"] == "extractive"
    assert 840 <= ended["duration_seconds"] < 1200
    for part in (GOAL["goal_text"], MODULE["module_name"], PRICING["phrase"]):
        assert part in ended["summary"]
    (memory,) = ana.search("¿Qué objetivos declaró el usuario?", limit=5, **me)["memories"]
    assert (memory["memory_id"], memory["memory_type"]) == (ended["memory_id"], "episodic")
    assert memory["content"].startswith("Sesión con sherpa-nom035 del 20")
    described = memory["metadata"]
    assert described["people"] == ["Laura Gómez"]
    assert described["action_items"] == ["Tengo que hablar del plan con Laura Gómez."]
    assert described["topics"]
    assert described["source_session_id"] == started["session_id"]


def test_every_type_is_kept_as_sent_and_embedded_through_alfred(deck, ana):
    assert len(CATEGORIES) == 23 + 1
    examples = {
        "user_goal_declared": GOAL,
        "module_completed": MODULE,
        "blocker_detected": BLOCKER,
        "pricing_interest_detected": PRICING,
    }
    sent = {}
    for kind, category in CATEGORIES.items():
        payload = examples.get(kind, {}) | {"mine": {"kept": [1, None, "ñ"]}}
        sent[ana.event(kind, payload, event_category=category)["event_id"]] = payload
    settled(deck, ana)
    stored = ana.events()
    assert {each["event_id"]: each["payload"] for each in stored if not each["derived"]} == sent
    assert all(each["space"] for each in stored)
    requests = ana.get("/v1/traces", params={"limit": 100}).json()["requests"]
    assert {each["module_name"] for each in requests} == {"EMBEDDINGS"}
    assert ana.events(limit=5, before=stored[2]["event_id"]) == stored[3:8]
    assert len(ana.events(event_type=["task_completed", "plan_generated"])) == 2
    ana.refused("GET", "/events", 400, event_type="task_complete")


@pytest.mark.parametrize(
    ("fields", "complaint"),
    [
        ({"event_type": "dance"}, "must be one of"),
        ({"event_category": "signal"}, "is progress"),
        ({"payload": {"score": "high"}}, "payload.score"),
        ({"event_type": "user_goal_declared"}, "payload.goal_text"),
        ({"payload": {"a": {"a\0b": 1}}}, "NUL"),
        ({"payload": {"a": ["\ud800"]}}, "surrogate"),
        ({"payload": {"a": 10**30}}, "64 bits"),
        ({"payload": {"a": "x" * 300_000}}, "256 KB"),
        ({"created_at": "2999-01-01T00:00:00Z"}, "future"),
        ({"created_at": "2020-01-01T00:00:00"}, "timezone"),
        (
            {"event_type": "blocker_resolved", "payload": {"blocker_id": f"urn:uuid:{'0' * 32}"}},
            "payload.blocker_id",
        ),
        ({"sesion_id": "x"}, "sesion_id"),
    ],
)
def test_a_bad_event_is_refused_by_name(ana, fields, complaint):
    error = ana.refused("POST", "/events", 400, **{"event_type": "module_completed"} | fields)
    assert complaint in error["message"]
    assert ana.events() == []


def test_a_retry_is_safe_and_an_id_is_its_users_alone(ana, ben):
    event_id = str(uuid4())
    with ThreadPoolExecutor(4) as pool:
        replies = list(pool.map(lambda _: ana.say("Es urgente", event_id=event_id), range(4)))
    assert sorted(each["status"] for each in replies) == ["created", *["duplicate"] * 3]
    assert sorted(each["signals"] for each in replies) == [[], [], [], ["urgency_detected"]]
    kinds = [each["event_type"] for each in ana.events()]
    assert kinds == ["urgency_detected", "user_message_submitted"]
    other = {"event_type": "task_completed", "event_id": event_id}
    assert ana.refused("POST", "/events", 400, **other)["code"] == "EVENT_ID_REUSED"
    assert ben.say("Hello", event_id=event_id)["status"] == "created"


@pytest.mark.parametrize("change", ["UPDATE events SET payload = '{}'", "DELETE FROM events"])
def test_events_are_append_only(deck, change):
    with pytest.raises(psycopg.errors.RaiseException, match="append-only"):
        deck.sql(change)


def test_ending_twice_makes_one_memory_with_the_strictest_handling(ana):
    session_id = ana.start()
    ana.say("My blood test came back fine.", session_id=session_id, sensitivity="HIGH")
    ana.say("The weather is nice.", session_id=session_id, mode="SELF_HOSTED")
    with ThreadPoolExecutor(3) as pool:
        first, *others = pool.map(lambda _: ana.end(session_id), range(3))
    assert others == [first, first]
    (memory,) = ana.memories()
    assert (memory["sensitivity"], memory["mode"]) == ("HIGH", "SELF_HOSTED")
    assert len(ana.events(event_type="session_ended")) == 1

    ana.call("DELETE", f"/memories/{first['memory_id']}")
    assert ana.end(session_id) == first | dict.fromkeys(["summary", "summary_method", "memory_id"])


def test_an_abandoned_session_closes_at_its_last_activity_and_can_go_on(deck, ana):
    empty, session_id = ana.start(started_at=ago(hours=4)), ana.start(started_at=ago(hours=3))
    ana.say("I keep bees.", session_id=session_id, created_at=ago(hours=2))
    deck.configure({"sherpa": {"session_idle_minutes": 0.001}})
    eventually(lambda: all(each["abandoned"] for each in ana.call("GET", "/sessions")["sessions"]))
    deck.configure({"sherpa": {"session_idle_minutes": 30}})
    assert 3600 <= ana.end(session_id)["duration_seconds"] < 3700
    assert ana.end(empty)["memory_id"] is None

    ana.say("I also keep hens.", session_id=session_id)
    ana.end(session_id)
    (memory,) = ana.memories()
    assert "bees" in memory["content"]
    assert "hens" in memory["content"]


def test_a_session_that_goes_on_undoes_no_forgetting_and_no_raised_sensitivity(deck, ana):
    forgotten, raised = ana.start(), ana.start()
    paths = {}
    for session_id in (forgotten, raised):
        ana.say("I take warfarin.", session_id=session_id)
        paths[session_id] = f"/memories/{ana.end(session_id)['memory_id']}"
    deck.sql("UPDATE sessions SET abandoned = true WHERE user_id = %s", ana.user_id)
    ana.call("DELETE", paths[forgotten])
    ana.call("PATCH", paths[raised], sensitivity="HIGH", tags=["health"])
    for session_id in paths:
        ana.say("I keep hens.", session_id=session_id)
    assert ana.end(forgotten)["summary"] == "The user said: I keep hens."
    assert "hens" in ana.end(raised)["summary"]
    memory = ana.call("GET", paths[raised])
    assert (memory["sensitivity"], memory["tags"]) == ("HIGH", ["health"])


def test_the_webhook_is_signed_retried_and_logged_and_holds_no_words(deck, ana, crm):
    crm.failures = 1
    ana.say("How much does it cost?", sensitivity="HIGH")
    ana.say("How much does it cost?", created_at=ago(days=30))
    ana.say("¿Cuánto cuesta el zeppelin?")
    settled(deck, ana, "notify")
    public, private, _ = ana.events(event_type="pricing_interest_detected")
    first, second = crm.calls
    assert first.headers["webhook-id"] == second.headers["webhook-id"]
    assert crm.verified[1]["data"]["event_id"] == public["event_id"]
    assert "zeppelin" not in json.dumps([first.body, ana.steps(public["event_id"])])
    assert ana.story(public["event_id"]) == ["NOTIFY ERROR", "NOTIFY SUCCESS"]
    assert [step["error_code"] for step in ana.steps(private["event_id"])] == ["POLICY_REFUSED"]


def test_artifacts_and_profiles(ana):
    plan = {"artifact_type": "plan", "title": "Q2", "content": {"steps": ["survey"]}}
    path = f"/artifacts/{ana.call('POST', '/artifacts', **plan)['artifact_id']}"
    assert plan.items() <= ana.call("GET", path).items()
    assert [each["title"] for each in ana.call("GET", "/artifacts")["artifacts"]] == ["Q2"]
    assert [each["event_type"] for each in ana.events()] == ["plan_generated"]
    ana.call("DELETE", path)
    ana.refused("GET", path, 404)

    ana.call("PATCH", "/users/me", name="Ana", profile={"role": "HR", "industry": "food"})
    user = ana.call("PATCH", "/users/me", profile={"role": None})
    assert (user["name"], user["profile"]) == ("Ana", {"industry": "food"})


def test_a_summary_covers_the_start_of_a_long_session(deck, ana):
    session_id = ana.start()
    ana.event("user_goal_declared", {"goal_text": "Open a second shop"}, session_id=session_id)
    deck.sql(
        """INSERT INTO events (event_id, user_id, product, session_id, event_type, event_category,
                               payload, derived, sensitivity, mode, created_at)
           SELECT gen_random_uuid(), %s, 'default', %s, 'content_consumed', 'progress', '{}', false,
                  'MEDIUM', 'SEMI', now() FROM generate_series(1, 1000)""",
        ana.user_id,
        session_id,
    )
    assert "second shop" in ana.end(session_id)["summary"]
