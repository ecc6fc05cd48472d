"""Traces and figures name the owner's endpoint, and count only what happened."""

from prometheus_client.parser import text_string_to_metric_families

from deck.alfred.routing.targets import reported_name
from ledger.db.migrate import migrations
from tests.deck.console.support import OVERVIEW
from tests.support import audio
from tests.support.batches import finished, submit
from tests.support.deck import contract, embedding, eventually, speech
from tests.support.ledgers import hashing, post, unguarded

CLIP = audio.wav(audio.speech(2)[0])
HIGH = {"security": {"data_sensitivity": "HIGH"}}


def counted(deck, name, **labels):
    families = text_string_to_metric_families(deck.owner.get("/metrics").text)
    samples = (each for family in families for each in family.samples if each.name == name)
    return sum(each.value for each in samples if labels.items() <= each.labels.items())


def shown_everywhere(user, session, trace_id):
    return [
        session.text(OVERVIEW, "places"),
        session.text("/console/traces"),
        session.text(f"/console/traces/{trace_id}"),
        user.get("/v1/costs").text,
    ]


def test_the_owners_endpoint_goes_by_its_name(deck, user, session):
    deck.grace(self_hosted={"name": "attic"})
    reply = user.execute(speech(CLIP, **HIGH))
    trace_id = reply["envelope"]["trace_id"]
    printed = [deck.cli(*command).stdout for command in (("log", "-n", 1), ("trace", trace_id))]
    for text in [*shown_everywhere(user, session, trace_id), *printed, str(reply)]:
        assert ("attic" in text, "runpod" in text) == (True, False), text


def test_a_preference_for_runpod_still_picks_the_worker(deck, user, pod, api):
    server = {"name": "a", "protocol": "openai", "endpoint": api.url, "models": {"ASR_ENGINE": "m"}}
    endpoints = [server, {"name": "b", "endpoint": pod.url}]
    deck.policy["services"]["grace"]["self_hosted"] = {"endpoints": endpoints}
    deck.configure({})
    for preference, first in (([], "a"), (["runpod"], "b")):
        request = speech(CLIP, routing={"provider_preference": preference})
        assert post(user, "/v1/route", **request)["attempts"][0]["target"] == first


def test_a_reply_says_runpod_only_of_an_endpoint_at_runpod():
    assert reported_name("attic", "https://api.runpod.ai/v2/abc/runsync") == "runpod"
    assert reported_name("attic", "https://runpod.example.com/v2/abc/runsync") == "attic"


def test_a_request_that_never_ran_is_not_self_hosted(deck, user, session, pod):
    user.execute(embedding("hola"))
    pod.stop()
    before = counted(deck, "deck_requests_total", tier="SELF_HOSTED")
    trace_id = user.execute(speech(CLIP, **HIGH), 503)["envelope"]["trace_id"]
    assert "1 self-hosted · 0 external" in session.text(OVERVIEW, "chart-requests")
    assert "Transcription No result from worker 1" in session.text(OVERVIEW, "places")
    assert "Where No result from worker" in session.text(f"/console/traces/{trace_id}")
    assert "Transcription" not in session.text("/console/traces", "traces", tier="SELF_HOSTED")
    assert counted(deck, "deck_requests_total", tier="SELF_HOSTED") == before


def test_a_failed_call_to_a_provider_counts_as_external_in_the_metrics(deck, user, api):
    api.behaviour, before = 401, counted(deck, "deck_requests_total", tier="EXTERNAL")
    user.execute(speech(CLIP, deployment={"tier_preference": ["EXTERNAL", "SELF_HOSTED"]}))
    assert counted(deck, "deck_requests_total", tier="EXTERNAL") == before + 1


def test_a_step_inside_deck_does_not_raise_the_self_hosted_share(deck, user):
    payload = {"type": "text", "content": ["uno", "dos"]}
    user.execute(contract("SIMILARITY", payload, deployment={"mode": "EXTERNAL"}))
    assert user.get("/v1/costs").json()["self_hosted_share"] == 0
    user.execute(hashing())
    assert user.get("/v1/costs").json()["self_hosted_share"] == 0.5


def test_a_replay_is_no_new_fallback_and_no_new_call(deck, user, session, pod):
    deck.configure({"replay": True})
    pod.behaviour = 500
    assert user.execute(speech(CLIP))["status"]["code"] == "FALLBACK"
    labels = ({"status": "FALLBACK"}, {"tier": "EXTERNAL"}, {"tier": "SELF_HOSTED"})
    before = [counted(deck, "deck_requests_total", **each) for each in labels]
    assert user.execute(speech(CLIP))["metadata"]["replayed_from"]
    assert session.text(OVERVIEW, "totals").startswith("Requests 2 1 fell back")
    assert "Left for a provider 1" in session.text(OVERVIEW, "totals")
    assert "Success Replayed" in session.text("/console/traces")
    assert [counted(deck, "deck_requests_total", **each) for each in labels] == before
    assert "SUCCESS  (replayed)" in deck.cli("log", "-n", 1).stdout
    user.execute(speech(b"not audio"), 400)
    places = session.text(OVERVIEW, "places")
    assert "Transcription Replayed 1" in places
    assert "Transcription Stopped before any call 1" in places


def test_an_item_that_waited_out_an_outage_is_not_counted_as_failed(deck, user, session, pod):
    pod.stop()
    batch_id = submit(user, [embedding("hola", deployment={"mode": "SELF_HOSTED"})])
    eventually(lambda: user.get(f"/v1/batches/{batch_id}").json()["waiting_for"])
    pod.start()
    assert finished(user, batch_id)["counts"] == {"SUCCESS": 1}
    assert "0 failed" in session.text(OVERVIEW, "totals")
    assert "Requeued" in session.text("/console/traces")


def test_rows_and_tallies_from_the_first_release_are_put_right(deck, user, session, pod):
    deck.configure({"replay": True})
    deck.grace(self_hosted={"name": "attic"})
    trace_id = user.execute(speech(CLIP, **HIGH))["envelope"]["trace_id"]
    user.execute(speech(CLIP, **HIGH))
    pod.stop()
    user.execute(embedding("hola"), 503)
    session.page(OVERVIEW)
    upgrade = migrations()["0011_checked_seals"]
    with unguarded(deck) as db, db.transaction():
        db.execute("SELECT pg_advisory_xact_lock(hashtext('deck.tallies'))")
        for change in (
            "steps SET provider_used = 'runpod' WHERE provider_used = 'attic'",
            "steps SET status_code = 'FALLBACK' WHERE step_type = 'COMPLETE'"
            " AND detail ? 'replayed_from'",
            "tallies SET providers = 'runpod' WHERE providers = 'attic'",
            "endings SET providers = 'runpod' WHERE providers = 'attic'",
        ):
            assert db.execute(f"UPDATE {change} AND user_id = %s", [user.user_id]).rowcount
        db.execute(upgrade[upgrade.index("TRUNCATE") : upgrade.index("ALTER TABLE endings")])
    for text in shown_everywhere(user, session, trace_id):
        assert ("attic" in text, "runpod" in text) == (True, False), text
    assert session.text(OVERVIEW, "totals").startswith("Requests 3 0 fell back · 1 failed")
    assert "1 self-hosted" in session.text(OVERVIEW, "chart-requests")
    ended = user.get("/v1/traces").json()["requests"]
    assert [each["target"] for each in ended] == ["attic", None, "attic"]
