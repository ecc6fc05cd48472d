"""The fitted window and its guard. Unless slow, on whisper-tiny, which uses it only when forced."""

from dataclasses import replace
from pathlib import Path
from unittest.mock import AsyncMock

import numpy as np
import pytest

from tests.support import audio
from tests.support.audio import SENTENCES, SPANISH, samples, words
from tests.worker.engines.speech.in_process import change_decodings, transcribe
from worker.engines.speech import fitting
from worker.engines.speech.engine import SpeechEngine
from worker.engines.speech.languages import Guess
from worker.engines.speech.network import TICK_S
from worker.engines.speech.whisper import Whisper
from worker.models.store import Model, converted_model

WEATHER = SENTENCES[0]
FULL_S = 30


@pytest.fixture(scope="module")
def engine():
    model = converted_model("speech", "openai/whisper-tiny")
    return warmed(replace(model, name="openai/whisper-small"))


@pytest.fixture(scope="module")
def small():
    return warmed(converted_model("speech", "openai/whisper-small"))


def warmed(model):
    engine = SpeechEngine(model, "cpu", threads=1)
    transcribe(engine, samples(WEATHER.path))
    return engine


@pytest.fixture
def encoded(monkeypatch):
    """The length, in seconds, of each window that the encoder was given."""
    encode, lengths = Whisper.encode, []

    async def measured(*args):
        encoding = await encode(*args)
        lengths.append(round(encoding.ticks * TICK_S))
        return encoding

    monkeypatch.setattr(Whisper, "encode", measured)
    return lengths


@pytest.mark.parametrize(
    ("name", "device", "fits"),
    [
        ("openai/whisper-small", "cpu", True),
        ("openai/whisper-small", "cuda", False),
        ("openai/whisper-tiny", "cpu", False),
        ("openai/whisper-base", "cpu", False),
        ("openai/whisper-small.en", "cpu", False),
        ("openai/whisper-large-v3-turbo", "cpu", False),
        ("someone/whisper-small", "cpu", False),
        ("sha256:0123", "cpu", False),
    ],
)
def test_it_is_off_wherever_it_was_not_shown_safe(name, device, fits):
    assert fitting.may_fit(Model(Path(), name, "revision"), device) == fits


def test_a_clear_clip_is_encoded_once_and_short(engine, encoded):
    answer = transcribe(engine, samples(WEATHER.path), word_timestamps=True)
    assert (words(answer.data["text"]), answer.data["language"]) == (words(WEATHER.text), "en")
    assert encoded == [6]


def test_translation_gets_the_full_window(engine, encoded):
    transcribe(engine, samples(SPANISH[0].path), task="translate", language="es")
    assert set(encoded) == {FULL_S}


def phrase(tokenizer, start, text, end):
    first, last = (tokenizer.timestamp_begin + round(time / TICK_S) for time in (start, end))
    return [first, *tokenizer.encode(text), last]


WRONG = " The leather will be worn and funny for most of the week."
FAULTS = {
    "low score": lambda t: {"tokens": phrase(t, 0, WRONG, 3), "avg_logprob": -0.85},
    "perhaps noise": lambda t: {"tokens": phrase(t, 0, WRONG, 3), "no_speech_prob": 0.7},
    "loop": lambda t: {"tokens": phrase(t, 0, WRONG * 9, 3), "repetitive": True},
    "no end": lambda t: {"tokens": phrase(t, 0, WRONG, 3)[:-1], "out_of_room": True},
    "echo": lambda t: {"tokens": phrase(t, 0, WRONG, 2) + phrase(t, 2, WRONG, 3)},
    "words after the end": lambda t: {"tokens": phrase(t, 0, WRONG, 4) + phrase(t, 4, " Bye.", 6)},
    "too few words": lambda t: {"tokens": phrase(t, 0, " The weather", 3)},
    "no words": lambda t: {"tokens": []},
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_doubtful_clip_is_done_again_at_full_length(engine, encoded, monkeypatch, fault):
    def spoiled(found, tokenizer):
        return found if FULL_S in encoded else replace(found, **FAULTS[fault](tokenizer))

    change_decodings(monkeypatch, spoiled)
    answer = transcribe(engine, samples(WEATHER.path), language="en")
    assert encoded == [6, FULL_S]
    assert words(answer.data["text"]) == words(WEATHER.text)
    # Nothing of the first try counts.
    [segment] = answer.data["segments"]
    assert answer.confidence == pytest.approx(np.exp(segment["avg_logprob"]), abs=0.001)


def test_a_doubtful_language_is_left_to_the_full_window(engine, encoded, monkeypatch):
    guesses = iter([Guess("cy", 0.45), Guess("en", 0.4)])
    monkeypatch.setattr(Whisper, "detect_language", AsyncMock(side_effect=guesses))
    answer = transcribe(engine, samples(WEATHER.path))
    assert encoded == [6, FULL_S]
    assert (words(answer.data["text"]), answer.data["language"]) == (words(WEATHER.text), "en")


def test_windows_of_different_lengths_share_a_batch(engine, encoded):
    first, said = audio.speech(13)
    recording = np.concatenate([first, audio.silence(25), samples(SENTENCES[5].path)])
    answer = transcribe(engine, recording, language="en")
    assert words(answer.data["text"]) == words(f"{said} {SENTENCES[5].text}")
    assert FULL_S > encoded[0] > encoded[1]
    assert answer.data["segments"][-1]["start"] == pytest.approx(38, abs=1.1)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("recording", "options"),
    [
        (lambda: samples(SENTENCES[1].path), {}),
        (lambda: samples(SENTENCES[2].path), {"prompt": "Valdemoro, Acme, invoice"}),
        (lambda: audio.speech(12)[0] + audio.faint_noise(12, level=0.03), {}),
    ],
    ids=["clear", "vocabulary", "noisy"],
)
def test_whisper_small_hears_and_times_the_same_words_either_way(
    small, encoded, monkeypatch, recording, options
):
    fitted = transcribe(small, recording(), word_timestamps=True, **options)
    assert encoded[0] < FULL_S
    monkeypatch.setattr(small.recognizer, "_fits", False)
    full = transcribe(small, recording(), word_timestamps=True, **options)
    assert words(fitted.data["text"]) == words(full.data["text"])
    assert fitted.confidence == pytest.approx(full.confidence, abs=0.1)
    fitted_ends, full_ends = (
        [word["end"] for segment in answer.data["segments"] for word in segment["words"]]
        for answer in (fitted, full)
    )
    assert fitted_ends == pytest.approx(full_ends, abs=0.15)


@pytest.mark.slow
def test_whisper_small_hears_a_very_short_clip_once(small):
    opening = samples(WEATHER.path)[: int(0.7 * audio.RATE)]
    heard = words(transcribe(small, opening, language="en").data["text"])
    assert heard in (["the", "weather"], ["the", "weather", "will"])
