"""Measuring the sound that damage has taken from a recording.

A bare stream, such as MP3, has no timestamps. FFmpeg skips what it cannot read and plays on, so
only the bytes between two good frames say how much is missing.
"""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum, auto

from media.audio.source import Source
from media.audio.truncation import id3_size, xing_end

BARE_FORMATS = ("aac", "ac3", "eac3", "loas", "mp3")
# Less than this is a click, or the seam of two files that were joined.
_LEAST_LOSS_S = 0.2
_LEAST_GAP_S = 1
_WINDOW_BYTES = 2**17
_HEAD_BYTES = 16
# The last frame may be lost with the padding, since FFmpeg reads the two as one packet.
_LONGEST_FRAME_BYTES = 1441
# With no header to say where the sound ends, more zeros than this are taken for lost sound.
_MOST_PADDING_BYTES = 2**16


class Cause(IntEnum):
    """The greater names a loss that has two."""

    UNKNOWN = auto()
    """A recorder may only have paused, or the file may end in something else."""
    DAMAGE = auto()
    CUT = auto()


@dataclass(frozen=True)
class Loss:
    start_s: float
    end_s: float
    cause: Cause

    @property
    def seconds(self) -> float:
        return self.end_s - self.start_s

    @property
    def is_gap(self) -> bool:
        """Whether enough was certainly lost to make the transcript PARTIAL."""
        return self.cause is Cause.CUT or (
            self.cause is Cause.DAMAGE and self.seconds >= _LEAST_GAP_S
        )


def merged(losses: Iterable[Loss]) -> list[Loss]:
    """Those that can be heard, in order. What lies close together is one loss."""
    runs: list[Loss] = []
    for loss in sorted(losses, key=lambda each: each.start_s):
        if runs and loss.start_s - runs[-1].end_s < _LEAST_LOSS_S:
            last = runs.pop()
            runs.append(
                Loss(last.start_s, max(last.end_s, loss.end_s), max(last.cause, loss.cause))
            )
        else:
            runs.append(loss)
    return [each for each in runs if each.seconds >= _LEAST_LOSS_S]


class Positions:
    """Tells damage from a pause in a file of one stream: only damage leaves bytes unread."""

    def __init__(self) -> None:
        self._first: int | None = None
        self._last = 0
        self._last_at_s = 0.0
        # Ogg's timestamps may jump a page after its bytes do.
        self._skipped_s = deque([0.0], maxlen=2)

    def skipped_seconds(self, position: int | None, given_s: float) -> float:
        """What the bytes just before the packet at `position` should have held, and did not."""
        if position is not None and position != self._last:  # an Ogg page's packets share one
            self._first = position if self._first is None else self._first
            before = self._last - self._first
            held_s = (position - self._last) * self._last_at_s / before if before > 0 else 0
            self._skipped_s.append(held_s - (given_s - self._last_at_s))
            self._last, self._last_at_s = position, given_s
        return max(self._skipped_s)


class BareStream:
    """Finds each good packet in the file, since FFmpeg's `pos` hides the bytes that it skipped."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._window_at, self._window = 0, b""
        self._position = self._bytes = 0
        self._seconds = 0.0

    def lost_before(self, packet: bytes, seconds: float) -> float:
        lost = 0.0
        if not self._window.startswith(packet, self._position - self._window_at):
            self._skip_tags()
            start = self._find(packet[:_HEAD_BYTES])
            if start is None:  # part of a tag, which happened to decode
                return 0
            lost, self._position = self._lost_until(start), start
        self._position += len(packet)
        self._bytes += len(packet)
        self._seconds += seconds
        return lost

    def lost_at_end(self) -> float:
        self._skip_tags()
        if self._from(self._position).startswith(b"LYRICSBEGIN"):
            return 0
        end = _start_of_final_tags(self._source)
        return 0 if self._is_padding(end) else self._lost_until(end)

    def _is_padding(self, end: int) -> bool:
        """Whether only zeros are left, and not in the place of sound that was never written."""
        stated_end = xing_end(self._source)
        if stated_end > self._position + _LONGEST_FRAME_BYTES:
            return False
        if not stated_end and end - self._position > _MOST_PADDING_BYTES:
            return False
        return not any(
            self._source.read_at(at, min(_WINDOW_BYTES, end - at)).strip(b"\0")
            for at in range(self._position + _LONGEST_FRAME_BYTES, end, _WINDOW_BYTES)
        )

    def _lost_until(self, position: int) -> float:
        return max(0, position - self._position) * self._seconds / (self._bytes or 1)

    def _skip_tags(self) -> None:
        """Files that were joined, and recordings of radio, have tags between their frames."""
        while size := _tag_size(self._from(self._position)):
            self._position += size

    def _find(self, head: bytes) -> int | None:
        if self._from(self._position).startswith(head):
            return self._position
        for at in range(self._position, self._source.tell(), _WINDOW_BYTES):
            if (found := self._source.read_at(at, _WINDOW_BYTES + _HEAD_BYTES).find(head)) >= 0:
                return at + found
        return None

    def _from(self, position: int) -> bytes:
        """The first few bytes there."""
        if not 0 <= position - self._window_at <= len(self._window) - 2 * _HEAD_BYTES:
            self._window_at, self._window = position, self._source.read_at(position, _WINDOW_BYTES)
        start = position - self._window_at
        return self._window[start : start + 2 * _HEAD_BYTES]


def _start_of_final_tags(source: Source) -> int:
    """An APE tag may have only a footer, so it is found from the end, behind any ID3v1 tag."""
    end = source.size
    if source.read_at(max(0, end - 128), 3) == b"TAG":
        end -= 128
    footer = source.read_at(max(0, end - 32), 32)
    if footer.startswith(b"APETAGEX"):
        has_header = int.from_bytes(footer[20:24], "little") >> 31
        end -= int.from_bytes(footer[12:16], "little") + 32 * has_header
    return end


def _tag_size(head: bytes) -> int:
    if head.startswith(b"APETAGEX"):
        return 32 + int.from_bytes(head[12:16], "little")
    return 128 if head.startswith(b"TAG") else id3_size(head)
