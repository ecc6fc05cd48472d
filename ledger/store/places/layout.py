"""From references to places.

    hostinger://PATH               data/PATH in the home, or MARK/data/PATH in the bucket
    s3://BUCKET/MARK/archive/PATH  that object

Small content of the data folder lies in a pack instead, which its row's `version` names.
MARK is the id of a database's content store, so that unrelated DECKs may share a bucket. A marker
file of that name in the store shows that it is the one which the database expects.
"""

import asyncio
import contextlib
import io
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, TypeVar

from contract.errors import SetupError, StorageFailed
from contract.request import Location
from ledger.db.ids import ordered_id
from ledger.store.packs import Span, pack_name
from ledger.store.places.base import Place
from ledger.store.places.bucket import Bucket, BucketSettings
from ledger.store.places.folder import Folder

T = TypeVar("T")

INTERNAL = "hostinger://"
EXTERNAL = "s3://"


@dataclass(frozen=True)
class Layout:
    bucket: Callable[[], BucketSettings | None]
    """Called at each use, so that a new key or address applies at once."""
    internal_in_bucket: bool = False


NO_BUCKET = Layout(lambda: None)


def area_of(ref: str) -> str:
    return ref.removeprefix(INTERNAL).partition("/")[0]


async def run_in(place: Place, work: Callable[..., T], *arguments: object) -> T:
    return await asyncio.get_running_loop().run_in_executor(place.threads, work, *arguments)


class Places:
    def __init__(self, root: Path, layout: Layout, mark: str) -> None:
        self.folder = Folder(root)
        self.layout = layout
        self._mark = mark

    def bucket(self) -> Bucket:
        if settings := self.layout.bucket():
            return Bucket(settings, f"{self._mark}/")
        raise StorageFailed("This DECK has no bucket (storage.s3 in deployment.yaml)")

    def new_ref(self, folder: str, location: Location) -> str:
        if location is Location.EXTERNAL:
            return self.bucket().address(f"archive/{folder}/{ordered_id()}")
        area = "ephemeral" if location is Location.LOCAL_EPHEMERAL else folder
        return f"{INTERNAL}{area}/{ordered_id()}"

    def locate(self, ref: str) -> tuple[Place, str]:
        """`ref` must come from the ledger, never straight from a caller."""
        if ref.startswith(EXTERNAL):
            return self.bucket(), ref.partition(f"/{self._mark}/")[2]
        name = ref.removeprefix(INTERNAL)
        if self.layout.internal_in_bucket:
            return self.bucket(), f"data/{name}"
        return self.folder, name

    def holder(self, ref: str, version: str | None) -> tuple[Place, str]:
        """The file that holds the content: its own, or a pack."""
        if span := Span.of(version):
            ref = INTERNAL + pack_name(area_of(ref), span.pack)
        return self.locate(ref)

    def open(self, ref: str, version: str | None) -> BinaryIO:
        """The content as it is stored, still encrypted."""
        place, name = self.locate(ref)
        if (span := Span.of(version)) is None:
            return place.open(name, version)
        # The owner repairs a piece by copying its file from a restored backup.
        with contextlib.suppress(FileNotFoundError):
            return place.open(name)
        with place.open(self.holder(ref, version)[1]) as pack:
            pack.seek(span.start)
            return io.BytesIO(pack.read(span.length))

    def remove(self, contents: list[tuple[str, str | None]]) -> None:
        """Each is a reference and its version. They must be all internal or all external."""
        own, packed = [], defaultdict(list)
        for ref, version in contents:
            place, name = self.locate(ref)
            own.append(name)
            if span := Span.of(version):
                packed[self.holder(ref, version)[1]].append(span)
        place.remove(own)
        for name, spans in packed.items():
            place.erase(name, spans)

    def leave_mark(self) -> None:
        place, name = self.locate(INTERNAL + self._mark)
        sink = place.create(name)
        sink.write(b"This file tells DECK that its content is here.\n")
        sink.finish()

    def check_mark(self) -> None:
        """Refuse another store than the database's, or DECKs could not read each other's files."""
        place, name = self.locate(INTERNAL + self._mark)
        try:
            place.open(name).close()
        except FileNotFoundError:
            mark = place.address(name)
            raise SetupError(
                f"{mark.rpartition('/')[0]} is not the data folder of this database. Mount, link "
                f"or copy the right one there. If that is lost, create {mark} with any text in "
                "it to go on without its content."
            ) from None
        if place is not self.folder:
            self.folder.create(f"bucket-{self._mark}").finish()

    def other_mark(self) -> Path | None:
        """The marker of another database that has used this home. We do not know its files."""
        marks = self.folder.root.glob("*store-*")
        return next((mark for mark in marks if not mark.name.endswith(self._mark)), None)
