"""Files that are either whole on disk or absent, and readable only by their owner."""

import contextlib
import io
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer


class Reader(io.RawIOBase):
    """A seekable file of a known size, made from `read_at`."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._position = 0

    def read_at(self, position: int, most: int) -> bytes:
        raise NotImplementedError

    def readinto(self, buffer: "WriteableBuffer") -> int:
        if self._position >= self._size:
            return 0
        view = memoryview(buffer)
        part = self.read_at(self._position, len(view))
        view[: len(part)] = part
        self._position += len(part)
        return len(part)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max(0, (0, self._position, self._size)[whence] + offset)
        return self._position

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True


def read_file(path: Path) -> bytes:
    """For the small files that every request reads. A buffer would double the system calls."""
    with io.FileIO(path) as file:
        return file.readall()


def create_private(path: Path) -> BinaryIO:
    _make_folder(path.parent)
    return os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb")


def sync(file: BinaryIO) -> None:
    file.flush()
    os.fsync(file.fileno())


def sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextlib.contextmanager
def replacing(path: Path, destination: Callable[[], Path] | None = None) -> Iterator[BinaryIO]:
    """Write a file atomically. Writers of one path must hold a lock.

    `destination`, if given, is called at the end for the path to put the file at.
    """
    draft = path.with_name(f"{path.name}.new")
    file = create_private(draft)
    try:
        with file:
            yield file
            sync(file)
        draft.replace(destination() if destination else path)
    except BaseException:
        draft.unlink(missing_ok=True)
        raise
    sync_folder(path.parent)


def _make_folder(folder: Path) -> None:
    if not folder.is_dir():
        _make_folder(folder.parent)
        folder.mkdir(mode=0o700, exist_ok=True)
        sync_folder(folder.parent)
