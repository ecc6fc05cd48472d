"""A batch waits for a target that is down. An item that fails a healthy one ends as failed."""

import json

from tests.deck.console.support import Session
from tests.support import audio
from tests.support.batches import finished, statuses, submit, texts_sent
from tests.support.deck import contract, embedding, eventually, speech
from tests.support.ledgers import hashing

STAYS = {"deployment": {"mode": "SELF_HOSTED"}}


def numbered(count):
    return [embedding(f"item {index}", **STAYS) for index in range(count)]


def waiting(user, batch_id):
    """The batch, once every item that is left waits."""

    def settled():
        batch = user.get(f"/v1/batches/{batch_id}").json()
        assert "ERROR" not in batch["counts"]
        assert batch["status"] != "COMPLETED"
        return batch.get("waiting_for") and "RUNNING" not in batch["counts"] and batch

    return eventually(settled)


def attempts(deck, batch_id):
    return len(deck.sql("SELECT FROM steps WHERE batch_id = %s AND step_type = 'INIT'", batch_id))


def test_a_batch_waits_out_an_outage_says_so_and_holds_up_no_other(deck, pod):
    owner = deck.owner
    deck.grace(self_hosted={"max_in_flight": 2})
    pod.behaviour = lambda job: "ok" if len(pod.jobs) <= 5 else "stuck"
    batch_id = submit(owner, [*numbered(60), hashing("needs no worker")])
    eventually(lambda: len(pod.jobs) > 6)
    pod.stop()
    (wait,) = waiting(owner, batch_id)["waiting_for"]
    assert (wait["module_name"], wait["targets"]) == ("EMBEDDINGS", ["worker"])
    eventually(lambda: statuses(owner.get(f"/v1/batches/{batch_id}").json())[-1] == "SUCCESS")
    tried = attempts(deck, batch_id)
    assert tried < 30

    assert statuses(finished(owner, submit(owner, [hashing("other")]))) == ["SUCCESS"]
    shown = deck.cli("batch", "status", batch_id).stdout
    assert shown.startswith("WAITING: ")
    assert "Waiting for worker" in shown
    with Session(deck.url, owner.token) as session:
        for path in ("/console/batches", f"/console/batches/{batch_id}"):
            assert "Waiting for worker" in session.text(path)
    assert attempts(deck, batch_id) == tried

    pod.behaviour = "ok"
    pod.start()
    batch = finished(owner, batch_id)
    assert (batch["counts"], batch["waiting_for"]) == ({"SUCCESS": 61}, [])


def test_behind_a_proxy_that_answers_503_it_waits_in_order_and_can_be_cancelled(deck, user, pod):
    pod.behaviour = 503
    batch_id = submit(user, numbered(3), batch_mode="SEQUENTIAL")
    waiting(user, batch_id)
    eventually(lambda: any(call.path.endswith("/health") for call in pod.calls))
    batch = user.post(f"/v1/batches/{batch_id}/cancel").json()
    assert (batch["counts"], batch["waiting_for"]) == ({"CANCELLED": 3}, [])
    assert texts_sent(pod) == ["item 0"]


def test_a_worker_that_answers_but_never_starts_a_job_is_waited_for(deck, user, pod):
    deck.grace(self_hosted={"timeout_ms": 100, "cold_start_ms": 0})
    pod.behaviour = "queued"
    batch_id = submit(user, numbered(1))
    waiting(user, batch_id)
    assert deck.sql("SELECT FROM batch_items WHERE batch_id = %s AND failures = 0", batch_id)
    deck.grace(self_hosted={"timeout_ms": 30_000})
    pod.behaviour = "ok"
    assert statuses(finished(user, batch_id)) == ["SUCCESS"]


def test_a_404_is_waited_out_only_while_the_worker_fails_its_health_check_too(deck, user, pod):
    pod.behaviour = 404
    batch_id = submit(user, numbered(1))
    waiting(user, batch_id)
    pod.behaviour = "ok"
    assert statuses(finished(user, batch_id)) == ["SUCCESS"]
    pod.behaviour = lambda job: 404
    assert statuses(finished(user, submit(user, [embedding("other", **STAYS)]))) == ["ERROR"]


def test_an_item_whose_every_try_pays_for_a_part_is_not_tried_for_ever(deck, user, api):
    deck.grace(external={"providers_allowed": ["openai"]})
    api.chat = json.dumps({"summary": "A summary.", "key_points": ["a"]})
    api.behaviour = lambda call: 429 if "THE END" in str(call) else "ok"
    text = "This sentence tells of the meeting and its budget. " * 500 + "THE END"
    payload = {"type": "text", "content": text, "options": {"method": "language_model"}}
    batch_id = submit(user, [contract("SUMMARIZER", payload, deployment={"mode": "EXTERNAL"})])
    eventually(
        lambda: deck.sql("SELECT FROM batch_items WHERE batch_id = %s AND failures > 0", batch_id)
    )
    user.post(f"/v1/batches/{batch_id}/cancel")


def test_slow_items_of_one_user_hold_up_no_batch_of_another(deck, user, pod):
    deck.grace(self_hosted={"max_in_flight": 1})
    pod.behaviour = "stuck"
    batch_id = submit(user, numbered(16))
    eventually(lambda: user.get(f"/v1/batches/{batch_id}").json()["counts"].get("RUNNING", 0) >= 8)
    assert statuses(finished(deck.owner, submit(deck.owner, [hashing("other")]))) == ["SUCCESS"]
    assert user.get(f"/v1/batches/{batch_id}").json()["counts"] == {"RUNNING": 9, "PENDING": 7}
    user.post(f"/v1/batches/{batch_id}/cancel")


def test_a_waiting_batch_still_ends_at_its_deadline(deck, user, pod):
    pod.stop()
    batch_id = submit(user, numbered(2))
    waiting(user, batch_id)
    deck.sql("UPDATE batches SET deadline = now() WHERE batch_id = %s", batch_id)
    assert statuses(finished(user, batch_id)) == ["TIMEOUT"] * 2


def test_a_provider_that_is_over_its_rate_limit_is_waited_for(deck, user, api):
    api.behaviour = 429
    batch_id = submit(user, [embedding("hola", deployment={"mode": "EXTERNAL"})])
    assert waiting(user, batch_id)["waiting_for"][0]["targets"] == ["openai"]
    api.behaviour = "ok"
    assert statuses(finished(user, batch_id)) == ["SUCCESS"]


def test_an_item_that_kills_the_worker_fails_and_those_that_ran_beside_it_do_not(deck, user, pod):
    def die_with_the_first(job):
        text = job["payload"]["content"][0]
        # The others are twice in flight when it dies.
        return "drop" if text == "item 0" or texts_sent(pod).count(text) <= 2 else "ok"

    pod.behaviour = die_with_the_first
    batch = finished(user, submit(user, numbered(3)))
    assert statuses(batch) == ["ERROR", "SUCCESS", "SUCCESS"]
    assert texts_sent(pod).count("item 0") == 3


def test_a_recording_that_an_outage_cut_short_goes_on_from_where_it_was(deck, user, pod):
    deck.configure({"limits": {"piece_seconds": 5}})
    deck.grace(self_hosted={"max_in_flight": 1})
    pod.behaviour = lambda job: "ok" if len(pod.jobs) == 1 else 429
    batch_id = submit(user, [speech(audio.wav(audio.speech(12)[0]), **STAYS)])
    waiting(user, batch_id)
    first, pod.behaviour = pod.jobs[0]["payload"]["content"], "ok"
    assert statuses(finished(user, batch_id)) == ["SUCCESS"]
    assert [job["payload"]["content"] for job in pod.jobs].count(first) == 1


def test_a_batch_with_failed_items_is_not_shown_as_completed(deck):
    for requests, said in (([], "Failed"), ([hashing("fine")], "Partly failed")):
        batch = finished(deck.owner, submit(deck.owner, [*requests, "rubbish"]))
        assert batch["status"] == "COMPLETED"
        with Session(deck.url, deck.owner.token) as session:
            for path in ("/console/batches", f"/console/batches/{batch['batch_id']}"):
                badge = session.page(path).xpath("//h2/span")[0]
                assert (badge.text, badge.get("class")) == (said, "badge bad")
        assert deck.cli("batch", "status", batch["batch_id"]).stdout.startswith(said.upper())
