"""Whole clips as 16 kHz mono samples, and samples as FLAC."""

import io
from collections.abc import Iterable

import av
import numpy as np

from media.audio.decoding import blocks
from media.audio.mono import SAMPLE_RATE, Samples
from media.audio.source import Seekable

__all__ = ["SAMPLE_RATE", "Samples", "decode", "encode_flac", "encode_flac_blocks"]


def decode(file: Seekable, max_seconds: float) -> Samples:
    """All of a short recording, as float32 mono. A minute takes 4 MB."""
    return np.concatenate(list(blocks(file, max_seconds)))


def encode_flac(samples: Samples) -> bytes:
    """16-bit FLAC of 16 kHz mono samples."""
    return encode_flac_blocks([samples])


def encode_flac_blocks(parts: Iterable[Samples]) -> bytes:
    output = io.BytesIO()
    with av.open(output, "w", format="flac") as container:
        # Level 2 is a few percent larger than the default and much faster.
        options = {"compression_level": "2", "frame_size": "4096"}
        stream = container.add_stream("flac", SAMPLE_RATE, options, layout="mono", format="s16")
        stream.codec_context.thread_count = 1
        container.start_encoding()
        for part in parts:
            if len(part):
                pcm = np.clip(np.rint(part * 32768), -32768, 32767).astype(np.int16)
                frame = av.AudioFrame.from_ndarray(pcm[None], format="s16", layout="mono")
                frame.sample_rate = SAMPLE_RATE
                container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return output.getvalue()
