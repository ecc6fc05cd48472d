"""Long, bilingual and hard recordings, made of the speech sets."""

from itertools import count
from pathlib import Path

import numpy as np
from scipy import signal

from benchmarks.word_errors import LONG_SET, SHORT_SETS, Clip, read_clips
from tests.support import audio


def recording(data: Path, language: str, minutes: float) -> tuple[np.ndarray, str]:
    """The language's recordings end to end, readings first, and their text.

    They last about seven minutes. Each further round is 5% faster, so that no audio comes twice.
    """
    clips = [clip for clip in read_clips(data, LONG_SET, *SHORT_SETS) if clip.language == language]
    parts, texts = [], []
    for turn in count():
        rounds, index = divmod(turn, len(clips))
        samples = audio.samples(clips[index].path)
        times = np.arange(0, len(samples) - 1, 1.05**rounds)
        parts.append(np.interp(times, np.arange(len(samples)), samples / np.abs(samples).max() / 2))
        texts.append(clips[index].text)
        if sum(map(len, parts)) >= minutes * 60 * audio.RATE:
            break
    return np.concatenate(parts), " ".join(texts)


def joined(clips: list[Clip], overlap_s: float = 0) -> np.ndarray:
    """End to end at one level. Each starts `overlap_s` before the one before it ends."""
    whole = np.empty(0, np.float32)
    for clip in clips:
        samples = audio.samples(clip.path)
        start = max(0, len(whole) - round(overlap_s * audio.RATE))
        whole = np.pad(whole, (0, max(0, start + len(samples) - len(whole))))
        whole[start : start + len(samples)] += samples / np.abs(samples).max() / 2
    return whole


def in_turns(first: list[Clip], second: list[Clip], turn_s: float) -> list[Clip]:
    """Clips from each list in turn, changing after `turn_s`, until one list runs out."""
    order, speaking, waiting, seconds = [], list(first), list(second), 0.0
    while speaking:
        order.append(speaking.pop(0))
        seconds += len(audio.samples(order[-1].path)) / audio.RATE
        if seconds >= turn_s:
            speaking, waiting, seconds = waiting, speaking, 0
    return order


def babble(length: int, voices: list[Clip]) -> np.ndarray:
    """Six people who talk at once."""
    talk = joined(voices, overlap_s=1)
    return sum(np.resize(np.roll(talk, len(talk) * voice // 6), length) for voice in range(6))


def with_noise(samples: np.ndarray, noise: np.ndarray, snr_db: float) -> np.ndarray:
    mixed = samples + noise * samples.std() / noise.std() / 10 ** (snr_db / 20)
    return (mixed / np.abs(mixed).max() / 2).astype(np.float32)


def in_a_room(samples: np.ndarray, decay_s: float = 0.7) -> np.ndarray:
    """Far from the microphone: the echoes are as loud as the voice, and fall 60 dB in `decay_s`."""
    times = np.arange(round(decay_s * audio.RATE)) / audio.RATE
    response = np.random.default_rng(0).normal(size=len(times)) * 10 ** (-3 * times / decay_s)
    response[0] = np.linalg.norm(response)
    return signal.fftconvolve(samples, response)[: len(samples)]


def by_telephone(samples: np.ndarray) -> np.ndarray:
    band = signal.butter(6, (300, 3400), "bandpass", fs=audio.RATE, output="sos")
    narrow = signal.sosfilt(band, samples)
    return np.clip(narrow / np.abs(narrow).max(), -0.4, 0.4).astype(np.float32)


def hard_recordings(clips: list[Clip], others: list[Clip]) -> dict[str, np.ndarray]:
    """The clips as they might be recorded. `others` talk in the background."""
    clean = joined(clips)
    crowd = babble(len(clean), others)
    hiss = np.random.default_rng(0).normal(size=len(clean))
    hurried = joined(clips, overlap_s=2)
    return {
        "babble": with_noise(clean, crowd, 5),
        "room": with_noise(in_a_room(clean), hiss, 15),
        "telephone": by_telephone(with_noise(clean, hiss, 8)),
        "crosstalk": with_noise(in_a_room(hurried, 0.4), crowd[: len(hurried)], 12),
    }
