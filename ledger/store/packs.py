"""Small content shares files, called packs, so that it needs no file and no disk block of its own.

A piece is encrypted as a file would be, and appended to a pack that only one process writes.
Deleting it overwrites it with zeros. A pack goes once no row names it.
"""

import contextlib
import mmap
import os
import re
import time
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, NamedTuple

from ledger.db.ids import ordered_id
from ledger.store.files import create_private, sync_folder

FULL_BYTES = 4 * 2**20
OPEN_FOR_S = 3600
"""Far less than an orphan's age, so that a pack which is swept gets no new pieces."""

_VERSION = re.compile(r"pack:([0-9a-f-]{36}):(\d+):(\d+)")


class Span(NamedTuple):
    """Where a piece lies. The ledger keeps it as the piece's `version`."""

    pack: str
    start: int
    length: int

    @classmethod
    def of(cls, version: str | None) -> "Span | None":
        found = _VERSION.fullmatch(version or "")
        return cls(found[1], int(found[2]), int(found[3])) if found else None

    @property
    def version(self) -> str:
        return f"pack:{self.pack}:{self.start}:{self.length}"


def pack_name(area: str, pack: str) -> str:
    return f"{area}/packs/{pack}"


@dataclass(frozen=True)
class _OpenPack:
    path: Path
    closes_at: float


class PackWriter:
    """Calls for one area must not overlap."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._open: dict[str, _OpenPack] = {}

    def append(self, area: str, pieces: list[bytes]) -> list[Span]:
        """They are durable on return. After a failure, the next call starts a new pack."""
        pack = self._open.pop(area, None)
        if pack is None or time.time() > pack.closes_at or not pack.path.exists():
            pack = _OpenPack(self._new_pack(area), time.time() + OPEN_FOR_S)
        with pack.path.open("ab") as file:
            spans, end = [], file.tell()
            for piece in pieces:
                spans.append(Span(pack.path.name, end, len(piece)))
                end += len(piece)
            file.write(b"".join(pieces))
            file.flush()
            os.fdatasync(file.fileno())
        if end < FULL_BYTES:
            self._open[area] = pack
        return spans

    def _new_pack(self, area: str) -> Path:
        path = self._root / pack_name(area, str(ordered_id()))
        create_private(path).close()
        sync_folder(path.parent)
        return path


def overwrite(pack: BinaryIO, spans: Iterable[Span]) -> None:
    for span in spans:
        pack.seek(span.start)
        pack.write(bytes(span.length))


def erase(path: Path, spans: Iterable[Span]) -> None:
    with contextlib.suppress(FileNotFoundError), path.open("r+b") as file:
        overwrite(file, spans)
        file.flush()
        os.fdatasync(file.fileno())


def erase_all_but(path: Path, kept: Iterable[Span]) -> None:
    """Erase what a crash left in a closed pack, and give whole unused blocks back to the disk."""
    size, gaps, end = path.stat().st_size, [], 0
    for span in (*sorted(kept), Span(path.name, size, 0)):
        if (length := min(span.start, size) - end) > 0:
            gaps.append(Span(path.name, end, length))
        end = max(end, span.start + span.length)
    if not gaps:
        return
    with path.open("r+b") as file, mmap.mmap(file.fileno(), 0) as pack:
        unused = ((gap, os.pread(file.fileno(), gap.length, gap.start)) for gap in gaps)
        erase(path, [gap for gap, data in unused if data.strip(b"\0")])
        for _, start, length in gaps:
            first, last = start + -start % mmap.PAGESIZE, start + length
            # Not every file system can make a hole.
            with contextlib.suppress(OSError):
                if (whole := last - last % mmap.PAGESIZE - first) > 0:
                    pack.madvise(mmap.MADV_REMOVE, first, whole)
