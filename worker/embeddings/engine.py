"""The embedding engine: texts and options in, vectors out."""

import asyncio

import numpy as np

from contract.errors import Unsupported
from contract.modules.embeddings import EmbeddingOptions, overflow_warnings, same_model
from worker.embeddings.batcher import Batcher
from worker.embeddings.encoders import ConvertedEncoder, Encoder, OriginalEncoder, unit_length
from worker.embeddings.pace import Pace
from worker.embeddings.recipe import Recipe
from worker.embeddings.windows import Splitter
from worker.settings import Device
from worker.store import Model
from worker.work import Answer, Control

# Below this, tokenizing takes less time than a change of thread.
_FEW_CHARACTERS = 2000


class EmbeddingEngine:
    def __init__(self, model: Model, device: Device, threads: int) -> None:
        self._model = model
        self._recipe = Recipe.read(model.folder)
        kind = ConvertedEncoder if self._recipe.pooling else OriginalEncoder
        pace = Pace.of(device, threads, converted=kind is ConvertedEncoder)
        encoder: Encoder = kind(model.folder, self._recipe, device, pace)
        # Second, because it holds the GIL: by now another engine is past its imports.
        self._splitter = Splitter(model.folder, self._recipe)
        # Running once also proves that the device works.
        sample = self._splitter.split(["Hello."], "default", "truncate").windows
        self._dimensions = encoder.encode(sample).shape[1]
        self._batcher = Batcher(encoder, self._dimensions, pace)

    async def embed(self, texts: list[str], options: EmbeddingOptions, control: Control) -> Answer:
        space = self._model.name
        if options.model and not same_model(options.model, space):
            raise Unsupported(f"This worker's embedding model is {space}")
        if options.dimensions not in (None, self._dimensions):
            raise Unsupported(f"{space} gives {self._dimensions} dimensions only")
        job = (texts, options.role or "default", options.overflow, control.check)
        if sum(map(len, texts)) < _FEW_CHARACTERS:
            split = self._splitter.split(*job)
        else:
            split = await asyncio.to_thread(self._splitter.split, *job)
        vectors = await asyncio.wrap_future(self._batcher.submit(split.windows, control))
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
