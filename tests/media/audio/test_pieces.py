import io
import subprocess
import sys
import threading
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

from contract.errors import Cancelled, LimitExceeded
from media.audio import sandboxed
from media.audio.clips import SAMPLE_RATE, decode
from media.audio.pieces import read_pieces, survey
from media.audio.tracks import Track
from media.sandbox import Caps
from tests.support import audio

TRACKS = [Track(1)]


def plan(samples, piece_seconds=10):
    return survey(io.BytesIO(audio.wav(samples)), 1000, piece_seconds)


@pytest.mark.parametrize("seed", range(40))
def test_pieces_tile_any_recording(seed):
    random = np.random.default_rng(seed)
    piece_seconds = random.choice([1, 2.51, 10, 20])
    length = round(piece_seconds * SAMPLE_RATE) * random.integers(1, 4)
    length += random.choice([-1, 0, 1, 400, 1 - length, random.integers(length)])
    sound = [audio.speech(20)[0], audio.faint_noise(1, level=0.1), audio.silence(1)][seed % 3]
    found = plan(np.resize(sound, length), piece_seconds)

    pieces = found.pieces
    assert found.seconds == pieces[-1].end_s == length / SAMPLE_RATE
    assert pieces[0].start_s == 0
    assert [piece.index for piece in pieces] == list(range(len(pieces)))
    assert all(first.end_s == second.start_s for first, second in pairwise(pieces))
    assert all(piece.seconds <= piece_seconds for piece in pieces)
    if found.seconds <= piece_seconds:
        assert len(pieces) == 1
    else:
        assert all(piece.seconds >= piece_seconds / 5 for piece in pieces)


@pytest.mark.parametrize("background", ["none", "hiss", "hum"])
def test_cuts_fall_between_sentences(background):
    samples, _ = audio.speech(50)
    noise = {
        "none": 0,
        "hiss": audio.faint_noise(50, level=samples.std() / 3),
        "hum": 0.25 * np.sin(2 * np.pi * 50 * np.arange(len(samples)) / SAMPLE_RATE),
    }[background]
    pieces = plan(samples + noise, 12).pieces
    assert len(pieces) >= 5
    for piece in pieces[1:]:
        assert np.abs(samples[piece.start_sample - 1600 : piece.start_sample + 1600]).max() < 0.01


def test_a_long_pause_beats_a_later_short_one():
    samples = audio.faint_noise(15, level=0.1)
    samples[6 * SAMPLE_RATE : 7 * SAMPLE_RATE] *= 0.01
    samples[9 * SAMPLE_RATE : int(9.3 * SAMPLE_RATE)] = 0
    assert plan(samples).pieces[0].end_s == pytest.approx(6.5, abs=0.05)


SPEECH, _ = audio.speech(8)
SILENT = {
    "zeros": audio.silence(10),
    "one sample": audio.silence(1 / SAMPLE_RATE),
    "offset": audio.silence(10) + 0.1,
    "faint noise": audio.faint_noise(10),
    "three minutes of it": audio.faint_noise(180),
    "rumble": np.convolve(audio.faint_noise(10), np.ones(8) / 4),
}
NOT_SILENT = {
    "speech": SPEECH,
    "speech 55 dB down": SPEECH / 560,
    "speech as faint as the noise": SPEECH / SPEECH.std() * 0.002 + audio.faint_noise(8),
    "a faint syllable": SPEECH[8000:12000] / 100,
    "a faint word in minutes of noise": audio.faint_noise(180)
    + np.pad(SPEECH[4000:10000] / 50, (SAMPLE_RATE * 90, SAMPLE_RATE * 90 - 6000)),
    "loud noise": audio.faint_noise(10, level=0.1),
}


@pytest.mark.parametrize("name", SILENT | NOT_SILENT)
def test_silent_means_certainly_no_speech(name):
    (piece,) = plan((SILENT | NOT_SILENT)[name], 180).pieces
    assert piece.silent == (name in SILENT)


def test_silence_is_judged_piece_by_piece():
    pieces = plan(np.concatenate([SPEECH, audio.silence(20), SPEECH])).pieces
    silent = [piece.silent for piece in pieces]
    assert silent == [piece.start_s > 7.7 and piece.end_s < 28.1 for piece in pieces]
    assert any(silent)


@pytest.fixture(scope="module")
def recording():
    samples, _ = audio.speech(40)
    file = io.BytesIO(audio.encode(np.stack([samples, samples / 2]), "mp3", "libmp3lame", 44100))
    return file, survey(file, 100, 10).pieces


@pytest.mark.parametrize("chosen", [slice(None), slice(1, None, 2), slice(-1, None), slice(0)])
def test_any_pieces_are_read_to_the_sample(recording, chosen):
    file, pieces = recording
    whole = decode(file, 100)
    read = list(read_pieces(file, TRACKS, pieces[chosen]))
    assert [piece for piece, _ in read] == pieces[chosen]
    for piece, flac in read:
        expected = whole[piece.start_sample : piece.end_sample]
        np.testing.assert_allclose(decode(io.BytesIO(flac), 10), expected, atol=2**-15)


def test_a_second_survey_is_the_same(recording):
    file, pieces = recording
    assert survey(file, 100, 10).pieces == pieces


def test_pieces_out_of_order_are_an_error(recording):
    file, pieces = recording
    with pytest.raises(ValueError, match="ascending"):
        list(read_pieces(file, TRACKS, pieces[::-1]))


def test_stop_ends_the_work(recording):
    file, pieces = recording
    stop = threading.Event()
    reading = sandboxed.read_pieces(file, TRACKS, pieces, Caps(), stop)
    assert next(reading) == next(read_pieces(file, TRACKS, pieces))
    stop.set()
    with pytest.raises(Cancelled):
        next(reading)
    with pytest.raises(Cancelled), audio.SENTENCES[0].path.open("rb") as compressed:
        sandboxed.survey(compressed, 100, 10, None, Caps(), stop)


def test_the_limit_is_named_in_hours(tmp_path):
    audio.write_long_opus(tmp_path / "long.ogg", 7300)
    with (tmp_path / "long.ogg").open("rb") as file, pytest.raises(LimitExceeded, match="2 hours"):
        survey(file, 7200, 180)


PEAK = """
import gc, sys, psutil
from media.audio.pieces import read_pieces, survey
gc.disable()  # memory that only the cycle collector frees is not flat
with open(sys.argv[1], "rb") as file:
    found = survey(file, 1e5, 180)
    read = read_pieces(file, found.tracks, found.pieces)
    peak = max(psutil.Process().memory_info().rss for _ in read)
print(found.seconds, peak)
"""


@pytest.mark.slow
@pytest.mark.parametrize("minutes", [24, 240])
def test_memory_does_not_grow_with_length(tmp_path, minutes, monkeypatch):
    # Otherwise glibc keeps a varying 20 MB or so of freed buffers, which hides what is in use.
    monkeypatch.setenv("MALLOC_MMAP_THRESHOLD_", "131072")
    peaks = []
    for seconds in (360, minutes * 60):
        audio.write_long_opus(tmp_path / "long.ogg", seconds)
        command = [sys.executable, "-c", PEAK, tmp_path / "long.ogg"]
        length, peak = subprocess.check_output(command, cwd=Path(__file__).parents[3]).split()
        assert float(length) == pytest.approx(seconds, abs=0.15)
        peaks.append(int(peak))
    assert peaks[1] < 1.3 * peaks[0]
