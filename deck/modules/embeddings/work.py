"""EMBEDDINGS: one model embeds all of a request's texts, so that they share one space."""

import asyncio
from dataclasses import replace

from contract.errors import InvalidOutput, LimitExceeded
from contract.modules.embeddings import EmbeddingOptions, Vectors, overflow_warnings, same_model
from contract.payload import read_texts
from deck.alfred.calling.attempts import Attempts
from deck.alfred.intake import Content
from deck.alfred.outcome import Outcome, merge_origins
from deck.alfred.parsing import SMALL_TEXT_BYTES
from deck.alfred.routing.targets import Candidate
from deck.alfred.run import Run
from deck.alfred.steps import Steps
from deck.alfred.work import Work
from deck.modules.reading import needs_reader, read_text
from providers.base import EmbeddingJob
from providers.embedding_batches import batches


class EmbeddingWork(Work[EmbeddingOptions]):
    def starts_at_once(self, content: Content) -> bool:
        return self.type in ("text", "structured") and content.is_short_text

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
        parts = list(batches(texts, (each.target for each in run.plan().candidates)))
        if len(parts) == 1:
            job = EmbeddingJob(run.journal.trace_id, texts, self.options)
            return await Attempts(run, job).outcome(run.on_all_sent)

        async def send(part: slice, model: str | None) -> Outcome:
            def runs_it(candidate: Candidate) -> bool:
                return same_model(candidate.target.model or model, model) if model else True

            job = EmbeddingJob(run.journal.trace_id, texts[part], self.options)
            piece = {"first_text": part.start, "texts": len(job.texts)}
            jobs_left = 1 if model else sum(map(len, texts)) / sum(map(len, job.texts))
            return await Attempts(run, job, piece, jobs_left, runs_it).outcome()

        # The first batch settles the model for the others.
        first = await send(parts[0], None)
        model = first.origin.furthest.model or first.origin.furthest.model_id
        try:
            async with asyncio.TaskGroup() as group:
                others = [group.create_task(send(part, model)) for part in parts[1:]]
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None
        return self._joined(parts, [first, *(each.result() for each in others)])

    def _joined(self, parts: list[slice], outcomes: list[Outcome]) -> Outcome:
        made = [each.as_(Vectors) for each in outcomes]
        if len({(each.space, each.dimensions) for each in made}) > 1:
            raise InvalidOutput("The batches of this request were embedded by different models")
        origin = merge_origins([each.origin for each in outcomes])
        if readings := [(p, v.reading) for p, v in zip(parts, made, strict=True) if v.reading]:
            # A worker's warning counts positions from the start of its batch.
            too_long = [part.start + at for part, each in readings for at in each.too_long]
            whole = overflow_warnings(too_long, readings[0][1].window, self.options)
            replaced = {each.code for each in whole}
            origin.warnings = [
                each for each in origin.warnings if each.code not in replaced
            ] + whole
        rows = [row for each in made for row in each.embeddings]
        vectors = made[0].model_copy(update={"embeddings": rows, "reading": None})
        return replace(outcomes[0], data=vectors, origin=origin)
