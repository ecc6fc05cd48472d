"""Whether a file is a recording, and the media type that it is served as. Nothing is parsed."""

import re
from pathlib import PurePath

HEAD_BYTES = 4096
UNKNOWN_TYPE = "application/octet-stream"

# Audio and video, in the containers that media/audio/source.py opens.
_RECORDING = re.compile(
    rb"(?:RIF[FX]|RF64|BW64).{4}(?:WAVE|AVI )|riff\x2e\x91|FORM.{4}AIF[FC]"
    rb"|OggS|fLaC|caff|wvpk|TTA1|MAC |\.snd|\.RMF|FLV\x01|#!AMR|NIST_1A|[\x02\x03]ds[s2]"
    rb"|.{4}ftyp(?!hei[cxms]|hev[cx]|mif1|msf1|avi[fs]|crx )|.{4}(?:moov|mdat|wide|free|skip)"
    rb"|\x1a\x45\xdf\xa3|\x30\x26\xb2\x75|\x06\x0e\x2b\x34"  # Matroska, ASF and MXF
    rb"|\0\0\x01[\xba\xb3]|(?:.{4})?G.{187}(?:.{4})?G.{187}(?:.{4})?G"  # MPEG's streams
    # A bare stream: MP3 or AAC, but not UTF-16's byte-order mark; then AC-3, DTS and LOAS.
    rb"|ID3[\x02-\x04]|\0*\xff[\xe2-\xfd]|\x0b\x77|\x7f\xfe\x80\x01|\x56[\xe0-\xff]",
    re.DOTALL,
)
_NOT_IN_TEXT = re.compile(rb"[\x01-\x08]")
_UTF_16_MARKS = (b"\xff\xfe", b"\xfe\xff")

_OFFICE = "application/vnd.openxmlformats-officedocument"
# No type here can hold a script. Browsers recognise other audio formats from their bytes.
_MEDIA_TYPES = {
    ".aac": "audio/aac",
    ".docx": f"{_OFFICE}.wordprocessingml.document",
    ".flac": "audio/flac",
    ".jpeg": "image/jpeg",
    ".jpg": "image/jpeg",
    ".m4a": "audio/mp4",
    ".mp3": "audio/mpeg",
    ".mp4": "audio/mp4",
    ".ogg": "audio/ogg",
    ".opus": "audio/ogg",
    ".pdf": "application/pdf",
    ".png": "image/png",
    ".pptx": f"{_OFFICE}.presentationml.presentation",
    ".wav": "audio/wav",
    ".webm": "audio/webm",
    ".webp": "image/webp",
    ".xlsx": f"{_OFFICE}.spreadsheetml.sheet",
}


def is_recording(head: bytes) -> bool:
    """By its first HEAD_BYTES. A text may begin like one ("MAC address"), but is not binary."""
    is_binary = _NOT_IN_TEXT.search(head) and not head.startswith(_UTF_16_MARKS)
    return bool(is_binary and _RECORDING.match(head))


def media_type(name: str) -> str:
    return _MEDIA_TYPES.get(PurePath(name).suffix.lower(), UNKNOWN_TYPE)
