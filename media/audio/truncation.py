"""Detecting a file that was cut short. FFmpeg plays what there is and reports nothing.

Most containers state their size in bytes, and a few their length in samples. Bare streams (ADTS,
MPEG-TS, MP3 without a Xing frame) state neither.
"""

import struct
from typing import Literal

import av
from av.audio.stream import AudioStream
from av.container import InputContainer

from media.audio.source import Source

# Programs that write to a pipe cannot know a size, and put one near 2**31 or 2**32.
_PLACEHOLDER = 0x7F000000
# Some writers count the header as data, or leave out a padding byte.
_SLACK_BYTES = 64
# Headers count the encoder's padding, which decoding drops.
PADDING_S = 0.25
_MAX_CHUNKS = 100_000
_TAIL_BYTES = 256 * 1024

_SEGMENT = b"\x18\x53\x80\x67"
_CLUSTER = b"\x1f\x43\xb6\x75"
_BLOCKS = (b"\xa3", b"\xa0")
_ASF_FILE_PROPERTIES = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")


def missing_seconds(
    source: Source, container: InputContainer, stream: AudioStream, decoded_s: float
) -> float:
    """How much the file lacks after what was decoded: 0 if it is whole.

    Where it does not state its length, this is estimated from the bytes that it lacks.
    """
    name = container.format.name
    stated_s = (
        float(stream.duration * stream.time_base) if stream.duration and stream.time_base else 0
    )
    size = max(stated_size(source), _indexed_size(stream))
    if name in ("flac", "wv", "tta", "ape") or (name == "mp3" and xing_end(source) > source.size):
        return stated_s - decoded_s if stated_s - decoded_s > PADDING_S else 0
    if size <= source.size:
        return 0
    stated_s = stated_s or (container.duration or 0) / av.time_base
    if name.startswith(("mov", "matroska")) and stated_s - decoded_s > PADDING_S:
        return stated_s - decoded_s
    return max(decoded_s * (size / source.size - 1), PADDING_S)


def stated_size(source: Source) -> float:
    """Where the file ends according to its own structure, or 0."""
    head = source.read_at(0, 4096)
    if head[4:8] in (b"ftyp", b"moov", b"mdat", b"wide") and head[0] == 0:
        return _mp4_size(source)
    if head.startswith(b"OggS"):
        return _ogg_size(source)
    if head.startswith(b"\x1a\x45\xdf\xa3"):
        return _matroska_size(source, head)
    return _size_in_header(source, head) - _SLACK_BYTES


def xing_end(source: Source) -> int:
    """Where an MP3's sound ends, if it has a Xing frame that counts its bytes; otherwise 0."""
    offset = 0
    while size := id3_size(source.read_at(offset, 10)):
        offset += size
    frame = source.read_at(offset, 64)
    start = max(frame.find(b"Xing"), frame.find(b"Info"))
    if start < 4 or frame[0] != 0xFF:
        return 0
    flags, frames, size = (_number(frame[start + at : start + at + 4]) for at in (4, 8, 12))
    return offset + size if flags & 3 == 3 and _real(frames) else 0


def id3_size(head: bytes) -> int:
    """The size of the ID3v2 tag that starts here, or 0."""
    if len(head) < 10 or not head.startswith(b"ID3"):
        return 0
    return 10 + (head[6] << 21 | head[7] << 14 | head[8] << 7 | head[9])


def _number(data: bytes, order: Literal["big", "little"] = "big") -> int:
    return int.from_bytes(data, order)


def _real(size: int) -> int:
    return size if size < _PLACEHOLDER else 0


def _indexed_size(stream: AudioStream) -> int:
    """Where the last audio that an MP4's index lists ends."""
    if not stream.container.format.name.startswith("mov") or not len(stream.index_entries):
        return 0
    last = stream.index_entries[len(stream.index_entries) - 1]
    return last.pos + last.size


def _size_in_header(source: Source, head: bytes) -> float:
    if head[:4] in (b"RIFF", b"RF64") and head[8:12] == b"WAVE":
        return _wav_size(source, head)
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


def _wav_size(source: Source, head: bytes) -> int:
    offset = 12
    for _ in range(_MAX_CHUNKS):
        header = source.read_at(offset, 8)
        if len(header) < 8:
            # No data chunk was met. FFmpeg judges the file unless bytes are plainly missing.
            return _real(_number(head[4:8], "little"))
        size = _number(header[4:], "little")
        if header.startswith(b"data"):
            size = _number(head[28:36], "little") if head[12:16] == b"ds64" else _real(size)
            return offset + 8 + size
        offset += 8 + size + size % 2
    return 0


def _mp4_size(source: Source) -> int:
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
            return offset
    # HEIF and AVIF pictures are whole with `meta` in the place of `moov`.
    return 0 if seen & {b"moov", b"meta"} else source.size + 1


def _ogg_size(source: Source) -> int:
    """Recorders often leave out the end-of-stream mark, so only a partial last page counts."""
    tail = source.read_at(max(0, source.size - 2**16), 2**16)
    start = tail.rfind(b"OggS\x00")
    if start < 0:
        return 0
    page = tail[start:]
    count = _number(page[26:27])
    length = 27 + count + sum(page[27 : 27 + count])
    if length < len(page) and b"OggS".startswith(page[length:]):
        length += 27
    return source.size - len(page) + length


def _matroska_size(source: Source, head: bytes) -> int:
    start = head.find(_SEGMENT)
    if start < 0:
        return 64
    _, body, size = _element(head, start)
    if size:
        return body + size
    # A live recording has no overall size, but each block of its last cluster has one.
    tail_at = max(0, source.size - _TAIL_BYTES)
    tail = source.read_at(tail_at, _TAIL_BYTES)
    start = tail.rfind(_CLUSTER)
    if start < 0:
        return 0
    kind, offset, size = _element(tail, start)
    if tail[offset : offset + 1] not in (b"\xe7", b"\xbf"):  # those four bytes were audio
        return 0
    if size:
        return tail_at + offset + size
    while offset < len(tail):
        kind, body, size = _element(tail, offset)
        offset = body + size
    return tail_at + offset if size and kind in _BLOCKS else 0


def _element(data: bytes, offset: int) -> tuple[bytes, int, int]:
    """An EBML element's id, where its body starts, and the body's size (0 when unknown)."""
    middle = offset + 9 - data[offset].bit_length()
    width = 9 - _number(data[middle : middle + 1]).bit_length()
    unknown = (1 << 7 * width) - 1
    size = _number(data[middle : middle + width]) & unknown
    is_whole = middle + width <= len(data)
    return data[offset:middle], middle + width, size if is_whole and size != unknown else 0
