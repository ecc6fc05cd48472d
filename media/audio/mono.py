"""From decoded frames of any rate and layout to blocks at 16 kHz, and from those to mono."""

from collections.abc import Iterable, Iterator

import av
import numpy as np
from numpy.typing import NDArray

SAMPLE_RATE = 16000

Samples = NDArray[np.float32]

_BLOCK_SECONDS = 2
# PyAV's resampler is a reference cycle, so its buffers wait for the collector. They grow with the
# size of its input: to megabytes for a whole block.
_RESAMPLER_SAMPLES = 16384
_RAMP = np.linspace(1, 0, 160, dtype=np.float32)


class Converter:
    """Gives blocks with a column for each channel.

    It gathers frames, since a call into the resampler costs more than a frame does.
    """

    def __init__(self) -> None:
        self._shape: tuple[int, str, str] | None = None
        self._reset()

    def _reset(self) -> None:
        self._fifo = av.AudioFifo()
        self._resampler = av.AudioResampler("flt", rate=SAMPLE_RATE, threads=1)

    def add(self, frame: av.AudioFrame) -> Iterator[Samples]:
        shape = (frame.sample_rate, frame.format.name, frame.layout.name)
        if shape != self._shape:
            yield from self.flush()
            self._shape = shape
        frame.pts = None
        self._fifo.write(frame)
        if self._fifo.samples >= _BLOCK_SECONDS * frame.sample_rate:
            yield from self._convert(self._fifo.read_many(_RESAMPLER_SAMPLES))

    def flush(self) -> Iterator[Samples]:
        if self._shape is not None:
            yield from self._convert([*self._fifo.read_many(_RESAMPLER_SAMPLES, True), None])
            self._shape = None
            self._reset()

    def _convert(self, frames: Iterable[av.AudioFrame | None]) -> Iterator[Samples]:
        parts = [part for frame in frames for part in self._resampler.resample(frame) if part]
        if not parts:
            return
        samples = np.concatenate([part.to_ndarray()[0] for part in parts], dtype=np.float32)
        np.clip(samples, -1, 1, out=samples)
        samples[np.isnan(samples)] = 0
        yield samples.reshape(-1, parts[0].layout.nb_channels)


class Mixer:
    def __init__(self) -> None:
        self._weights: Samples = np.empty(0, np.float32)

    def mix(self, channels: Samples) -> Samples:
        if channels.shape[1] == 1:
            return channels[:, 0]
        weights = _weights(channels)
        mono: Samples = channels @ weights
        if len(self._weights) == len(weights):
            # A step in the weights would click.
            edge = channels[: len(_RAMP)]
            mono[: len(edge)] += edge @ (self._weights - weights) * _RAMP[: len(edge)]
        self._weights = weights
        return np.clip(mono, -1, 1, out=mono)


def _weights(channels: Samples) -> Samples:
    """Weights that mix the channels at the level of the loudest, inverting any out of phase.

    A plain mean would cancel a miswired pair, and leave one live channel of six 16 dB down.
    """
    products = channels.T @ channels
    power = products.diagonal()
    loudest = power.argmax()
    signs = np.where(products[loudest] < -0.5 * np.sqrt(power * power[loudest]), -1.0, 1.0)
    total = signs @ products @ signs
    gain = np.sqrt(power[loudest] / total) if total > power[loudest] else 1.0
    weights: Samples = (signs * signs[0] * gain).astype(np.float32)
    return weights
