"""SIMILARITY: the first item against each of the others, all in one space."""

import asyncio

import numpy as np
from numpy.typing import NDArray

from contract.base import Notice
from contract.errors import BadInput
from contract.modules.embeddings import EMBEDDINGS, Vectors, same_model
from contract.modules.similarity import Similarity, SimilarityOptions
from deck.alfred.intake import Content
from deck.alfred.outcome import Outcome
from deck.alfred.run import Run
from deck.alfred.steps import Steps
from deck.alfred.work import Work
from deck.modules.reading import needs_reader, read_document
from deck.modules.similarity.inputs import Vector, document_items, read_items

_UNNAMED = Notice(
    code="SPACE_UNKNOWN", message="The vectors name no space, so DECK cannot tell if they share one"
)


class SimilarityWork(Work[SimilarityOptions]):
    async def check(self, content: Content) -> None:
        self._is_document = await needs_reader(self.type, content, self.limits)
        if not self._is_document:
            data, space, most = await content.read(), self.options.space, self.limits.texts_per_call
            self._take(await self.parser(content).read(read_items, data, self.type, space, most))

    def _take(self, items: list[str | Vector]) -> None:
        self._items = items
        self._space = _one_space([each for each in self._items if isinstance(each, Vector)])
        self._texts = [each for each in self._items if isinstance(each, str)]
        if self._texts and len(self._texts) < len(self._items) and not self._space:
            raise BadInput("To compare a text with a vector, name the vector's space")

    async def do(self, run: Run, content: Content) -> Outcome:
        steps, made = Steps(run), {}
        if self._is_document:
            document = await read_document(steps, content, self.limits)
            self._take(
                await asyncio.to_thread(document_items, document, self.limits.texts_per_call)
            )
        if self._texts:
            # A space of shortened vectors is MODEL@DIMENSIONS.
            model, _, size = (self._space or "").partition("@")
            options = {"model": model or None, "dimensions": size or None}
            answer = (await steps.child(EMBEDDINGS, "structured", self._texts, options)).as_(
                Vectors
            )
            pairs = zip(self._texts, answer.embeddings, strict=True)
            made = {text: Vector(values, answer.space) for text, values in pairs}
        vectors = [made[each] if isinstance(each, str) else each for each in self._items]
        space = _one_space(vectors)
        scores = await steps.compute(lambda: _cosines(vectors), model="cosine")
        result = Similarity(
            score=max(scores),
            scores=scores,
            best=scores.index(max(scores)),
            space=space,
            method="embeddings" if made else "vectors",
        )
        return steps.outcome(result, warnings=[] if space else [_UNNAMED])


def _one_space(vectors: list[Vector]) -> str | None:
    spaces = {each.space for each in vectors}
    first = max(spaces, key=lambda name: len(name or ""), default=None)
    if not all(same_model(first or "", each or "") for each in spaces):
        raise BadInput(
            "The vectors are not all of one space, so comparing them would mean nothing",
            code="SPACE_MISMATCH",
        )
    if len({len(each.values) for each in vectors}) > 1:
        raise BadInput("The vectors differ in length, and so in space", code="SPACE_MISMATCH")
    return first


def _cosines(vectors: list[Vector]) -> list[float]:
    try:
        rows: NDArray[np.float64] = np.array([each.values for each in vectors], dtype=np.float64)
    except OverflowError:
        raise BadInput("A vector has a number that is too large") from None
    peaks = np.abs(rows).max(axis=1, keepdims=True)
    if not (peaks.all() and np.isfinite(peaks).all()):
        raise BadInput("A vector is all zeros, or has a number that is too large")
    rows /= peaks  # Their squares could overflow.
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    return [round(float(score), 6) for score in rows[1:] @ rows[0]]
