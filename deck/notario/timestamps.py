"""OpenTimestamps files, and the calendars that carry their digests into Bitcoin."""

import contextlib
from collections.abc import Iterator
from hashlib import sha256
from typing import Any

from bitcoin.core import CTransaction, b2lx
from bitcoin.core.serialize import SerializationError
from opentimestamps.calendar import CommitmentNotFoundError, RemoteCalendar
from opentimestamps.core.notary import BitcoinBlockHeaderAttestation, PendingAttestation
from opentimestamps.core.op import OpSHA256
from opentimestamps.core.serialize import (
    BytesDeserializationContext,
    BytesSerializationContext,
    DeserializationError,
)
from opentimestamps.core.timestamp import DetachedTimestampFile, Timestamp

TIMEOUT_S = 10


class Calendars:
    """The owner's calendar servers. One that fails is noted in `failures`, and not asked again."""

    def __init__(self, urls: list[str]) -> None:
        self._urls = [url.rstrip("/") for url in urls]
        self.failures: dict[str, str] = {}

    def stamp(self, note: str) -> bytes | None:
        """A calendar learns only the note's hash."""
        stamp = Timestamp(sha256(note.encode()).digest())
        for url in self._working():
            with self._asking(url) as calendar:
                stamp.merge(calendar.submit(stamp.msg, timeout=TIMEOUT_S))
        return _write(stamp) if any(stamp.all_attestations()) else None

    def upgrade(self, ots: bytes) -> bytes:
        """Only the owner's calendars are asked, whatever address a reply has named."""
        stamp = _read(ots)
        for *_, node in list(_paths(stamp)):
            named = {each.uri for each in node.attestations if isinstance(each, PendingAttestation)}
            for url in self._working() if named else ():
                if url in named or named.isdisjoint(self._urls):
                    with self._asking(url) as calendar:
                        node.merge(calendar.get_timestamp(node.msg, timeout=TIMEOUT_S))
        return _write(stamp)

    def _working(self) -> list[str]:
        return [url for url in self._urls if url not in self.failures]

    @contextlib.contextmanager
    def _asking(self, url: str) -> Iterator[Any]:
        try:
            yield RemoteCalendar(f"{url}/")
        except CommitmentNotFoundError:
            pass  # It has not reached a block yet.
        except Exception as error:  # noqa: BLE001 (the library raises Exception itself)
            self.failures[url] = type(error).__name__


def digest_of(ots: bytes) -> bytes | None:
    try:
        return bytes(_read(ots).msg)
    except DeserializationError:
        return None


def tx_ref(ots: bytes) -> str | None:
    """`bitcoin:HEIGHT:TXID` for the earliest block that the file names."""
    anchors = [
        (attestation.height, [txid for node in path if (txid := _txid(node.msg))][-1:])
        for path in _paths(_read(ots))
        for attestation in path[-1].attestations
        if isinstance(attestation, BitcoinBlockHeaderAttestation)
    ]
    if not anchors:
        return None
    height, txids = min(anchors)
    return ":".join(["bitcoin", str(height), *txids])[:100]


def _txid(message: bytes) -> str | None:
    # A pair of hashes in the block's own tree is 64 bytes, and could pass for a transaction.
    if len(message) > 64:
        with contextlib.suppress(SerializationError):
            return str(b2lx(CTransaction.deserialize(message).GetTxid()))
    return None


def _paths(node: Any, above: tuple[Any, ...] = ()) -> Iterator[tuple[Any, ...]]:
    yield (path := (*above, node))
    for child in node.ops.values():
        yield from _paths(child, path)


def _read(ots: bytes) -> Any:
    return DetachedTimestampFile.deserialize(BytesDeserializationContext(ots)).timestamp


def _write(stamp: Any) -> bytes:
    written = BytesSerializationContext()
    DetachedTimestampFile(OpSHA256(), stamp).serialize(written)
    return bytes(written.getbytes())
