"""Detecting a file that was cut short. FFmpeg plays what there is and reports nothing.

Most containers state sizes in bytes, which `is_cut_short` checks before any decoding. The rest
state a length in time, which `promised_seconds` gives for comparison with what was decoded.
Bare streams (ADTS, MPEG-TS, MP3 without a Xing frame) state neither.
"""

import struct
from typing import Literal, NamedTuple

from av.audio.stream import AudioStream

from contract.errors import BadInput
from media.audio.source import Source

# Programs that write to a pipe cannot know a size, and put one near 2**31 or 2**32.
_PLACEHOLDER = 0x7F000000
# Some writers count the header as data, or leave out a padding byte.
_SLACK_BYTES = 64
_MAX_CHUNKS = 100_000
_TAIL_BYTES = 256 * 1024

_SEGMENT = b"\x18\x53\x80\x67"
_CLUSTER = b"\x1f\x43\xb6\x75"
_BLOCKS = (b"\xa3", b"\xa0")
_ASF_FILE_PROPERTIES = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")


def truncated() -> BadInput:
    return BadInput(
        "The recording is cut short: the file ends before its own structure says it should. "
        "Copy or export it again",
        code="TRUNCATED_AUDIO",
    )


def is_cut_short(source: Source) -> bool:
    head = source.read_at(0, 4096)
    if head[4:8] in (b"ftyp", b"moov", b"mdat", b"wide") and head[0] == 0:
        return _mp4_is_cut(source)
    if head.startswith(b"OggS"):
        return _ogg_is_cut(source)
    if head.startswith(b"\x1a\x45\xdf\xa3"):
        return _matroska_is_cut(source, head)
    if head[:4] in (b"RIFF", b"RF64") and head[8:12] == b"WAVE":
        return _wav_is_cut(source, head)
    return _stated_size(source, head) > source.size + _SLACK_BYTES


def promised_seconds(source: Source, stream: AudioStream) -> float | None:
    """The audio's length, where the header counts its samples."""
    name = stream.container.format.name
    if name == "mp3":
        return _xing_seconds(source)
    if name in ("flac", "wv", "tta", "ape") and stream.duration and stream.time_base:
        return float(stream.duration * stream.time_base)
    return None


def index_overruns(source: Source, stream: AudioStream) -> bool:
    """Whether an MP4's index lists audio beyond the end of the file."""
    if not stream.container.format.name.startswith("mov") or not len(stream.index_entries):
        return False
    last = stream.index_entries[len(stream.index_entries) - 1]
    return last.pos + last.size > source.size


def id3_size(head: bytes) -> int:
    """The size of the ID3v2 tag that starts here, or 0."""
    if len(head) < 10 or not head.startswith(b"ID3"):
        return 0
    return 10 + (head[6] << 21 | head[7] << 14 | head[8] << 7 | head[9])


def _number(data: bytes, order: Literal["big", "little"] = "big") -> int:
    return int.from_bytes(data, order)


def _real(size: int) -> int:
    return size if size < _PLACEHOLDER else 0


def _stated_size(source: Source, head: bytes) -> float:
    """The size of the whole file according to its header, or 0."""
    if head.startswith(b"RIFF") and head[8:12] == b"AVI ":
        return _real(_number(head[4:8], "little"))
    if head.startswith(b"FORM") and head[8:11] == b"AIF":
        return _real(_number(head[4:8]))
    if head.startswith(b".snd"):
        return _real(_number(head[8:12]))
    if head.startswith(b"riff\x2e\x91\xcf\x11"):
        return _real(_number(head[16:24], "little"))
    if head.startswith(b"caff\x00\x01"):
        return _caf_size(source)
    if head.startswith(b"FLV\x01"):
        size = head.partition(b"\x08filesize\x00")[2][:8]
        return float(struct.unpack(">d", size)[0]) if len(size) == 8 else 0
    if head.startswith(b"\x30\x26\xb2\x75"):
        properties = head.partition(_ASF_FILE_PROPERTIES)[2]
        is_broadcast = _number(properties[72:73]) & 1
        return 0 if is_broadcast else _number(properties[24:32], "little")
    return 0


def _caf_size(source: Source) -> int:
    offset = 8
    for _ in range(_MAX_CHUNKS):
        header = source.read_at(offset, 12)
        if len(header) < 12 or _number(header[4:]) >= _PLACEHOLDER:
            break
        offset += 12 + _number(header[4:])
    return offset


def _wav_is_cut(source: Source, head: bytes) -> bool:
    offset = 12
    for _ in range(_MAX_CHUNKS):
        header = source.read_at(offset, 8)
        if len(header) < 8:
            # No data chunk was met. FFmpeg judges the file unless bytes are plainly missing.
            return _real(_number(head[4:8], "little")) > source.size
        size = _number(header[4:], "little")
        if header.startswith(b"data"):
            size = _number(head[28:36], "little") if head[12:16] == b"ds64" else _real(size)
            return offset + 8 + size > source.size + _SLACK_BYTES
        offset += 8 + size + size % 2
    return False


def _mp4_is_cut(source: Source) -> bool:
    offset, seen = 0, set()
    for _ in range(_MAX_CHUNKS):
        header = source.read_at(offset, 16)
        if len(header) < 8:
            break
        size, kind = _number(header[:4]), header[4:8]
        if size == 1:
            size = _number(header[8:])
        seen.add(kind)
        if size < 8:  # it runs to the end of the file
            break
        offset += size
        # Phones append trailers of their own, which are not boxes.
        if offset > source.size and kind in (b"moov", b"moof", b"mdat"):
            return True
    # HEIF and AVIF pictures are whole with `meta` in the place of `moov`.
    return not seen & {b"moov", b"meta"}


def _ogg_is_cut(source: Source) -> bool:
    """Recorders often leave out the end-of-stream mark, so only a partial last page counts."""
    tail = source.read_at(max(0, source.size - 2**16), 2**16)
    start = tail.rfind(b"OggS\x00")
    if start < 0:
        return False
    page = tail[start:]
    if len(page) < 27:
        return True
    length = 27 + page[26] + sum(page[27 : 27 + page[26]])
    return length > len(page) or (length < len(page) and b"OggS".startswith(page[length:]))


def _matroska_is_cut(source: Source, head: bytes) -> bool:
    start = head.find(_SEGMENT)
    if start < 0:
        return source.size < 64
    _, body, size = _element(head, start)
    if size:
        return body + size > source.size
    # A live recording has no overall size, but each block of its last cluster has one.
    tail = source.read_at(max(0, source.size - _TAIL_BYTES), _TAIL_BYTES)
    start = tail.rfind(_CLUSTER)
    if start < 0:
        return False
    _, offset, size = _element(tail, start)
    if tail[offset : offset + 1] not in (b"\xe7", b"\xbf"):  # those four bytes were audio
        return False
    if size:
        return offset + size > len(tail)
    while offset < len(tail):
        kind, body, size = _element(tail, offset)
        offset = body + size
        if offset > len(tail):
            return size > 0 and kind in _BLOCKS
    return False


def _element(data: bytes, offset: int) -> tuple[bytes, int, int]:
    """An EBML element's id, where its body starts, and the body's size (0 when unknown)."""
    middle = offset + 9 - data[offset].bit_length()
    width = 9 - _number(data[middle : middle + 1]).bit_length()
    unknown = (1 << 7 * width) - 1
    size = _number(data[middle : middle + width]) & unknown
    is_whole = middle + width <= len(data)
    return data[offset:middle], middle + width, size if is_whole and size != unknown else 0


def xing_end(source: Source) -> int | None:
    """Where an MP3's sound ends, if it has a Xing frame that counts its bytes."""
    xing = _xing(source)
    return xing.end if xing else None


class _Xing(NamedTuple):
    frame: bytes
    frames: int | None
    end: int | None


def _xing(source: Source) -> _Xing | None:
    offset = 0
    while size := id3_size(source.read_at(offset, 10)):
        offset += size
    frame = source.read_at(offset, 64)
    start = max(frame.find(b"Xing"), frame.find(b"Info"))
    if start < 4 or frame[0] != 0xFF:
        return None
    flags, frames, size = (_number(frame[start + at : start + at + 4]) for at in (4, 8, 12))
    has_frames = flags & 1 and frames < _PLACEHOLDER
    return _Xing(frame, frames if has_frames else None, offset + size if flags & 2 else None)


def _xing_seconds(source: Source) -> float | None:
    """The length in an MP3's Xing frame, unless every byte that it counts is there."""
    frame, frames, end = _xing(source) or (b"", None, None)
    if frames is None or (end is not None and end <= source.size):
        return None
    # MPEG-2 and 2.5 halve and quarter the rate, and both halve the samples in a frame.
    is_mpeg_2_5 = frame[1] & 0x18 == 0
    rate = (44100, 48000, 32000, 44100)[frame[2] >> 2 & 3]
    return frames * 1152 / rate * (2 if is_mpeg_2_5 else 1)
