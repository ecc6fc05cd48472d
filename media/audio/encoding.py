"""Synthesised samples as a file, at the speed that was asked for."""

import base64
import io
from collections.abc import Iterable, Iterator
from fractions import Fraction

import av
import av.filter
import numpy as np

from contract.modules.tts_engine import SAMPLE_RATE, AudioFormat, Speech, TtsOptions

# Container, codec and bits per second.
_ENCODINGS: dict[AudioFormat, tuple[str, str, int]] = {
    "mp3": ("mp3", "libmp3lame", 64_000),
    "opus": ("ogg", "libopus", 32_000),
    "aac": ("adts", "aac", 64_000),
    "flac": ("flac", "flac", 0),
    "wav": ("wav", "pcm_s16le", 0),
    "pcm": ("s16le", "pcm_s16le", 0),
}
_SHORTEST_S = 0.3


def speech_of(parts: Iterable[bytes], rate: int, options: TtsOptions) -> Speech:
    """`parts` are 16-bit mono samples, `rate` to the second."""
    container_name, codec, bit_rate = _ENCODINGS[options.format]
    output, samples = io.BytesIO(), 0
    with av.open(output, "w", format=container_name) as container:
        stream = container.add_stream(codec, SAMPLE_RATE, layout="mono", bit_rate=bit_rate)
        assert isinstance(stream, av.AudioStream)  # noqa: S101
        for frame in _paced(parts, rate, options.speed):
            frame.pts, frame.time_base = samples, Fraction(1, SAMPLE_RATE)
            samples += frame.samples
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return Speech(
        audio=base64.b64encode(output.getbuffer()).decode(),
        format=options.format,
        duration_s=round(samples / SAMPLE_RATE, 3),
        language=options.language,
    )


def _paced(parts: Iterable[bytes], rate: int, speed: float) -> Iterator[av.AudioFrame]:
    graph = av.filter.Graph()
    # FFmpeg's atempo keeps the pitch. It is best from 0.5 to 2, so beyond that it runs twice.
    tempos = [] if speed == 1 else [speed] if 0.5 <= speed <= 2 else [speed**0.5] * 2
    graph.link_nodes(
        graph.add_abuffer(
            sample_rate=rate, format="s16", layout="mono", time_base=Fraction(1, rate)
        ),
        *(graph.add("atempo", str(tempo)) for tempo in tempos),
        graph.add("aformat", f"sample_fmts=s16:sample_rates={SAMPLE_RATE}"),
        graph.add("abuffersink"),
    ).configure()
    for frame in _frames(_long_enough(parts, rate) if tempos else parts, rate):
        graph.push(frame)
        while True:
            try:
                ready = graph.pull()
            except (av.BlockingIOError, av.EOFError):
                break
            assert isinstance(ready, av.AudioFrame)  # noqa: S101
            yield ready


def _long_enough(parts: Iterable[bytes], rate: int) -> Iterator[bytes]:
    """The tempo filter makes nothing of less than a few of its windows, so add silence to that."""
    missing = 2 * round(_SHORTEST_S * rate)
    for part in parts:
        missing -= len(part)
        yield part
    if missing > 0:
        yield bytes(missing)


def _frames(parts: Iterable[bytes], rate: int) -> Iterator[av.AudioFrame | None]:
    for part in parts:
        samples = np.frombuffer(part, "<i2")[None]
        frame = av.AudioFrame.from_ndarray(samples, format="s16", layout="mono")
        frame.sample_rate = rate
        yield frame
    yield None
