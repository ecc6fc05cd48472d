"""EMBEDDINGS: all of a request's texts go to one target, so that they share one space."""

from contract.errors import LimitExceeded
from contract.modules.embeddings import EmbeddingOptions
from contract.payload import read_texts
from deck.alfred.calling.attempts import Attempts
from deck.alfred.intake import Content
from deck.alfred.outcome import Outcome
from deck.alfred.parsing import SMALL_TEXT_BYTES
from deck.alfred.run import Run
from deck.alfred.steps import Steps
from deck.alfred.work import Work
from deck.modules.reading import needs_reader, read_text
from providers.base import EmbeddingJob


class EmbeddingWork(Work[EmbeddingOptions]):
    async def check(self, content: Content) -> None:
        limits = self.limits
        self._is_document = await needs_reader(self.type, content, limits)
        if self._is_document:
            return
        data = await content.read()
        if len(data) > SMALL_TEXT_BYTES:
            self._texts = await self.parser(content).run(read_texts, data, self.type)
        else:
            self._texts = read_texts(data, self.type)
        if len(self._texts) > limits.texts_per_call:
            raise LimitExceeded(
                f"{len(self._texts)} texts are over the limit of {limits.texts_per_call} per call "
                "(limits.texts_per_call)"
            )

    async def do(self, run: Run, content: Content) -> Outcome:
        if not self._is_document:
            return await self._embed(run, self._texts)
        steps = Steps(run)
        text = await read_text(steps, content, self.limits)
        return steps.ending_in(await self._embed(run, [text]))

    async def _embed(self, run: Run, texts: list[str]) -> Outcome:
        job = EmbeddingJob(run.journal.trace_id, texts, self.options)
        return await Attempts(run, job).outcome(run.on_all_sent)
