"""What the ledger and the content store hold after a request."""

import hashlib
from datetime import UTC, datetime, timedelta
from uuid import uuid4

import psycopg
import pytest
from aiohttp import web

from contract.response import Response
from tests.support import audio
from tests.support.deck import embedding, speech


def test_every_field_of_a_full_request_has_its_effect_or_is_recorded(deck, user, pod):
    ids = {name: str(uuid4()) for name in ("parent", "step", "bandera", "player", "batch")}
    request = embedding(
        "hola",
        envelope={"parent_trace_id": ids["parent"], "step_id": ids["step"], "total_steps": 5},
        routing={"version": "1.0", "provider_preference": ["local"]},
        context={
            "mode": "strict",
            "bandera_id": ids["bandera"],
            "player_id": ids["player"],
            "method_hash": "c" * 64,
            "human_readable": "A greeting",
            "system_instruction": "Be brief",
            "tags": {"hst": ["one"]},
            "ambiente": {"timezone": "Europe/Madrid"},
        },
        batch={"is_batch": True, "batch_id": ids["batch"], "item_index": 2, "items_total": 9},
        security={"gdpr_relevant": True, "key_vault_ref": "kv://profile/a"},
    ) | {"profile": "FULL", "contract_version": "2.0"}
    reply = user.execute(request)
    Response.model_validate(reply)
    assert (reply["contract_version"], reply["envelope"]["step_id"]) == ("2.0", ids["step"])

    steps = user.steps(reply)
    (input_blob,) = deck.sql("SELECT sha256 FROM blobs WHERE ref = %s", steps[0]["input_ref"])
    expected = {
        "parent_trace_id": ids["parent"],
        "caller_step_id": ids["step"],
        "bandera_id": ids["bandera"],
        "player_id": ids["player"],
        "method_hash": "c" * 64,
        "human_readable": "A greeting",
        "batch_id": ids["batch"],
        "batch_item_index": 2,
        "profile": "FULL",
        "input_hash": input_blob["sha256"],
        "key_vault_ref": "kv://profile/a",
        "audit_status": "PENDING",
    }
    assert all(step.items() >= expected.items() for step in steps)
    assert len({step["step_id"] for step in steps}) == len(steps)
    settings = steps[0]["detail"]
    assert (settings["context"]["tags"], settings["context"]["mode"]) == (
        {"hst": ["one"]},
        "strict",
    )
    assert settings["security"]["gdpr_relevant"]
    (context_ref,) = steps[0]["intermediate_refs"]
    stored = user.get("/v1/content", params={"ref": context_ref}).json()
    assert stored == {"system_instruction": "Be brief"}

    output = user.get("/v1/content", params={"ref": reply["storage"]["output_ref"]}).content
    assert hashlib.sha256(output).hexdigest() == reply["storage"]["output_hash"]
    assert len(deck.sql("SELECT FROM sfe WHERE user_id = %s", user.user_id)) == 1


def test_a_trace_id_may_be_used_for_later_steps(deck, user):
    envelope = {"trace_id": str(uuid4())}
    for text in ("uno", "dos"):
        user.execute(embedding(text, envelope=envelope))
    assert [step["step_index"] for step in user.steps(envelope["trace_id"])] == [*range(1, 13)]


@pytest.mark.parametrize(
    "change", ["UPDATE steps SET cost_units = 0", "DELETE FROM steps", "TRUNCATE steps CASCADE"]
)
def test_finished_steps_cannot_change(deck, user, change):
    user.execute(embedding("hola"))
    with pytest.raises(psycopg.errors.RaiseException, match="immutable"):
        deck.sql(change)


@pytest.mark.parametrize(
    ("blocks", "days"),
    [
        ({}, 90),
        ({"security": {"data_sensitivity": "HIGH"}, "storage": {"retention_days": 60}}, 30),
        ({"storage": {"retention_days": 2}}, 2),
        ({"storage": {"output_location": "local_ephemeral"}}, 1),
    ],
)
def test_retention_is_the_shortest_that_applies(deck, user, blocks, days):
    expires_at = user.execute(embedding("hola", **blocks))["storage"]["expires_at"]
    left = datetime.fromisoformat(expires_at) - datetime.now(UTC)
    assert timedelta(days=days, minutes=-5) < left <= timedelta(days=days)


def test_expired_content_is_neither_read_nor_replayed(deck, user, pod):
    for _ in range(2):
        reply = user.execute(embedding("hola", storage={"retention_days": 0}))
    for ref in (reply["storage"]["output_ref"], user.steps(reply)[0]["input_ref"]):
        assert user.get("/v1/content", params={"ref": ref}).status_code == 404
    assert len(pod.jobs) == 2


def test_client_side_content_is_not_stored(deck, user):
    storage = {"input_location": "client_side", "output_location": "client_side"}
    payload = {"content_hash": hashlib.sha256(b"hola").hexdigest()}
    assert user.execute(embedding("hola", storage=storage, payload=payload))["result"]
    assert not deck.sql("SELECT FROM blobs WHERE user_id = %s", user.user_id)


def test_a_url_is_fetched_from_a_listed_host_and_a_redirect_is_not_followed(deck, user, api):
    deck.configure({"security": {"url_hosts": [f"127.0.0.1:{api.port}"]}})
    request = speech(b"", payload={"encoding": "url", "content": f"{api.origin}/a.wav"})
    api.behaviour = web.Response(body=audio.wav(audio.speech(4)[0]))
    assert user.execute(request)["result"]["data"]["duration_s"] == 4
    api.behaviour = web.Response(status=302, headers={"Location": f"{api.origin}/b.wav"})
    assert user.execute(request, 400)["errors"][0]["code"] == "FETCH_FAILED"
    assert len(api.calls) == 2
