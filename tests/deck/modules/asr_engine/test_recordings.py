"""Recordings as people have them, through the daemon."""

import io

import openai
import pytest

from deck.client import Client
from tests.media.audio.test_tracks import ANA, BEN, BEN_AT_ONCE, stereo, with_tracks
from tests.support import audio
from tests.support.deck import speech


def test_two_people_at_once_on_two_tracks_are_both_transcribed(local_deck, user):
    recording = with_tracks(ANA, BEN_AT_ONCE)
    with Client(local_deck.url, user.token) as client:
        both = client.transcribe(recording, lang="en").data
        second = client.transcribe(recording, lang="en", track=2).data
    assert {"weather", "window"} <= set(audio.words(both.text))
    assert {"weather", "window"} & set(audio.words(second.text)) == {"window"}


def test_a_calls_sides_are_the_speakers_of_diarized_json(deck, user, pod):
    pod.text = lambda flac: f"Side {len(flac)}."
    direct = openai.DefaultHttpxClient(trust_env=False)
    with openai.OpenAI(base_url=f"{deck.url}/v1", api_key=user.token, http_client=direct) as client:
        whole, (*events, done) = (
            client.audio.transcriptions.create(
                file=("call.mp3", io.BytesIO(stereo(ANA, BEN))),
                model="gpt-4o-transcribe-diarize",
                response_format="diarized_json",
                chunking_strategy="auto",
                stream=stream,
            )
            for stream in (False, True)
        )
    openai.types.audio.TranscriptionDiarized.model_validate(whole.to_dict())
    assert [each.speaker for each in whole.segments] == ["A", "B"]
    assert [each.to_dict() for each in events[1::2]] == whole.to_dict()["segments"]
    assert [each.segment_id for each in events[::2]] == [each.id for each in whole.segments]
    assert "".join(each.delta for each in events[::2]) == done.text == whole.text


def test_a_file_that_is_cut_off_gives_its_intact_part_as_partial(deck, user):
    whole = audio.encode(audio.speech(12)[0], "mp3", "libmp3lame")
    cut = whole[: len(whole) // 2]
    reply = user.execute(speech(cut))
    data = reply["result"]["data"]
    (segment,), (gap,) = data["segments"], data["gaps"]
    assert reply["status"]["code"] == "PARTIAL"
    assert (segment["end"], gap["start"], gap["end"]) == pytest.approx((6, 6, 12), abs=0.2)
    assert reply["quality"]["coverage"] == pytest.approx(0.5, abs=0.02)
    assert [each["code"] for each in reply["warnings"]] == ["TRUNCATED_AUDIO"]

    refused = user.post("/v1/audio/transcriptions", files={"file": ("a.mp3", cut)})
    assert (refused.status_code, refused.json()["error"]["code"]) == (400, "truncated_audio")


def test_speech_that_the_worker_could_not_read_is_named_everywhere(deck, user, pod):
    segment = {"start": 0, "end": 1, "text": "Hola."}
    gap = {"start": 1, "end": 2, "reason": "Whisper did not load"}
    read = {"text": "Hola.", "language": "es", "duration_s": 3, "segments": [segment]}
    pod.results["ASR_ENGINE"] = read | {"gaps": [gap]}
    file = audio.wav(audio.samples(audio.SENTENCES[0].path))

    refused = user.post("/v1/audio/transcriptions", files={"file": ("a.wav", file)})
    assert "1.0-2.0 s is missing: Whisper did not load" in refused.json()["error"]["message"]
    live = deck.cli("transcribe", "--live", stdin=file, status=3)
    assert live.stdout == "Hola. [This part was not transcribed]\n"
