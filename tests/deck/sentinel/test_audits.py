"""LIGHT's rules on real requests with planted faults, and DEEP's reviews.

Some tests delete steps from the shared ledger, after which commands that read it exit with 1.
"""

import json
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
from uuid import uuid4

import httpx
import pytest

from deck.sentinel.outliers import Baselines
from tests.support import audio
from tests.support.batches import finished, submit
from tests.support.deck import contract, embedding, eventually, speech
from tests.support.ledgers import copy_trace, hashing, post, tamper

CLIP = audio.wav(audio.speech(2)[0])
PRIVATE = "the-patient-is-called-Marisol"
CALL = "step_type = 'TRANSFORM' AND status_code = 'SUCCESS'"


def trace_of(traced):
    return traced["envelope"]["trace_id"]


def findings(deck, user):
    post(deck.owner, "/v1/audit")
    return user.get("/v1/findings").json()["findings"]


def rules(deck, user):
    return [each["rule"] for each in findings(deck, user)]


def chat(text, **blocks):
    return contract("CHAT", {"type": "text", "content": text}, **blocks)


def test_varied_real_work_has_no_findings(deck, user, pod, api):
    deck.configure({"limits": {"piece_seconds": 5}})
    again = {"trace_id": str(uuid4())}
    for request in (
        speech(CLIP),
        speech(CLIP),
        hashing(envelope=again),
        embedding("a", envelope=again),
    ):
        user.execute(request)
    user.execute(speech(audio.wav(audio.speech(16)[0])))
    client_side = {"input_location": "client_side", "output_location": "client_side"}
    hashed = user.execute(hashing("b"))["result"]["data"]
    (digest,) = (value for value in hashed.values() if len(str(value)) == 64)
    user.execute(hashing("b", storage=client_side, payload={"content_hash": digest}))
    user.execute(chat("Hola", context={"pii_filter": True}))
    user.execute({"nonsense": 1}, 400)
    user.execute(speech(b"not audio"), 400)
    user.execute(contract("NO_SUCH", {"type": "text", "content": "a"}), 404)
    user.execute(speech(CLIP, security={"data_sensitivity": "SECRET"}), 403)
    finished(user, submit(user, [embedding("c"), {"broken": True}, hashing("d")]))

    pod.behaviour, pod.jobs = "stuck", []
    batch_id = submit(user, [embedding(f"e{n}") for n in range(3)], batch_mode="SEQUENTIAL")
    eventually(lambda: pod.jobs)
    post(user, f"/v1/batches/{batch_id}/cancel")
    with pytest.raises(httpx.TimeoutException):
        user.post("/v1/execute", json=embedding("hung up"), timeout=0.3)
    user.execute(embedding("late", envelope={"ttl_ms": 200}), 504)
    eventually(lambda: not deck.sql("TABLE runs"))

    # The owner opens the policy in the middle of a request, and closes it again afterwards.
    deck.grace(mode="SELF_HOSTED")

    def widen(_):
        deck.grace(mode="SEMI")
        deck.configure({"security": {"external_ceiling": "HIGH"}})
        return 500

    pod.behaviour = widen
    high = user.execute(speech(CLIP, {"prompt": "f"}, security={"data_sensitivity": "HIGH"}))
    assert high["status"]["code"] == "FALLBACK"
    pod.behaviour = 500
    capped = {"external": {"max_cost_per_request": 0}}
    user.execute(speech(CLIP, {"prompt": "g"}, deployment=capped), 402)
    api.behaviour = 500
    user.execute(speech(CLIP, {"prompt": "h"}), 502)
    deck.configure({"security": {"external_ceiling": "LOW"}})

    with ThreadPoolExecutor() as pool:
        pod.behaviour, pod.jobs = "stuck", []
        pool.submit(user.post, "/v1/execute", json=embedding("cut short"))
        eventually(lambda: pod.jobs)
        deck.kill()
    deck.start()

    assert findings(deck, user) == []
    post(deck.owner, "/v1/seal")
    ended = user.get("/v1/traces", params={"limit": 100}).json()["requests"]
    assert [each["damage"] for each in ended] == [[]] * len(ended)
    steps = deck.sql("SELECT * FROM sys_log WHERE user_id = %s", user.user_id)
    assert {step["audit_status"] for step in steps} == {"PASSED"}
    assert {step["step_type"] for step in steps} >= {"FALLBACK", "CANCEL", "ERROR"}
    assert {step["error_code"] for step in steps} >= {"INTERRUPTED", "COST_CAP_EXCEEDED"}
    assert post(deck.owner, "/v1/audit")["light"]["steps"] == 0


@pytest.mark.parametrize(
    ("rule", "change", "where"),
    [
        ("missing_step", None, "step_type = 'INIT'"),
        ("missing_step", None, "step_type = 'VALIDATE'"),
        ("missing_step", None, CALL),
        ("missing_step", None, "step_type = 'COMPLETE'"),
        ("missing_step", None, "true"),
        ("missing_step", "status_code = 'RUNNING'", CALL),
        (
            "disordered_step",
            "step_type = CASE step_type WHEN 'ROUTE' THEN 'VALIDATE' ELSE 'ROUTE' END",
            "step_type IN ('ROUTE', 'VALIDATE')",
        ),
        ("disordered_step", "step_type = 'ERROR'", CALL),
        ("policy_breach", "data_sensitivity = 'HIGH'", CALL),
        ("policy_breach", "pii_detected = true", CALL),
        ("policy_breach", "policy = NULL", CALL),
        (
            "policy_breach",
            """deployment_used = deployment_used || '{"mode": "SELF_HOSTED"}'""",
            CALL,
        ),
        ("policy_breach", """policy = policy || '{"targets": ["openai"]}'""", CALL),
        ("policy_breach", """policy = policy || '{"self_hosted_only": true}'""", CALL),
        ("policy_breach", """policy = policy || '{"pii_filter": true}'""", CALL),
        ("policy_breach", """policy = policy || '{"max_cost_per_request": 0}'""", CALL),
        ("hash_mismatch", "input_hash = repeat('0', 64)", "step_type = 'COMPLETE'"),
        ("hash_mismatch", "input_hash = repeat('0', 64)", "true"),
        ("hash_mismatch", "output_hash = repeat('0', 64)", "step_type = 'COMPLETE'"),
        ("hash_mismatch", "output_hash = repeat('0', 64)", "output_hash IS NOT NULL"),
        ("low_confidence", "confidence = 0.39", "step_type = 'COMPLETE'"),
    ],
)
def test_each_fixed_rule_catches_a_planted_fault(deck, user, rule, change, where):
    reply = user.execute(speech(CLIP, deployment={"mode": "EXTERNAL"}))
    verb = f"UPDATE steps SET {change}" if change else "DELETE FROM steps"
    tamper(deck, f"{verb} WHERE trace_id = %s AND {where}", trace_of(reply))
    found = findings(deck, user)
    assert {(each["rule"], each["trace_id"]) for each in found} == {(rule, trace_of(reply))}
    steps = user.steps(reply)
    assert all(step["audit_status"] == "FLAGGED" for step in steps)
    assert not steps or any(step["audit_result"] for step in steps)


def test_slow_and_costly_calls_are_outliers_unless_they_had_more_to_do(deck, user):
    deck.grace(external={"providers_allowed": ["openai"]})

    def call(change):
        reply = user.execute(chat("Hola"))
        tamper(deck, f"UPDATE steps SET {change} WHERE trace_id = %s AND {CALL}", trace_of(reply))
        return trace_of(reply)

    call("duration_ms = 90000, cost_units = 0.5")
    assert rules(deck, user) == []
    for milliseconds in (400, 500, 700):
        copy_trace(deck, call(f"duration_ms = {milliseconds}, cost_units = 0.002"), 12)
    call("duration_ms = 90000, cost_units = 0.5, tokens_output = 8000")
    slow = call("duration_ms = 90000, cost_units = 0.002")
    costly = call("duration_ms = 500, cost_units = 0.5")
    found = {(each["rule"], each["trace_id"]) for each in findings(deck, user)}
    assert found == {("latency_outlier", slow), ("cost_outlier", costly)}


def test_a_surge_of_fallbacks_is_reported_once(deck, user, pod):
    copy_trace(deck, trace_of(user.execute(speech(CLIP))), 200)
    pod.behaviour = 500
    fell_back = trace_of(user.execute(speech(CLIP, {"prompt": "a"})))
    copy_trace(deck, fell_back, 3)
    assert rules(deck, user) == []
    copy_trace(deck, fell_back, 16)
    assert rules(deck, user) == ["fallback_rate"]


def test_fallbacks_that_were_always_common_are_no_surge():
    baselines = Baselines([], [])
    ending = {"step_type": "COMPLETE", "module_name": "CHAT", "replayed": False, "step_id": None}
    for number in range(300):
        step = SimpleNamespace(**ending, fell_back=number % 5 < 3)
        assert not list(baselines.findings([step]))


@pytest.fixture
def reviewing(deck, api):
    """DEEP is on, with nothing waiting and nothing spent."""
    post(deck.owner, "/v1/audit")
    deck.sql("UPDATE audits SET awaits_review = NULL; DELETE FROM reviews")
    deck.configure({"audit": {"reviews_per_hour": 20}})
    deck.configure({"security": {"background_providers": ["openai"]}})
    deck.grace(external={"providers_allowed": ["openai"]})
    api.chat = json.dumps({"concern": True, "summary": "The input could not be read."})

    def review():
        before = len(api.calls)
        return post(deck.owner, "/v1/audit")["deep"], api.calls[before:]

    return review


def fail(user, **blocks):
    context = {"human_readable": PRIVATE, "system_instruction": PRIVATE}
    return user.execute(speech(PRIVATE.encode(), context=context, **blocks), 400)


def test_with_no_model_deep_is_not_run_and_the_work_waits(deck, user, pod, reviewing):
    deck.vault.remove("openai")
    fail(user)
    assert "DEEP: not run" in deck.cli("audit", status=None).stdout
    assert not pod.calls
    deck.vault.set("openai", "sk-1")
    assert reviewing()[0]["reviewed"] == 1


def test_a_key_alone_sends_no_review_to_a_provider(deck, user, api, reviewing):
    deck.configure({"security": {"background_providers": []}})
    fail(user)
    fail(user, deployment={"mode": "EXTERNAL"})
    report, calls = reviewing()
    assert (report["status"], calls) == ("not run", [])
    assert "security.background_providers" in report["reason"]

    ollama = {"endpoint": api.url, "name": "ollama", "protocol": "openai"}
    deck.grace(self_hosted=ollama | {"models": {"CHAT": "qwen3:4b"}})
    api.behaviour = 500
    assert [call.body["model"] for call in reviewing()[1]] == ["qwen3:4b"]
    api.behaviour = "ok"
    assert [call.body["model"] for call in reviewing()[1]] == ["qwen3:4b"] * 2


def test_deep_sees_no_content_and_never_its_own_calls(deck, user, api, reviewing):
    failed = fail(user)
    user.execute(embedding("") | {"profile": "LITE"}, 400)
    report, (call,) = reviewing()
    assert (report["status"], report["reviewed"], report["findings"]) == ("done", 1, 1)
    sent = json.dumps(call.body)
    assert failed["errors"][0]["code"] in sent
    for personal in (PRIVATE, user.user_id, trace_of(failed), user.steps(failed)[0]["input_hash"]):
        assert personal not in sent
    (finding,) = user.get("/v1/findings").json()["findings"]
    assert (finding["auditor"], finding["message"]) == ("DEEP", "The input could not be read.")
    assert all(step["audit_deep_ts"] for step in user.steps(failed))

    # A review that fails is a failed FULL request too. Only what it was about is tried again.
    fail(user)
    api.behaviour = 500
    assert reviewing()[0]["status"] == "not run"
    api.behaviour = "ok"
    assert reviewing()[0]["reviewed"] == 1
    assert reviewing()[1] == []


def test_deep_keeps_each_traces_own_mode_and_sensitivity(deck, user, api, reviewing):
    fail(user, deployment={"mode": "SELF_HOSTED"})
    fail(user, deployment={"external": {"providers_blocked": ["openai"]}})
    fail(user, security={"data_sensitivity": "HIGH"})
    fail(user, security={"pii_detected": True})
    report, calls = reviewing()
    assert (report["status"], report["waiting"], calls) == ("not run", 4, [])

    ollama = {"endpoint": api.url, "name": "ollama", "protocol": "openai"}
    deck.grace(self_hosted=ollama | {"models": {"CHAT": "qwen3:4b"}})
    assert [call.body["model"] for call in reviewing()[1]] == ["qwen3:4b"] * 4


def test_deep_samples_and_keeps_to_its_limits(deck, user, reviewing):
    copy_trace(deck, trace_of(user.execute(hashing())), 1000)
    deck.configure({"audit": {"usd_per_day": 0}})
    report, calls = reviewing()
    assert (report["status"], calls) == ("not run", [])
    assert 2 < report["waiting"] < 60

    deck.configure({"audit": {"usd_per_day": 1, "reviews_per_hour": 3}})
    report, calls = reviewing()
    assert (report["reviewed"], len(calls)) == (2, 2)
    assert "reviews_per_hour" in report["reason"]


def test_the_external_log_lists_each_call_that_left(deck, user, pod, api):
    user.execute(speech(CLIP))
    pod.behaviour = 500
    api.behaviour = lambda call: 500 if len(api.calls) == 1 else "ok"
    trace_id = user.execute(speech(CLIP, {"prompt": "again"}))["envelope"]["trace_id"]
    calls = user.get("/v1/external").json()["calls"]
    assert [(each["trace_id"], each["provider_used"], each["status_code"]) for each in calls] == [
        (trace_id, "openai", "SUCCESS"),
        (trace_id, "groq", "ERROR"),
    ]
    assert deck.cli("log", "--external", status=None).stdout.count(trace_id) == 2
