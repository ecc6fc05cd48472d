"""Batches in the ledger: the queue of items, their status, and waits for a target that is down."""

from ledger.batches.queue import MOST_FAILURES, Batches, Item, NewItem

__all__ = ["MOST_FAILURES", "Batches", "Item", "NewItem"]
