"""Getting one job done: the one place where DECK queues, retries and falls back."""

import asyncio
import contextlib
import math
import time
from collections import Counter
from collections.abc import Callable, Iterator

from contract.errors import (
    CostRefusal,
    DeckError,
    NoEngine,
    NotInstalled,
    TargetFailure,
    TargetRefused,
    Unsupported,
    WorkerDied,
)
from deck.alfred.calling import deadline
from deck.alfred.calling.call import Call
from deck.alfred.outcome import FallbackCause, Outcome
from deck.alfred.routing.plan import Plan
from deck.alfred.routing.rules import rules_for
from deck.alfred.routing.targets import Candidate
from deck.alfred.run import FailedAttempt, Run
from ledger.log.columns import Columns
from providers.base import Job

RETRY_PAUSE_S = 0.2
LONGEST_RETRY_PAUSE_S = 10


class Attempts:
    def __init__(
        self,
        run: Run,
        job: Job,
        piece: dict[str, float] | None = None,
        jobs_left: float = 1,
        accepts: Callable[[Candidate], bool] = lambda _: True,
    ) -> None:
        """`jobs_left` is all the work that the request has to do, in units of this job.

        `accepts` narrows the plan, for a job that must agree with one that is done.
        """
        self._accepts = accepts
        self._run = run
        self._job = job
        self._piece = piece
        self._jobs_left = jobs_left
        self._health = run.services.health
        self._tries: Counter[str] = Counter()
        self._given_up: dict[str, tuple[Candidate, TargetFailure | CostRefusal]] = {}

    async def outcome(self, on_turn: Callable[[], None] = lambda: None) -> Outcome:
        """`on_turn` is called whenever the job is about to go to a target."""
        while True:
            plan, candidates = self._choices()
            if not candidates:
                raise self._final_error(plan)
            best, *others = candidates
            try:
                if outcome := await self._call_when_free(
                    best, others[0] if others else None, on_turn
                ):
                    return outcome
            except (TargetFailure, CostRefusal) as error:
                await self._after_failure(best, error)

    def _choices(self) -> tuple[Plan, list[Candidate]]:
        plan = self._run.plan()
        left = [each for each in plan.candidates if each.target.name not in self._given_up]
        return plan, self._health.order(list(filter(self._accepts, left)))

    async def _call_when_free(
        self, candidate: Candidate, fallback: Candidate | None, on_turn: Callable[[], None]
    ) -> Outcome | None:
        """Wait for room, then call. None if the candidate stopped being the best meanwhile."""
        run, health = self._run, self._health.of(candidate)
        if not health.is_ready(candidate):
            await run.journal.settle_claim()
        # Fixed before the wait, so that time spent in DECK's own queue never causes a fallback.
        share_s = deadline.share_s(run.deadline, self._job, fallback)
        slot = health.slot(candidate, run.priority)
        queued_at = time.monotonic()
        async with contextlib.AsyncExitStack() as holding:
            async with run.deadline.enforced():
                await holding.enter_async_context(slot)
            waited_ms = round((time.monotonic() - queued_at) * 1000)
            run.queue_wait_ms += waited_ms
            call = Call(run, candidate, self._job, on_turn)
            await call.prepare()

            plan, candidates = self._choices()
            if candidate not in candidates or self._health.outranks(candidates[0], candidate):
                return None
            run.deadline.check()
            # A provider that is the first choice would get every piece, so all of them must fit.
            await call.reserve(plan, calls=self._jobs_left if candidate.level == 0 else 1)
            retries = self._tries[candidate.target.name]
            run.retries += bool(retries)
            with self._preloading(fallback):
                columns = Columns(retries=retries, queue_wait_ms=waited_ms, detail=self._piece)
                return await call.make(
                    plan, self._fallback_cause(plan, candidate), share_s, columns
                )

    @contextlib.contextmanager
    def _preloading(self, fallback: Candidate | None) -> Iterator[None]:
        """Under a deadline, load the provider's library while a slow first attempt goes on."""

        async def preload(candidate: Candidate) -> None:
            await asyncio.sleep(1)
            transport = self._run.services.transports[candidate.target.protocol]
            with contextlib.suppress(TargetFailure):
                await transport.prepare(candidate.target, self._run.module.name, lambda _: None)

        hurried = self._run.deadline.remaining_s < math.inf
        task = (
            asyncio.create_task(preload(fallback))
            if hurried and fallback and fallback.is_external
            else None
        )
        try:
            yield
        finally:
            if task:
                task.cancel()

    def _fallback_cause(self, plan: Plan, candidate: Candidate) -> FallbackCause | None:
        first = plan.candidates[0]
        if first.level < candidate.level and first.target.name not in self._given_up:
            health, tier = self._health.of(first), first.target.tier
            if health.lacks_engine:
                return FallbackCause(
                    reason=f"{tier}_{NoEngine.reason}", tier=tier, error=health.last_error
                )
            error = f"Skipped after repeated failures: {health.last_error}"
            return FallbackCause(reason=f"{tier}_CIRCUIT_OPEN", tier=tier, error=error)
        for failed, failure in self._given_up.values():
            reason = failure.reason if isinstance(failure, TargetFailure) else failure.code
            tier = failed.target.tier
            return FallbackCause(reason=f"{tier}_{reason}", tier=tier, error=failure.message)
        return None

    async def _after_failure(
        self, candidate: Candidate, error: TargetFailure | CostRefusal
    ) -> None:
        if isinstance(error, TargetFailure):
            self._run.failures.append(FailedAttempt(self._run.module, candidate, error))
        name = candidate.target.name
        self._tries[name] += 1
        pause_s = error.retry_after_s or RETRY_PAUSE_S * self._tries[name]
        retries = max(candidate.retries, isinstance(error, WorkerDied))
        if (
            isinstance(error, TargetRefused | CostRefusal)
            or self._tries[name] > retries
            or pause_s > min(LONGEST_RETRY_PAUSE_S, self._run.deadline.remaining_s / 4)
        ):
            self._given_up[name] = candidate, error
        else:
            await asyncio.sleep(pause_s)

    def _final_error(self, plan: Plan) -> DeckError:
        failures = {name: error for name, (_, error) in self._given_up.items()}
        if not failures:
            return plan.refusal(self._run.options)
        if plan.candidates and plan.problem:
            return NotInstalled(plan.problem)
        causes = [
            error.message if error.message.startswith(f"{name} ") else f"{name}: {error.message}"
            for name, error in failures.items()
        ]
        if all(isinstance(error, Unsupported) for error in failures.values()):
            rules = rules_for(self._run.module)
            return rules.unsupported_error(self._job.options, "; ".join(causes))
        causes += [f"{name} {reason}" for name, reason in plan.skipped.items()]
        *_, last = failures.values()
        last.message = "; ".join(causes)
        return last
