"""What a real model does only now and then: stop early, skip speech, or loop."""

import asyncio
import threading
from dataclasses import replace
from unittest.mock import AsyncMock

import numpy as np
import pytest

from contract.errors import Cancelled
from contract.loops import has_loop
from contract.modules.asr_engine import AsrOptions
from tests.support import audio
from tests.support.audio import words
from tests.worker.engines.speech.in_process import change_decodings, run, transcribe
from worker.engines.base import Control
from worker.engines.batcher import Batcher
from worker.engines.speech import transcription, whisper
from worker.engines.speech.activity import Span
from worker.engines.speech.converted import ConvertedNetwork
from worker.engines.speech.detector import FRAME
from worker.engines.speech.engine import SpeechEngine
from worker.engines.speech.languages import Guess, Languages
from worker.engines.speech.network import Search
from worker.engines.speech.timing import TimedWord, in_order, split_lines
from worker.engines.speech.whisper import Whisper
from worker.models.store import converted_model


@pytest.fixture(scope="module")
def engine():
    return SpeechEngine(converted_model("speech", "openai/whisper-tiny"), "cpu", threads=1)


def spoil(monkeypatch, change, times=1):
    """Change the model's first results. Gives the list of searches."""
    searches = change_decodings(
        monkeypatch,
        lambda found, tokenizer: change(found, tokenizer) if len(searches) <= times else found,
    )
    return searches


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
    answer = transcribe(engine, recording, language="en")
    assert len(calls) > 1
    assert words(answer.data["text"]) == words(said)


def ends_after_sixty_repeats(decoding, tokenizer):
    tokens = decoding.tokens[:1] + tokenizer.encode(" i'r") * 60 + decoding.tokens[-1:]
    return replace(decoding, tokens=tokens, repetitive=True)


@pytest.mark.parametrize("loop", [loops, ends_after_sixty_repeats])
def test_a_loop_that_no_temperature_breaks_is_forbidden_to_repeat(engine, monkeypatch, loop):
    recording, said = audio.speech(4)
    calls = spoil(monkeypatch, loop, times=6)
    answer = transcribe(engine, recording, language="en")
    assert [search.temperature for search in calls] == [0, 0.2, 0.4, 0.6, 0.8, 1, 0]
    assert words(answer.data["text"]) == words(said)


def test_sixty_repeats_are_a_loop_even_with_the_time_to_say_them(engine, monkeypatch):
    recording, said = audio.speech(4)
    monkeypatch.setattr(whisper, "_MOST_REPEATED_TOKENS_PER_S", 100)
    monkeypatch.setattr(whisper, "_RETRY_TEMPERATURES", ())
    spoil(monkeypatch, ends_after_sixty_repeats)
    assert words(transcribe(engine, recording, language="en").data["text"]) == words(said)


def test_a_phrase_that_is_timed_at_the_very_end_gets_its_real_times(engine, monkeypatch):
    recording, said = audio.speech(4)

    def is_late(found, tokenizer):
        late = tokenizer.timestamp_begin + 400
        return replace(found, tokens=[late, *tokenizer.encode(f" {said}"), late + 50])

    change_decodings(monkeypatch, is_late)
    monkeypatch.setattr(transcription, "_MOST_REDOS", 0)
    [segment] = transcribe(engine, recording, language="en").data["segments"]
    assert segment["start"] < 1 < 2.5 < segment["end"]


def test_a_phrase_that_the_alignment_leaves_no_time_gets_its_speech(engine, monkeypatch):
    align = Whisper.align

    async def gives_up_halfway(*args):
        times, probabilities = await align(*args)
        return [time if time < 3.1 else times[-1] for time in times], probabilities

    monkeypatch.setattr(Whisper, "align", gives_up_halfway)
    data = transcribe(engine, audio.speech(8)[0], language="en", word_timestamps=True).data
    second = data["segments"][-1]
    assert words(second["text"]) == words(audio.SENTENCES[1].text)
    assert (second["start"], second["end"]) == pytest.approx((4, 7.4), abs=0.8)


def test_words_that_a_model_gave_no_time_get_some_in_order():
    spans = [(0, 0), (0, 0), (1, 3), (2, 2), (5, 5), (5, 9)]
    placed = in_order([TimedWord("a", Span(*span), 1) for span in spans], Span(0, 5))
    times = [time for word in placed for time in word.span]
    assert times == sorted(times)
    assert (times[0], times[4], times[-1]) == (0, 1, 5)
    assert all(word.span.seconds > 0.03 for word in placed)


@pytest.mark.parametrize("pause_s", [0.4, 30], ids=["in one window", "in two"])
def test_each_language_is_written_in_itself(engine, pause_s):
    english = np.concatenate([audio.speech(8)[0], audio.silence(pause_s)])
    spanish = [audio.samples(each.path) for each in audio.SPANISH]
    data = transcribe(engine, np.concatenate([english, *spanish])).data
    said = {"en": [], "es": []}
    for segment in data["segments"]:
        said[segment["language"]] += words(segment["text"])
    assert said["en"] == words(audio.speech(8)[1])
    assert {"historia", "familia"} <= set(said["es"])


def test_an_unsure_guess_gives_way_to_the_recordings_language():
    languages = Languages()
    guesses = [Guess("es", 0.95), Guess("pt", 0.7), Guess("en", 0.4), Guess("ca", 0.9)]
    for guess in guesses:
        languages.add(guess, speech_s=10)
    languages.add(one_word := Guess("ja", 0.9), speech_s=0.5)
    assert [languages.settle(each) for each in (*guesses, one_word)] == ["es"] * 3 + ["ca", "es"]


def test_speech_that_sounds_like_spanish_is_never_read_as_english():
    languages = Languages()
    languages.add(Guess("en", 0.99), speech_s=60)
    assert languages.settle(Guess("gl", 0.55)) == "gl"
    languages.add(Guess("es", 0.95), speech_s=10)
    assert [languages.settle(Guess(code, 0.55)) for code in ("gl", "cy")] == ["es", "en"]


def test_a_wild_guess_does_not_overrule_english():
    languages = Languages()
    languages.add(Guess("en", 0.99), speech_s=60)
    assert languages.settle(Guess("it", 0.15)) == "en"


@pytest.mark.parametrize(("other", "windows"), [("es", 4), ("en", 1)])
def test_only_a_window_with_two_languages_is_cut_at_every_pause(
    engine, monkeypatch, other, windows
):
    sentences = [audio.samples(each.path) for each in audio.SENTENCES[:3]]
    recording = np.concatenate([part for each in sentences for part in (each, audio.silence(1))])
    # The second change shows in no slice.
    slices = [Guess("en", 0.9)] * 2 + [Guess(other, 0.9)] * 4
    encode, calls = Whisper.encode, []
    monkeypatch.setattr(Whisper, "encode", lambda *args: calls.append(1) or encode(*args))
    monkeypatch.setattr(Whisper, "slice_languages", AsyncMock(side_effect=[slices, [], [], []]))
    assert "train" in words(transcribe(engine, recording).data["text"])
    assert len(calls) == windows


def test_a_looped_number_is_a_loop_and_a_long_one_is_not():
    assert has_loop("10, " * 60)
    assert not has_loop("It is 1" + "0" * 30)


def test_an_unsure_reading_comes_with_a_warning(engine, monkeypatch):
    change_decodings(monkeypatch, lambda found, _: replace(found, avg_logprob=-0.9))
    answer = transcribe(engine, audio.speech(8)[0], language="en")
    assert answer.data["text"]
    assert [each.code for each in answer.warnings] == ["UNSURE_SPEECH"]


def test_unsure_words_for_a_moment_of_sound_are_left_out(engine, monkeypatch):
    def invents(found, tokenizer):
        at = tokenizer.timestamp_begin
        return replace(found, tokens=[at, *tokenizer.encode(" la la"), at + 50], avg_logprob=-0.9)

    def hears_a_click(block, before):
        return np.float32(np.arange(len(block) // FRAME) < 3)

    calls = change_decodings(monkeypatch, invents)
    monkeypatch.setattr("worker.engines.speech.windows.speech_probabilities", hears_a_click)
    assert transcribe(engine, audio.faint_noise(2), language="en").data["no_speech"]
    assert calls


def test_repeats_that_a_person_could_have_said_are_kept(engine, monkeypatch):
    def says_no(decoding, tokenizer):
        tokens = decoding.tokens[:1] + tokenizer.encode(" no,") * 15 + decoding.tokens[-1:]
        return replace(decoding, tokens=tokens, repetitive=True)

    spoil(monkeypatch, says_no, times=6)
    assert words(transcribe(engine, audio.speech(4)[0], language="en").data["text"]) == ["no"] * 15


@pytest.mark.parametrize(("score", "kept"), [(-0.3, True), (-0.9, False)])
def test_a_skipped_scrap_is_kept_only_if_it_is_then_heard_well(engine, monkeypatch, score, kept):
    last = audio.samples(audio.SENTENCES[2].path)[: 2 * audio.RATE]
    first, said = audio.speech(4)

    def hears_only_the_first_sentence(found, tokenizer):
        if len(calls) == 1:
            at = tokenizer.timestamp_begin
            found = replace(found, tokens=[at, *tokenizer.encode(said), at + 200])
        return replace(found, avg_logprob=score)

    calls = change_decodings(monkeypatch, hears_only_the_first_sentence)
    answer = transcribe(engine, np.concatenate([first, last]), language="en")
    assert len(calls) == 2
    assert answer.data["text"].startswith(said)
    assert ("train" in answer.data["text"]) == kept
    assert ("UNCLEAR_SPEECH" not in [each.code for each in answer.warnings]) == kept


def test_one_encoding_serves_detection_decoding_and_word_times(engine, monkeypatch):
    encode, calls = Whisper.encode, []
    monkeypatch.setattr(Whisper, "encode", lambda *args: calls.append(1) or encode(*args))
    answer = transcribe(engine, audio.speech(4)[0], word_timestamps=True)
    assert answer.data["segments"][0]["words"]
    assert len(calls) == 1


def test_an_abandoned_job_stops_at_the_next_window(monkeypatch):
    control, encode, calls = Control(), ConvertedNetwork.encode, []

    def encode_then_abandon(*args):
        calls.append(1)
        control.abandoned.set()
        return encode(*args)

    monkeypatch.setattr(ConvertedNetwork, "encode", encode_then_abandon)
    engine = SpeechEngine(converted_model("speech", "openai/whisper-tiny"), "cpu", threads=1)
    with pytest.raises(Cancelled):
        transcribe(engine, audio.speech(300)[0], control)
    engine.close()
    assert len(calls) == 1


def test_clips_that_wait_share_a_batch_and_keep_their_own_language(monkeypatch):
    generate, batches, all_waiting = ConvertedNetwork.generate, [], threading.Event()
    submit, submitted = Batcher.submit, []

    def counted(self, items, control):
        future = submit(self, items, control)
        submitted.extend(item for item in items if isinstance(item, Search))
        if len(submitted) == 4:
            all_waiting.set()
        return future

    def held(self, searches):
        assert all_waiting.wait(60)
        batches.append(len(searches))
        return generate(self, searches)

    monkeypatch.setattr(Batcher, "submit", counted)
    monkeypatch.setattr(ConvertedNetwork, "generate", held)
    engine = SpeechEngine(converted_model("speech", "openai/whisper-tiny"), "cpu", threads=1)
    clips = [*audio.SENTENCES[:3], audio.SPANISH[0]]

    async def together():
        files = [clip.path.read_bytes() for clip in clips]
        return await asyncio.gather(*(engine.transcribe(f, AsrOptions(), Control()) for f in files))

    found = [answer.data for answer in run(together())]
    engine.close()
    assert sum(batches) == 4 > 2 >= len(batches)
    assert [each["language"] for each in found] == ["en", "en", "en", "es"]
    assert [words(each["text"]) for each in found[:3]] == [words(clip.text) for clip in clips[:3]]


def test_a_long_segment_is_cut_after_a_sentence():
    texts = ["One", " two", " three.", " Four", " five", " six", " seven", " eight", " nine"]
    timed = [TimedWord(text, Span(at, at + 1), 1) for at, text in enumerate(texts)]
    assert [len(line) for line in split_lines(timed, longest_s=8)] == [3, 6]


def test_no_segment_spans_a_pause_in_which_another_person_may_speak():
    timed = [TimedWord(" word", Span(at, at + 0.5), 1) for at in (0, 4, 5)]
    assert [len(line) for line in split_lines(timed, longest_s=8)] == [1, 2]
