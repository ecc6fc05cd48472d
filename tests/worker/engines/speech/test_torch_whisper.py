"""The GPU's Whisper against CTranslate2's. With no GPU it runs on the CPU, without graphs."""

import asyncio
import math
from dataclasses import replace

import numpy as np
import pytest
import tokenizers

from contract.modules.asr_engine import AsrOptions
from tests.support import audio
from tests.support.audio import SENTENCES, SPANISH, samples, words
from tests.worker.engines.speech.in_process import BEST_DEVICE, run, transcribe
from worker.engines.base import Control
from worker.engines.speech.engine import SpeechEngine, load_network
from worker.engines.speech.features import log_mel
from worker.engines.speech.network import KnownText, Search
from worker.engines.speech.whisper import Whisper
from worker.models.store import converted_model
from worker.settings import PRECISION

HINT = "Valdemoro, Acme, invoice, Íñigo"
# float16 may turn a close choice the other way, and moves every number a little.
TOLERANCE = 0.05 if BEST_DEVICE == "cuda" else 0.01


class Bare:
    """A network, with a call for each of its steps."""

    def __init__(self, model, device):
        vocabulary = tokenizers.Tokenizer.from_file(str(model.folder / "tokenizer.json"))
        self.network = load_network(model, vocabulary, device, threads=1)
        self.task = Whisper(self.network, vocabulary, None).task

    def search(self, recording, language="en", hint=None, **options):
        [encoding] = self.network.encode([log_mel(recording, self.network.mel_bins)])
        return Search(encoding, self.task(language, hint=hint).prompt, **options)

    def finish(self, search):
        while (found := self.network.generate([search])[0]) is None:
            pass
        return found


@pytest.fixture(scope="module")
def model():
    import torch

    torch.set_num_threads(1)  # More only wait for each other while other tests hold the cores.
    return converted_model("speech", "openai/whisper-tiny", "cuda")


@pytest.fixture(scope="module")
def ours(model):
    return Bare(model, BEST_DEVICE)


@pytest.fixture(scope="module")
def reference(model, tmp_path_factory):
    from ctranslate2.converters import TransformersConverter

    folder = tmp_path_factory.mktemp("reference") / "model"
    converter = TransformersConverter("openai/whisper-tiny", copy_files=["tokenizer.json"])
    converter.convert(str(folder), quantization="float16")
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(PRECISION, "cpu", "float32")
        return Bare(replace(model, folder=folder), "cpu")


@pytest.mark.parametrize(
    ("recording", "language", "options"),
    [
        (lambda: samples(SENTENCES[0].path), "en", {}),
        (lambda: samples(SPANISH[0].path), "es", {"hint": HINT}),
        (lambda: samples(SENTENCES[1].path), "en", {"hint": "and so on " * 100}),
        (lambda: audio.speech(13)[0], "en", {}),
        (lambda: np.tile(samples(SENTENCES[7].path), 2), "en", {"no_repeats": True}),
    ],
    ids=["English", "a prompt", "the longest prompt", "several phrases", "no repeats"],
)
def test_tokens_scores_language_and_word_times_are_ctranslate2s(
    ours, reference, recording, language, options
):
    def read(side):
        search = side.search(recording(), language, **options)
        found, tokenizer = side.finish(search), side.task(language).tokenizer
        text = [token for token in found.tokens if token < tokenizer.eot]
        known = KnownText(search.encoding, tokenizer.sot_sequence, text, len(recording()) // 320)
        [times] = side.network.align([known])
        return found, text, side.network.detect_language(search.encoding), times

    (found, text, heard, times), (expected, its_text, its_heard, its_times) = map(
        read, (ours, reference)
    )
    assert text == its_text
    assert found.tokens == pytest.approx(expected.tokens, abs=100 * TOLERANCE - 1)
    assert found.logprob == pytest.approx(expected.logprob, rel=2 * TOLERANCE)
    assert heard == (its_heard[0], pytest.approx(its_heard[1], abs=TOLERANCE))
    assert times.ticks == pytest.approx(its_times.ticks, abs=2)
    assert times.probabilities == pytest.approx(its_times.probabilities, abs=TOLERANCE)


def test_the_language_of_each_slice_is_ctranslate2s(ours, reference):
    recording = np.concatenate([samples(SENTENCES[0].path), samples(SPANISH[0].path)])
    found, expected = (
        side.network.slice_languages(replace(side.search(recording).encoding, audio_s=6))
        for side in (ours, reference)
    )
    assert found == [(name, pytest.approx(chance, abs=TOLERANCE)) for name, chance in expected]
    assert {"<|en|>", "<|es|>"} <= {name for name, _ in found}


def test_silence_has_ctranslate2s_probability_of_no_speech(ours, reference):
    found, expected = (side.finish(side.search(audio.silence(3))) for side in (ours, reference))
    assert expected.no_speech_prob > 0.5
    assert found.no_speech_prob == pytest.approx(expected.no_speech_prob, abs=TOLERANCE)


@pytest.mark.slow
def test_searches_that_join_and_leave_at_any_step_do_not_touch_each_other(ours):
    waiting = [
        ours.search(audio.speech(9)[0]),
        ours.search(samples(SPANISH[0].path), "es", HINT),
        ours.search(samples(SENTENCES[2].path), hint="and so on " * 20),
        ours.search(samples(SENTENCES[3].path)),
        ours.search(samples(SPANISH[1].path), "es"),
    ]
    alone = {search: ours.finish(search).tokens for search in waiting}
    dropped = ours.search(samples(SENTENCES[4].path), temperature=1)
    ours.network.generate([dropped])
    running, together = [], {}
    while waiting or running:
        if waiting and len(running) < 3:
            running.append(waiting.pop(0))
        results = zip(running, ours.network.generate(running), strict=True)
        together |= {search: found.tokens for search, found in results if found}
        running = [search for search in running if search not in together]
    for search, tokens in alone.items():
        assert together[search] == pytest.approx(tokens, abs=100 * TOLERANCE - 1)


@pytest.mark.slow
def test_a_temperature_samples_and_a_low_one_is_greedy(ours):
    def texts(recording, language, temperature):
        search = ours.search(recording, language, temperature=temperature)
        decode = ours.task(language).tokenizer.decode
        return {decode(ours.finish(search).tokens) for _ in range(3)}

    [text] = texts(samples(SENTENCES[0].path), "en", 0.01)
    assert words(text) == words(SENTENCES[0].text)
    assert len(texts(samples(SPANISH[1].path)[: audio.RATE], "pl", 1)) > 1


def test_a_text_with_no_end_stops_at_its_limit(ours, monkeypatch):
    monkeypatch.setattr(Search, "most_tokens", 6)
    assert len(ours.finish(ours.search(samples(SENTENCES[0].path))).tokens) == 6


def test_a_hopeless_text_is_given_up_early(ours):
    search = ours.search(audio.speech(9)[0])
    whole = ours.finish(search).tokens
    hopeless = replace(search, is_hopeless=lambda tokens: len(tokens) > 8, usual_tokens=8)
    begun = ours.finish(hopeless).tokens
    assert 8 < len(begun) < 16 < len(whole)
    assert begun[1:8] == whole[1:8]


@pytest.mark.slow
def test_a_loop_is_retried_at_all_temperatures_at_once_and_the_lowest_good_one_wins(
    model, monkeypatch
):
    generate, asked = Whisper._generate, []

    async def loops_when_cold(self, searches, task, control):
        [search] = searches
        asked.append(search.temperature)
        [found] = await generate(self, [replace(search, temperature=0)], task, control)
        assert len(asked) in (1, 7)
        if search.temperature < 0.4:
            return [replace(found, repetitive=True, out_of_room=True)]
        return [replace(found, avg_logprob=-search.temperature)]

    engine = SpeechEngine(model, BEST_DEVICE, threads=1)
    monkeypatch.setattr(Whisper, "_generate", loops_when_cold)
    [segment] = transcribe(engine, samples(SENTENCES[0].path)).data["segments"]
    assert (words(segment["text"]), segment["avg_logprob"]) == (words(SENTENCES[0].text), -0.4)
    engine.close()


def test_an_overflow_is_an_error_and_leaves_the_slot_clean(ours, monkeypatch):
    search = ours.search(samples(SENTENCES[0].path))
    expected = ours.finish(search).tokens
    spoiled = ours.search(samples(SENTENCES[0].path))
    spoiled.encoding.states.audio.fill_(math.nan)
    with monkeypatch.context() as patch, pytest.raises(FloatingPointError):  # noqa: PT012
        patch.setattr(Search, "most_tokens", 20)
        ours.finish(spoiled)
    assert ours.finish(search).tokens == expected


@pytest.mark.parametrize(
    ("layers", "card_gb", "slots"), [(4, 16, 32), (4, 80, 64), (32, 16, 4), (32, 4, 1)]
)
def test_the_slots_suit_the_card(layers, card_gb, slots):
    from worker.engines.speech.gpu.network import slot_count

    each = layers * 2 * 1280 * 2 * (1500 + 1360)
    assert slot_count((card_gb - 3) * 10**9, each) == slots


@pytest.mark.parametrize(("silence_s", "encoded"), [(0, [4]), (9, [13, 5])])
def test_a_clip_is_encoded_before_its_speech_is_found_and_again_if_much_is_silence(
    model, monkeypatch, silence_s, encoded
):
    engine, encode, lengths = SpeechEngine(model, BEST_DEVICE, threads=2), Whisper.encode, []

    def measured(self, recording, *others):
        lengths.append(len(recording) / audio.RATE)
        return encode(self, recording, *others)

    monkeypatch.setattr(Whisper, "encode", measured)
    recording = np.concatenate([audio.silence(silence_s), samples(SENTENCES[0].path)])
    [segment] = transcribe(engine, recording).data["segments"]
    assert words(segment["text"]) == words(SENTENCES[0].text)
    assert segment["start"] == pytest.approx(silence_s, abs=0.5)
    assert lengths == pytest.approx(encoded, abs=1)
    assert transcribe(engine, audio.silence(2)).data["no_speech"]
    engine.close()


@pytest.mark.slow
def test_jobs_at_once_keep_their_own_language_prompt_and_times(model):
    engine = SpeechEngine(model, BEST_DEVICE, threads=2)
    jobs = [
        (samples(SENTENCES[0].path), {"word_timestamps": True}),
        (samples(SPANISH[0].path), {}),
        (samples(SENTENCES[3].path), {"prompt": "so we went out and the dog was there " * 9}),
    ]

    async def together():
        return await asyncio.gather(
            *(
                engine.transcribe(audio.wav(clip), AsrOptions(**given), Control())
                for clip, given in jobs
            )
        )

    english, spanish, prompted = (answer.data for answer in run(together()))
    assert (english["language"], words(english["text"])) == ("en", words(SENTENCES[0].text))
    assert len(english["segments"][0]["words"]) == len(words(SENTENCES[0].text))
    assert (spanish["language"], spanish["text"]) == (
        "es",
        transcribe(engine, jobs[1][0]).data["text"],
    )
    assert prompted["text"].startswith("the children")
    engine.close()
