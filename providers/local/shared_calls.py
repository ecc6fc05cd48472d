"""Short texts of concurrent requests, embedded in one call. A call costs as much as a sentence."""

import copy
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import replace

from contract.errors import BadInput, TargetFailure, TargetTimeout, TargetUnavailable
from contract.modules.embeddings import Vectors, overflow_warnings
from contract.runtime.grouping import Groups
from providers.base import Answer, EmbeddingJob, Job, Target, Timeouts
from providers.replies import invalid

Send = Callable[[Target, Job, Timeouts], Awaitable[Answer]]

_MOST_CHARACTERS = 1000
_UNHURRIED_S = 60


class SharedCalls:
    def __init__(self, send: Send) -> None:
        self._send = send
        self._groups = Groups(self._together)

    async def call(self, target: Target, job: Job, timeouts: Timeouts) -> Answer:
        """Only a single short text with no deadline shares a call. Other jobs go alone."""
        if (
            isinstance(job, EmbeddingJob)
            and len(job.texts) == 1
            and len(job.texts[0]) <= _MOST_CHARACTERS
            and timeouts.total_s is None
            and timeouts.run_s >= _UNHURRIED_S
        ):
            # A caller may ask for any timeout, and must not make the others wait that long.
            terms = (target, job.options.model_dump_json(), timeouts.run_s // _UNHURRIED_S)
            try:
                if answer := await self._groups.join(terms, (job, timeouts)):
                    return answer
            except TargetFailure as shared:
                # A copy, because each request adds to its error's message.
                own, shared.is_counted = copy.copy(shared), True
                raise own from None
        return await self._send(target, job, timeouts)

    async def _together(
        self, terms: tuple[Target, str, float], group: list[tuple[EmbeddingJob, Timeouts]]
    ) -> list[Answer | None]:
        target, *_ = terms
        first, timeouts = max(group, key=lambda each: each[1].run_s)
        job = replace(first, texts=[each.texts[0] for each, _ in group])
        try:
            return list(_apart(target, job, await self._send(target, job, timeouts)))
        except (TargetUnavailable, TargetTimeout):
            raise
        except (BadInput, TargetFailure):
            # One text may be at fault. Each will go alone, so that only that one fails, and the
            # breaker counts one failure.
            return [None] * len(group)


def _apart(target: Target, job: EmbeddingJob, whole: Answer) -> Iterator[Answer]:
    """Each text's answer, as it would have come alone."""
    vectors = whole.data
    if not isinstance(vectors, Vectors) or not (reading := vectors.reading):
        raise invalid(target, "it does not say how each text was read")
    usd_a_token = whole.cost_usd and whole.cost_usd / sum(reading.tokens)
    for position, tokens in enumerate(reading.tokens):
        too_long = [0] if position in reading.too_long else []
        own = {"embeddings": [vectors.embeddings[position]], "reading": None}
        yield replace(
            whole,
            data=vectors.model_copy(update=own),
            tokens_input=tokens,
            cost_usd=usd_a_token and usd_a_token * tokens,
            warnings=tuple(overflow_warnings(too_long, reading.window, job.options)),
        )
