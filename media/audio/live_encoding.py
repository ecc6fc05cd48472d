"""Compressing samples as they arrive from a microphone."""

import io

import av
import numpy as np

_BITS_PER_SECOND = 32_000


class OpusRecording:
    """An Ogg file in memory, which grows by 14 MB an hour."""

    def __init__(self, rate: int) -> None:
        self._rate, self._samples = rate, 0
        self._file = io.BytesIO()
        self._container = av.open(self._file, "w", format="ogg")
        self._stream = self._container.add_stream(
            "libopus", rate, layout="mono", bit_rate=_BITS_PER_SECOND
        )

    @property
    def seconds(self) -> float:
        return self._samples / self._rate

    def add(self, pcm: bytes) -> None:
        """16-bit mono samples."""
        samples = np.frombuffer(pcm, "<i2")[None]
        frame = av.AudioFrame.from_ndarray(samples, format="s16", layout="mono")
        frame.sample_rate, frame.pts = self._rate, self._samples
        self._samples += frame.samples
        self._container.mux(self._stream.encode(frame))

    def finish(self) -> bytes:
        self._container.mux(self._stream.encode(None))
        self._container.close()
        return self._file.getvalue()
