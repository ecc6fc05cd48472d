"""What the data folder and a bucket have in common. Both hold only ciphertext."""

from collections.abc import Iterator
from concurrent.futures import Executor
from datetime import datetime
from typing import BinaryIO, NamedTuple, Protocol

from ledger.store.packs import Span


class Sink(Protocol):
    def write(self, data: bytes, /) -> object: ...

    def finish(self) -> str | None:
        """Make it durable. Returns its version, where the place keeps versions."""

    def discard(self) -> None:
        """Never raises: what it fails to remove is an orphan."""


class Found(NamedTuple):
    name: str
    size_bytes: int
    modified: datetime


class Place(Protocol):
    """Every call blocks. It raises StorageFailed, or FileNotFoundError for a missing name."""

    threads: Executor | None

    def address(self, name: str) -> str: ...

    def create(self, name: str) -> Sink: ...

    def open(self, name: str, version: str | None = None) -> BinaryIO: ...

    def remove(self, names: list[str]) -> None: ...

    def erase(self, name: str, spans: list[Span]) -> None:
        """Overwrite these pieces of a pack with zeros. The pack may be gone."""

    def listing(self) -> Iterator[Found]: ...

    def tidy(self, before: datetime) -> None:
        """Remove empty folders and abandoned uploads that are older than `before`."""
