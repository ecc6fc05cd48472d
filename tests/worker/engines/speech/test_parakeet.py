"""Parakeet's conversion, search and guard. Unless slow, on a tiny model with random weights."""

import math
import shutil
import threading
from dataclasses import replace
from unittest.mock import AsyncMock

import numpy as np
import pytest
import tokenizers
from filelock import FileLock

from contract.errors import ModelLoading, SetupError
from contract.modules.asr_engine import AsrOptions, Transcript
from tests.support import audio
from tests.support.audio import SENTENCES, SPANISH, samples, words
from tests.support.deck import running_deck, speech
from tests.worker.client import speech_job, worker_client
from tests.worker.engines.speech.in_process import run
from worker.engines.base import Control, Host, Task
from worker.engines.loading import Deferred
from worker.engines.speech import transcriber
from worker.engines.speech.languages import Guess
from worker.engines.speech.parakeet import network
from worker.engines.speech.parakeet.network import ParakeetNetwork, Token
from worker.engines.speech.whisper import Whisper
from worker.models.store import Model, converted_folder, converted_model
from worker.settings import DEFAULT_ASR_MODEL, Settings

PARAKEET, WHISPER = DEFAULT_ASR_MODEL["cpu"], "openai/whisper-tiny"
WEATHER, WINDOW, CIUDAD = SENTENCES[0], SENTENCES[1], SPANISH[0]
# Not what the recordings say, so that the text shows which model wrote it.
ENGLISH = "The weather should be cold and cloudy for part of the month."
TRANSLATED = "Good morning, today we are going to talk about the history of the city."
MIXED = "Buenos días, hoy vamos a hablar of the historia de la ciudad."
GALICIAN = "Bos días, hoxe imos falar da historia da cidade e da súa xente."
VOCABULARY = sorted({*f"{ENGLISH} {TRANSLATED} {MIXED} {GALICIAN} {CIUDAD.text}".split()})
BLANK = len(VOCABULARY)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    import torch
    from transformers import ParakeetFeatureExtractor, ParakeetForTDT, ParakeetTDTConfig

    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "intermediate_size": 64, "subsampling_conv_channels": 16}
    encoder = {"num_hidden_layers": 2, "num_attention_heads": 2, "num_key_value_heads": 2} | sizes
    config = ParakeetTDTConfig(
        encoder_config=encoder, vocab_size=BLANK + 1, blank_token_id=BLANK, decoder_hidden_size=32
    )
    model = ParakeetForTDT(config).eval().requires_grad_(False)
    for name, weight in model.state_dict().items():  # As made, most have almost no effect.
        if weight.is_floating_point():
            scale = weight[0].numel() ** -0.5 if weight.ndim > 1 else 0.2
            weight.normal_(
                name.endswith("running_var") or ("norm" in name and "weight" in name), scale
            )
    model.joint.head.bias[BLANK + 1] = -4  # or it would stay on one frame for ever
    model.joint.head.weight[BLANK] = 2 * torch.eye(32)[0]
    model.generation_config.decoder_start_token_id = BLANK
    model.generation_config.suppress_tokens = list(range(BLANK + 1, BLANK + 6))
    folder, extractor = tmp_path_factory.mktemp("original"), ParakeetFeatureExtractor()
    model.save_pretrained(folder)
    extractor.save_pretrained(folder)
    ids = {f"\u2581{word}": index for index, word in enumerate(VOCABULARY)}
    vocabulary = tokenizers.Tokenizer(tokenizers.models.WordLevel(ids))
    vocabulary.save(str(folder / "tokenizer.json"))
    return folder, model, extractor


@pytest.fixture(scope="module")
def converted(original, tmp_path_factory):
    from worker.models.convert.speech import convert

    folder = tmp_path_factory.mktemp("converted") / "model"
    convert(original[0], folder, "int8", print)
    return folder


@pytest.mark.parametrize("seconds", [0.25, 3.21, network.LONGEST_S])
def test_its_features_and_frames_are_those_of_transformers(original, converted, seconds):
    _, model, extractor = original
    ours, recording = ParakeetNetwork(converted, 1), audio.speech(20)[0]
    recording = recording[audio.RATE :][: round(seconds * audio.RATE)]
    theirs = extractor(recording, sampling_rate=audio.RATE, return_tensors="pt")
    features = ours.features(recording)
    np.testing.assert_allclose(features, theirs.input_features[0, :-1], atol=0.01)
    frames = ours.encode(features)
    expected = model.get_audio_features(**theirs).pooler_output[0, : len(frames)].numpy()
    assert np.linalg.norm(frames - expected) < 0.05 * np.linalg.norm(expected)


def test_its_search_finds_the_tokens_and_times_of_transformers(original, converted, monkeypatch):
    import torch

    _, model, extractor = original
    given = extractor(samples(WEATHER.path), sampling_rate=audio.RATE, return_tensors="pt")
    # The real encoder's frames differ far more than a random one's, which give one token only.
    encoded = model.get_audio_features(**given)
    encoded.pooler_output = 3 * torch.randn(encoded.pooler_output.shape)
    monkeypatch.setattr(model, "get_audio_features", lambda **_: encoded)
    found = model.generate(**given, max_new_tokens=500, return_dict_in_generate=True)
    starts = (found.durations[0].cumsum(0) - found.durations[0]).tolist()
    steps = list(zip(found.sequences[0].tolist(), starts, strict=True))[1:]
    expected = [step for step in steps if step[0] != BLANK]
    assert 3 < len(expected) < len(steps)
    ours, int8_step = ParakeetNetwork(converted, 1), ParakeetNetwork._step

    def float_step(self, frame, token, state):
        """Random weights leave near ties, which int8 may break the other way."""
        before = torch.tensor(state[::2, None]), torch.tensor(state[1::2, None])
        said, after = model.decoder.lstm(model.decoder.embedding(torch.tensor([[token]])), before)
        logits = model.joint(model.decoder.decoder_projector(said), torch.tensor(frame))
        exact = logits[0, 0].numpy(), torch.cat(after, 1).flatten(0, 1).numpy()
        for one, other in zip(int8_step(self, frame, token, state), exact, strict=True):
            np.testing.assert_allclose(one, other, atol=0.2)
        return exact

    monkeypatch.setattr(ParakeetNetwork, "_step", float_step)
    tokens = ours.search(encoded.pooler_output[0, : encoded.attention_mask.sum()].numpy())
    assert [(token.id, round(token.start / 0.08)) for token in tokens] == expected


def test_a_model_that_gives_wrong_results_here_is_refused(converted, tmp_path):
    folder = shutil.copytree(converted, tmp_path / "model")
    weights = folder / "encoder.weights"
    weights.write_bytes(weights.read_bytes()[::-1])
    with pytest.raises(SetupError, match="wrong results on this processor"):
        ParakeetNetwork(folder, 1)


def load(converted, has=(PARAKEET, WHISPER)):
    def model(kind, name, *others):
        if name not in has:
            raise SetupError(f"Cannot prepare {name}")
        return Model(converted, name, "1") if name == PARAKEET else converted_model(kind, name)

    names = {"WORKER_ASR_FALLBACK_MODEL": WHISPER, "WORKER_TRANSLATION_MODEL": WHISPER}
    host = Host(Settings.model_validate(names | {"WORKER_THREADS": 1}), "cpu", lambda note: None)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(transcriber, "converted_model", model)
        engine = transcriber.Transcriber(host)
        yield engine
        run(engine.close())


@pytest.fixture(scope="module")
def engine(converted):
    yield from load(converted)


@pytest.fixture
def without_whisper(converted):
    yield from load(converted, has=[PARAKEET])


@pytest.fixture
def without_parakeet(converted):
    yield from load(converted, has=[WHISPER])


def reading(text, probability=0.99, start=0.1, end=3.2):
    """What Parakeet gives if it reads `text`."""
    times = np.linspace(start, end, len(text.split()) + 1).tolist()
    return [
        Token(VOCABULARY.index(word), begins, ends, math.log(probability))
        for word, begins, ends in zip(text.split(), times, times[1:], strict=False)
    ]


@pytest.fixture
def hear(monkeypatch):
    def hear(engine, recording, *readings, **options):
        left = list(readings)
        monkeypatch.setattr(ParakeetNetwork, "read", lambda self, window: left.pop(0))
        task = Task("audio", audio.wav(recording), AsrOptions(**options))
        answer = run(engine.answer(task, Control()))
        assert not left
        return replace(answer, data=Transcript.model_validate(answer.data))

    return hear


def test_a_sure_reading_stands_with_its_word_times_and_whisper_is_not_asked(engine, hear):
    answer = hear(engine, samples(WEATHER.path), reading(ENGLISH), word_timestamps=True)
    [segment] = answer.data.segments
    assert (segment.text, segment.language, segment.model) == (ENGLISH, "en", PARAKEET)
    assert [word.word for word in segment.words] == ENGLISH.split()
    assert (segment.start, segment.end) == pytest.approx((0.1, 3.2), abs=0.01)
    assert 0 <= segment.no_speech_prob < 0.3
    assert (answer.data.models, answer.confidence) == ([PARAKEET], pytest.approx(0.99))


@pytest.mark.parametrize(
    "tokens",
    [[], reading(ENGLISH, 0.6), reading("The weather"), reading("the " * 60)],
    ids=["silent", "unsure", "too few words", "loop"],
)
def test_whisper_reads_what_parakeet_fails_at(engine, hear, tokens):
    transcript = hear(engine, samples(WEATHER.path), tokens).data
    assert words(transcript.text) == words(WEATHER.text)
    assert (transcript.models, transcript.segments[0].model) == ([PARAKEET, WHISPER], WHISPER)


@pytest.mark.parametrize(
    ("tokens", "options"),
    [
        (reading(TRANSLATED, 0.87), {}),
        (reading(TRANSLATED), {"language": "es"}),
        (reading(MIXED), {}),
    ],
    ids=["English", "English though told Spanish", "English words"],
)
def test_spanish_does_not_drift_into_english(engine, hear, tokens, options):
    transcript = hear(engine, samples(CIUDAD.path), tokens, **options).data
    assert {(each.language, each.model) for each in transcript.segments} == {("es", WHISPER)}
    assert "historia" in words(transcript.text)


def test_text_in_a_language_that_parakeet_lacks_does_not_stand(engine, hear):
    transcript = hear(engine, samples(CIUDAD.path), reading(GALICIAN)).data
    assert {each.model for each in transcript.segments} == {WHISPER}


def test_a_fairly_sure_reading_stands_if_whisper_hears_its_language(engine, hear):
    transcript = hear(engine, samples(WEATHER.path), reading(ENGLISH, 0.87)).data
    assert (transcript.text, transcript.models) == (ENGLISH, [PARAKEET, WHISPER])


def test_word_times_count_the_silence_that_parakeet_is_spared(engine, hear):
    recording = np.concatenate([audio.silence(5), samples(WEATHER.path)])
    [segment] = hear(engine, recording, reading(ENGLISH, start=0.4, end=3.4)).data.segments
    assert segment.start == pytest.approx(5.05, abs=0.2)


@pytest.mark.parametrize("confidence", [0.99, 0.2])
@pytest.mark.parametrize(("sureness", "language"), [(0.6, "es"), (0.9, "el")])
def test_a_word_or_two_are_spanish_or_english_unless_whisper_is_sure(
    engine, hear, monkeypatch, confidence, sureness, language
):
    monkeypatch.setattr(Whisper, "detect_language", AsyncMock(return_value=Guess("el", sureness)))
    greeting, tokens = (
        samples(CIUDAD.path)[: audio.RATE],
        reading("Buenos días,", confidence, end=1),
    )
    assert hear(engine, greeting, tokens).data.language == language


def two_sentences(second):
    return np.concatenate([samples(WEATHER.path), audio.silence(0.5), samples(second.path)])


def test_a_window_that_leaves_parakeet_mute_is_read_in_halves(engine, monkeypatch):
    def read(self, window):
        seconds = len(window) / audio.RATE
        return reading(ENGLISH, end=seconds - 0.3) if seconds < 6 else []

    monkeypatch.setattr(ParakeetNetwork, "read", read)
    task = Task("audio", audio.wav(two_sentences(WINDOW)), AsrOptions())
    segments = run(engine.answer(task, Control())).data["segments"]
    assert [(each["text"], each["model"]) for each in segments] == [(ENGLISH, PARAKEET)] * 2


def test_whisper_reads_the_window_whole_if_a_half_is_mute_too(engine, hear):
    transcript = hear(engine, two_sentences(WINDOW), [], reading(ENGLISH), []).data
    assert {each.model for each in transcript.segments} == {WHISPER}
    assert "weather" in words(transcript.text)


def test_skipped_speech_is_given_to_parakeet_alone_and_has_its_own_language(engine, hear):
    readings = reading(ENGLISH), reading(CIUDAD.text, start=0.5, end=4)
    # Having shown two languages, each sentence is read once more.
    transcript = hear(engine, two_sentences(CIUDAD), *readings, *readings).data
    said = [(each.text, each.language, each.model) for each in transcript.segments]
    assert said == [(ENGLISH, "en", PARAKEET), (CIUDAD.text, "es", PARAKEET)]


def test_a_skipped_word_between_pauses_is_read_again(engine, hear):
    word = samples(WINDOW.path)[audio.RATE // 4 :][: audio.RATE // 2]
    recording = np.concatenate([samples(WEATHER.path), audio.silence(0.6), word, audio.silence(1)])
    transcript = hear(engine, recording, reading(ENGLISH), reading("cold", start=0.4, end=0.9)).data
    assert transcript.text == f"{ENGLISH} cold"


def test_a_foreign_word_stands_if_both_models_hear_its_language(engine, hear, monkeypatch):
    monkeypatch.setattr(Whisper, "detect_language", AsyncMock(return_value=Guess("en", 0.6)))
    word = samples(WINDOW.path)[audio.RATE // 4 :][: audio.RATE // 2]
    recording = np.concatenate([samples(CIUDAD.path), audio.silence(16), word, audio.silence(1)])
    readings = reading(CIUDAD.text, end=4), reading("weather", start=0.4, end=0.9)
    last = hear(engine, recording, *readings).data.segments[-1]
    assert (last.text, last.language, last.model) == ("weather", "en", PARAKEET)


def test_a_window_with_two_languages_is_read_again_an_utterance_at_a_time(engine, hear):
    both = reading(TRANSLATED) + reading(CIUDAD.text, start=4.5, end=8)
    recording = np.concatenate([samples(WEATHER.path), audio.silence(1), samples(CIUDAD.path)])
    apart = reading(ENGLISH), reading(CIUDAD.text, start=0.4, end=4)
    assert hear(engine, recording, both, *apart).data.text == f"{ENGLISH} {CIUDAD.text}"
    half_flawless = reading(ENGLISH, 1) + reading(CIUDAD.text, start=4.5, end=8)
    assert hear(engine, recording, half_flawless, apart[1]).data.text == f"{ENGLISH} {CIUDAD.text}"


def test_the_windows_of_a_long_recording_are_each_read_once(engine, hear):
    recording = np.concatenate([samples(WEATHER.path), audio.silence(14)] * 4)
    segments = hear(engine, recording, *[reading(ENGLISH, start=0.4)] * 4).data.segments
    turn_s = len(recording) / audio.RATE / 4
    assert [each.start for each in segments] == pytest.approx(np.arange(4) * turn_s, abs=0.5)


def test_speech_that_is_skipped_twice_goes_to_whisper(engine, hear):
    recording = np.concatenate(
        [two_sentences(WINDOW), audio.silence(0.5), samples(SENTENCES[2].path)]
    )
    transcript = hear(engine, recording, reading(f"{ENGLISH} {ENGLISH}", end=7), []).data
    assert words(transcript.text) == words(f"{ENGLISH} {ENGLISH} {SENTENCES[2].text}")


@pytest.mark.parametrize(
    "options", [{"prompt": "Acme"}, {"temperature": 0.2}, {"task": "translate"}, {"language": "ca"}]
)
def test_what_only_whisper_can_do_goes_straight_to_it(engine, hear, options):
    answer = hear(engine, samples(WEATHER.path), **options)
    assert (answer.model.name, answer.data.models) == (WHISPER, [WHISPER])


def test_without_whisper_doubts_are_marked_and_unread_speech_is_a_gap(without_whisper, hear):
    answer = hear(without_whisper, two_sentences(WINDOW), reading(ENGLISH, 0.6))
    [segment], [gap] = answer.data.segments, answer.data.gaps
    assert (segment.text, segment.doubtful) == (ENGLISH, True)
    assert (gap.start, gap.end) == pytest.approx((3.5, answer.data.duration_s), abs=0.5)
    assert [warning.code for warning in answer.warnings] == ["DOUBTFUL_SPEECH"]


def test_without_parakeet_the_default_is_whisper(without_parakeet, hear):
    transcript = hear(without_parakeet, samples(WEATHER.path)).data
    assert (words(transcript.text), transcript.models) == (words(WEATHER.text), [WHISPER])


def test_a_job_does_not_wait_for_a_model_whose_loading_the_caller_follows():
    fetched = threading.Event()
    model = Deferred("Whisper", lambda report: fetched.wait(60), caller_awaits=True)
    assert (run(model.load()), run(model.progress())) == ("Loading Whisper", None)
    with pytest.raises(ModelLoading, match="Loading Whisper"):
        run(model.get())
    fetched.set()
    assert (run(model.progress()), run(model.get())) == (None, True)


@pytest.mark.slow
def test_live_captions_load_whisper_before_they_listen(original):
    env = {"WORKER_ASR_MODEL": str(original[0]), "WORKER_ASR_FALLBACK_MODEL": WHISPER}
    ours = converted_model("speech", str(original[0])).folder
    with running_deck({}, env) as deck:
        silence = audio.wav(audio.silence(1))
        deck.owner.execute(speech(silence))
        before = deck.log
        deck.cli("transcribe", "--live", stdin=silence)
        after = deck.log
    shutil.rmtree(ours)
    assert [f"Loaded {WHISPER}" in log for log in (before, after)] == [False, True]


@pytest.mark.slow
def test_fetching_whisper_is_charged_to_no_timeout(original, tmp_path, monkeypatch):
    whisper = shutil.copytree(converted_model("speech", WHISPER).folder, tmp_path / "whisper")
    env = {"WORKER_ASR_MODEL": str(original[0]), "WORKER_ASR_FALLBACK_MODEL": str(whisper)}
    request = speech(WEATHER.path.read_bytes())
    request["envelope"]["ttl_ms"] = 6000
    ours = converted_model("speech", str(original[0])).folder
    theirs = converted_folder("speech", str(whisper), "cpu")
    lock = FileLock(f"{theirs}.lock", thread_local=False)
    with running_deck({}, env) as deck, lock:
        threading.Timer(12, lock.release).start()
        data = deck.owner.execute(request)["result"]["data"]
    for folder in (ours, theirs):
        shutil.rmtree(folder)
    assert words(data["text"]) == words(WEATHER.text)


@pytest.mark.slow
def test_the_real_model_is_the_default_and_keeps_two_languages_apart():
    clips = [WEATHER, CIUDAD, WINDOW, SPANISH[1]]
    recording = np.concatenate(
        [part for each in clips for part in (samples(each.path), audio.silence(0.5))]
    )
    with worker_client(WORKER_ASR_MODEL="", WORKER_ASR_FALLBACK_MODEL=WHISPER) as client:
        response = client.answer(speech_job(recording))
    said = [(words(each["text"]), each["language"]) for each in response.result.data["segments"]]
    assert said == [
        (words(each.text), code) for each, code in zip(clips, ["en", "es"] * 2, strict=True)
    ]
    assert response.metadata.model_id == PARAKEET
