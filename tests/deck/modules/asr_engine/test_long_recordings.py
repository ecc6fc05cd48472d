"""A recording runs as pieces, each of which falls back and is kept on its own."""

import base64
from itertools import pairwise

import httpx
import numpy as np
import pytest
from aiohttp import web

from tests.support import audio
from tests.support.deck import eventually, speech

MINUTE = audio.wav(audio.speech(60)[0])


@pytest.fixture(autouse=True)
def short_pieces(deck):
    deck.configure({"limits": {"piece_seconds": 15}, "breaker": {"failures": 100}})


def the_second_job_fails(pod):
    pod.behaviour = lambda _: "failed" if len(pod.jobs) == 2 else "ok"


def test_pieces_run_in_parallel_and_join_in_order(deck, user, pod):
    pod.delay_s = 1
    data = user.execute(speech(MINUTE, {"word_timestamps": True}))["result"]["data"]
    assert len(data["segments"]) == len(pod.jobs) >= 4
    assert pod.most_at_once == 2
    assert data["duration_s"] == data["segments"][-1]["end"] == pytest.approx(60)
    for before, after in pairwise(data["segments"]):
        assert before["end"] == pytest.approx(after["start"], abs=0.01)
        assert after["words"][0]["start"] == pytest.approx(after["start"], abs=0.01)


def test_only_the_piece_that_failed_leaves(deck, user, pod, api):
    the_second_job_fails(pod)
    reply = user.execute(speech(MINUTE))
    assert (reply["status"]["code"], len(api.calls)) == ("FALLBACK", 1)
    assert reply["status"]["deployment_used"]["tier_used"] == "EXTERNAL"
    assert len(reply["result"]["data"]["segments"]) == len(pod.jobs)


def test_a_lost_piece_is_a_named_gap_and_sending_again_fills_it(deck, user, pod):
    deck.grace(mode="SELF_HOSTED")
    the_second_job_fails(pod)
    reply = user.execute(speech(MINUTE))
    (gap,) = reply["result"]["data"]["gaps"]
    assert reply["status"]["code"] == "PARTIAL"
    assert reply["quality"]["coverage"] == pytest.approx(1 - (gap["end"] - gap["start"]) / 60, 1e-3)
    assert "GAP" in [warning["code"] for warning in reply["warnings"]]
    assert not deck.sql("SELECT FROM sfe WHERE user_id = %s", user.user_id)

    pieces = len(pod.jobs)
    again = user.execute(speech(MINUTE))
    assert (again["status"]["code"], again["result"]["data"]["gaps"]) == ("SUCCESS", [])
    assert len(pod.jobs) == pieces + 1


def test_a_piece_that_a_provider_refuses_does_not_lose_the_others(deck, user, api):
    deck.grace(mode="EXTERNAL")
    deck.configure({"providers": {"groq": {"max_in_flight": 1}}})
    refusal = web.json_response({"error": {"code": "audio_too_short"}}, status=400)
    api.behaviour = lambda _: refusal if len(api.calls) == 3 else "ok"
    reply = user.execute(speech(MINUTE))
    assert (reply["status"]["code"], len(reply["result"]["data"]["gaps"])) == ("PARTIAL", 1)
    assert len({call.key for call in api.calls}) == 1


def test_audio_too_large_for_runpod_is_split_to_fit(deck, user, pod):
    deck.configure({"limits": {"piece_seconds": 300}})
    noise = np.random.default_rng(0).uniform(-1, 1, 520 * audio.RATE).astype(np.float32)
    recording = audio.wav(noise)
    assert len(base64.b64encode(recording)) > 21e6
    assert user.execute(speech(recording))["status"]["code"] == "SUCCESS"
    assert max(int(call.headers["Content-Length"]) for call in pod.calls) < 20e6


def test_vocabulary_datasets_reach_every_piece(deck, user, pod):
    datasets = [{"tipo": "vocabulary", "contenido": "Oaxaca\nQuerétaro"}]
    user.execute(speech(MINUTE, context={"datasets": datasets}))
    assert {job["payload"]["options"]["prompt"] for job in pod.jobs} == {"Oaxaca, Querétaro"}


def test_hanging_up_cancels_the_remote_work(deck, user, pod, api):
    pod.behaviour = "stuck"
    request = speech(MINUTE)
    with pytest.raises(httpx.ReadTimeout):
        user.post("/v1/execute", json=request, timeout=httpx.Timeout(60, read=4))
    eventually(lambda: user.story(request)[-1] == "CANCEL CANCELLED")
    eventually(lambda: len(pod.cancelled) == len(pod.jobs))
    assert not any(step.endswith("RUNNING") for step in user.story(request))
    assert not api.calls
