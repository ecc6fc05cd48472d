"""What a request says about its content: names, keys and intermediate results."""

import hashlib
from uuid import uuid4

import pytest

from tests.deck.admin.support import fetch, flip_stored, hashing
from tests.support import audio, batches
from tests.support.deck import speech

NAME = "hostinger://processed/2025/12/18/año.json"


def data(reply):
    return reply["result"]["data"]


def test_a_chosen_name_is_its_owners_alone_and_moves_to_their_next_result(deck, user):
    first = user.execute(hashing("uno", storage={"output_ref": NAME}))
    assert first["storage"]["output_ref"] == NAME
    with deck.add_user() as other:
        assert fetch(other, NAME).status_code == 404
        theirs = other.execute(hashing("dos", storage={"output_ref": NAME}))
        assert fetch(other, NAME).json() == data(theirs)
    assert fetch(user, NAME).json() == data(first)

    reading = hashing(storage={"input_ref": NAME})
    assert data(user.execute(reading))["hash"] == first["storage"]["output_hash"]
    assert batches.statuses(batches.finished(user, batches.submit(user, [reading]))) == ["SUCCESS"]
    second = user.execute(hashing("tres", storage={"output_ref": NAME}))
    assert fetch(user, NAME).json() == data(second)
    assert fetch(user, user.steps(first)[-1]["output_ref"]).json() == data(first)


def test_naming_stored_content_neither_replaces_nor_reveals_it(deck, user):
    ref = user.post("/v1/content", content=b"mine").json()["ref"]
    request = hashing("hola", storage={"output_ref": ref})
    assert user.execute(request, 400)["errors"][0]["code"] == "INVALID_OUTPUT_REF"
    with deck.add_user() as other:
        theirs = other.execute(request)
        assert fetch(other, ref).json() == data(theirs)
    assert fetch(user, ref).content == b"mine"


@pytest.mark.parametrize(
    "storage",
    [
        {"output_ref": "hostinger://../master.key"},
        {"output_ref": "hostinger:///vault"},
        {"output_ref": "hostinger://"},
        {"output_ref": "hostinger://" + "a" * 600},
        {"output_ref": "s3://bucket/key"},
        {"output_ref": NAME, "output_location": "client_side"},
        {"output_location": "external"},
    ],
)
def test_a_result_that_cannot_be_kept_as_asked_is_refused_before_any_work(deck, user, storage):
    reply = user.execute(hashing("hola", storage=storage), 400)
    assert reply["errors"][0]["code"] in ("INVALID_OUTPUT_REF", "UNSUPPORTED_LOCATION")
    assert user.story(reply) == ["INIT SUCCESS", "ERROR ERROR"]


def test_damage_is_an_error_and_a_damaged_answer_is_not_replayed(deck, user):
    request = hashing("hola")
    first = user.execute(request)
    ref = first["storage"]["output_ref"]
    flip_stored(deck, ref)
    assert fetch(user, ref).json()["errors"][0]["code"] == "UNDECRYPTABLE"
    again = user.execute(request)
    assert (data(again), again["metadata"]["replayed_from"]) == (data(first), None)

    flip_stored(deck, ref)
    deck.sql("UPDATE blobs SET sha256 = %s WHERE ref = %s", hashlib.sha256().hexdigest(), ref)
    assert fetch(user, ref).json()["errors"][0]["code"] == "HASH_MISMATCH"
    reply = user.execute(hashing(storage={"input_ref": ref}), 500)
    assert reply["errors"][0]["code"] == "HASH_MISMATCH"
    # Other tests back up this daemon and run its checks, which would find the damage.
    deck.sql("DELETE FROM blobs WHERE ref = %s", ref)


def test_key_vault_ref_selects_among_the_users_own_keys(deck, user):
    name = f"kv://profile/{uuid4()}"
    security = {"key_vault_ref": name}
    upload = user.post("/v1/content", content=b"uploaded").json()["ref"]
    user.execute(hashing(storage={"input_ref": upload}, security=security))
    keyed = user.execute(hashing("inline", security=security))["storage"]["output_ref"]
    plain = user.execute(hashing("plain"))["storage"]["output_ref"]
    keys = {key["name"]: key for key in user.get("/v1/keys").json()["keys"]}
    assert {name: key["files"] for name, key in keys.items()} == {"default": 2, name: 4}
    assert fetch(user, upload).content == b"uploaded"

    with deck.add_user() as other:
        theirs = other.execute(hashing("inline", security=security))["storage"]["output_ref"]
        deck.sql("DELETE FROM data_keys WHERE key_id = %s", keys[name]["key_id"])
        assert fetch(other, theirs).is_success
    assert [fetch(user, ref).is_success for ref in (upload, keyed, plain)] == [False, False, True]
    # Without their key, these would be damage to the other tests that share this daemon.
    deck.sql("DELETE FROM blobs WHERE key_id = %s", keys[name]["key_id"])


@pytest.mark.parametrize("keep", [True, False])
def test_pieces_outlast_their_job_only_when_asked(deck, user, pod, keep):
    deck.configure({"limits": {"piece_seconds": 5}})
    request = speech(audio.wav(audio.speech(12)[0]), storage={"persist_intermediate": keep})
    refs = user.execute(request)["storage"]["intermediate_refs"]
    assert len(pod.jobs) > 1
    assert len(refs) == (len(pod.jobs) if keep else 0)
    assert all(fetch(user, ref).json()["segments"] for ref in refs)
    query = (
        "SELECT ref FROM blobs WHERE user_id = %s AND ref ~ 'intermediate' AND expires_at > now()"
    )
    assert {row["ref"] for row in deck.sql(query, user.user_id)} == set(refs)
