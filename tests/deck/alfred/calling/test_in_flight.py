"""How much work DECK keeps at a worker, and that a deep queue sends none to a provider."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support import audio
from tests.support.batches import finished, statuses, submit
from tests.support.deck import embedding, eventually, speech

CLIP = audio.wav(audio.speech(1)[0])
MINUTES = audio.wav(audio.speech(150)[0])


@pytest.fixture(autouse=True)
def no_replay(deck):
    deck.configure({"replay": False, "limits": {"piece_seconds": 5}})


def at_once(user, requests):
    with ThreadPoolExecutor(len(requests)) as pool:
        return [reply["status"]["code"] for reply in pool.map(user.execute, requests)]


def test_the_first_long_recording_fills_the_worker(user, pod, api):
    pod.add_worker(10)
    pod.delay_s = 2
    data = user.execute(speech(MINUTES))["result"]["data"]
    assert (data["gaps"], data["duration_s"]) == ([], pytest.approx(150))
    assert (pod.most_at_once, api.calls) == (20, [])


@pytest.mark.parametrize(
    ("setting", "speech_jobs", "text_jobs"),
    [(3, 3, 3), ({"ASR_ENGINE": 1, "embeddings": 5}, 1, 5), ({"EMBEDDINGS": 1}, 4, 1)],
)
def test_the_owners_number_comes_before_the_workers(
    deck, user, pod, setting, speech_jobs, text_jobs
):
    deck.grace(self_hosted={"max_in_flight": setting})
    pod.add_worker(2)
    pod.delay_s = 0.5
    at_once(user, [speech(CLIP) for _ in range(8)])
    assert pod.most_at_once == speech_jobs
    pod.most_at_once = 0
    at_once(user, [embedding("hola") for _ in range(8)])
    assert pod.most_at_once == text_jobs


@pytest.mark.slow
def test_a_batch_keeps_jobs_queued_as_workers_are_added(user, pod, api):
    pod.add_worker(3)
    pod.delay_s = 4
    batch_id = submit(user, [speech(CLIP) for _ in range(48)])
    for workers in (1, 2):
        eventually(lambda workers=workers: pod.most_at_once >= 6 * workers)
        assert pod.most_at_once == 6 * workers
        pod.add_worker(3)
    assert set(statuses(finished(user, batch_id))) == {"SUCCESS"}
    # On a busy machine, the first of the 18 may end before the last is sent.
    assert 12 < pod.most_at_once <= 18
    assert (len(pod.jobs), api.calls) == (48, [])


def test_no_worker_can_ask_for_more_than_the_bound(deck, user, pod):
    pod.add_worker(1000)
    user.execute(embedding("hola"))
    pod.behaviour = "stuck"
    batch_id = submit(user, [embedding("hola") for _ in range(400)])
    path = f"/v1/batches/{batch_id}"
    eventually(lambda: user.get(path).json()["counts"].get("RUNNING", 0) > 256)
    eventually(lambda: pod.most_at_once >= 256)
    user.post(f"{path}/cancel").raise_for_status()
    eventually(lambda: not deck.sql("SELECT FROM runs WHERE user_id = %s", user.user_id))
    assert len(pod.jobs) <= 1 + 256 + 8


@pytest.mark.parametrize("hides_queue", [False, True])
def test_a_deep_queue_causes_no_fallback(deck, user, pod, api, hides_queue):
    deck.configure({"breaker": {"failures": 1}})
    deck.grace(self_hosted={"max_in_flight": 16, "timeout_ms": 2500, "cold_start_ms": 0})
    pod.one_at_a_time, pod.hides_queue, pod.delay_s = True, hides_queue, 0.3
    assert set(at_once(user, [speech(CLIP) for _ in range(16)])) == {"SUCCESS"}
    assert (len(pod.jobs), api.calls) == (16, [])


def test_nor_does_it_within_a_ttl(deck, user, pod, api):
    deck.grace(self_hosted={"max_in_flight": 16})
    pod.one_at_a_time, pod.delay_s = True, 0.5
    requests = [speech(CLIP, envelope={"ttl_ms": 14_000}) for _ in range(16)]
    assert (set(at_once(user, requests)), api.calls) == ({"SUCCESS"}, [])


@pytest.mark.parametrize(("setting", "calls"), [(None, 32), (3, 3)])
def test_a_provider_gets_many_texts_at_once(deck, user, api, setting, calls):
    deck.grace(mode="EXTERNAL", external={"providers_allowed": ["openai"]})
    deck.configure({"providers": {"openai": {"max_in_flight": setting}}})
    api.delay_s = 3
    with ThreadPoolExecutor(1) as pool:
        codes = pool.submit(at_once, user, [embedding("hola") for _ in range(calls + 2)])
        eventually(lambda: api.calls)
        time.sleep(2)
        assert len(api.calls) == calls
        assert set(codes.result()) == {"SUCCESS"}
