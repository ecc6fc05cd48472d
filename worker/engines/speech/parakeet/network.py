"""Parakeet's layers and its greedy search: samples in, timed tokens out."""

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from contract.errors import SetupError
from media.audio.clips import SAMPLE_RATE, Samples
from worker.engines.onnx_sessions import onnx_session

ENCODER_FILE, DECODER_FILE = "encoder.onnx", "decoder.onnx"
FILTERS_FILE, REFERENCE_FILE = "mel_filters.npy", "reference.npz"

LONGEST_S = 15
"""In longer windows it drops whole sentences."""

# Sound int8 gives over 0.98. Products that saturate give under 0.5.
_LEAST_SIMILARITY = 0.9
_LEAST_SAMPLES = SAMPLE_RATE // 4

Floats = NDArray[np.float32]


class Token(NamedTuple):
    id: int
    start: float
    end: float
    logprob: float


def is_parakeet(folder: Path) -> bool:
    return (folder / ENCODER_FILE).exists()


class Features:
    def __init__(self, folder: Path) -> None:
        self._config = config = json.loads((folder / "config.json").read_text())
        self._filters = np.load(folder / FILTERS_FILE)
        margin = (config["n_fft"] - config["win_length"]) // 2
        self._taper = np.pad(np.hanning(config["win_length"]), margin).astype(np.float32)

    def __call__(self, samples: Samples) -> Floats:
        """Log-mel, a row for each frame, with each bin normalized over the window."""
        size, hop = self._config["n_fft"], self._config["hop_length"]
        sharpened = np.append(samples[:1], samples[1:] - self._config["preemphasis"] * samples[:-1])
        frames = sliding_window_view(np.pad(sharpened, size // 2), size)[::hop]
        power = np.abs(np.fft.rfft(frames[: len(samples) // hop] * self._taper)) ** 2
        mel = np.log(power @ self._filters + 2**-24)
        normalized: Floats = (mel - mel.mean(axis=0)) / (mel.std(axis=0, ddof=1) + 1e-5)
        return normalized.astype(np.float32)


class ParakeetNetwork:
    def __init__(self, folder: Path, threads: int) -> None:
        self._config = config = json.loads((folder / "config.json").read_text())
        self.features = Features(folder)
        self._frame_s = config["hop_length"] * config["subsampling_factor"] / SAMPLE_RATE
        self._encoder = onnx_session(folder / ENCODER_FILE, threads)
        # A step is too short to share between threads.
        self._decoder = onnx_session(folder / DECODER_FILE, threads=1)
        self._check(folder)

    def read(self, samples: Samples) -> list[Token]:
        samples = np.pad(samples, (0, max(0, _LEAST_SAMPLES - len(samples))))
        return self.search(self.encode(self.features(samples)))

    def encode(self, features: Floats) -> Floats:
        frames: Floats = self._encoder.run(None, {"features": features})[0]
        return frames

    def search(self, frames: Floats) -> list[Token]:
        """Each step gives a token or a blank, and the number of frames that it lasts."""
        config, tokens = self._config, []
        blank, size = config["blank_token_id"], config["vocab_size"]
        last, state = blank, np.zeros(config["state_shape"], np.float32)
        at = stalled = 0
        while at < len(frames):
            logits, next_state = self._step(frames[at], last, state)
            best = int(logits[:size].argmax())
            length = config["durations"][logits[size:].argmax()]
            if best != blank:
                logprob = -float(np.log(np.exp(logits[:size] - logits[best]).sum()))
                start, end = at * self._frame_s, (at + max(1, length)) * self._frame_s
                tokens.append(Token(best, start, end, logprob))
                last, state = best, next_state
            stalled = 0 if length else stalled + 1
            if stalled and (best == blank or stalled == config["max_symbols_per_step"]):
                length, stalled = 1, 0
            at += length
        return tokens

    def _step(self, frame: Floats, token: int, state: Floats) -> tuple[Floats, Floats]:
        inputs = {"frame": frame[None], "token": np.array([token]), "state": state}
        logits, state = self._decoder.run(None, inputs)
        return logits[0], state

    def _check(self, folder: Path) -> None:
        """Compare with what the original gave in float32.

        Done at each load, since int8 differs by processor and a cache may come from another one.
        """
        with np.load(folder / REFERENCE_FILE) as reference:
            frames = self.encode(self.features(reference["samples"]))
            state = np.zeros(self._config["state_shape"], np.float32)
            logits, _ = self._step(frames[0], self._config["blank_token_id"], state)
            similarity = np.min(
                [
                    np.corrcoef(found.ravel(), reference[name].ravel())[0, 1]
                    for name, found in (("frames", frames), ("logits", logits))
                ]
            )
        if not similarity >= _LEAST_SIMILARITY:
            raise SetupError(
                f"Parakeet in int8 gives wrong results on this processor (a correlation of "
                f"{similarity:.2f} with the original). Set WORKER_ASR_MODEL=openai/whisper-small."
            )
