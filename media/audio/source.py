"""Opening a caller's file with FFmpeg, which gets those bytes and can reach nothing else."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol

import av
from av.container import InputContainer

from contract.errors import BadInput

# Playlists and scripts (hls, concat, sdp, ...) name other files, so only these formats are allowed.
_FORMATS = (
    "aac,ac3,aiff,amr,ape,asf,au,avi,caf,dss,dts,eac3,flac,flv,loas,matroska,mov,mp3,mpeg,"
    "mpegts,mxf,nistsphere,ogg,rm,tta,w64,wav,wv"
)
CONTAINER_OPTIONS = {"format_whitelist": _FORMATS, "protocol_whitelist": "none"}
# FFmpeg decodes a picture or two while it probes. 8K video fits; a decompression bomb does not.
_PROBE_OPTIONS = {"max_pixels": "40000000"}


class Seekable(Protocol):
    """What media needs of a binary file."""

    def read(self, size: int, /) -> bytes: ...

    def seek(self, offset: int, whence: int = ..., /) -> int: ...


class Source:
    """Keeps the file's own failures apart from FFmpeg's, which would take them for bad audio.

    It has no `name`, so a format is told by content and never by extension.
    """

    def __init__(self, file: Seekable) -> None:
        self._file = file
        self._position = 0
        self._failure: Exception | None = None
        self.size = file.seek(0, io.SEEK_END)

    def read_at(self, offset: int, count: int) -> bytes:
        """Fewer than `count` bytes only at the end of the file."""
        count = min(count, self.size - offset)
        if count <= 0:
            return b""
        self._file.seek(offset)
        data = b""
        while len(data) < count and (more := self._file.read(count - len(data))):
            data += more
        return data

    def raise_failure(self) -> None:
        if self._failure:
            raise self._failure

    # The methods below are called by FFmpeg.

    def read(self, count: int) -> bytes:
        if self._failure:
            return b""
        try:
            data = self.read_at(self._position, count)
        except Exception as error:  # noqa: BLE001 - raise_failure raises it, outside FFmpeg
            self._failure = error
            return b""
        self._position += len(data)
        return data

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + (0, self._position, self.size)[whence]
        if not 0 <= position < 2**63:
            return -1
        self._position = position
        return position

    def tell(self) -> int:
        return self._position


@contextmanager
def open_container(source: Source) -> Iterator[InputContainer]:
    source.seek(0)
    try:
        container = av.open(
            source,
            "r",
            container_options=CONTAINER_OPTIONS,
            options=_PROBE_OPTIONS,
            metadata_errors="replace",
        )
    except av.FFmpegError:
        container = None
    if container is None:
        source.raise_failure()
        raise not_audio()
    with container:
        source.raise_failure()
        yield container


def not_audio() -> BadInput:
    return BadInput(
        "The file is not audio or video in a known format, such as WAV, MP3, M4A, Ogg, FLAC, "
        "WebM or MP4. Raw PCM does not state its sample rate: send it with a WAV header",
        code="INVALID_AUDIO",
    )
