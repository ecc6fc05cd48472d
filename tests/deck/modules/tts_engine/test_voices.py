"""Piper's engine with the owner's voices, and the cutting of its text."""

import base64
import json
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st
from piper import PiperConfig, PiperVoice

from contract.errors import SetupError, Unsupported
from contract.modules.tts_engine import TtsOptions
from deck.alfred.calling.masking import mask
from media.text.speakable import PIECE_BYTES, pieces, sentences
from tests.support.voices import write_spanish_voice
from worker.engines.base import Control, Host, Task
from worker.engines.voice.engine import Speaker, short_clauses
from worker.engines.voice.voices import DEFAULTS, Voice
from worker.settings import Settings


def speaker(setting):
    return Speaker(Host(Settings(WORKER_TTS_MODEL=str(setting)), "cpu", lambda progress: None))


def say(engine, text, **options):
    return engine.run(Task("text", text.encode(), TtsOptions(format="pcm", **options)), Control())


def test_a_folders_voice_speaks_the_language_of_its_settings(tmp_path):
    write_spanish_voice(tmp_path, "mine")
    engine = speaker(tmp_path)

    answer = say(engine, "[[Tengo 25 años]]", language="es", voice="alloy")
    assert (answer.model.name, answer.data["language"]) == ("mine", "es")
    assert [each.code for each in answer.warnings] == ["VOICE_SUBSTITUTED"]
    samples = len(base64.b64decode(answer.data["audio"])) / 2
    assert 1 < answer.data["duration_s"] == pytest.approx(samples / 24_000, abs=0.001)
    with pytest.raises(Unsupported, match="It has mine, en_US-ljspeech-medium"):
        say(engine, "Hello", language="en", voice="en_US-lessac-medium")


def test_a_voice_that_cannot_be_downloaded_is_not_replaced_by_an_english_one(monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    advice = "No Spanish voice.*es_ES-absent-low.onnx from the Hub's rhasspy.*or to a folder"
    with pytest.raises(Unsupported, match=advice):
        say(speaker("es_ES-absent-low"), "Hola", language="es")


@pytest.mark.parametrize(
    ("text", "sound", "count"),
    [("612345678\n" * 39, "mˈɪliən", 39), ("7" * 100, "sˈɛvən", 100), ("🙂" * 90, "fˈeɪs", 90)],  # noqa: RUF001
    ids=["list", "number", "symbols"],
)
def test_nothing_is_dropped_from_a_text_that_is_long_to_say(text, sound, count):
    settings = json.loads(Voice(DEFAULTS[0], "en").files()[1].read_bytes())
    piper = PiperVoice(None, PiperConfig.from_dict(settings))
    said = ["".join(each) for part in short_clauses(piper, text) for each in piper.phonemize(part)]
    assert "".join(said).count(sound) == count


def test_a_wrong_setting_names_its_fault(tmp_path):
    with pytest.raises(SetupError, match="neither a voice's name"):
        speaker(tmp_path)
    (tmp_path / "mine.onnx").touch()
    with pytest.raises(SetupError, match=r"mine\.onnx\.json, are missing"):
        speaker(tmp_path)


@given(st.lists(st.sampled_from(["añejo", "1", " ", ". ", ", ", "\n\n", "漢" * 90, "x" * 399])))
def test_pieces_are_small_and_lose_no_letter(parts):
    text = "".join(["a", *parts])
    cut = list(pieces(sentences(text)))
    assert all(0 < len(piece.encode()) <= PIECE_BYTES for piece in cut)
    assert list(filter(str.isalnum, "".join(cut))) == list(filter(str.isalnum, text))


def test_a_text_as_saved_is_read_as_a_clean_one():
    clean = "Llegó el señor.\n\nY se fue\nmañana."
    saved = unicodedata.normalize("NFD", clean).replace("\n", "\r\n").replace("se", "s\u00ade")
    assert sentences(f"\x1b[32m{saved}\x1b[0m") == ["Llegó el señor.\n\n", "Y se fue\nmañana."]


@pytest.mark.parametrize("secret", ["4111 1111 1111 1111", "612. 345. 678", "ES91 2100 0418 4502"])
def test_no_cut_lets_half_an_identifier_past_the_mask(secret):
    for before in range(PIECE_BYTES - 25, PIECE_BYTES):
        text = f"{('my words ' * 50)[:before]} {secret} and more"
        assert not any(map(str.isdigit, "".join(map(mask, pieces(sentences(text))))))
