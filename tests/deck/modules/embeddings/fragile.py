import asyncio

from worker.engines.embeddings.embedder import Embedder


class FragileEmbedder(Embedder):
    """The real engine. It is slow with the word `slow`, and fails at the word `poison`."""

    async def answer(self, task, control):
        if b"slow" in task.content:
            await asyncio.sleep(1)
        if b"poison" in task.content:
            raise FloatingPointError
        return await super().answer(task, control)
