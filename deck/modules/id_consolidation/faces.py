"""Comparing face vectors, only ever within one space."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from contract.errors import BadInput, LimitExceeded
from contract.modules.id_consolidation import MAX_FACES, Record

Vector = NDArray[np.float32]
FaceVector = tuple[str, Vector]

_ROWS_AT_ONCE = 256
# Enough to join each person's records, without listing every pair among a thousand copies.
_NEIGHBOURS = 3


def face_vectors(records: list[Record]) -> list[list[FaceVector]]:
    """Each record's faces, as a space and a vector of length 1."""
    if sum(len(record.faces) for record in records) > MAX_FACES:
        raise LimitExceeded(f"The records are over the limit of {MAX_FACES:,} faces")
    sizes: dict[str, int] = {}
    found: list[list[FaceVector]] = [[] for _ in records]
    for index, record in enumerate(records):
        for face in record.faces:
            vector = np.array(face.embedding)
            if sizes.setdefault(face.space, len(vector)) != len(vector):
                raise BadInput(f"records.{index}: a face's size differs from others in its space")
            if not vector.any():
                raise BadInput(f"records.{index}: a face's vector is all zeros")
            vector /= np.abs(vector).max()
            found[index].append((face.space, (vector / np.linalg.norm(vector)).astype(np.float32)))
    return found


def look_alikes(faces: list[list[FaceVector]], least: float) -> list[tuple[float, int, int]]:
    """The cosine and the positions of records that look alike, the closest first."""
    spaces: defaultdict[str, list[tuple[int, Vector]]] = defaultdict(list)
    for index, own in enumerate(faces):
        for space, vector in own:
            spaces[space].append((index, vector))
    best: dict[tuple[int, int], float] = {}
    for entries in spaces.values():
        for cosine, first, second in _nearest_earlier(entries, least):
            best[first, second] = max(cosine, best.get((first, second), least))
    return sorted(((cosine, *pair) for pair, cosine in best.items()), key=lambda each: -each[0])


def _nearest_earlier(
    entries: list[tuple[int, Vector]], least: float
) -> Iterator[tuple[float, int, int]]:
    owners = np.array([index for index, _ in entries])
    vectors = np.stack([vector for _, vector in entries])
    earlier = np.searchsorted(owners, owners)
    for start in range(0, len(owners), _ROWS_AT_ONCE):
        end = start + _ROWS_AT_ONCE
        for row, cosines in enumerate(vectors[start:end] @ vectors[:end].T, start):
            near = np.flatnonzero(cosines[: earlier[row]] >= least)
            if len(near) > _NEIGHBOURS:
                near = near[np.argpartition(cosines[near], -_NEIGHBOURS)[-_NEIGHBOURS:]]
            for other in near:
                yield float(cosines[other]), int(owners[other]), int(owners[row])


def differ(first: list[FaceVector], second: list[FaceVector], least: float) -> bool:
    return any(
        space == other_space and vector @ other < least
        for space, vector in first
        for other_space, other in second
    )
