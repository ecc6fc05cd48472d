"""The Merkle log in the database: reading its subtrees, and appending to it."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from uuid import UUID, uuid4

from deck.notario import checkpoints, merkle
from deck.notario.checkpoints import BrokenSeal, Checkpoint
from deck.notario.key_store import KeyStore
from deck.notario.merkle import TILE, Span, Tree
from ledger.db.database import Database, Row, Transaction
from ledger.log.paging import LONG_LIMIT_S

_SEAL_COLUMNS = (
    *("first_leaf", "user_id", "hashes", "tags", "run_id", "trace_id", "step_ids"),
    *("personal_hashes", "salt", "tombstone"),
)


class Subtrees:
    """Nothing that this reads can be trusted until it has led to a signed root."""

    def __init__(self, transaction: Transaction) -> None:
        self._transaction = transaction
        self._roots: dict[Span, bytes] = {}
        self._tiles: dict[int, dict[int, bytes]] = {}

    async def path(self, spans: list[Span]) -> list[bytes]:
        return [merkle.fold(await self.peaks(*span)) for span in spans]

    async def peaks(self, first: int, end: int) -> list[bytes]:
        spans = merkle.whole_subtrees(first, end)
        for span in spans:
            if span not in self._roots:
                self._roots[span] = await self._root(*span)
        return [self._roots[span] for span in spans]

    async def _root(self, first: int, end: int) -> bytes:
        if end - first >= TILE:
            row = await self._transaction.first("subtree", first=first, end=end)
            return row["hash"] if row else b""
        start = first - first % TILE
        if start not in self._tiles:
            self._tiles[start] = {
                index: hashed
                for row in await self._transaction.all("leaf_hashes", first=start, end=start + TILE)
                for index, hashed in enumerate(merkle.split(row["hashes"]), row["first_leaf"])
            }
        return merkle.root_of([self._tiles[start].get(index, b"") for index in range(first, end)])


class Appender:
    def __init__(self, transaction: Transaction, key_store: KeyStore, tree: Tree) -> None:
        self.transaction = transaction
        self.tree = tree
        self.batch_id = uuid4()
        self._keeper = key_store
        self._seals: list[Row] = []

    def add(self, user_id: UUID, hashes: list[bytes], **columns: object) -> None:
        first = self.tree.size
        tags = [self._keeper.tag(index, hashed) for index, hashed in enumerate(hashes, first)]
        for hashed in hashes:
            self.tree.append(hashed)
        joined = {"hashes": b"".join(hashes), "tags": b"".join(tags)}
        self._seals.append({"first_leaf": first, "user_id": user_id, **joined, **columns})

    async def flush(self) -> None:
        seals, self._seals = self._seals, []
        if seals:
            columns = {name: [seal.get(name) for seal in seals] for name in _SEAL_COLUMNS}
            await self.transaction.run("add_seals", batch_id=self.batch_id, **columns)
        if subtrees := self.tree.take_subtrees():
            firsts, ends = map(list, zip(*subtrees, strict=True))
            hashes = list(subtrees.values())
            await self.transaction.run("add_subtrees", firsts=firsts, ends=ends, hashes=hashes)


@contextlib.asynccontextmanager
async def appending(database: Database, key_store: KeyStore) -> AsyncIterator[Appender]:
    """One DECK at a time adds leaves, and commits them with their checkpoint."""
    async with database.transaction("all", LONG_LIMIT_S) as transaction:
        await transaction.run("lock_seals")
        newest, tree = await _intact_tree(transaction, key_store)
        appender, size = Appender(transaction, key_store, tree), tree.size
        yield appender
        await appender.flush()
        if tree.size > size:
            await asyncio.to_thread(key_store.save_key)
            newest = checkpoints.sign(key_store.key, tree.size, tree.root)
            signed = {"size": newest.size, "note": newest.note}
            await transaction.run("add_checkpoint", batch_id=appender.batch_id, **signed)
    if newest:
        await asyncio.to_thread(key_store.keep, newest)


async def _intact_tree(
    transaction: Transaction, key_store: KeyStore
) -> tuple[Checkpoint | None, Tree]:
    """Signing on top of a log that was cut or rewritten would make the change look genuine."""
    kept, row = key_store.checkpoint(), await transaction.first("newest_checkpoint")
    if not (kept or row):
        return None, Tree()
    if row:
        newest = checkpoints.read(row["note"], key_store.public_key, "The newest checkpoint")
        subtrees = Subtrees(transaction)
        tree = Tree(newest.size, await subtrees.peaks(0, newest.size))
        kept = kept or newest
        path = await subtrees.path(merkle.consistency_spans(kept.size, newest.size))
        grew = merkle.proves_consistency(kept.size, kept.root, newest.size, newest.root, path)
        beyond = await transaction.first("seals_after", after=newest.size - 1, limit=1)
        if grew and tree.root == newest.root and not beyond:
            return newest, tree
    raise BrokenSeal("The log is not as it was signed, so nothing is added to it. Run: deck verify")
