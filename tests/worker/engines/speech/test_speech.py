from itertools import pairwise

import jiwer
import numpy as np
import pytest

from tests.support import audio
from tests.support.audio import SENTENCES, SPANISH, samples, silence, words
from tests.worker.client import speech_job, worker_client
from tests.worker.engines.speech.in_process import needs_gpu

WEATHER = SENTENCES[0]


@pytest.fixture(scope="module", params=["cpu", pytest.param("cuda", marks=needs_gpu)])
def client(request):
    with worker_client(WORKER_DEVICE=request.param) as client:
        yield client


def error_rate(said: str, heard: str) -> float:
    return jiwer.wer(" ".join(words(said)), " ".join(words(heard)))


def test_a_clip_gives_its_text_language_and_origin(client):
    job = speech_job(WEATHER.path.read_bytes())
    response = client.answer(job)
    data = response.result.data
    assert words(data["text"]) == words(WEATHER.text)
    assert (data["language"], data["no_speech"]) == ("en", False)
    assert data["duration_s"] == pytest.approx(len(samples(WEATHER.path)) / audio.RATE, abs=0.05)
    assert 0.5 < response.quality.confidence < 1
    assert response.metadata.model_id == "openai/whisper-tiny"
    assert len(response.metadata.model_version) == 40
    assert str(response.envelope.trace_id) == job["envelope"]["trace_id"]


@pytest.mark.parametrize(
    "save",
    [
        audio.webm_without_duration,
        lambda mono: audio.wav(np.stack([np.zeros_like(mono), mono])),
        lambda mono: audio.wav(mono, rate=8000),
        lambda mono: audio.wav(mono, rate=48000),
    ],
    ids=["browser WebM", "right channel only", "8 kHz", "48 kHz"],
)
def test_however_it_is_saved_the_text_and_length_are_the_same(client, save):
    recording = samples(WEATHER.path)
    transcript = client.transcribe(save(recording))
    assert words(transcript.text) == words(WEATHER.text)
    assert transcript.duration_s == pytest.approx(len(recording) / audio.RATE, abs=0.05)


def test_a_silent_film_and_raw_samples_are_refused(client):
    assert client.refusal(speech_job(audio.video_without_audio()))[0] == "NO_AUDIO_TRACK"
    raw = (samples(WEATHER.path) * 32767).astype("<i2").tobytes()
    assert client.refusal(speech_job(raw))[0] == "INVALID_AUDIO"


@pytest.mark.parametrize("language", ["", "es-ES", "ES"])
def test_languages_are_detected_or_normalised(client, language):
    transcript = client.transcribe(SPANISH[0].path.read_bytes(), language=language)
    assert transcript.language == "es"
    assert "historia" in words(transcript.text)


def test_an_unknown_language_is_bad_input_and_one_the_model_lacks_is_unsupported(client):
    clip = WEATHER.path.read_bytes()
    assert client.refusal(speech_job(clip, language="xx"))[0] == "UNSUPPORTED_LANGUAGE"
    assert client.refusal(speech_job(clip, language="yue"))[0] == "TARGET_UNSUPPORTED"


def test_translation_gives_english_and_names_the_spoken_language(client):
    transcript = client.transcribe(SPANISH[0].path.read_bytes(), task="translate")
    assert transcript.language == "es"
    assert "the" in words(transcript.text)


@pytest.mark.parametrize("recording", [silence(10), audio.faint_noise(10), silence(0.01)])
def test_no_words_are_invented_from_silence(client, recording):
    response = client.answer(speech_job(recording))
    data = response.result.data
    assert (data["text"], data["segments"], data["no_speech"]) == ("", [], True)
    assert data["language"] is None
    assert response.quality.confidence is None


def test_a_whisper_after_a_loud_voice_is_heard(client):
    quiet = samples(SENTENCES[1].path) * 0.01
    transcript = client.transcribe(np.concatenate([samples(WEATHER.path), silence(35), quiet]))
    assert words(transcript.text) == words(f"{WEATHER.text} {SENTENCES[1].text}")


def test_one_short_word_at_8_khz_is_heard(client):
    found = client.transcribe(WEATHER.path.read_bytes(), word_timestamps=True).segments[0].words[1]
    word = samples(WEATHER.path)[int(found.start * audio.RATE) : int(found.end * audio.RATE)]
    assert len(word) < audio.RATE / 2
    assert client.transcribe(audio.wav(word, rate=8000), language="en").text


@pytest.mark.slow
def test_a_long_m4a_with_its_index_last_loses_no_words_at_the_joins(client):
    recording, said = audio.speech(75, pause_s=0.1)
    transcript = client.transcribe(audio.m4a_index_last(recording), segment_timestamps=True)
    assert error_rate(said, transcript.text) < 0.03
    segments = transcript.segments
    assert all(0 < segment.end - segment.start <= 8 for segment in segments)
    assert all(first.end <= second.start for first, second in pairwise(segments))
    assert 68 < segments[-1].end <= transcript.duration_s


@pytest.mark.parametrize("word_timestamps", [False, True])
def test_times_are_the_recordings_own(client, word_timestamps):
    first, second = samples(WEATHER.path), samples(SENTENCES[1].path)
    recording = np.concatenate([silence(12), first, silence(40), second, silence(5)])
    starts = [12, 52 + len(first) / audio.RATE]
    ends = [starts[0] + len(first) / audio.RATE, starts[1] + len(second) / audio.RATE]
    segments = client.transcribe(recording, word_timestamps=word_timestamps).segments
    assert [segment.start for segment in segments] == pytest.approx(starts, abs=0.5)
    assert [segment.end for segment in segments] == pytest.approx(ends, abs=0.5)
    for segment in segments:
        assert (segment.words is not None) == word_timestamps
        if word_timestamps:
            assert " ".join(word.word for word in segment.words) == segment.text
            assert all(a.start < a.end <= b.start for a, b in pairwise(segment.words))


def test_a_prompt_steers_the_spelling_and_a_long_one_is_reported(client):
    clip = SENTENCES[3].path.read_bytes()
    assert client.transcribe(clip).text.startswith("The children")
    prompt = "so we went out and the dog was there and the rain had stopped " * 30
    response = client.answer(speech_job(clip, prompt=prompt))
    assert response.result.data["text"].startswith("the children")
    assert [warning.code for warning in response.warnings] == ["PROMPT_TRUNCATED"]


def test_temperature_samples(client):
    clip = SPANISH[1].path.read_bytes()
    texts = (client.transcribe(clip, language="pl", temperature=1).text for _ in range(6))
    first = next(texts)
    assert any(text != first for text in texts)


@pytest.mark.slow
def test_an_english_only_model():
    with worker_client(WORKER_ASR_MODEL="tiny.en") as client:
        clip = WEATHER.path.read_bytes()
        transcript = client.transcribe(clip, word_timestamps=True)
        assert (words(transcript.text), transcript.language) == (words(WEATHER.text), "en")
        assert client.refusal(speech_job(clip, language="es"))[0] == "TARGET_UNSUPPORTED"
