"""Decoding a recording in a child process, which asks its parent for the bytes as it needs them.

The file may be gigabytes long and is encrypted, so the child gets neither a copy nor a path.
"""

import io
import multiprocessing
import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from multiprocessing.connection import Connection
from typing import Any, TypeVar

from contract.errors import LimitExceeded
from media import sandbox
from media.audio import pieces
from media.audio.pieces import Piece, Survey
from media.audio.source import Seekable, Source, open_container
from media.audio.tracks import Track
from media.sandbox import Caps

T = TypeVar("T")

_READ_BYTES = 2**18
_SHORT_BYTES = 2**21


def survey(
    file: Seekable,
    max_seconds: float,
    piece_seconds: float,
    only_track: int | None,
    caps: Caps,
    stop: threading.Event,
) -> tuple[Survey, bytes | None]:
    """Also gives the FLAC of a recording that is a single piece, which saves a second process."""
    read = partial(_surveyed, max_seconds, piece_seconds, only_track)
    (found,) = read(file) if _is_short_pcm(Source(file)) else _from_child(read, file, caps, stop)
    return found


def read_pieces(
    file: Seekable, tracks: list[Track], wanted: list[Piece], caps: Caps, stop: threading.Event
) -> Generator[tuple[Piece, bytes], None, None]:
    return _from_child(partial(pieces.read_pieces, tracks=tracks, pieces=wanted), file, caps, stop)


def creation_time(file: Seekable, caps: Caps, stop: threading.Event) -> str | None:
    """As the recorder wrote it in the container."""
    (found,) = _from_child(_creation_time, file, caps, stop)
    return found


def _creation_time(file: Seekable) -> Iterator[str | None]:
    with open_container(Source(file)) as container:
        yield container.metadata.get("creation_time")


def _is_short_pcm(source: Source) -> bool:
    """A short uncompressed WAV is safe to decode here, and a child process would delay it."""
    head = source.read_at(0, 22)
    is_pcm = head.startswith(b"RIFF") and head[8:] == b"WAVEfmt \x10\0\0\0\1\0"
    return is_pcm and source.size <= _SHORT_BYTES


def _surveyed(
    max_seconds: float, piece_seconds: float, only_track: int | None, file: Seekable
) -> Iterator[tuple[Survey, bytes | None]]:
    try:
        found = pieces.survey(file, max_seconds, piece_seconds, only_track)
    except LimitExceeded:
        raise LimitExceeded(
            f"The recording is over the limit of {max_seconds / 3600:g} hours "
            "(limits.recording_hours)"
        ) from None
    encoded = pieces.read_pieces(file, found.tracks, found.pieces)
    yield found, None if found.pieces[1:] else next(encoded)[1]


@dataclass(frozen=True)
class _Read:
    offset: int
    count: int


def _from_child(
    read: Callable[[Seekable], Iterable[T]], file: Seekable, caps: Caps, stop: threading.Event
) -> Generator[T, None, None]:
    source = Source(file)
    ours, theirs = multiprocessing.Pipe()
    with (
        ours,
        theirs,
        sandbox.started(partial(_send_all, read, theirs, source.size), caps, stop) as child,
    ):
        theirs.close()
        while True:
            child.check()
            if not ours.poll(sandbox.POLL_S):
                continue
            try:
                message = ours.recv()
            except (EOFError, OSError):
                break
            if isinstance(message, _Read):
                data = source.read_at(message.offset, message.count)
                with suppress(ConnectionError):
                    ours.send_bytes(data)
            else:
                yield message
        child.result()


def _send_all(read: Callable[[Seekable], Iterable[object]], parent: Connection, size: int) -> None:
    with parent:
        for item in read(io.BufferedReader(_ParentsFile(parent, size), _READ_BYTES)):
            parent.send(item)


class _ParentsFile(io.RawIOBase):
    def __init__(self, parent: Connection, size: int) -> None:
        self._parent, self._size, self._position = parent, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        self._parent.send(_Read(self._position, min(len(buffer), _READ_BYTES)))
        count = self._parent.recv_bytes_into(buffer)
        self._position += count
        return count
