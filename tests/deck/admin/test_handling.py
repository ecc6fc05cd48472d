"""Stored content stays as strict, and goes as soon, as any request on it demands."""

from concurrent.futures import ThreadPoolExecutor
from itertools import product

import pytest

from contract.base import Encryption, Sensitivity
from deck.alfred.handling import Handling
from ledger.db.database import QUERIES, as_json
from tests.deck.admin.support import fetch, hashing
from tests.support.batches import finished, statuses, submit
from tests.support.deck import embedding, eventually

HIGH = {"data_sensitivity": "HIGH"}


def upload(user, location="internal"):
    return user.post(f"/v1/content?location={location}", content=b"hola").json()["ref"]


def embedding_of(ref, **blocks):
    return embedding("", storage={"input_ref": ref}, **blocks)


def terms(deck, ref):
    (row,) = deck.sql(
        "SELECT handling ->> 'sensitivity' AS sensitivity,"
        " round(extract(epoch FROM expires_at - now()) / 86400) AS days FROM blobs WHERE ref = %s",
        ref,
    )
    return row["sensitivity"], row["days"]


def test_the_ledger_ranks_each_field_as_the_contract_does(deck):
    values = dict.fromkeys(Handling.model_fields, (False, True))
    values |= {"sensitivity": list(Sensitivity), "encryption": list(Encryption)}
    with deck.connect() as connection:
        for name, ranked in values.items():
            for pair in product(ranked, repeat=2):
                given = [as_json({name: value}) for value in pair]
                (row,) = connection.execute("SELECT strictest(ARRAY[%s, NULL, %s])", given)
                assert row["strictest"] == {name: max(pair, key=ranked.index)}


def test_a_laxer_request_that_read_the_upload_first_loosens_nothing(deck, user):
    ref = upload(user)
    user.execute(hashing(storage={"input_ref": ref}, security=HIGH))
    late = {"ref": ref, "user_id": user.user_id, "expires_at": "2999-01-01"}
    with deck.connect() as connection:
        connection.execute(
            QUERIES["restrict_blob"].text, late | {"handling": as_json(Handling().model_dump())}
        )
    assert terms(deck, ref) == ("HIGH", 30)


def test_a_laxer_request_that_ends_last_keeps_the_upload_no_longer(deck, user, pod):
    ref, pod.behaviour = upload(user), "stuck"
    with ThreadPoolExecutor() as pool:
        pool.submit(user.post, "/v1/execute", json=embedding_of(ref))
        eventually(lambda: pod.jobs)
        user.execute(hashing(storage={"input_ref": ref}, security=HIGH))
        pod.stop()
    assert terms(deck, ref) == ("HIGH", 30)


def test_an_upload_is_restricted_while_its_item_waits(deck, user, pod, api):
    ref, pod.behaviour = upload(user), "stuck"
    requests = [embedding("ahead"), embedding_of(ref, security=HIGH), embedding_of(ref)]
    batch_id = submit(user, requests, batch_mode="SEQUENTIAL")
    eventually(lambda: pod.jobs)
    assert terms(deck, ref) == ("HIGH", 1)

    user.post(f"/v1/batches/{batch_id}/cancel").raise_for_status()
    deck.sql("UPDATE blobs SET expires_at = now() WHERE ref = %s", ref)
    eventually(lambda: pod.cancelled)
    pod.behaviour = "ok"
    user.post(f"/v1/batches/{batch_id}/retry").raise_for_status()
    assert statuses(finished(user, batch_id)) == ["SUCCESS"] * 3
    assert terms(deck, ref) == ("HIGH", 30)
    user.execute(embedding_of(ref, deployment={"mode": "EXTERNAL"}), 403)
    assert not api.calls


def test_a_failed_item_does_not_keep_content_past_its_own_date(deck, user, pod):
    ref, pod.behaviour = upload(user), "failed"
    user.execute(hashing(storage={"input_ref": ref}, security=HIGH))
    assert statuses(finished(user, submit(user, [embedding_of(ref)]))) == ["ERROR"]
    deck.sql("UPDATE blobs SET expires_at = now() WHERE ref = %s", ref)
    assert fetch(user, ref).status_code == 404


@pytest.mark.parametrize(("location", "days"), [("internal", 90), ("local_ephemeral", 1)])
def test_an_upload_keeps_the_retention_of_its_location(deck, user, location, days):
    ref = upload(user, location)
    user.execute(hashing(storage={"input_ref": ref}))
    assert terms(deck, ref) == ("MEDIUM", days)


def test_an_export_with_strict_content_needs_loopback_or_mtls(deck, user):
    def export(address):
        headers, named = {"X-Forwarded-For": address}, {"user": user.user_id}
        return deck.owner.get("/v1/export", params=named, headers=headers)

    assert export("192.0.2.1").is_success
    user.execute(hashing("secreto", security={"data_sensitivity": "SECRET"}))
    assert export("192.0.2.1").json()["errors"][0]["code"] == "MTLS_REQUIRED"
    assert "secreto" in export("127.0.0.1").text
