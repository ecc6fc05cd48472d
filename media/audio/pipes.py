"""Decoding audio from a pipe, with no more delay than its format needs."""

import re
from collections.abc import Callable, Iterator

import av

from contract.errors import BadInput
from media.audio.mono import SAMPLE_RATE
from media.audio.source import CONTAINER_OPTIONS, not_audio

_HEAD_BYTES = 12
_RAW_BYTES = 2**14
# FFmpeg would read a megabyte, half a minute of speech, before it gave up on raw samples.
_HAS_A_FORMAT = re.compile(
    rb"RIFF|RF64|OggS|fLaC|ID3|FLV|FORM|caff|\.snd|#!AMR|\x1a\x45\xdf\xa3|....ftyp"
    rb"|G\x40[\x00\x11]\x10|\xff[\xe2\xe3\xf1\xf2\xf3\xf9\xfa\xfb]",
    re.DOTALL,
)
# By default it also listens for seconds before it gives the first sample.
_NO_PROBING = {"probesize": "32", "analyzeduration": "1", "max_probe_packets": "1"}
# A program that writes a WAV header to a pipe cannot know the length.
_OPTIONS = CONTAINER_OPTIONS | _NO_PROBING | {"ignore_length": "1"}
_BROKEN = "The stream is damaged, or changed its format"
_NOT_FOR_PIPES = (
    "MP4 and M4A keep their index at the end, so they cannot be read as they come. "
    "Transcribe the file without --live, or pipe it in as WAV"
)


class _Pipe:
    def __init__(self, read: Callable[[int], bytes]) -> None:
        self._read = read
        self.head = b""
        while len(self.head) < _HEAD_BYTES and (more := read(_HEAD_BYTES - len(self.head))):
            self.head += more

    def read(self, count: int) -> bytes:
        data, self.head = self.head[:count], self.head[count:]
        return data or self._read(count)


def pcm_from(read: Callable[[int], bytes]) -> Iterator[bytes]:
    """16-bit mono samples at 16 kHz, which is also what a stream with no header is taken for.

    `read` must give what has arrived, without waiting for all that was asked for.
    """
    pipe = _Pipe(read)
    if not pipe.head:
        raise BadInput("No audio came", code="EMPTY_INPUT")
    return _decoded(pipe) if _HAS_A_FORMAT.match(pipe.head) else _raw(pipe)


def _raw(pipe: _Pipe) -> Iterator[bytes]:
    odd = b""
    while more := pipe.read(_RAW_BYTES):
        data = odd + more
        whole = len(data) - len(data) % 2
        odd = data[whole:]
        yield data[:whole]


def _decoded(pipe: _Pipe) -> Iterator[bytes]:
    resampler = av.AudioResampler("s16", "mono", SAMPLE_RATE)
    try:
        container = av.open(pipe, "r", container_options=_OPTIONS, metadata_errors="replace")
    except av.FFmpegError:
        raise not_audio() from None
    with container:
        if not container.streams.audio:
            raise BadInput("The stream has no audio track", code="NO_AUDIO_TRACK")
        try:
            for packet in container.demux(audio=0):
                try:
                    frames = packet.decode()
                except av.InvalidDataError:  # a stream that is joined or cut has a broken frame
                    continue
                for frame in frames:
                    for part in resampler.resample(frame):
                        yield part.to_ndarray().astype("<i2").tobytes()
        except (av.FFmpegError, ValueError):
            is_mp4 = container.format.name.startswith("mov")
            raise BadInput(_NOT_FOR_PIPES if is_mp4 else _BROKEN, code="INVALID_AUDIO") from None
