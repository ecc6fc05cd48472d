"""The data folder."""

import contextlib
import os
import stat
from collections.abc import Iterator
from concurrent.futures import Executor
from datetime import UTC, datetime
from pathlib import Path
from typing import BinaryIO

from contract.errors import StorageFailed
from ledger.store import packs
from ledger.store.files import create_private, sync, sync_folder
from ledger.store.packs import PackWriter, Span
from ledger.store.places.base import Found

AREAS = ("original", "processed", "intermediate", "ephemeral")


@contextlib.contextmanager
def _on_disk() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StorageFailed(f"Cannot use the data folder: {error.strerror}") from error


class _NewFile:
    def __init__(self, path: Path) -> None:
        self._path = path
        with _on_disk():
            try:
                self._file = create_private(path)
            except FileNotFoundError:  # `tidy` took its empty folder just now
                self._file = create_private(path)

    def write(self, data: bytes) -> None:
        with _on_disk():
            self._file.write(data)

    def finish(self) -> str | None:
        with _on_disk(), self._file:
            sync(self._file)
            sync_folder(self._path.parent)
        return None

    def discard(self) -> None:
        with contextlib.suppress(OSError), self._file:
            self._path.unlink(missing_ok=True)


class Folder:
    threads: Executor | None = None

    def __init__(self, root: Path) -> None:
        self.root = root
        self._packs = PackWriter(root)

    def address(self, name: str) -> str:
        return str(self.root / name)

    def create(self, name: str) -> _NewFile:
        return _NewFile(self.root / name)

    def pack(self, area: str, pieces: list[bytes]) -> list[Span]:
        with _on_disk():
            try:
                return self._packs.append(area, pieces)
            except FileNotFoundError:  # `tidy` took the empty folder just now
                return self._packs.append(area, pieces)

    def erase(self, name: str, spans: list[Span]) -> None:
        with _on_disk():
            packs.erase(self.root / name, spans)

    def erase_all_but(self, name: str, kept: list[Span]) -> None:
        with _on_disk(), contextlib.suppress(FileNotFoundError):
            packs.erase_all_but(self.root / name, kept)

    def open(self, name: str, version: str | None = None) -> BinaryIO:
        with _on_disk(), contextlib.suppress(FileNotFoundError):
            return (self.root / name).open("rb")
        raise FileNotFoundError(name)

    def remove(self, names: list[str]) -> None:
        with _on_disk():
            for name in names:
                (self.root / name).unlink(missing_ok=True)

    def listing(self) -> Iterator[Found]:
        for folder, names in self._walk():
            for path in (folder / name for name in names):
                try:
                    status = path.lstat()
                except FileNotFoundError:
                    continue
                if stat.S_ISREG(status.st_mode):
                    modified = datetime.fromtimestamp(status.st_mtime, UTC)
                    yield Found(str(path.relative_to(self.root)), status.st_size, modified)

    def tidy(self, before: datetime) -> None:
        for folder, names in self._walk():
            with contextlib.suppress(OSError):
                if not names and folder.stat().st_mtime < before.timestamp():
                    folder.rmdir()

    def _walk(self) -> Iterator[tuple[Path, list[str]]]:
        for area in AREAS:
            for folder, _, names in os.walk(self.root / area, topdown=False):
                yield Path(folder), names
