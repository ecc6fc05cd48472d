"""Speakers through the daemon, with a stand-in worker whose voices are tones."""

import io
from itertools import groupby

import numpy as np
import pytest

from contract.voices import SealedVoices, Turn, Voices, new_key
from media.audio.clips import decode
from tests.support import audio
from tests.support.deck import speech
from tests.support.fake_runpod import worker_error

TURN_S = 5
PITCHES = (200, 400, 800)
MARK = 0.0123456
"""It is in every voiceprint, so that a test can look for one."""
ORDER = "ABABCA"


def conversation(order=ORDER):
    seconds = np.arange(TURN_S * audio.RATE) / audio.RATE
    tones = [np.sin(2 * np.pi * PITCHES["ABC".index(who)] * seconds) for who in order]
    return audio.wav(0.3 * np.concatenate(tones))


def each_second(flac):
    samples = decode(io.BytesIO(flac), 300)
    for start in range(len(samples) // audio.RATE):
        pitch = np.abs(np.fft.rfft(samples[start * audio.RATE :][: audio.RATE])).argmax()
        yield start, int(np.abs(np.subtract(PITCHES, pitch)).argmin())


def listen(flac, options):
    heard = list(each_second(flac))
    if key := options.get("voice_key"):
        turns = [
            Turn(start=at, end=at + 1, voiceprint=[*np.eye(3)[who] * 0.99, MARK], clear_s=1)
            for at, who in heard
        ]
        voices = Voices(groups=[[turn] for turn in turns], space="tones")
        return SealedVoices.of(voices, key).model_dump()
    words = [{"word": "abc"[who], "start": at, "end": at + 1} for at, who in heard]
    text = " ".join(word["word"] for word in words)
    segment = {"start": 0, "end": len(words), "text": text}
    segment["words"] = words if options["word_timestamps"] else None
    return {"text": text, "language": "en", "duration_s": len(words), "segments": [segment]}


def options_of(job):
    return job["payload"]["options"]


def is_for_voices(job):
    return "voice_key" in options_of(job)


def speakers(reply):
    return [each.get("speaker") for each in reply["result"]["data"]["segments"]]


def warnings(reply):
    return {each["code"]: each["message"] for each in reply["warnings"]}


def assert_rightly_labelled(reply):
    segments = reply["result"]["data"]["segments"]
    assert {each["speaker"] for each in segments} == set(ORDER)
    for each in segments:
        assert set(each["text"].split()) == {each["speaker"].lower()}


@pytest.fixture(autouse=True)
def short_pieces(deck, pod):
    deck.configure({"limits": {"piece_seconds": 12}, "breaker": {"failures": 100}})
    pod.results["ASR_ENGINE"] = listen


def test_labels_hold_across_pieces_and_the_result_replays(user, pod):
    request = speech(conversation(), {"speakers": True})
    reply = user.execute(request)
    assert sum(map(is_for_voices, pod.jobs)) >= 3
    assert_rightly_labelled(reply)
    turns = reply["result"]["data"]["turns"]
    assert "".join(who for who, _ in groupby(turn["speaker"] for turn in turns)) == ORDER
    assert turns[-1]["end"] == pytest.approx(len(ORDER) * TURN_S, abs=1)
    assert all(each["words"] is None for each in reply["result"]["data"]["segments"])

    jobs = len(pod.jobs)
    again = user.execute(speech(conversation(), {"speakers": True}))
    assert (again["result"], len(pod.jobs)) == (reply["result"], jobs)


def test_a_resumed_request_listens_again_since_no_voiceprint_was_kept(deck, user, pod):
    deck.grace(mode="SELF_HOSTED")
    kept = {"storage": {"persist_intermediate": True}}
    before = deck.readable().decode(errors="replace")  # other tests' vectors have any digits

    def word_jobs():
        return [job for job in pod.jobs if not is_for_voices(job)]

    pod.behaviour = lambda job: (
        "failed" if len(word_jobs()) == 2 and not is_for_voices(job) else "ok"
    )
    first = user.execute(speech(conversation(), {"speakers": True}, **kept))
    assert first["status"]["code"] == "PARTIAL"
    pieces = len(word_jobs())

    reply = user.execute(speech(conversation(), {"speakers": True}, **kept))
    assert_rightly_labelled(reply)
    assert len(word_jobs()) == pieces + 1

    keys = {options_of(job)["voice_key"] for job in pod.jobs if is_for_voices(job)}
    assert len(keys) == 2
    refs = [*reply["storage"]["intermediate_refs"], reply["storage"]["output_ref"]]
    assert len(refs) == pieces + 1
    stored = [user.get("/v1/content", params={"ref": ref}).raise_for_status().text for ref in refs]
    everything = deck.readable().decode(errors="replace") + "".join(stored)
    for secret in (*keys, str(MARK), "gAAAAA"):  # the last begins every encrypted result
        assert everything.count(secret) <= before.count(secret)


def test_an_older_worker_gives_words_and_the_reply_says_what_is_missing(user, pod):
    known = {"language", "task", "prompt", "segment_timestamps", "word_timestamps", "temperature"}
    pod.behaviour = lambda job: (
        "ok" if options_of(job).keys() <= known else worker_error(job, "INVALID_REQUEST", "Extra")
    )
    request = {"num_speakers": 2, "track": 1}
    reply = user.execute(speech(conversation("AB"), request))
    assert (reply["status"]["code"], speakers(reply)) == ("SUCCESS", [None])
    assert "too old" in warnings(reply)["NO_SPEAKERS"]

    pod.behaviour = "ok"
    assert speakers(user.execute(speech(conversation("AB"), request))) == ["A", "B"]


def test_a_provider_is_never_asked_for_voices(deck, user, api):
    deck.grace(mode="EXTERNAL")
    reply = user.execute(speech(conversation("AB"), {"speakers": True}))
    assert (set(speakers(reply)), len(api.calls)) == ({None}, 1)
    assert "cannot tell speakers apart" in warnings(reply)["NO_SPEAKERS"]


def test_the_sides_of_a_call_are_speakers_with_no_model(user, pod):
    del pod.results["ASR_ENGINE"]
    pod.text = "Hello."
    first, second = (audio.samples(each.path) for each in audio.SENTENCES[:2])
    call = np.stack([np.pad(first, (0, len(second))), np.pad(second, (len(first), 0))])
    assert speakers(user.execute(speech(audio.wav(call), {"speakers": True}))) == ["A", "B"]
    assert not any(map(is_for_voices, pod.jobs))


def test_a_count_that_cannot_be_met_is_said(user):
    reply = user.execute(speech(conversation("AA"), {"num_speakers": 2}))
    assert speakers(reply) == ["A"]
    assert "FEWER_SPEAKERS" in warnings(reply)


def test_a_caller_cannot_ask_for_voiceprints(user, pod):
    user.execute(speech(conversation("A"), {"voice_key": new_key()}), 400)
    assert not pod.jobs
