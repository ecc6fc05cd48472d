"""The Merkle log in the database: reading its subtrees, and appending to it."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from typing import Any
from uuid import UUID, uuid4

from deck.notario import checkpoints, checkpoints_table, merkle, seals_table
from deck.notario.checkpoints import BrokenSeal, Checkpoint
from deck.notario.key_store import KeyStore
from deck.notario.merkle import TILE, Span, Tree
from deck.notario.seals_table import NewSeal
from ledger.db.database import Database, Transaction
from ledger.log.paging import LONG_LIMIT_S


class Subtrees:
    """Reads subtrees' roots as they are stored. Check the result against a signed root."""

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
            return await seals_table.subtree(self._transaction, first, end)
        start = first - first % TILE
        if start not in self._tiles:
            self._tiles[start] = await seals_table.leaf_hashes(
                self._transaction, start, start + TILE
            )
        return merkle.root_of([self._tiles[start].get(index, b"") for index in range(first, end)])


class Appender:
    def __init__(self, transaction: Transaction, key_store: KeyStore, tree: Tree) -> None:
        self.transaction = transaction
        self.tree = tree
        self.batch_id = uuid4()
        self._key_store = key_store
        self._seals: list[NewSeal] = []

    def add(self, user_id: UUID, hashes: list[bytes], **columns: Any) -> None:
        """`columns` are the optional fields of `NewSeal`."""
        first = self.tree.size
        tags = [self._key_store.tag(index, hashed) for index, hashed in enumerate(hashes, first)]
        for hashed in hashes:
            self.tree.append(hashed)
        self._seals.append(NewSeal(first, user_id, b"".join(hashes), b"".join(tags), **columns))

    async def flush(self) -> None:
        seals, self._seals = self._seals, []
        if seals:
            await seals_table.add(self.transaction, seals, self.batch_id)
        if subtrees := self.tree.take_subtrees():
            await seals_table.add_subtrees(self.transaction, subtrees)


@contextlib.asynccontextmanager
async def appending(database: Database, key_store: KeyStore) -> AsyncIterator[Appender]:
    """One DECK at a time adds leaves, and commits them with their checkpoint."""
    async with database.transaction("all", LONG_LIMIT_S) as transaction:
        await seals_table.lock(transaction)
        newest, tree = await _intact_tree(transaction, key_store)
        appender, size = Appender(transaction, key_store, tree), tree.size
        yield appender
        await appender.flush()
        if tree.size > size:
            await asyncio.to_thread(key_store.save_key)
            newest = checkpoints.sign(key_store.key, tree.size, tree.root)
            await checkpoints_table.add(transaction, newest, appender.batch_id)
    if newest:
        await asyncio.to_thread(key_store.save_checkpoint, newest)


async def _intact_tree(
    transaction: Transaction, key_store: KeyStore
) -> tuple[Checkpoint | None, Tree]:
    """Signing on top of a log that was cut or rewritten would make the change look genuine."""
    kept, row = key_store.checkpoint(), await checkpoints_table.newest(transaction)
    if not (kept or row):
        return None, Tree()
    if row:
        newest = checkpoints.read(row.note, key_store.public_key, "The newest checkpoint")
        subtrees = Subtrees(transaction)
        tree = Tree(newest.size, await subtrees.peaks(0, newest.size))
        kept = kept or newest
        path = await subtrees.path(merkle.consistency_spans(kept.size, newest.size))
        grew = merkle.proves_consistency(kept.size, kept.root, newest.size, newest.root, path)
        beyond = await seals_table.after(transaction, newest.size - 1, limit=1)
        if grew and tree.root == newest.root and not beyond:
            return newest, tree
    raise BrokenSeal("The log is not as it was signed, so nothing is added to it. Run: deck verify")
