import json
from datetime import UTC, datetime, timedelta
from uuid import uuid4

import orjson
import pytest

from contract.boundary import may_hold_more_than
from deck.batches.submission import parse_batch
from media.text.large_json import MANY_VALUES
from tests.support.batches import finished, statuses, submit, texts_sent
from tests.support.deck import embedding, eventually
from tests.support.fakes import vector_of


def numbered(count, name="item"):
    return [embedding(f"{name} {index}") for index in range(count)]


def test_each_item_has_a_trace_and_a_bad_one_harms_no_other(deck, user):
    requests = [embedding("hola"), embedding(" "), "rubbish", embedding("a\0"), embedding("adiós")]
    batch = finished(user, submit(user, requests))
    assert batch["status"] == "COMPLETED"
    assert statuses(batch) == ["SUCCESS", "ERROR", "ERROR", "ERROR", "SUCCESS"]
    assert batch["items"][0]["trace_id"] == requests[0]["envelope"]["trace_id"]
    for index, item in enumerate(batch["items"]):
        last = user.steps(item["trace_id"])[-1]
        assert (last["batch_id"], last["batch_item_index"]) == (batch["batch_id"], index)
        assert last["status_code"] == item["status"]

    lines = user.get(f"/v1/batches/{batch['batch_id']}/results").content.splitlines()
    results = [orjson.loads(line) for line in lines]
    assert results[4]["data"]["embeddings"] == [vector_of("adiós")]
    assert (results[1]["data"], results[1]["error_code"]) == (None, "EMPTY_INPUT")
    with deck.add_user() as other:
        path = f"/v1/batches/{batch['batch_id']}"
        for reply in (other.get(path), other.get(f"{path}/results"), other.post(f"{path}/cancel")):
            assert reply.status_code == 404


def test_sequential_is_one_at_a_time_in_order_and_parallel_is_not(deck, user, pod):
    pod.delay_s = 0.1
    finished(user, submit(user, numbered(8), batch_mode="SEQUENTIAL"))
    assert (texts_sent(pod), pod.most_at_once) == ([f"item {n}" for n in range(8)], 1)
    pod.delay_s = 1
    finished(user, submit(user, numbered(8, "other"), batch_mode="PARALLEL"))
    assert pod.most_at_once > 1


def test_interactive_work_then_high_priority_go_first(deck, user, pod):
    deck.grace(self_hosted={"max_in_flight": 1})
    pod.delay_s = 0.25
    low = submit(user, numbered(40, "low"), batch_priority="LOW")
    eventually(lambda: pod.jobs)
    before = len(pod.jobs)
    user.execute(embedding("now"))
    assert texts_sent(pod).index("now") - before < 6
    finished(user, submit(user, numbered(3, "high"), batch_priority="HIGH"))
    assert len(pod.jobs) < 40
    user.post(f"/v1/batches/{low}/cancel").raise_for_status()
    eventually(lambda: not deck.sql("SELECT FROM runs WHERE user_id = %s", user.user_id))


def test_queued_content_is_encrypted_and_cancel_then_retry_finishes_it(deck, user, pod):
    pod.behaviour = lambda job: "ok" if job["payload"]["content"] == ["berenjena 0"] else "stuck"
    batch_id = submit(user, numbered(3, "berenjena"), batch_mode="SEQUENTIAL")
    eventually(lambda: len(pod.jobs) == 2)
    assert user.user_id not in str(deck.sql("TABLE procrastinate_jobs"))
    assert b"berenjena" not in deck.readable()
    assert b"berenjena".hex().encode() not in deck.readable()

    batch = user.post(f"/v1/batches/{batch_id}/cancel").json()
    assert (batch["status"], statuses(batch)) == ("CANCELLED", ["SUCCESS", *["CANCELLED"] * 2])
    eventually(lambda: pod.cancelled)
    for item in batch["items"][1:]:
        eventually(lambda item=item: user.story(item["trace_id"])[-1] == "CANCEL CANCELLED")

    pod.behaviour = "ok"
    user.post(f"/v1/batches/{batch_id}/retry").raise_for_status()
    assert statuses(finished(user, batch_id)) == ["SUCCESS"] * 3
    assert texts_sent(pod).count("berenjena 0") == 1


def test_an_item_whose_own_limit_is_too_short_for_the_queue_ends(deck, user, pod):
    deck.configure({"breaker": {"cooldown_ms": 50}})
    pod.behaviour = "queued"
    request = embedding("hola", envelope={"provider_timeout_ms": 200})
    assert statuses(finished(user, submit(user, [request]))) == ["TIMEOUT"]


def test_items_time_out_at_the_deadline(deck, user, pod):
    pod.behaviour = "stuck"
    deadline = (datetime.now(UTC) + timedelta(seconds=2)).isoformat()
    batch_id = submit(user, numbered(3), batch_mode="SEQUENTIAL", batch_deadline=deadline)
    assert statuses(finished(user, batch_id)) == ["TIMEOUT"] * 3
    assert len(pod.jobs) <= 1


def test_sending_a_batch_again_under_its_id_runs_nothing_twice(deck, user, pod):
    deck.configure({"replay": False})
    requests, batch_id = numbered(2), str(uuid4())
    for _ in range(2):
        finished(user, submit(user, requests, batch_id=batch_id))
    assert len(pod.jobs) == 2
    other = user.post("/v1/batches", json={"requests": numbered(1), "batch_id": batch_id})
    assert other.status_code == 400


def test_an_edit_to_the_policy_applies_to_queued_items(deck, user, pod, api):
    def close_the_door(_):
        deck.grace(mode="SELF_HOSTED")
        return "ok"

    api.behaviour = close_the_door
    requests = [embedding(text, deployment={"mode": "EXTERNAL"}) for text in "ab"]
    batch = finished(user, submit(user, requests, batch_mode="SEQUENTIAL"))
    assert (statuses(batch), len(api.calls)) == (["SUCCESS", "ERROR"], 1)


def test_an_item_whose_result_could_never_be_fetched_is_not_run(deck, user, pod):
    request = embedding("hola", storage={"output_location": "client_side"})
    assert (statuses(finished(user, submit(user, [request]))), pod.jobs) == (["ERROR"], [])


def test_a_deadline_that_cannot_be_read_back_stops_no_other_batch(deck, user):
    for deadline in ("9999-12-31T23:59:59-12:00", "0001-01-01T00:00:00+12:00"):
        body = {"requests": numbered(1), "batch_deadline": deadline}
        assert user.post("/v1/batches", json=body).status_code == 400
    requests = [embedding("a", batch={"batch_deadline": deadline}), embedding("b")]
    assert statuses(finished(user, submit(user, requests))) == ["ERROR", "SUCCESS"]


def test_items_wait_unpaid_while_results_cannot_be_stored(deck, user, pod):
    user.execute(embedding("makes the folder"))
    results, aside = deck.home.data / "processed", deck.home.data / "aside"
    results.rename(aside)
    results.touch()
    try:
        batch_id = submit(user, numbered(4), batch_mode="SEQUENTIAL")
        path = f"/v1/batches/{batch_id}"
        lanes = "SELECT FROM procrastinate_jobs WHERE args ->> 'batch_id' = %s"
        eventually(lambda: "ERROR" in statuses(user.get(path).json()))
        eventually(lambda: not deck.sql(lanes, batch_id))
        assert statuses(user.get(path).json()) == ["ERROR", *["PENDING"] * 3]
        assert texts_sent(pod)[1:] == ["item 0"]
    finally:
        results.unlink()
        aside.rename(results)
    assert statuses(finished(user, batch_id)) == ["ERROR", *["SUCCESS"] * 3]


def test_a_large_batch_is_read_listed_and_cancelled_whole(deck, user, pod):
    pod.behaviour = "stuck"
    requests = [embedding("\ud800"), "rubbish", *numbered(12_000, "año 😀")]
    body = json.dumps({"requests": requests, "batch_mode": "SEQUENTIAL"}).encode()
    assert may_hold_more_than(MANY_VALUES, body)
    batch = user.post("/v1/batches", content=body).raise_for_status().json()
    path = f"/v1/batches/{batch['batch_id']}"
    assert [item["item_index"] for item in batch["items"]] == list(range(len(requests)))
    assert batch["items"][-1]["trace_id"] == requests[-1]["envelope"]["trace_id"]
    assert eventually(lambda: texts_sent(pod)) == ["año 😀 0"]
    page = user.get(path, params={"offset": 1, "limit": 2500}).json()["items"]
    assert [item["item_index"] for item in page] == list(range(1, 2501))
    codes = [item["error_code"] for item in user.get(path, params={"limit": 2}).json()["items"]]
    assert codes == ["INVALID_TEXT", "INVALID_REQUEST"]
    cancelled = user.post(f"{path}/cancel").raise_for_status().json()
    assert cancelled["counts"] == {"ERROR": 2, "CANCELLED": 12_000}
    assert user.story(cancelled["items"][-1]["trace_id"]) == ["CANCEL CANCELLED"]
    eventually(lambda: not deck.sql("SELECT FROM runs WHERE user_id = %s", user.user_id))


def test_a_large_batch_keeps_a_request_that_is_another_ones_content():
    requests = [*numbered(12_000), embedding([embedding("inner")])]
    assert parse_batch(json.dumps({"requests": requests}).encode()) == {"requests": requests}


def test_many_small_items_each_run_once(deck, user, pod):
    assert statuses(finished(user, submit(user, numbered(400)))) == ["SUCCESS"] * 400
    assert sorted(texts_sent(pod)) == sorted(f"item {index}" for index in range(400))


def mistype(path):
    path.write_text("foo: [1")


def replace_with_a_folder(path):
    path.unlink()
    path.mkdir()


@pytest.mark.parametrize(
    ("file", "spoil", "code"),
    [
        ("config", mistype, "INVALID_CONFIG"),
        ("config", replace_with_a_folder, "SETUP_ERROR"),
        ("vault", mistype, "UNDECRYPTABLE"),
        ("vault", replace_with_a_folder, "SETUP_ERROR"),
    ],
)
def test_items_that_have_started_wait_while_the_setup_is_faulty(deck, user, pod, file, spoil, code):
    path = getattr(deck.home, file)
    sound = path.read_bytes()
    deck.grace(self_hosted={"max_in_flight": 1})
    pod.delay_s = 0.3
    batch_id = submit(user, numbered(6))
    eventually(lambda: pod.jobs)
    spoil(path)
    met = "SELECT FROM steps WHERE batch_id = %s AND error_code = %s"
    try:
        eventually(lambda: deck.sql(met, batch_id, code))
    finally:
        if path.is_dir():
            path.rmdir()
        path.write_bytes(sound)
    assert statuses(finished(user, batch_id)) == ["SUCCESS"] * 6
    assert len(pod.jobs) == 6
