"""The Merkle tree of RFC 6962. A span is its first leaf and the one after its last."""

from collections.abc import Sequence
from functools import reduce
from hashlib import sha256

Span = tuple[int, int]

HASH_BYTES = 32
TILE = 256
"""Whole subtrees of this many leaves and more are worth storing."""


def leaf_hash(data: bytes) -> bytes:
    return sha256(b"\0" + data).digest()


def node_hash(left: bytes, right: bytes) -> bytes:
    return sha256(b"\1" + left + right).digest()


def fold(peaks: Sequence[bytes]) -> bytes:
    """A tree's root, given the roots of its complete subtrees (its peaks), largest first."""
    if not peaks:
        return sha256().digest()
    return reduce(lambda right, left: node_hash(left, right), reversed(peaks))


class Tree:
    """Keeps only its right edge, which is all that appending needs."""

    def __init__(self, size: int = 0, peaks: Sequence[bytes] = ()) -> None:
        self.size = size
        self._peaks = list(peaks)
        self._completed: dict[Span, bytes] = {}

    def append(self, hashed: bytes) -> None:
        self.size += 1
        width = 1
        while not self.size & width:
            hashed = node_hash(self._peaks.pop(), hashed)
            width *= 2
            if width >= TILE:
                self._completed[self.size - width, self.size] = hashed
        self._peaks.append(hashed)

    def take_subtrees(self) -> dict[Span, bytes]:
        """Those worth storing that were completed since the last call."""
        completed, self._completed = self._completed, {}
        return completed

    @property
    def root(self) -> bytes:
        return fold(self._peaks)


def root_of(hashes: Sequence[bytes]) -> bytes:
    tree = Tree()
    for hashed in hashes:
        tree.append(hashed)
    return tree.root


def whole_subtrees(first: int, end: int) -> list[Span]:
    spans = []
    while first < end:
        width = 1 << ((end - first).bit_length() - 1)
        spans.append((first, first + width))
        first += width
    return spans


def _middle(first: int, end: int) -> int:
    return first + (1 << ((end - first - 1).bit_length() - 1))


def inclusion_spans(index: int, size: int) -> list[Span]:
    """The subtrees whose roots prove a leaf, from the bottom up."""
    first, end, spans = 0, size, []
    while end - first > 1:
        middle = _middle(first, end)
        if index < middle:
            spans.append((middle, end))
            end = middle
        else:
            spans.append((first, middle))
            first = middle
    return spans[::-1]


def consistency_spans(old_size: int, size: int) -> list[Span]:
    """The subtrees whose roots prove that a tree grew from an older one, from the bottom up."""
    first, end, spans = 0, size, []
    while old_size < end:
        middle = _middle(first, end)
        if old_size <= middle:
            spans.append((middle, end))
            end = middle
        else:
            spans.append((first, middle))
            first = middle
    if first:
        spans.append((first, end))
    return spans[::-1]


def proves_inclusion(
    hashed: bytes, index: int, size: int, path: Sequence[bytes], root: bytes
) -> bool:
    spans = inclusion_spans(index, size)
    if not 0 <= index < size or len(path) != len(spans) or not _are_hashes([hashed, *path]):
        return False
    for (first, _), sibling in zip(spans, path, strict=True):
        hashed = node_hash(sibling, hashed) if first < index else node_hash(hashed, sibling)
    return hashed == root


def proves_consistency(
    old_size: int, old_root: bytes, size: int, root: bytes, path: Sequence[bytes]
) -> bool:
    if not 0 < old_size <= size:
        return False
    spans = consistency_spans(old_size, size)
    if len(path) != len(spans) or not _are_hashes(path):
        return False
    parts = list(zip(spans, path, strict=True))
    # An old tree that is a node of the new one is left out of the path.
    old = new = parts.pop(0)[1] if spans and spans[0][1] == old_size else old_root
    for (first, _), sibling in parts:
        if first < old_size:
            old, new = node_hash(sibling, old), node_hash(sibling, new)
        else:
            new = node_hash(new, sibling)
    return (old, new) == (old_root, root)


def _are_hashes(values: Sequence[bytes]) -> bool:
    return all(len(value) == HASH_BYTES for value in values)


def split(joined: bytes, width: int = HASH_BYTES) -> list[bytes]:
    return [joined[at : at + width] for at in range(0, len(joined), width)]
