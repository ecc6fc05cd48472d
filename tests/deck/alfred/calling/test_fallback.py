"""What each kind of failure does to the reply and to the ledger."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support import audio
from tests.support.deck import KEYS, embedding, eventually, speech
from tests.support.fakes import DEFAULT_TEXT, FakeRunPod

CLIP = audio.wav(audio.speech(4)[0])
OPENING = ["INIT SUCCESS", "VALIDATE SUCCESS", "ROUTE SUCCESS"]


def calls(user, traced):
    steps = user.steps(traced)
    return [step for step in steps if step["step_type"] == "TRANSFORM"]


def test_a_healthy_worker_answers_and_nothing_leaves(deck, user, pod, api):
    request = speech(CLIP)
    reply = user.execute(request)

    assert reply["result"]["data"]["text"] == DEFAULT_TEXT
    assert reply["status"]["code"] == "SUCCESS"
    assert reply["status"]["deployment_used"] == {
        "mode": "SEMI",
        "tier_used": "SELF_HOSTED",
        "provider_used": "worker",
        "endpoint_used": pod.url,
        "fallback_activated": False,
    }
    assert reply["envelope"]["trace_id"] == request["envelope"]["trace_id"]
    ending = ["TRANSFORM SUCCESS", "PERSIST SUCCESS", "COMPLETE SUCCESS"]
    assert user.story(reply) == OPENING + ending
    assert [call.key for call in pod.calls] == [KEYS["worker"]]
    assert not api.calls


@pytest.mark.parametrize(
    ("fault", "reason", "status"),
    [
        ("down", "UNAVAILABLE", "ERROR"),
        ("drop", "UNAVAILABLE", "ERROR"),
        ("hang", "TIMEOUT", "TIMEOUT"),
        ("stuck", "TIMEOUT", "TIMEOUT"),
        ("queued", "TIMEOUT", "TIMEOUT"),
        ("failed", "ERROR", "ERROR"),
        (500, "ERROR", "ERROR"),
        (401, "REFUSED", "ERROR"),
        (429, "RATE_LIMITED", "ERROR"),
        ("rubbish", "INVALID_OUTPUT", "ERROR"),
        ("no_output", "INVALID_OUTPUT", "ERROR"),
    ],
)
def test_a_failing_worker_falls_back(deck, user, pod, api, fault, reason, status):
    if status == "TIMEOUT":
        deck.grace(self_hosted={"timeout_ms": 300, "cold_start_ms": 0})
    pod.behaviour = fault
    if fault == "down":
        pod.stop()
    reply = user.execute(speech(CLIP))

    used = reply["status"]["deployment_used"]
    assert used.pop("original_error")
    assert used == {
        "mode": "SEMI",
        "tier_used": "EXTERNAL",
        "provider_used": "groq",
        "fallback_activated": True,
        "fallback_reason": f"SELF_HOSTED_{reason}",
        "original_tier": "SELF_HOSTED",
    }
    assert (reply["status"]["code"], reply["status"]["fallback_level_used"]) == ("FALLBACK", 1)
    assert reply["result"]["data"]["text"] == DEFAULT_TEXT
    attempts = [f"TRANSFORM {status}", "FALLBACK FALLBACK", "TRANSFORM SUCCESS"]
    assert user.story(reply) == [*OPENING, *attempts, "PERSIST SUCCESS", "COMPLETE FALLBACK"]
    assert [call.key for call in api.calls] == [KEYS["groq"]]
    assert len(pod.jobs) == (fault != "down")
    assert len(pod.cancelled) == (fault in ("stuck", "queued"))


def test_a_queued_job_is_polled_and_never_sent_again(deck, user, pod, api):
    pod.behaviour = "slow_start"
    assert user.execute(speech(CLIP))["status"]["code"] == "SUCCESS"
    assert (len(pod.jobs), api.calls) == (1, [])


def test_the_chain_goes_on_to_the_next_provider(deck, user, pod, api):
    pod.behaviour = "failed"
    api.behaviour = lambda call: 503 if call.key == KEYS["groq"] else "ok"
    reply = user.execute(speech(CLIP))
    assert reply["status"]["fallback_level_used"] == 2
    assert [step["provider_used"] for step in calls(user, reply)] == ["worker", "groq", "openai"]


def test_when_all_fail_the_error_names_each(deck, user, pod, api):
    pod.behaviour, api.behaviour = "failed", 503
    reply = user.execute(speech(CLIP), 503)
    assert (reply["status"]["code"], reply["result"]) == ("ERROR", None)
    assert all(name in reply["errors"][0]["message"] for name in ("worker", "groq", "openai"))
    assert reply["status"]["fallback_level_used"] == user.steps(reply)[-1]["fallback_level"] == 2
    assert user.story(reply)[-1] == "ERROR ERROR"
    assert not deck.sql("SELECT FROM sfe WHERE user_id = %s", user.user_id)


@pytest.mark.parametrize(
    "blocks",
    [
        {"security": {"data_sensitivity": "HIGH"}},
        {"security": {"pii_detected": True}},
        {"context": {"pii_filter": True}},
        {"deployment": {"mode": "SELF_HOSTED"}},
        {"deployment": {"external": {"providers_allowed": []}}},
        {"routing": {"max_fallback_level": 0}},
    ],
    ids=str,
)
def test_private_content_stays_in_with_the_worker_down(deck, user, pod, api, blocks):
    pod.stop()
    reply = user.execute(speech(CLIP, **blocks), 503)
    assert reply["errors"][0]["code"] == "TARGET_UNAVAILABLE"
    assert not api.calls


def test_the_owner_may_raise_the_ceiling_to_high_but_not_to_secret(deck, user, pod, api):
    pod.stop()
    deck.configure({"security": {"external_ceiling": "HIGH"}})
    user.execute(speech(CLIP, security={"data_sensitivity": "HIGH"}))
    user.execute(speech(CLIP, security={"data_sensitivity": "SECRET"}), 403)
    assert len(api.calls) == 1


def test_stored_content_keeps_its_sensitivity(deck, user, pod, api):
    first = user.execute(speech(CLIP, security={"data_sensitivity": "HIGH"}))
    pod.stop()
    again = speech(b"", storage={"input_ref": user.steps(first)[0]["input_ref"]})
    del again["payload"]["content"]
    user.execute(again, 503)
    assert not api.calls


def test_stored_content_keeps_the_owners_mode_of_its_time(deck, user, api):
    deck.grace(mode="SELF_HOSTED")
    ref = user.steps(user.execute(speech(CLIP)))[0]["input_ref"]
    deck.grace(mode="EXTERNAL")
    user.execute(speech(b"", storage={"input_ref": ref}), 403)
    assert not api.calls


def test_one_retry_is_two_calls(deck, user, api):
    deck.grace(mode="EXTERNAL", external={"providers_allowed": ["openai"], "retries": 1})
    api.behaviour = 500
    for request in (speech(CLIP), embedding("hola")):
        api.calls.clear()
        reply = user.execute(request, 502)
        assert len(api.calls) == 2
        assert [step["retries"] for step in calls(user, reply)] == [0, 1]


def test_a_request_may_ask_for_a_retry_on_the_worker(deck, user, pod, api):
    pod.behaviour = lambda _: "failed" if len(pod.jobs) == 1 else "ok"
    reply = user.execute(speech(CLIP, deployment={"self_hosted": {"retry_on_failure": True}}))
    assert (reply["status"]["code"], reply["metadata"]["retries"], api.calls) == ("SUCCESS", 1, [])


def test_the_breaker_skips_a_dead_worker_and_returns_to_it(deck, user, pod):
    deck.configure({"replay": False, "breaker": {"failures": 2, "cooldown_ms": 600_000}})
    pod.behaviour = "failed"
    replies = [user.execute(speech(CLIP)) for _ in range(3)]
    reason = replies[-1]["status"]["deployment_used"]["fallback_reason"]
    assert (reason, len(pod.jobs)) == ("SELF_HOSTED_CIRCUIT_OPEN", 2)

    # Content that has nowhere else to go still tries it.
    deck.configure({"breaker": {"cooldown_ms": 50}})
    user.execute(speech(CLIP, security={"data_sensitivity": "HIGH"}), 502)
    pod.behaviour = "ok"
    time.sleep(0.05)
    assert user.execute(speech(CLIP))["status"]["code"] == "SUCCESS"


def test_a_ttl_keeps_time_for_the_fallback(deck, user, pod):
    pod.behaviour = "stuck"
    reply = user.execute(speech(CLIP, envelope={"ttl_ms": 6000}))
    assert reply["status"]["deployment_used"]["fallback_reason"] == "SELF_HOSTED_TIMEOUT"
    assert len(pod.cancelled) == 1


def test_a_passed_ttl_is_a_timeout(deck, user, pod):
    pod.behaviour = "hang"
    request = speech(CLIP, envelope={"ttl_ms": 500}, deployment={"mode": "SELF_HOSTED"})
    reply = user.execute(request, 504)
    assert (reply["status"]["code"], user.story(reply)[-1]) == ("TIMEOUT", "ERROR TIMEOUT")


def test_waiting_in_decks_own_queue_causes_no_fallback(deck, user, pod, api):
    deck.configure({"replay": False})
    deck.grace(self_hosted={"max_in_flight": 1, "timeout_ms": 2000})
    pod.delay_s = 0.3
    with ThreadPoolExecutor(10) as pool:
        list(pool.map(lambda _: user.execute(speech(CLIP)), range(10)))
    assert (len(pod.jobs), pod.most_at_once, api.calls) == (10, 1, [])


def test_an_edit_to_the_policy_applies_before_the_next_attempt(deck, user, pod, api):
    def fail_after_an_edit(_):
        deck.grace(mode="SELF_HOSTED")
        return "failed"

    pod.behaviour = fail_after_an_edit
    user.execute(speech(CLIP), 502)
    assert not api.calls


def test_a_broken_policy_stops_work(deck, user, pod):
    deck.grace(mdoe="SELF_HOSTED")
    assert "unknown key" in user.execute(speech(CLIP), 503)["errors"][0]["message"]
    assert not pod.calls


def test_endpoints_share_the_load_and_fail_apart(deck, user, pod, api):
    with FakeRunPod() as second:
        deck.configure({"replay": False})
        deck.grace(self_hosted={"endpoints": [{"name": "second", "endpoint": second.url}]})
        pod.delay_s = second.delay_s = 0.5
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(lambda _: user.execute(speech(CLIP)), range(8)))
        assert min(len(pod.jobs), len(second.jobs)) >= 2
        assert {call.key for call in second.calls} == {None}

        pod.reset()
        second.reset()
        pod.behaviour = "failed"
        replies = [user.execute(speech(CLIP)) for _ in range(5)]
    assert {each["status"]["deployment_used"]["endpoint_used"] for each in replies} == {second.url}
    assert (len(pod.jobs), api.calls) == (3, [])


def test_runpods_stock_worker_can_be_the_endpoint(deck, user, pod):
    deck.grace(self_hosted={"protocol": "runpod-faster-whisper"})
    assert user.execute(speech(CLIP))["result"]["data"]["text"] == DEFAULT_TEXT
    assert "audio_base64" in pod.jobs[0]


def test_the_intent_is_in_the_ledger_while_the_call_is_out(deck, user, pod):
    pod.behaviour = "stuck"
    request = speech(CLIP)
    with ThreadPoolExecutor() as pool:
        deck.grace(self_hosted={"timeout_ms": 3000})
        running = pool.submit(user.execute, request)
        eventually(lambda: pod.jobs)
        assert user.story(request) == [*OPENING, "TRANSFORM RUNNING"]
        running.result()
