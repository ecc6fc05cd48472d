"""EMBEDDINGS in the worker. Its tasks share batches instead of taking turns."""

import asyncio

from contract.errors import LimitExceeded
from contract.modules.embeddings import EmbeddingOptions
from contract.payload import read_texts
from contract.runtime.extras import TORCH_EXTRA
from worker.engines.base import Answer, Control, Engine, Host, Task
from worker.engines.embeddings.engine import EmbeddingEngine
from worker.engines.embeddings.recipe import Recipe
from worker.models.store import converted_model


class Embedder(Engine[EmbeddingOptions]):
    def __init__(self, host: Host) -> None:
        settings, self.device = host.settings, host.device
        self.capacity = 64
        self._max_texts = settings.max_texts
        name = settings.embedding_model
        self.model = converted_model("embeddings", name, host.device, host.report)
        if not Recipe.read(self.model.folder).pooling:
            TORCH_EXTRA.require(host.report)
        host.report(f"Loading {name}")
        self._engine = EmbeddingEngine(self.model, host.device, settings.threads)

    async def answer(self, task: Task[EmbeddingOptions], control: Control) -> Answer:
        texts = read_texts(task.content, task.type)
        if len(texts) > self._max_texts:
            raise LimitExceeded(f"A job may hold {self._max_texts} texts at most")
        return await self._engine.embed(texts, task.options, control)

    async def close(self) -> None:
        await asyncio.to_thread(self._engine.close)
