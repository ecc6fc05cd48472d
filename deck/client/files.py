"""Files to upload, and what kind of payload each is."""

import contextlib
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import BinaryIO

from contract.errors import BadInput

File = os.PathLike[str] | BinaryIO | bytes

MEGABYTE = 1024 * 1024

_DOCUMENT = re.compile(rb"\s*%PDF-|PK\x03\x04")
_IMAGE = re.compile(
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|II[*+]\0|MM\0[*+]|BM.{4}\0{4}|RIFF.{4}WEBP"
    rb"|.{4}ftyp(hei[cxms]|hev[cx]|mif1|msf1|avi[fs])",
    re.DOTALL,
)
_JSON = re.compile(rb'(\xef\xbb\xbf)?\s*(\{\s*"|\[\s*["{[])')


@dataclass(frozen=True)
class Source:
    head: bytes
    rest: BinaryIO | None = None
    size_bytes: int = 0
    """0 for a stream, whose size shows only at its end."""
    name: str = ""
    modified_at: datetime | None = None

    def chunks(self) -> Iterator[bytes]:
        yield self.head
        while self.rest and (chunk := self.rest.read(MEGABYTE)):
            yield chunk

    def payload_type(self, accepted: Sequence[str]) -> str:
        """The type that suits the first bytes, among those that a module takes."""
        head, suffix = self.head[:4096], Path(self.name).suffix.lower()
        if _DOCUMENT.match(head) or suffix in (".eml", ".htm", ".html"):
            likely = ["document", "text"]
        elif _IMAGE.match(head):
            likely = ["image", "document"]
        elif b"\0" in head:
            likely = ["audio", "document"]
        elif suffix == ".json" or (not suffix and _JSON.match(head)):
            likely = ["structured", "text"]
        else:
            likely = ["text", "structured", "document"]
        return next((kind for kind in likely if kind in accepted), accepted[0])


@contextlib.contextmanager
def opened(file: File) -> Iterator[Source]:
    try:
        if isinstance(file, bytes):
            yield Source(file, size_bytes=len(file))
        elif isinstance(file, os.PathLike):
            with (path := Path(file)).open("rb") as stream:
                status = path.stat()
                modified_at = datetime.fromtimestamp(status.st_mtime, UTC)
                yield Source(stream.read(MEGABYTE), stream, status.st_size, path.name, modified_at)
        elif isinstance(head := file.read(MEGABYTE), bytes):
            yield Source(head, file)
        else:
            raise BadInput("Open the file in binary mode")
    except OSError as error:
        raise BadInput(f"Cannot read it: {error.strerror or error}") from None
