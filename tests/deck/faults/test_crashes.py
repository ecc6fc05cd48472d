"""kill -9, a lost database, and two DECKs on one."""

import os
import signal
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from tests.support import audio
from tests.support.batches import finished, statuses, submit, texts_sent
from tests.support.deck import Deck, embedding, eventually, speech


def test_after_a_kill_the_batch_resumes_and_finished_work_is_not_done_again(deck, pod):
    deck.configure({"limits": {"piece_seconds": 15}})
    deck.grace(self_hosted={"max_in_flight": 1})
    texts = [f"item {index}" for index in range(6)]
    recording = speech(audio.wav(audio.speech(60)[0]))
    requests = [*map(embedding, texts[:3]), recording, *map(embedding, texts[3:])]
    pod.behaviour = lambda _: "stuck" if len(pod.jobs) == 6 else "ok"
    batch_id = submit(deck.owner, requests, batch_mode="SEQUENTIAL")
    eventually(lambda: len(pod.jobs) == 6)
    eventually(lambda: deck.owner.story(recording).count("TRANSFORM SUCCESS") == 2)
    deck.kill()
    deck.start()

    assert statuses(finished(deck.owner, batch_id)) == ["SUCCESS"] * 7
    sent = Counter(job["envelope"]["idempotency_key"] for job in pod.jobs)
    assert [count for count in sent.values() if count > 1] == [2], "only the piece that was cut"
    cut = [step for step in deck.owner.steps(recording) if step["error_code"] == "INTERRUPTED"]
    assert [(step["step_type"], step["cost_units"]) for step in cut] == [
        ("TRANSFORM", None),
        ("ERROR", None),
    ]
    assert not deck.sql("SELECT FROM steps WHERE status_code = 'RUNNING'")


def test_two_decks_drain_one_batch_and_do_no_item_twice(deck, pod):
    deck.configure({"replay": False, "credentials": {"worker_key": "${KEY:-first}"}})
    deck.grace(self_hosted={"max_in_flight": 8})
    deck.vault.remove("worker")
    second = Deck(deck.home.folder, {"DECK_DATABASE_URL": deck.database_url, "KEY": "second"})
    second.start()
    try:
        pod.delay_s = 0.5
        texts = [f"item {index}" for index in range(120)]
        batch = finished(second.owner, submit(deck.owner, [*map(embedding, texts)]))
    finally:
        second.stop()
    assert sorted(texts_sent(pod)) == sorted(texts)
    assert {call.key for call in pod.calls} == {"first", "second"}
    results = deck.cli("batch", "export", batch["batch_id"]).stdout
    assert results.count('"embeddings"') == len(texts)


def test_with_the_ledger_stalled_no_call_leaves(deck, pod):
    postmaster = deck.child("postgres")
    processes = [postmaster, *postmaster.children()]
    try:
        for process in processes:
            process.suspend()
        with pytest.raises(httpx.ReadTimeout):
            deck.owner.post("/v1/execute", json=embedding("stalled"), timeout=2)
        assert not pod.calls
    finally:
        for process in processes:
            process.resume()


def test_an_answer_that_arrives_while_postgres_restarts_is_kept(deck, pod):
    def kill_postgres(_):
        os.kill(postmaster.pid, signal.SIGKILL)
        return "ok"

    postmaster, pod.behaviour = deck.child("postgres"), kill_postgres
    reply = deck.owner.execute(embedding("paid for"))
    assert deck.owner.story(reply)[-1] == "COMPLETE SUCCESS"
    assert len(pod.jobs) == 1


def test_a_stop_hands_a_running_item_to_the_next_start(deck, pod):
    pod.behaviour = "stuck"
    batch_id = submit(deck.owner, [embedding("interrupted")])
    request = embedding("waiting")
    with ThreadPoolExecutor() as pool:
        pool.submit(deck.owner.post, "/v1/execute", json=request)
        eventually(lambda: len(pod.jobs) == 2)
        deck.stop()
    assert len(pod.cancelled) == 2
    pod.behaviour = "ok"
    deck.start()
    assert statuses(finished(deck.owner, batch_id)) == ["SUCCESS"]
    assert deck.owner.story(request)[-1] == "CANCEL CANCELLED"
