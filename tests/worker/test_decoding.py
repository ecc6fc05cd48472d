"""What a real model does only now and then: stop early, skip speech, or loop."""

from dataclasses import replace

import numpy as np
import pytest

from contract.errors import Cancelled
from contract.modules.asr import AsrOptions
from tests.support import audio
from tests.support.audio import words
from worker.speech.activity import WINDOW_S, Activity, Span
from worker.speech.engine import SpeechEngine
from worker.speech.timing import TimedWord, split_lines
from worker.speech.whisper import Whisper
from worker.store import converted_model
from worker.work import Control


@pytest.fixture(scope="module")
def engine():
    return SpeechEngine(converted_model("speech", "openai/whisper-tiny"), "cpu", threads=1)


def spoil(monkeypatch, change, times=1):
    """Change the model's first results. Gives the list of calls."""
    generate, calls = Whisper._generate, []

    def spoiled(self, encodings, task, temperature, **options):
        found = generate(self, encodings, task, temperature, **options)
        calls.append(temperature)
        return [change(found[0], task.tokenizer)] if len(calls) <= times else found

    monkeypatch.setattr(Whisper, "_generate", spoiled)
    return calls


def marks(decoding, tokenizer):
    found = [i for i, token in enumerate(decoding.tokens) if token >= tokenizer.timestamp_begin]
    assert len(found) >= 6, "the recording should give three phrases"
    return found


def stops_after_a_phrase(decoding, tokenizer):
    return replace(decoding, tokens=decoding.tokens[: marks(decoding, tokenizer)[1] + 1])


def stops_inside_a_phrase(decoding, tokenizer):
    return replace(decoding, tokens=decoding.tokens[: marks(decoding, tokenizer)[2] + 4])


def skips_a_phrase(decoding, tokenizer):
    at = marks(decoding, tokenizer)
    return replace(decoding, tokens=decoding.tokens[: at[2]] + decoding.tokens[at[4] :])


def runs_out_of_tokens(decoding, tokenizer):
    return replace(decoding, tokens=decoding.tokens[:5], out_of_room=True)


def loops(decoding, tokenizer):
    tokens = decoding.tokens[:1] + tokenizer.encode(" again and") * 111
    return replace(decoding, tokens=tokens, repetitive=True, out_of_room=True)


@pytest.mark.parametrize(
    "fault",
    [stops_after_a_phrase, stops_inside_a_phrase, skips_a_phrase, runs_out_of_tokens, loops],
)
def test_a_faulty_decoding_loses_and_doubles_nothing(engine, monkeypatch, fault):
    recording, said = audio.speech(13)
    calls = spoil(monkeypatch, fault)
    answer = engine.transcribe(recording, AsrOptions(language="en"), Control())
    assert len(calls) > 1
    assert words(answer.data["text"]) == words(said)


def test_a_loop_that_no_temperature_breaks_is_forbidden_to_repeat(engine, monkeypatch):
    recording, said = audio.speech(4)
    calls = spoil(monkeypatch, loops, times=6)
    answer = engine.transcribe(recording, AsrOptions(language="en"), Control())
    assert calls == [0, 0.2, 0.4, 0.6, 0.8, 1, 0]
    assert words(answer.data["text"]) == words(said)


@pytest.mark.parametrize(("score", "kept"), [(-0.3, True), (-0.9, False)])
def test_a_skipped_scrap_is_kept_only_if_it_is_then_heard_well(engine, monkeypatch, score, kept):
    last = audio.samples(audio.SENTENCES[2].path)[: 2 * audio.RATE]
    first, said = audio.speech(4)

    def hears_only_the_first_sentence(self, encodings, task, temperature):
        [found] = generate(self, encodings, task, temperature)
        if not calls:
            at = task.tokenizer.timestamp_begin
            found = replace(found, tokens=[at, *task.tokenizer.encode(said), at + 200])
        calls.append(1)
        return [replace(found, avg_logprob=score)]

    generate, calls = Whisper._generate, []
    monkeypatch.setattr(Whisper, "_generate", hears_only_the_first_sentence)
    answer = engine.transcribe(np.concatenate([first, last]), AsrOptions(language="en"), Control())
    assert len(calls) == 2
    assert answer.data["text"].startswith(said)
    assert ("train" in answer.data["text"]) == kept


def test_one_encoding_serves_detection_decoding_and_word_times(engine, monkeypatch):
    encode, calls = Whisper.encode, []
    monkeypatch.setattr(Whisper, "encode", lambda *args: calls.append(1) or encode(*args))
    answer = engine.transcribe(audio.speech(4)[0], AsrOptions(word_timestamps=True), Control())
    assert answer.data["segments"][0]["words"]
    assert len(calls) == 1


def test_an_abandoned_job_stops_at_the_next_window(engine, monkeypatch):
    control, encode, calls = Control(), Whisper.encode, []

    def encode_then_abandon(*args):
        calls.append(1)
        control.abandoned.set()
        return encode(*args)

    monkeypatch.setattr(Whisper, "encode", encode_then_abandon)
    with pytest.raises(Cancelled):
        engine.transcribe(audio.speech(100)[0], AsrOptions(), control)
    assert len(calls) == 1


def test_windows_hold_all_the_speech_and_meet_in_pauses():
    recording, _ = audio.speech(200, pause_s=0.2)
    activity = Activity(recording)
    windows = activity.windows()
    assert all(0 < window.seconds <= WINDOW_S for window in windows)
    covered = sum(map(activity.speech_seconds, windows))
    assert covered == pytest.approx(activity.speech_seconds(Span(0, 200)))
    for window in windows[:-1]:
        cut = round(window.end * audio.RATE)
        assert np.abs(recording[cut - 400 : cut + 400]).max() < 0.02


def test_a_long_segment_is_cut_after_a_sentence():
    texts = ["One", " two", " three.", " Four", " five", " six", " seven", " eight", " nine"]
    timed = [TimedWord(text, Span(at, at + 1), 1) for at, text in enumerate(texts)]
    assert [len(line) for line in split_lines(timed, longest_s=8)] == [3, 6]
