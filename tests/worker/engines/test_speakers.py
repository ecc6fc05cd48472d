"""The real speaker models."""

import numpy as np
import pytest

from contract.errors import SetupError
from tests.support import audio
from tests.support.deck import running_deck, speech
from tests.support.speaker_models import speaker_models
from worker.engines.speakers import models, segmentation


@pytest.mark.parametrize("seconds", [0, 0.01, 3, 10, 10.1, 14.9, 181])
def test_each_moment_belongs_to_one_window(seconds):
    samples, reached = round(seconds * audio.RATE), 0
    for window in segmentation.windows(samples):
        assert 0 <= window.own.start <= window.own.stop <= segmentation.FRAMES
        assert window.start + window.own.start * segmentation.FRAME == reached
        reached = window.start + window.own.stop * segmentation.FRAME
    assert 0 <= samples - reached < 0.05 * audio.RATE


def test_a_folder_without_the_models_is_named(tmp_path):
    with pytest.raises(SetupError, match="WORKER_SPEAKER_MODEL must name a folder with two"):
        models.load(str(tmp_path), "cpu")


@pytest.mark.slow
def test_two_voices_keep_their_labels_across_pieces():
    english, spanish = audio.SENTENCES, audio.SPANISH
    sentences = [*english[:2], spanish[0], *english[2:5], spanish[1], english[5]]
    parts = [np.concatenate([audio.samples(each.path), audio.silence(0.5)]) for each in sentences]
    ends = np.cumsum([len(part) for part in parts]) / audio.RATE
    env = {"WORKER_SPEAKER_MODEL": str(speaker_models())}
    with running_deck({"limits": {"piece_seconds": 15}}, env) as deck:

        def transcribe(samples):
            reply = deck.owner.execute(speech(audio.wav(samples), {"speakers": True}))
            assert "NO_SPEAKERS" not in [each["code"] for each in reply["warnings"]]
            return reply["result"]["data"]

        both, alone = transcribe(np.concatenate(parts)), transcribe(audio.speech(25)[0])
        assert transcribe(audio.faint_noise(0.3, 0.05))["segments"] == []
    for each in both["segments"]:
        sentence = sentences[np.searchsorted(ends, (each["start"] + each["end"]) / 2)]
        assert each["speaker"] == ("B" if sentence in spanish else "A")
    assert {each["speaker"] for each in both["segments"]} == {"A", "B"}
    assert {each["speaker"] for each in alone["segments"] + alone["turns"]} == {"A"}
