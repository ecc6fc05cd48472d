"""With no configuration and no key: the real local worker, in a daemon that a command starts."""

import re
from pathlib import Path

import jiwer
import numpy as np
import psutil
import pytest

from tests.support import audio
from tests.support.deck import embedding, eventually, new_deck, speech

NOTE = Path(__file__).parents[3] / "examples/note.ogg"


def test_transcribe_sets_everything_up_and_stop_leaves_no_process():
    with new_deck() as deck:
        done = deck.cli("transcribe", NOTE)
        assert "meeting has moved to the afternoon" in done.stdout
        facts = (
            r"tier SELF_HOSTED \(local\) \| model \S+tiny \| time .+ \| cost \$0.00 \| "
            r"kept until .+ \| trace \S{36}"
        )
        assert re.fullmatch(facts, done.stderr.splitlines()[-1])

        daemon = psutil.Process(deck.home.daemon().pid)
        assert not any(
            "litellm" in each.path or "torch" in each.path for each in daemon.memory_maps()
        )
        children = daemon.children(recursive=True)
        deck.cli("stop")
        eventually(
            lambda: not any(each.is_running() and each.status() != "zombie" for each in children)
        )

        (deck.home.folder / "master.key").unlink()
        assert "master key" in deck.cli("transcribe", NOTE, status=1).stderr


@pytest.mark.slow
def test_pieces_join_with_no_lost_or_doubled_words(local_deck, user):
    local_deck.configure({"limits": {"piece_seconds": 15}})
    samples, text = audio.speech(60)
    reply = user.execute(speech(audio.m4a_index_last(samples), {"word_timestamps": True}))
    data = reply["result"]["data"]
    assert user.story(reply).count("TRANSFORM SUCCESS") >= 4
    errors = jiwer.process_words(" ".join(audio.words(text)), " ".join(audio.words(data["text"])))
    assert errors.insertions + errors.deletions <= 2
    assert errors.wer < 0.1
    starts = [word["start"] for segment in data["segments"] for word in segment["words"]]
    assert starts == sorted(starts)
    assert 50 < starts[-1] < 60


SENTENCE = audio.SENTENCES[0]
VOICE = audio.samples(SENTENCE.path)


@pytest.mark.parametrize(
    "save",
    [
        audio.webm_without_duration,
        audio.video_with_audio,
        lambda voice: audio.wav(np.stack([0 * voice, voice])),
        lambda voice: audio.wav(voice, 8000),
        lambda voice: audio.wav(voice, 48000),
    ],
    ids=["browser", "video", "right channel", "8 kHz", "48 kHz"],
)
def test_however_it_was_saved_it_says_the_same(local_deck, user, save):
    data = user.execute(speech(save(VOICE)))["result"]["data"]
    assert audio.words(data["text"]) == audio.words(SENTENCE.text)
    assert data["duration_s"] == pytest.approx(len(VOICE) / audio.RATE, abs=0.15)


@pytest.mark.parametrize("quiet", [audio.silence, audio.faint_noise])
def test_silence_has_no_words_and_causes_no_fallback(local_deck, user, api, quiet):
    local_deck.vault.set("groq", "gsk_unused")
    data = user.execute(speech(audio.wav(quiet(10))))["result"]["data"]
    assert (data["text"], data["no_speech"], api.calls) == ("", True, [])


def test_a_long_texts_ending_counts_and_a_dead_worker_is_restarted(local_deck, user):
    opening = "The committee met again to discuss the budget. " * 30
    reply = user.execute(embedding([opening + "It was approved.", opening + "Llueve en Bilbao."]))
    first, second = reply["result"]["data"]["embeddings"]
    assert first != second
    assert reply["warnings"]

    worker = local_deck.child("worker")
    worker.kill()
    eventually(lambda: not worker.is_running())
    texts = ["The cat is asleep", "El gato está dormido", "Tax returns are due in June"]
    cat, gato, tax = np.array(user.execute(embedding(texts))["result"]["data"]["embeddings"])
    assert cat @ gato > 0.8 > 0.3 > cat @ tax
