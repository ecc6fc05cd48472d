"""The embedding engine: texts and options in, vectors out."""

import asyncio
from pathlib import Path

import numpy as np

from contract.errors import Unsupported
from contract.modules.embeddings import EmbeddingOptions, overflow_warnings, same_model
from worker.engines.base import Answer, Control
from worker.engines.batcher import Batcher
from worker.engines.embeddings.batch_limits import embedding_limits
from worker.engines.embeddings.encoders import (
    ConvertedEncoder,
    Encoder,
    Matrix,
    OriginalEncoder,
    load_original,
    unit_length,
)
from worker.engines.embeddings.recipe import Recipe
from worker.engines.embeddings.windows import Split, Splitter, Window
from worker.models.store import Model
from worker.settings import Device

# Below this, tokenizing takes less time than a change of thread.
_FEW_CHARACTERS = 2000
_TEXTS_TOKENIZED_AT_ONCE = 2048


def _load(folder: Path, recipe: Recipe, device: Device, threads: int, lanes: int) -> Encoder:
    if recipe.pooling:
        return ConvertedEncoder(folder, recipe, device, threads, lanes)
    original = load_original(folder, device, threads)
    if not recipe.half:
        return OriginalEncoder(original, recipe)
    from worker.engines.embeddings.gpu import HalfEncoder

    return HalfEncoder(original, recipe.max_tokens, device)


class EmbeddingEngine:
    def __init__(self, model: Model, device: Device, threads: int) -> None:
        self._model = model
        self._recipe = Recipe.read(model.folder)
        batch_limits = embedding_limits(device, threads, converted=bool(self._recipe.pooling))
        encoder = _load(model.folder, self._recipe, device, threads, batch_limits.lanes)
        # The tokenizer loads second: it holds the GIL, which would delay another engine's imports.
        self._splitter = Splitter(model.folder, self._recipe)
        # Running once also proves that the device works.
        sample = self._splitter.split(["Hello."], "default", "truncate").windows
        self._dimensions = encoder.encode(sample).shape[1]
        self._batcher: Batcher[Window, Matrix] = Batcher(
            lambda windows: list(encoder.encode(windows)), batch_limits, size=len
        )

    async def embed(self, texts: list[str], options: EmbeddingOptions, control: Control) -> Answer:
        space = self._model.name
        if options.model and not same_model(options.model, space):
            raise Unsupported(f"This worker's embedding model is {space}")
        if options.dimensions not in (None, self._dimensions):
            raise Unsupported(f"{space} gives {self._dimensions} dimensions only")
        control.begin()
        split, vectors = await self._encode(texts, options, control)
        if len(split.windows) > len(texts):
            vectors = _weighted_means(split.windows, vectors)
        if not np.isfinite(vectors).all():
            raise FloatingPointError("The model gave a vector that is not finite")
        if options.normalize or self._recipe.normalized:
            vectors = unit_length(vectors)
        tokens, limit = [0] * len(texts), self._recipe.max_tokens
        for window in split.windows:
            tokens[window.position] += len(window)
        return Answer(
            data={
                "embeddings": vectors,
                "dimensions": self._dimensions,
                "space": space,
                "reading": {"tokens": tokens, "too_long": split.too_long, "window": limit},
            },
            model=self._model,
            warnings=overflow_warnings(split.too_long, limit, options),
            tokens_input=sum(tokens),
        )

    def close(self) -> None:
        self._batcher.close()

    async def _encode(
        self, texts: list[str], options: EmbeddingOptions, control: Control
    ) -> tuple[Split, Matrix]:
        """A vector for each window. The model starts on the first texts while the rest are read."""
        whole, submitted = Split(), []
        for first in range(0, len(texts), _TEXTS_TOKENIZED_AT_ONCE):
            some = texts[first : first + _TEXTS_TOKENIZED_AT_ONCE]
            job = (some, options.role or "default", options.overflow, control.check, first)
            if sum(map(len, some)) < _FEW_CHARACTERS:
                split = self._splitter.split(*job)
            else:
                split = await asyncio.to_thread(self._splitter.split, *job)
            submitted.append(self._batcher.submit(split.windows, control))
            whole.windows += split.windows
            whole.too_long += split.too_long
        return whole, np.concatenate([await asyncio.wrap_future(each) for each in submitted])


def _weighted_means(windows: list[Window], vectors: Matrix) -> Matrix:
    """One for each text, whose windows are side by side."""
    weights = np.array([[window.weight] for window in windows], np.float32)
    _, firsts = np.unique([window.position for window in windows], return_index=True)
    sums = np.add.reduceat(vectors * weights, firsts)
    return np.asarray(sums / np.add.reduceat(weights, firsts), np.float32)
